// A form for one row, built from the model's own `inputs`, so that it needs no dataset.
import { call, pathOf } from "../core/api.js";
import { field, fields, input, textarea } from "../core/controls.js";
import { count, show } from "../core/format.js";
import { useQuestion } from "../core/loading.js";
import { component, h, reactive } from "../core/view.js";
import { button, card, failure, note, notice, warnings, working } from "../core/widgets.js";
import { answerForRow } from "./answers.js";
import { effectsOf } from "./explanations.js";

const [MOST_FIELDS, MOST_LEVELS, SHOWN_EFFECTS] = [36, 1000, 8];

// A column with a `missing_share` is a table's. In a matrix, a feature that is left out is 0.
const isOfTable = (column) => column.missing_share != null || column.type !== "number" || column.range != null;
const startOf = ({ typical }) => (typeof typical === "number" ? String(Number(typical.toPrecision(4))) : (typical ?? ""));
const listed = (names) => names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");

function hintOf({ range, type, levels }) {
  if (range) return `${show(range[0])} to ${show(range[1])} in training`;
  return levels ? count(levels.length, "known value") : type;
}

function rowOf(inputs, cells) {
  const entries = inputs.map((column, at) => [column, cells[at].trim()]).filter(([column, text]) => text || isOfTable(column));
  const valueOf = ({ type }, text) => (type === "number" && text && Number.isFinite(Number(text)) ? Number(text) : text);
  return Object.fromEntries(entries.map(([column, text]) => [column.name, valueOf(column, text)]));
}

// Reads "3:1 11:0.5", which is how a row of a wide matrix is given.
function sparseRowOf(text) {
  const entries = text.split(/[\s,]+/).filter(Boolean).map((entry) => entry.split(":"));
  if (entries.some((parts) => parts.length !== 2 || !parts[1] || !Number.isFinite(Number(parts[1])))) {
    throw new Error("Write each feature as its id, a colon and a number, as in 3:1 11:0.5.");
  }
  return Object.fromEntries(entries.map(([id, value]) => [id, Number(value)]));
}

// The service warns only where it is sure. For one typed row, any blank or unlisted value deserves a word.
function doubtsOf(inputs, cells, said) {
  const where = (test) => inputs.filter((column, at) => test(column, cells[at].trim())).map(({ name }) => name);
  const blank = where((column, text) => !text && isOfTable(column));
  const unlisted = where(({ levels, other_levels: hasMore }, text) => text && hasMore !== false && levels && !levels.includes(text));
  return [
    blank.length > 0 && !said.includes("empty_columns") && notice(`Left blank, and so taken as missing: ${listed(blank)}.`),
    unlisted.length > 0 && notice(`Not among the listed values, and so taken as some rare one: ${listed(unlisted)}. Check the spelling.`),
  ];
}

export const TryRow = component((props) => {
  const { model } = props;
  const inputs = model.inputs ?? [];
  const [cells, form, question] = [reactive(inputs.map(startOf)), reactive({ search: "", sparse: "" }), useQuestion()];
  // An answer must not stand under values that it was not given.
  const edited = { then: () => question.clear() };

  const ask = (query) => (event) => {
    event.preventDefault();
    question.ask("Predicting…", async (signal) => {
      const rows = [model.inputs ? rowOf(inputs, cells) : sparseRowOf(form.sparse)];
      return call(pathOf("models", model.id, "predict"), { query, json: { rows }, signal });
    });
  };

  function control(column, at) {
    if (column.type === "text") return field(column.name, textarea(cells, at, edited));
    const list = column.levels && `levels-${at}`;
    const placeholder = isOfTable(column) ? "missing" : "0";
    return [
      field(column.name, input(cells, at, { list, placeholder, autocomplete: "off", ...edited }), isOfTable(column) && hintOf(column)),
      list && h("datalist", { id: list }, column.levels.slice(0, MOST_LEVELS).map((level) => h("option", { value: level }))),
    ];
  }

  function controls() {
    if (!model.inputs) return field("Features", textarea(form, "sparse", { placeholder: "3:1 11:0.5", ...edited }), "Each one's id and value. All others are 0.");
    const found = [...inputs.entries()].filter(([, { name }]) => name.toLowerCase().includes(form.search.trim().toLowerCase()));
    return [
      inputs.length > MOST_FIELDS && h("div.bar", {},
        input(form, "search", { type: "search", placeholder: "Find a column", "aria-label": "Find a column" }),
        h("span.muted", {}, `${Math.min(found.length, MOST_FIELDS)} of ${count(inputs.length, "column")} are shown. The others keep their values.`)),
      fields(found.slice(0, MOST_FIELDS).map(([at, column]) => h("div", { key: at }, control(column, at)))),
    ];
  }

  const answer = (result) => [
    warnings(result.warnings ?? []),
    doubtsOf(inputs, cells, (result.warnings ?? []).map(({ code }) => code)),
    answerForRow(model, result),
    effectsOf(result),
  ];
  return () => card("Try a row", h("form.stack.try", { onSubmit: ask({}) },
    inputs.some(({ typical }) => typical != null) && note("The values are those of a typical training row."),
    controls(),
    h("div.bar", {}, button("Predict", null, { primary: true }), model.algorithm !== "lda" && button("Explain", ask({ explain: SHOWN_EFFECTS }))),
    h("div.stack", { "aria-live": "polite" }, working(question.doing), failure(question.error), question.answer && answer(question.answer))));
});
