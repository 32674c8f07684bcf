// Datasets: the list, one of them, and the place to drop a file.
import { EMPTY, call, sendFile } from "./api.js";
import { attempt, card, facts, field, fill, h, link, show, table, warnings, when } from "./dom.js";

const READ_OPTIONS = {
  format: "csv, parquet, jsonl, xlsx, arff, libsvm, npz, text, uci, ldac", encoding: "utf-8, utf-16, cp1252", delimiter: ", ; | tab space", decimal: ". or ,",
  dates: "dmy or mdy", header: "true or false", names: "y,x1,x2", skip_rows: "lines above the table", skip_footer: "lines below the table",
  drop_lines: "2 or 2,7-9", sheet: "a name or number", types: "zip:code", missing: '***,-99 or "" for none',
};

// Returns the fields for the options, and a function that gives them as a query.
function optionFields(given = {}) {
  const written = (value) => new Map([["", '""'], ["\t", "tab"], [" ", "space"]]).get(value) ?? value;
  const inputs = Object.entries(READ_OPTIONS).map(([name, placeholder]) => [name, h("input", { placeholder, value: name in given ? String(written(given[name])) : null })]);
  const query = () => Object.fromEntries(inputs.map(([name, { value }]) => [name, value === '""' ? EMPTY : value]));
  return [h("div.fields", {}, inputs.map(([name, input]) => field(name, input))), query];
}

export const nameOf = (dataset) => dataset.name || dataset.id;

export function dropZone(onUploaded) {
  const output = h("div.stack", { "aria-live": "polite" });
  const [fields, query] = optionFields();
  let file;
  const send = attempt(output, async () => {
    if (!file) return;
    fill(output, h("p.muted", {}, `Reading ${file.name}…`));
    const dataset = await sendFile("datasets", file, query());
    fill(output);
    onUploaded(dataset);
  });
  const take = (files) => ((file = files[0]), send());
  const hover = (over) => (event) => (event.preventDefault(), zone.classList.toggle("over", over));
  const zone = h("label.drop", { ondragover: hover(true), ondragleave: hover(false), ondrop: (event) => (hover(false)(event), take(event.dataTransfer.files)) },
    h("b", {}, "Drop a file here, or choose one"), h("br"), h("small", {}, "CSV, Excel, Parquet, JSON Lines, ARFF, LIBSVM, npz or text; compressed too"),
    h("input", { type: "file", onchange: ({ target }) => take(target.files) }));
  const more = h("details", {}, h("summary", {}, "Reading options"),
    h("div.stack", {}, fields, h("div", {}, h("button", { type: "button", onclick: send }, "Read it again"))));
  return h("div.stack", {}, zone, output, more);
}

export async function datasetsPage(view, _, query) {
  const page = await call("datasets", { query: { fields: "id,name,format,rows,features,warnings,created_at", after: query.get("after") } });
  const row = (d) => [link("datasets", d.id, nameOf(d)), d.format, show(d.rows), show(d.features), d.warnings.length || "", h("small", {}, when(d.created_at))];
  view("Datasets", h("h1", {}, "Datasets"), card(null, dropZone((dataset) => (location.hash = `#/datasets/${dataset.id}`))),
    page.items.length > 0 && card(null, table(["Dataset", "Format", "Rows", "Features", "Warnings", "Uploaded"], page.items.map(row))),
    page.next && h("a", { href: `#/datasets?after=${page.next}` }, "Older datasets"));
}

function previewOf(dataset, rows) {
  if (!dataset.columns) {
    const entries = (values) => Object.entries(values).slice(0, 12).map(([id, value]) => `${id}:${value}`).join("  ");
    return table(["Label", "First features"], rows.map(({ label, values }) => [show(label), entries(values)]));
  }
  const columns = dataset.columns.filter(({ name }) => name in rows[0].values);
  const head = ({ name, type, missing, index }) => [name, h("br"), h("small", {}, index ? "id" : type, missing > 0 && `, ${show(missing)} missing`)];
  return table(columns.map(head), rows.map(({ values }) => columns.map(({ name }) => String(values[name] ?? "–"))));
}

// The fields start from the options that were given, so an emptied one is forgotten.
function readingCard(dataset) {
  const [[fields, query], output] = [optionFields(dataset.options ?? {}), h("div.stack", { "aria-live": "polite" })];
  const reread = attempt(output, async () => {
    const { id } = await call(`datasets/${dataset.id}/reread`, { method: "POST", query: { ...query(), reset: true } });
    location.hash = `#/datasets/${id}`;
  });
  const readAs = Object.entries(dataset.read_as ?? {}).map(([name, value]) => [name, name === "delimiter" || value === "" ? JSON.stringify(value) : value]);
  return card("Read as", facts(readAs), h("details", {}, h("summary", {}, "Other options"),
    h("form.stack", { onsubmit: reread }, fields, h("div", {}, h("button", {}, "Read as a new dataset")), output)));
}

export async function datasetPage(view, id) {
  const [dataset, { rows }] = await Promise.all([call(`datasets/${id}`), call(`datasets/${id}/preview`)]);
  view(nameOf(dataset),
    h("div.bar", {}, h("h1", {}, nameOf(dataset)), h("span.muted", {}, `${show(dataset.rows)} rows × ${show(dataset.features)}`), h("a.button.primary", { href: `#/new/${id}` }, "Train on it")),
    warnings(dataset.warnings), card("First rows", previewOf(dataset, rows)), readingCard(dataset),
    card("File", facts([["id", dataset.id], ["format", dataset.format], ["bytes", dataset.bytes], ["distinct labels", dataset.labels?.distinct], ["uploaded", when(dataset.created_at)], ["sha256", dataset.sha256]])));
}
