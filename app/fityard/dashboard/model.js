// A model: its picture, a prediction to try, its score on a file, and its export.
import { call, sendFile } from "./api.js";
import { draw, weights } from "./charts.js";
import { attempt, card, field, fill, h, link, options, show, table, warnings } from "./dom.js";
import { driftOf, effectsOf, importanceCard, otherWarnings } from "./explanations.js";
import { tiles } from "./job.js";
import { PICTURES } from "./pictures.js";

const MOST_FIELDS = 40;
const SHOWN_EFFECTS = 8;
const IN_ONNX = ["ipm_pa", "lasso", "generalized_lasso", "gam", "mlp"];

function answerOf({ predictions, classes, scores, probabilities }) {
  if (predictions.length !== 1) {
    const chance = (value, row) => (probabilities ? [show(probabilities[row][classes.indexOf(value)])] : []);
    const rows = predictions.slice(0, 100).map((value, row) => [row + 1, Array.isArray(value) ? value.map(show).join(", ") : show(value), ...chance(value, row)]);
    return [h("p", {}, `${show(predictions.length)} predictions. The first of them:`), table(["Row", "Prediction", ...(probabilities ? ["Probability"] : [])], rows)];
  }
  const [value] = predictions;
  const ranked = (pairs) => weights(pairs.sort((a, b) => b[1] - a[1]).slice(0, 6));
  if (Array.isArray(value)) return ranked(value.map((share, at) => [`${at}`, share]));
  const entry = (label, at) => (probabilities ? [String(label), probabilities[0][at], `${(100 * probabilities[0][at]).toFixed(1)}%`] : [String(label), scores[0][at]]);
  return [h("p", {}, "Prediction: ", h("b", {}, classes ? String(value) : show(value))), classes && ranked(classes.map(entry))];
}

const decisionOf = ({ positive, threshold }) =>
  positive != null && h("p.muted", {}, "The positive class is ", h("b", {}, String(positive)), threshold != null && `, predicted from a probability of ${show(threshold)}`, ".");

// A row to start from: the dataset's first if that is still there, and otherwise a typical one.
async function firstCells({ inputs, dataset, imported }) {
  const preview = imported ? null : await call(`datasets/${dataset}/preview?limit=1`).catch(() => null);
  const first = preview?.rows[0]?.values;
  if (!inputs) return Object.entries(first ?? {});
  if (!first) return inputs.map(({ name, typical }) => [name, typical]);
  const own = inputs.filter(({ name }) => Object.hasOwn(first, name));
  return own.map(({ name }) => [name, first[name]]);
}

async function tryCard(model) {
  const cells = await firstCells(model);
  const byName = cells.length > 0 && cells.length <= MOST_FIELDS && !cells.every(([name]) => /^\d+$/.test(name));
  const levels = byName ? cells.map(([name]) => model.inputs?.find((input) => input.name === name).levels) : [];
  const choices = levels.map((own, at) => own && h("datalist", { id: `levels-${at}` }, options(own.map((level) => [level]))));
  const inputs = byName ? cells.map(([name, value], at) => [name, h("input", { value: value ?? "", list: choices[at]?.id })]) : [];
  const text = h("textarea", { rows: 3 }, JSON.stringify(Object.fromEntries(cells)));
  const row = () => (byName ? Object.fromEntries(inputs.map(([name, input]) => [name, input.value])) : JSON.parse(text.value));
  const [path, output] = [`models/${model.id}/predict`, h("div.stack", { "aria-live": "polite" })];
  const answer = (result) => fill(output, warnings(result.warnings ?? []), answerOf(result), effectsOf(result));
  const predict = (query) => attempt(output, async () => answer(await call(path, { query, json: { rows: [row()] } })));
  const fromFile = attempt(output, async ({ target }) => target.files[0] && answer(await sendFile(path, target.files[0])));
  const chooser = h("input", { type: "file", onchange: fromFile });
  const evaluate = attempt(output, async () => {
    if (!chooser.files[0]) throw new Error("Choose a file that has the true answers first.");
    const result = await sendFile(`models/${model.id}/evaluate`, chooser.files[0]);
    fill(output, otherWarnings(result.warnings), h("p", {}, `Scored on ${show(result.rows)} rows:`), tiles(result), driftOf(result.drift));
  });
  return card("Try a prediction", h("form.stack", { onsubmit: predict({}) },
    byName ? h("div.fields", {}, inputs.map(([name, input]) => field(name, input)), choices) : field("A row, as JSON", text),
    h("div.bar", {}, h("button.primary", {}, "Predict"),
      model.algorithm !== "lda" && h("button", { type: "button", onclick: predict({ explain: SHOWN_EFFECTS }) }, "Explain"),
      h("label.muted", {}, "or for a whole file: ", chooser), h("button", { type: "button", onclick: evaluate }, "Evaluate on the file")),
    output));
}

export async function modelPage(view, id) {
  const model = await call(`models/${id}`);
  const charts = [];
  const picture = PICTURES[model.summary.kind]?.((...chart) => charts.push(chart), model.summary);
  const formats = ["npz", "json", ...(IN_ONNX.includes(model.algorithm) ? ["onnx"] : []), ...(model.algorithm === "mlp" ? ["dot"] : [])];
  view(`${model.algorithm} model`,
    h("div.bar", {}, h("h1", {}, `${model.algorithm} model`), h("span.muted", {}, model.imported ? "imported" : ["from ", link("jobs", model.job)], model.aliases.map((name, at) => [at ? ", " : ", known as ", link("aliases", name)])),
      formats.map((format) => h("a.button", { href: `models/${id}/export?format=${format}`, download: true }, `Download ${format}`))),
    decisionOf(model), tiles(model), importanceCard(model.summary.importance), picture, model.algorithm !== "trend_filter" && (await tryCard(model)));
  for (const chart of charts) await draw(...chart);
}
