// A picture of each kind of model, from its summary. Each returns cards, and queues its charts.
import { chart, colour, weights } from "./charts.js";
import { gamCards } from "./gam.js";
import { card, facts, h, show, table } from "./dom.js";

const SHOWN = 20;
const note = (text) => h("p.muted", {}, text);

function plotted(plot, title, traces, layout, tall = true) {
  const element = chart(title, tall);
  plot(element, traces, layout);
  return card(title, element);
}

function confusionCard({ labels, counts }) {
  const row = (cells, actual) => {
    const total = cells.reduce((sum, count) => sum + count) || 1;
    const shade = (count, predicted) => `color-mix(in srgb, var(--${predicted === actual ? "accent" : "second"}) ${(50 * count) / total}%, transparent)`;
    return h("tr", {}, h("th", { scope: "row" }, String(labels[actual])), cells.map((count, at) => h("td", { style: { background: shade(count, at) } }, show(count))));
  };
  return card("Confusion matrix", note("Held-out rows: the actual class down, the predicted across."), table(["", ...labels.map(String)], counts.map(row), ".confusion"));
}

function curveCards(plot, curves) {
  if (!curves?.length) return [];
  const range = [-0.02, 1.02];
  const lines = (points) => curves.map((one) => ({ name: String(one.label), mode: "lines", ...points(one) }));
  const diagonal = { x: [0, 1], y: [0, 1], mode: "lines", line: { color: colour("muted"), dash: "dot", width: 1.5 }, hoverinfo: "skip", showlegend: false };
  const of = curves.length === 1 ? ` of ${curves[0].label}` : "";
  const curveCard = (title, traces, x, y) => plotted(plot, `${title}${of}, held out`, traces, { x: { title: x, range }, y: { title: y, range }, legend: !of });
  const trade = ({ precision_recall: { recall, precision, threshold } }) => ({ x: recall, y: precision, text: threshold.map((value) => `threshold ${show(value)}`) });
  return [
    curveCard("ROC curve", [...lines(({ roc }) => ({ x: roc.false_positive_rate, y: roc.true_positive_rate })), diagonal], "false positive rate", "true positive rate"),
    curveCard("Precision and recall", lines(trade), "recall", "precision"),
    curveCard("Calibration", [...lines(({ calibration }) => ({ x: calibration.predicted, y: calibration.observed, mode: "lines+markers" })), diagonal], "predicted probability", "observed share"),
  ];
}

function scatterCard(plot, { actual, predicted, held_out: heldOut }, name) {
  const ends = [Math.min(...actual), Math.max(...actual)];
  const traces = [
    { name: "row", x: actual, y: predicted, mode: "markers", marker: { size: 6, opacity: 0.6 } },
    { x: ends, y: ends, mode: "lines", line: { color: colour("muted"), dash: "dot", width: 1.5 }, hoverinfo: "skip" },
  ];
  const title = `Predicted against actual${name ? ` ${name}` : ""}, ${heldOut ? "held out" : "in training"}`;
  return plotted(plot, title, traces, { x: { title: "actual" }, y: { title: "predicted" }, legend: false });
}

const termName = ({ feature, label }) => (label == null ? feature : `${feature} for ${label}`);

function scaleNote({ family, classes, offset }) {
  const scale = { binomial: ` They add to the log odds of ${classes?.[1]}.`, multinomial: " They add to the score of their class.", poisson: " They add to the logarithm of the mean count." };
  return (scale[family] ?? "") + (offset ? ` The offset is ${offset}.` : "");
}

function coefficientsCard(summary) {
  const intercepts = [summary.intercept].flat();
  const constant = intercepts.length === 1 ? ` The intercept is ${show(intercepts[0])}.` : "";
  return card(`Coefficients: ${show(summary.nonzeros)} of ${show(summary.features * intercepts.length)} are not zero`,
    note(`In original units, by their effect per standard deviation.${constant}${scaleNote(summary)}`),
    weights(summary.coefficients.slice(0, SHOWN).map((term) => [termName(term), term.effect, term.coefficient])));
}

