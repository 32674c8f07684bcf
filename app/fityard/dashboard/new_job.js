// The form for a job. Its parameters come from the schemas at /algorithms.
import { call } from "./api.js";
import { dropZone, nameOf } from "./datasets.js";
import { attempt, card, field, fill, h, options, show, warnings } from "./dom.js";

// Returns a field, and a function that gives its value, or undefined for the default.
function parameter(name, schema) {
  const kinds = (schema.anyOf ?? [schema]).filter((kind) => kind.type !== "null");
  const kind = kinds.length === 1 ? kinds[0] : {};
  const fallback = schema.default == null ? "automatic" : JSON.stringify(schema.default, (_, value) => value ?? undefined).replace(/^"|"$/g, "");
  const choices = kind.enum ?? (kind.type === "boolean" && [true, false]);
  const control = choices
    ? h("select", {}, options([["", fallback], ...choices.filter((c) => c !== schema.default).map((c) => [JSON.stringify(c), String(c)])]))
    : h("input", { placeholder: fallback, inputmode: ["number", "integer"].includes(kind.type) && "decimal" });
  function value() {
    const text = control.value.trim();
    try {
      return !text ? undefined : Number.isFinite(Number(text)) ? Number(text) : JSON.parse(text);
    } catch {
      throw new Error(`${name}: write a number, or JSON such as ${schema.default == null ? "[1, 2]" : fallback}.`);
    }
  }
  return { name, value, element: field(name, control, schema.description) };
}

function likelyAlgorithm(dataset, target) {
  if (!dataset.columns) return ["uci", "ldac"].includes(dataset.format) ? "lda" : dataset.labels?.distinct > 30 ? "lasso" : "ipm_pa";
  const column = dataset.columns.find(({ name }) => name === target);
  if (column.type === "text") return "lda";
  if (dataset.columns.length === 1) return "trend_filter";
  return column.type === "number" && column.distinct !== 2 ? "lasso" : "ipm_pa";
}

export async function newJobPage(view, id) {
  const [{ items: algorithms }, { items: datasets }] = await Promise.all([call("algorithms"), call("datasets", { query: { fields: "id,name,rows" } })]);
  const [dataset, target, backend] = [h("select"), h("select"), h("select")];
  const algorithm = h("select", {}, options(algorithms.map(({ name }) => [name])));
  const [name, targetField] = [h("input", { placeholder: "optional" }), field("Target", target, "The column to predict.")];
  const shared = [
    parameter("validation", { type: "number", description: "The share of rows held out." }),
    parameter("time_limit", { type: "number", description: "Seconds." }),
    parameter("seed", { type: "integer", default: 0 }),
  ];
  const [notes, about, fields, output] = [h("div.stack"), h("p.muted"), h("div.fields"), h("div.stack")];
  let chosen; // the whole record, since the list leaves out the columns
  let parameters = [];

  function showAlgorithm() {
    const spec = algorithms.find((item) => item.name === algorithm.value);
    parameters = Object.entries(spec.params.properties).map(([key, schema]) => parameter(key, schema));
    targetField.hidden = !chosen.columns || spec.task === "documents";
    fill(about, spec.description);
    fill(backend, options(["auto", ...spec.backends].map((item) => [item])));
    fill(fields, parameters.map(({ element }) => element));
  }

  function suggest() {
    algorithm.value = likelyAlgorithm(chosen, target.value);
    showAlgorithm();
  }

  function showDataset(item) {
    chosen = item;
    if (!datasets.some((known) => known.id === item.id)) datasets.unshift(item);
    fill(dataset, options(datasets.map((d) => [d.id, `${nameOf(d)} (${show(d.rows)} rows)`]))).value = item.id;
    fill(target, options((item.columns ?? []).map((column) => [column.name]))).value = item.columns?.at(-1).name;
    fill(notes, warnings(item.warnings));
    form.hidden = false;
    suggest();
  }

  const values = (list) => Object.fromEntries(list.map((item) => [item.name, item.value()]));
  const start = attempt(output, async () => {
    const json = { algorithm: algorithm.value, dataset: chosen.id, backend: backend.value, name: name.value || null, params: values(parameters), ...values(shared) };
    if (!targetField.hidden) json.target = target.value;
    location.hash = `#/jobs/${(await call("jobs", { json })).id}`;
  });
  const form = h("form.stack", { onsubmit: start, hidden: true }, notes,
    card("What to train", h("div.fields", {}, field("Dataset", dataset), targetField, field("Algorithm", algorithm), field("Name", name), field("Back end", backend), shared.map(({ element }) => element))),
    card("Parameters", about, fields), output, h("div", {}, h("button.primary", {}, "Start training")));
  const choose = attempt(output, async () => {
    const item = await call(`datasets/${dataset.value}`);
    if (item.id === dataset.value) showDataset(item); // unless another was chosen meanwhile
  });
  [dataset.onchange, target.onchange, algorithm.onchange] = [choose, suggest, showAlgorithm];
  const first = id || datasets[0]?.id;
  if (first) showDataset(await call(`datasets/${first}`));
  view("New job", h("h1", {}, "New job"), card(null, dropZone(showDataset)), form);
}
