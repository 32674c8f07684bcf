// A model's answers in words: for one row, and for the first rows of a file.
import { count, exact, percent, show } from "../core/format.js";
import { h } from "../core/view.js";
import { bars, note, table } from "../core/widgets.js";

const SHOWN_CHOICES = 6;
const SHOWN_ROWS = 100;

function topicName({ summary }, number) {
  const words = summary.topics?.find(({ topic }) => topic === number)?.words.slice(0, 4).map(({ word }) => word);
  return `Topic ${number}${words ? `: ${words.join(", ")}` : ""}`;
}

const targetName = ({ target }, at) => [target].flat()[at] ?? `target ${at + 1}`;
const largest = (entries) => entries.sort((a, b) => b[1] - a[1]).slice(0, SHOWN_CHOICES);

export function answerForRow(model, { predictions: [value], classes, scores, probabilities }) {
  if (model.algorithm === "lda") {
    return [h("p", {}, "Its largest topics:"), bars("Topics", largest(value.map((share, at) => [topicName(model, at), share, percent(share)])))];
  }
  if (Array.isArray(value)) return value.map((one, at) => h("p.answer", {}, `${targetName(model, at)}: `, h("b", {}, show(one))));
  const entry = (label, at) => (probabilities
    ? [exact(label), probabilities[0][at], percent(probabilities[0][at])]
    : [exact(label), scores[0][at], show(scores[0][at])]);
  return [
    h("p.answer", {}, "Prediction: ", h("b", {}, classes ? exact(value) : show(value))),
    classes && bars(probabilities ? "Probabilities" : "Scores", largest(classes.map(entry))),
  ];
}

export function answerForFile(model, { predictions, classes, probabilities, kept }) {
  function cell(value) {
    if (model.algorithm === "lda") {
      const best = value.indexOf(Math.max(...value));
      return `${topicName(model, best)} (${percent(value[best])})`;
    }
    if (Array.isArray(value)) return value.map((one, at) => `${targetName(model, at)} ${show(one)}`).join(", ");
    return classes ? exact(value) : show(value);
  }
  const row = (value, at) => [
    count(at + 1), ...Object.values(kept ?? {}).map((column) => exact(column[at])), cell(value),
    ...(probabilities ? [percent(probabilities[at][classes.indexOf(value)])] : []),
  ];
  const header = ["Row", ...Object.keys(kept ?? {}), "Prediction", ...(probabilities ? ["Probability"] : [])];
  return [
    predictions.length > SHOWN_ROWS && note(`These are the first ${SHOWN_ROWS}. The download has them all.`),
    table("Predictions", header, predictions.slice(0, SHOWN_ROWS).map(row), ".cells"),
  ];
}