function pathCards(plot, { path, alpha }) {
  const x = { title: "alpha", type: "log", autorange: "reversed", dtick: 1 };
  const lines = path.lines.map((line) => ({ name: termName(line), x: path.alphas, y: line.effects, mode: "lines" }));
  const errors = path.cv_mse ?? path.cv_deviance;
  const least = errors && errors[path.alphas.indexOf(alpha)] === Math.min(...errors);
  const y = { title: path.cv_mse ? "mean squared error" : "mean deviance" };
  return [
    plotted(plot, "Path", lines, { x, y: { title: "effect" }, mark: alpha, legend: false }),
    errors && plotted(plot, `Cross-validation: ${least ? "least" : "within a standard error"} at alpha ${show(alpha)}`, [{ x: path.alphas, y: errors }], { x, y, mark: alpha }),
  ];
}

const grid = (...cards) => h("div.grid", {}, cards);

export const PICTURES = {
  ipm_pa: (plot, summary) => grid(
    summary.confusion && confusionCard(summary.confusion),
    curveCards(plot, summary.curves),
    !summary.importance && summary.weights.slice(0, 11).map(({ label, strongest }) =>
      card(`Largest weights for ${label}`, note("Blue speaks for it, and orange against. A rare feature may weigh much and matter little."), weights(strongest.slice(0, 12).map(({ feature, weight }) => [feature, weight])))),
  ),
  gam: (plot, summary) => [
    gamCards(plot, summary, scaleNote(summary)),
    grid(summary.sample && scatterCard(plot, summary.sample), summary.confusion && confusionCard(summary.confusion), curveCards(plot, summary.curves)),
  ],
  lasso: (plot, summary) => [
    grid(coefficientsCard(summary), summary.sample && scatterCard(plot, summary.sample), summary.confusion && confusionCard(summary.confusion), curveCards(plot, summary.curves)),
    summary.path && grid(pathCards(plot, summary)),
  ],
  generalized_lasso: (plot, summary) => [
    plotted(plot, "Coefficients in the order of the features", [{ x: [...summary.profile.keys()], y: summary.profile, line: { shape: "hvh" } }], { x: { title: "feature" } }, false),
    grid(coefficientsCard(summary), scatterCard(plot, summary.sample)),
    summary.path && grid(pathCards(plot, summary)),
  ],
  trend_filter: (plot, { rows, signal, fitted, knots, knot_count: count, order }) => [
    plotted(plot, `Signal, fit and ${show(count)} knot${count === 1 ? "" : "s"}`, [
      { name: "signal", x: rows, y: signal, mode: "markers", marker: { size: 4, color: colour("muted"), opacity: 0.55 } },
      { name: "fit", x: rows, y: fitted, mode: "lines", line: { color: colour("accent"), width: 2.5, shape: order ? "linear" : "hv" } },
      { name: "knots", x: knots.map((knot) => knot.row), y: knots.map((knot) => knot.fitted), mode: "markers", marker: { size: 9, color: colour("second") } },
    ], { x: { title: "row" } }),
    count > 0 && card("Knots", table(["Row", "Fitted", "Change"], knots.map((knot) => [knot.row, knot.fitted, knot.change].map(show)))),
  ],
  lda: (plot, { topics }) => h("div.grid.small", {}, topics.slice(0, 200).map(({ topic, share, coherence, words, typical_rows: rows }) =>
    card([`Topic ${topic} `, h("small", {}, `${(100 * share).toFixed(1)}%, coherence ${coherence.toFixed(2)}`)],
      weights(words.slice(0, 10).map(({ word, probability }) => [word, probability, `${(100 * probability).toFixed(1)}%`])),
      rows?.length > 0 && note(`Typical rows, from 0: ${rows.map(({ row }) => row).join(", ")}`)))),
  mlp: (plot, summary) => grid(
    summary.confusion && confusionCard(summary.confusion),
    curveCards(plot, summary.curves),
    (summary.targets ?? []).map(({ sample, name }) => scatterCard(plot, sample, name)),
    card("Network", facts([["task", summary.task], ["layers", summary.layers.join(" → ")], ["parameters", summary.parameters]])),
  ),
};
