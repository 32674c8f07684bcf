// One dataset: its rows, its columns, and reading its file in another way.
import { call, pathOf } from "../core/api.js";
import { select } from "../core/controls.js";
import { finder, pager } from "../core/finder.js";
import { count, exact, size, when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { titleOf } from "../core/names.js";
import { addressOf, go } from "../core/router.js";
import { mayChange, mayCreate, showsOwners } from "../core/session.js";
import { component, h, reactive, ref } from "../core/view.js";
import {
  button, card, dialog, facts, failure, fold, grid, heading, linkButton, note, notice, table, whenLoaded, working,
} from "../core/widgets.js";
import { fixButtons, formOf, inWords, optionFields, queryOf, withFix } from "./options.js";

const TYPES = ["number", "category", "code", "text", "date"];
const COLUMNS_AT_ONCE = 200; // as many as the service previews
const SHOWN_ENTRIES = 12;

function matrixRows(rows) {
  const entries = (values) => Object.entries(values).map(([id, value]) => `${id}:${value}`);
  const line = (all) => all.slice(0, SHOWN_ENTRIES).join("  ") + (all.length > SHOWN_ENTRIES ? " …" : "");
  return table("First rows", ["Label", "First features"], rows.map(({ label, values }) => [exact(label), line(entries(values))]), ".cells");
}

const FirstRows = component((props) => {
  const first = ref(0);
  const load = (signal) => call(pathOf("datasets", props.dataset.id, "preview"), { query: { skip_columns: first.value }, signal });
  const preview = useData(load, { source: () => first.value });
  const turn = (by) => () => (first.value += by * COLUMNS_AT_ONCE);
  return () => card("First rows", whenLoaded(preview, ({ rows }) => {
    const { columns } = props.dataset;
    if (!columns) return matrixRows(rows);
    const shown = columns.filter(({ name }) => Object.hasOwn(rows[0]?.values ?? {}, name));
    const stop = Math.min(first.value + COLUMNS_AT_ONCE, columns.length);
    const head = ({ name, type, index }) => [name, h("small.below", {}, index ? "id" : type)];
    return h("div.stack", {},
      table("First rows", shown.map(head), rows.map(({ values }) => shown.map(({ name }) => exact(values[name]))), ".cells"),
      columns.length > COLUMNS_AT_ONCE && h("div.bar", {}, h("span.muted", {}, "Columns"),
        pager(first.value + 1, stop, columns.length, first.value ? turn(-1) : null, stop < columns.length ? turn(1) : null)));
  }));
});

// The option `types` with some more. A column's name may hold a colon, so the last one counts.
function withTypes(text, changes) {
  const given = (text ?? "").split(",").filter(Boolean).map((entry) => entry.match(/^(.*):(.*)$/).slice(1).map((part) => part.trim()));
  return [...new Map([...given, ...changes])].map((entry) => entry.join(":")).join(",");
}

const Reading = component((props) => {
  const { dataset } = props;
  const [given, action] = [formOf(dataset.options), useAction()];
  const [form, types] = [reactive({ ...given }), reactive(new Map())];

  // The form starts from the options that were given, so an emptied one is forgotten.
  const reread = (options) => action.run(async () => {
    const query = { ...queryOf(options), reset: true };
    const { id } = await call(pathOf("datasets", dataset.id, "reread"), { method: "POST", query });
    if (id === dataset.id) throw new Error("These options give this same dataset.");
    go("datasets", id);
  })();
  const own = () => ({ forbidden: mayCreate(), disabled: action.busy });
  const applyFix = (name, value) => reread(withFix(given, name, value));

  function typeOf({ name, type }) {
    const then = (chosen) => (chosen === type ? types.delete(name) : types.set(name, chosen));
    const options = { "aria-label": `Type of ${name}`, then, disabled: Boolean(mayCreate()) || name.includes(",") };
    return select({ type: types.get(name) ?? type }, "type", TYPES, options);
  }

  const columnsCard = () => card("Columns", h("div.stack", {},
    finder({
      items: dataset.columns, noun: "column", text: (column) => column.name,
      columns: [
        { title: "Column", cell: (column) => [column.name, column.index && h("small.below", {}, "names the rows")], by: (column) => column.name },
        { title: "Type", cell: typeOf, by: (column) => column.type },
        { title: "Missing", cell: (column) => count(column.missing), by: (column) => column.missing },
        { title: "Distinct", cell: ({ distinct }) => (distinct == null ? "over 1,000" : count(distinct)), by: (column) => column.distinct ?? Infinity },
      ],
    }),
    types.size > 0 && h("div", {}, button(`Read again with ${count(types.size, "new type")}`,
      () => reread({ ...given, types: withTypes(given.types, types) }), { primary: true, ...own() }))));

  const used = Object.entries(formOf(dataset.read_as ?? dataset.options)).map(([name, text]) => {
    const [label, value] = inWords(name, text);
    return [label, () => [value, h("small", {}, name in given ? " given" : " detected")]];
  });

  return () => [
    dataset.warnings.map(({ detail }) => h("div.stack.tight", {}, notice(detail), fixButtons(detail, applyFix, own()))),
    FirstRows({ dataset }),
    dataset.columns && columnsCard(),
    working(action.busy && "Reading the file again…"),
    action.error && h("div.stack", { onVnodeMounted: ({ el }) => el.scrollIntoView({ block: "nearest" }) }, failure(action.error)),
    card("Read as", h("div.stack", {},
      used.length ? facts(used.map(([label, draw]) => [label, draw()])) : note("The release that stored it did not record this."),
      fold("Other options", false, optionFields(form), h("div", {}, button("Read as a new dataset", () => reread(form), own()))))),
  ];
});

export const DatasetPage = component((props) => {
  const [page, action] = [useData((signal) => call(pathOf("datasets", props.id), { signal })), useAction()];
  const remove = action.run(dialog("Delete this dataset? The models that were trained on it stay.", async () => {
    await call(pathOf("datasets", props.id), { method: "DELETE" });
    go("datasets");
  }));
  return () => whenLoaded(page, (dataset) => [
    heading(titleOf(dataset), h("span.muted", {}, `${count(dataset.rows, "row")}, ${count(dataset.features, dataset.columns ? "column" : "feature")}`),
      button("Delete", remove, { danger: true, forbidden: mayChange(dataset), disabled: action.busy }),
      linkButton("Train on it", addressOf("new", dataset.id), { primary: true, forbidden: mayCreate() })),
    failure(action.error),
    Reading({ dataset }),
    grid(card("File", facts([
      ["id", dataset.id],
      ["owner", showsOwners() && dataset.owner],
      ["size", size(dataset.bytes)],
      ["distinct labels", dataset.labels && count(dataset.labels.distinct)],
      ["vocabulary", dataset.vocabulary && "a word for each feature"],
      ["uploaded", when(dataset.created_at)],
      ["SHA-256", dataset.sha256],
    ]))),
  ]);
});
