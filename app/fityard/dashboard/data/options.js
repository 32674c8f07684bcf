// The options for reading a file: their fields, and the fixes that the service's messages propose.
import { EMPTY } from "../core/api.js";
import { field, fields, input, select } from "../core/controls.js";
import { h } from "../core/view.js";
import { button } from "../core/widgets.js";

const NO_MARKERS = '""';
const FORMATS = ["csv", "xlsx", "parquet", "jsonl", "arff", "libsvm", "npz", "text", "uci", "ldac"];
const ENCODINGS = [
  ["utf-8", "UTF-8"], ["utf-16", "UTF-16"], ["cp1252", "Western (cp1252)"], ["cp1250", "Central European (cp1250)"],
  ["cp1251", "Cyrillic (cp1251)"], ["latin-1", "Latin-1"], ["shift_jis", "Japanese (Shift JIS)"],
  ["gb18030", "Chinese (GB 18030)"], ["big5", "Chinese (Big5)"], ["euc-kr", "Korean (EUC-KR)"],
];
// Each option has its `choices`, or else an `example` of its text.
const OPTIONS = {
  format: { label: "Format", choices: FORMATS.map((name) => [name, name]) },
  encoding: { label: "Encoding", choices: ENCODINGS },
  delimiter: { label: "Delimiter", choices: [[",", "comma"], [";", "semicolon"], ["tab", "tab"], ["space", "space"], ["|", "bar"]] },
  decimal: { label: "Decimal mark", choices: [[".", "point"], [",", "comma"]] },
  dates: { label: "Dates", choices: [["dmy", "day first"], ["mdy", "month first"]] },
  header: { label: "First row", choices: [["true", "names the columns"], ["false", "is data"]] },
  names: { label: "Column names", example: "y,x1,x2" },
  skip_rows: { label: "Lines to skip above", type: "number" },
  skip_footer: { label: "Lines to skip below", type: "number" },
  drop_lines: { label: "Lines to leave out", example: "2,7-9" },
  sheet: { label: "Sheet", example: "its name or number" },
  types: { label: "Column types", example: "zip:code,age:number" },
  missing: { label: "Markers of a missing value", example: `***,-99 or ${NO_MARKERS} for none` },
};

// A form holds each option as a text. These two turn a dataset's options into such, and those into a query.
export function formOf(options) {
  const written = (value) => new Map([["", NO_MARKERS], ["\t", "tab"], [" ", "space"]]).get(value) ?? String(value);
  return Object.fromEntries(Object.entries(options ?? {}).filter(([name]) => name in OPTIONS).map(([name, value]) => [name, written(value)]));
}
export const queryOf = (form) => Object.fromEntries(Object.entries(form).map(([name, text]) => [name, text === NO_MARKERS ? EMPTY : text]));

export function inWords(name, text) {
  const { label, choices } = OPTIONS[name];
  return [label, choices?.find(([value]) => value === text)?.[1] ?? text];
}

export function optionFields(form) {
  return fields(Object.entries(OPTIONS).map(([name, { label, choices, example, type }]) => field(label, choices
    ? select(form, name, [["", "detect"], ...choices])
    : input(form, name, { placeholder: example ?? "detect", type, min: type && 0 }))));
}

// Returns the pairs of an option and a value that a message proposes.
function fixesIn(detail) {
  const fixes = [];
  const offer = (name, values) => fixes.push(...values.map((value) => [name, value]));
  const stated = /\b(format|encoding|delimiter|dates|header|skip_rows|skip_footer|drop_lines)=([\w-]+(?:,\d[\d-]*)*)(?: or (mdy))?/g;
  for (const [, name, ...values] of detail.replace(/as by \w+=\w+/, "").matchAll(stated)) offer(name, values.filter(Boolean));
  for (const [, value] of detail.matchAll(/\btypes=(.+?:(?:number|category|code|text|date))\b/g)) offer("types", [value]);
  const listed = detail.match(/`(sheet|format)` to one of: (.*)\./);
  if (listed?.[1] === "format") offer("format", listed[2].split(", "));
  if (listed?.[1] === "sheet") offer("sheet", [...listed[2].matchAll(/(['"])(.*?)\1(?=, |$)/g)].map((match) => match[2]));
  if (detail.includes("`decimal` to")) offer("decimal", [".", ","]);
  if (detail.includes("the option `dates`")) offer("dates", ["dmy", "mdy"]);
  const marker = detail.includes("list it in the option `missing`") && detail.match(/'([^',…]+)' (?:is|in)\b/);
  if (marker) offer("missing", [marker[1]]);
  return fixes;
}

// Returns a form with one more fix. Some options are lists, to which it is added.
export function withFix(form, name, value) {
  const isList = ["types", "drop_lines", "missing"].includes(name) && form[name] && form[name] !== NO_MARKERS;
  return { ...form, [name]: isList ? `${form[name]},${value}` : value };
}

// A button for each fix in a message. `apply` takes the option and its value.
export function fixButtons(detail, apply, options) {
  const fixes = fixesIn(detail);
  return fixes.length > 0 && h("div.bar.fixes", {}, h("span", {}, "Read it again with"),
    fixes.map(([name, value]) => button(inWords(name, value).join(": "), () => apply(name, value), options)));
}
