// A picture of what each kind of model has learnt, from its summary.
import { chartCard } from "../core/charts.js";
import { count, exact, percent, show } from "../core/format.js";
import { h } from "../core/view.js";
import { bars, card, facts, grid, note } from "../core/widgets.js";
import { FirstOf, weights } from "./explanations.js";
import { forClass, gamCards } from "./gam.js";
import { Trend } from "./trend.js";

const termName = (term) => forClass(term.feature, term);

function scaleNote({ family, classes, offset }) {
  const scale = {
    binomial: ` They add to the log odds of ${exact(classes?.[1])}.`,
    multinomial: " They add to the score of their class.",
    poisson: " They add to the logarithm of the mean count.",
  };
  return (scale[family] ?? "") + (offset ? ` The offset is ${offset}.` : "");
}

function coefficientsCard(summary) {
  const { coefficients, nonzeros } = summary;
  const intercepts = [summary.intercept].flat();
  const constant = intercepts.length === 1 ? ` The intercept is ${show(intercepts[0])}.` : "";
  return card(`Coefficients: ${count(nonzeros)} of ${count(summary.features * intercepts.length)} are not zero`,
    note(`In original units, by their effect per standard deviation.${constant}${scaleNote(summary)}`,
      coefficients.length < nonzeros && ` Only the export has more than these ${coefficients.length}.`),
    weights("Coefficients", coefficients.map((term) => [termName(term), term.effect, term.coefficient])));
}

function pathCards({ path, alpha }) {
  if (!path) return null;
  const x = { title: "alpha", type: "log", autorange: "reversed", dtick: 1 };
  const lines = path.lines.map((line) => ({ name: termName(line), x: path.alphas, y: line.effects, mode: "lines" }));
  const errors = path.cv_mse ?? path.cv_deviance;
  const isLeast = errors && errors[path.alphas.indexOf(alpha)] === Math.min(...errors);
  const y = { title: path.cv_mse ? "mean squared error" : "mean deviance" };
  return [
    chartCard("Path of the largest effects", lines, { x, y: { title: "effect" }, mark: alpha, tall: true, legend: true }),
    errors && chartCard(`Cross-validation: ${isLeast ? "least" : "within a standard error"} at alpha ${show(alpha)}`,
      [{ x: path.alphas, y: errors }], { x, y, mark: alpha, tall: true }),
  ];
}

const classCard = ({ label, strongest }) => card(`Largest weights for ${exact(label)}`,
  note("Blue speaks for it, and orange against. A rare feature may weigh much and matter little."),
  weights("Weights", strongest.map(({ feature, weight }) => [feature, weight])));

const topicCard = ({ topic, share, coherence, words, typical_rows: rows }) =>
  card([`Topic ${topic} `, h("small", {}, `${percent(share)}, coherence ${coherence.toFixed(2)}`)],
    bars(`Words of topic ${topic}`, words.slice(0, 10).map(({ word, probability }) => [word, probability, percent(probability)])),
    rows?.length > 0 && note(`Typical rows, from 0: ${rows.map(({ row }) => row).join(", ")}`));

export const PICTURES = {
  ipm_pa: ({ summary }) => FirstOf({ items: summary.weights, most: 6, noun: "list", draw: (shown) => grid(shown.map(classCard)) }),
  gam: ({ summary }) => gamCards(summary, scaleNote(summary)),
  lasso: ({ summary }) => grid(coefficientsCard(summary), pathCards(summary)),
  generalized_lasso: ({ summary }) => [
    chartCard("Coefficients in the order of the features",
      [{ x: [...summary.profile.keys()], y: summary.profile, line: { shape: "hvh" } }], { x: { title: "feature" }, zooms: true },
      summary.profile.length < summary.features && note(`This shows ${count(summary.profile.length)} of ${count(summary.features, "feature")}.`)),
    grid(coefficientsCard(summary), pathCards(summary)),
  ],
  trend_filter: ({ id, summary }) => Trend({ id, summary }),
  lda: ({ summary }) => FirstOf({ items: summary.topics, most: 24, noun: "topic", draw: (shown) => h("div.grid.small", {}, shown.map(topicCard)) }),
  mlp: ({ summary }) => card("Network", facts([["task", summary.task], ["layers", summary.layers.join(" → ")], ["parameters", count(summary.parameters)]])),
};
