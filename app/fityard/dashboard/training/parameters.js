// The fields of an algorithm's parameters, from its schema at /algorithms, and those of a sweep's search.
import { field, fields, input, select } from "../core/controls.js";
import { algorithmNamed } from "../core/session.js";
import { h } from "../core/view.js";
import { button, note } from "../core/widgets.js";
import { dimensionsOf, textOf } from "./draft.js";

const KINDS = [["list", "these values"], ["range", "a range"], ["log", "a range, by orders of magnitude"]];

function parameterField(params, name, schema, columns) {
  const kinds = (schema.anyOf ?? [schema]).filter((kind) => kind.type !== "null");
  const kind = kinds.length === 1 ? kinds[0] : {};
  const usual = schema.default == null ? "automatic" : textOf(typeof schema.default === "object" && !Array.isArray(schema.default)
    ? Object.fromEntries(Object.entries(schema.default).filter(([, value]) => value != null)) : schema.default);
  let choices = kind.enum ?? (kind.type === "boolean" ? [true, false] : null);
  if (name === "offset") choices = columns?.filter(({ type }) => type === "number").map((column) => column.name) ?? [];
  // Null stands for the default wherever that is null, and a blank field says so more plainly.
  if (params[name] === "null" && schema.default == null) params[name] = "";
  const control = choices
    ? select(params, name, [["", `default: ${name === "offset" ? "none" : usual}`], ...choices.map(textOf)])
    : input(params, name, { placeholder: usual, inputmode: ["number", "integer"].includes(kind.type) ? "decimal" : null });
  return field(name, control, schema.description);
}

export function parameterFields(draft, { columns }) {
  if (draft.algorithm === "auto") {
    const choices = [["", "guess from the target"], ["classification", "classes"], ["regression", "numbers"]];
    return fields(field("The target holds", select(draft.params, "task", choices)));
  }
  const { properties } = algorithmNamed(draft.algorithm).params;
  return fields(Object.entries(properties).map(([name, schema]) => parameterField(draft.params, name, schema, columns)));
}

function dimensionRow(space, at, names) {
  const dimension = space[at];
  return h("div.fields.row", {},
    field("Parameter", select(dimension, "name", [["", "choose…"], ...names])),
    field("Try", select(dimension, "kind", KINDS)),
    dimension.kind === "list"
      ? field("Values", input(dimension, "values", { placeholder: "1, 2, 3" }))
      : [field("From", input(dimension, "low", { inputmode: "decimal" })), field("To", input(dimension, "high", { inputmode: "decimal" }))],
    h("div.end", {}, button("Remove", () => space.splice(at, 1))));
}

function spaceFields({ search, algorithm }) {
  const { space: usual, params } = algorithmNamed(algorithm);
  const blank = { name: "", kind: "list", values: "", low: "", high: "" };
  return [
    !search.space.length && note(`It searches the usual values of ${Object.keys(usual).join(", ")}.`),
    search.space.map((_, at) => dimensionRow(search.space, at, Object.keys(params.properties))),
    h("div.bar", {},
      !search.space.length && button("Edit the usual values", () => search.space.push(...dimensionsOf(usual))),
      button("Add a parameter", () => search.space.push(blank))),
  ];
}

export function searchFields(draft, metrics) {
  const { search } = draft;
  const isAuto = draft.algorithm === "auto";
  const number = (key, placeholder) => input(search, key, { inputmode: "decimal", placeholder });
  return [
    !isAuto && spaceFields(draft),
    fields(
      field("Judge trials by", select(search, "metric", [["", "what suits the target"], ...metrics])),
      field("Most trials", number("trials", isAuto ? "100" : "40")),
      field("Seconds to search", number("time_limit", isAuto ? "60" : "no limit")),
      field("Trials at a time", number("parallel", "by the workers")),
      field("Stop weak trials early", select(search, "prune", [["", "where it suits"], ["true", "yes"], ["false", "no"]])),
      field("Seed of the search", number("seed", "0"))),
  ];
}
