// Pictures of how well a model scores its held-out rows.
import { chartCard, guide } from "../core/charts.js";
import { count, exact, show } from "../core/format.js";
import { h } from "../core/view.js";
import { card, note, table } from "../core/widgets.js";

function confusionCard({ labels, counts }) {
  const row = (cells, actual) => {
    const total = cells.reduce((sum, number) => sum + number) || 1;
    const shade = (number, predicted) => `color-mix(in srgb, var(--${predicted === actual ? "accent" : "second"}) ${(40 * number) / total}%, transparent)`;
    return h("tr", {}, h("th", { scope: "row" }, exact(labels[actual])),
      cells.map((number, at) => h("td", { style: { background: shade(number, at) } }, count(number))));
  };
  return card("Confusion matrix", note("Held-out rows: the actual class down, the predicted across."),
    table("Confusion matrix", ["", ...labels.map(exact)], counts.map(row), ".confusion"));
}

function curveCards(curves) {
  const range = [-0.02, 1.02];
  const of = curves.length === 1 ? ` of ${exact(curves[0].label)}` : "";
  const lines = (points) => curves.map((one) => ({ name: exact(one.label), mode: "lines", ...points(one) }));
  const draw = (title, traces, x, y) => chartCard(`${title}${of}, held out`, traces, { x: { title: x, range }, y: { title: y, range }, tall: true });
  const roc = ({ roc: points }) => ({ x: points.false_positive_rate, y: points.true_positive_rate });
  const trade = ({ precision_recall: { recall, precision, threshold } }) =>
    ({ x: recall, y: precision, text: threshold.map((value) => `threshold ${show(value)}`) });
  const calibration = ({ calibration: bins }) => ({ x: bins.predicted, y: bins.observed, mode: "lines+markers" });
  return [
    draw("ROC curve", [...lines(roc), guide([0, 1], [0, 1])], "false positive rate", "true positive rate"),
    draw("Precision and recall", lines(trade), "recall", "precision"),
    draw("Calibration", [...lines(calibration), guide([0, 1], [0, 1])], "predicted probability", "observed share"),
  ];
}

function scatterCard({ actual, predicted, held_out: heldOut }, name) {
  const ends = [Math.min(...actual), Math.max(...actual)];
  const traces = [{ x: actual, y: predicted, mode: "markers", marker: { size: 6, opacity: 0.6 } }, guide(ends, ends)];
  const title = `Predicted against actual${name ? ` ${name}` : ""}, ${heldOut ? "held out" : "in training"}`;
  return chartCard(title, traces, { x: { title: "actual" }, y: { title: "predicted" }, tall: true }, note(`A sample of ${count(actual.length, "row")}.`));
}

// Returns the cards that a summary has the figures for.
export const scoreCards = ({ confusion, curves, sample, targets }) => [
  confusion && confusionCard(confusion),
  ...(curves?.length ? curveCards(curves) : []),
  sample && scatterCard(sample),
  ...(targets ?? []).map((target) => scatterCard(target.sample, target.name)),
].filter(Boolean);
