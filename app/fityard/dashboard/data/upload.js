// Giving the service a file: the place to drop it, its options, and what to do if it is refused.
import { call } from "../core/api.js";
import { dropZone, field, fields, input } from "../core/controls.js";
import { size } from "../core/format.js";
import { useData, useQuestion } from "../core/loading.js";
import { mayCreate } from "../core/session.js";
import { component, h, ref, shallowReactive } from "../core/view.js";
import { button, failure, fold, note, table, working } from "../core/widgets.js";
import { fixButtons, optionFields, queryOf, withFix } from "./options.js";

export const KINDS = "CSV, Excel, Parquet, JSON Lines, ARFF, LIBSVM, npz or text; compressed too";
const PREVIEW_BYTES = 4 << 20;
const [FIRST_LINES, AROUND, LONGEST_LINE] = [8, 2, 300];

// Returns a file's first lines and those around line `fault`, with their numbers. A binary file has none.
async function linesOf(file, fault) {
  const text = await file.slice(0, PREVIEW_BYTES).text().catch(() => "");
  if (/[\0-\x08]/.test(text.slice(0, 1000))) return [];
  const numbered = text.trimEnd().split(/\r\n?|\n/).map((line, at) => [at + 1, line.slice(0, LONGEST_LINE)]);
  return text ? numbered.filter(([number]) => number <= FIRST_LINES || Math.abs(number - fault) <= AROUND) : [];
}

const Excerpt = component((props) => {
  const fault = () => Number(props.detail.match(/\b[Ll]ine ([\d,]+)/)?.[1].replaceAll(",", ""));
  const lines = useData(() => linesOf(props.file, fault()), { source: () => props.detail });
  const row = ([number, text]) => h("tr", { class: { fault: number === fault() } }, h("th", { scope: "row" }, number), h("td", {}, text));
  return () => lines.data?.length > 0 && table(`Lines of ${props.file.name}`, null, lines.data.map(row), ".excerpt");
});

// Shows why a file was refused, with its lines at fault and a button for each fix.
export function refusalOf(error, file, applyFix) {
  if (error?.status !== 422) return failure(error);
  return [failure(error), fixButtons(error.message, applyFix), file && Excerpt({ file, detail: error.message })];
}

// `onStart` is called when a file is taken, and `onUploaded` with its dataset once that is stored.
export const Uploader = component((props) => {
  const [question, form] = [useQuestion(), ref({})];
  const held = shallowReactive({ file: null, vocabulary: null, url: "" });

  async function send() {
    props.onStart?.();
    const { file, vocabulary, url } = held;
    const request = file ? { parts: { file, vocabulary }, query: queryOf(form.value) } : { query: { ...queryOf(form.value), url } };
    const doing = file ? `Reading ${file.name}, ${size(file.size)}…` : `Fetching ${url}…`;
    const dataset = await question.ask(doing, (signal) => call("datasets", { method: "POST", ...request, signal }));
    if (!dataset) return;
    forget();
    props.onUploaded(dataset);
  }

  // Options belong to one file.
  function forget() {
    form.value = {};
    Object.assign(held, { file: null, vocabulary: null, url: "" });
  }

  function take(file) {
    if (held.file ? held.file.name !== file.name : question.error) forget();
    held.file = file;
    send();
  }

  function applyFix(name, value) {
    form.value = withFix(form.value, name, value);
    send();
  }

  function fetchAddress(event) {
    event.preventDefault();
    if (held.file) [form.value, held.file] = [{}, null];
    send();
  }

  function takeVocabulary({ target }) {
    [held.vocabulary] = target.files;
    target.value = "";
  }

  return () => h("div.stack", {},
    dropZone("Drop a file here, or choose one", KINDS, take, mayCreate()),
    working(question.doing),
    refusalOf(question.error, held.file, applyFix),
    !mayCreate() && fold("Reading options", Boolean(question.error && held.file),
      note(held.file ? `These apply to ${held.file.name}.` : "These apply to the next file only."),
      optionFields(form.value),
      fields(field("Vocabulary", h("input", { type: "file", onChange: takeVocabulary }), held.vocabulary?.name ?? "The words of a corpus's ids, one a line.")),
      held.file && h("div", {}, button("Read it again", send))),
    !mayCreate() && fold("Import from an address", false, h("form.stack", { onSubmit: fetchAddress },
      field("Address", input(held, "url", { required: true, placeholder: "s3://bucket/table.parquet" }), "It must be one that the service is set up to read."),
      h("div", {}, button("Import")))));
});
