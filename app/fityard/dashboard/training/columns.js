// The form's table of columns: which are learnt from, and how dates and texts become features.
import { select, tick } from "../core/controls.js";
import { finder } from "../core/finder.js";
import { count } from "../core/format.js";
import { h } from "../core/view.js";
import { button, note } from "../core/widgets.js";
import { isFeature, rolesOf } from "./draft.js";

const PARTS = ["days", "month", "weekday", "hour", "day_of_year"];
const NGRAMS = [["", "single words"], ["2", "up to 2 words"], ["3", "up to 3 words"]];

// `exclude` says it all, unless a column that is no default feature is wanted.
function use(draft, columns, changed, wanted) {
  const names = new Set(changed.map(({ name }) => name));
  const others = (list) => list.filter((name) => !names.has(name));
  if (!draft.features && wanted && changed.some(({ index }) => index)) {
    draft.features = columns.filter((column) => isFeature(draft, column)).map(({ name }) => name);
  }
  if (draft.features) draft.features = wanted ? [...others(draft.features), ...names] : others(draft.features);
  draft.exclude = wanted || draft.features ? others(draft.exclude) : [...others(draft.exclude), ...names];
}

function encodingOf(draft, { name, type }) {
  const how = draft.encode.get(name) ?? {};
  const set = (changes) => draft.encode.set(name, { ...how, ...changes });
  if (type === "text") {
    const then = (text) => set({ ngrams: Number(text) || undefined });
    return h("div.bar", {},
      select({ ngrams: how.ngrams > 1 ? String(how.ngrams) : "" }, "ngrams", NGRAMS, { then, "aria-label": `Word runs of ${name}` }),
      tick("weigh rare words more", Boolean(how.tfidf), (tfidf) => set({ tfidf })));
  }
  if (type !== "date") return null;
  const parts = how.parts ?? [];
  function toggle(part, wanted) {
    const chosen = wanted ? [...parts, part] : parts.filter((one) => one !== part);
    set({ parts: chosen.length ? chosen : undefined });
  }
  return h("div.bar", {}, PARTS.map((part) => tick(part.replaceAll("_", " "), parts.includes(part), (wanted) => toggle(part, wanted))),
    !parts.length && h("small", {}, "none ticked: the algorithm's choice"));
}

export function columnTable(draft, { columns }) {
  const roles = rolesOf(draft);
  const box = (column) => tick(column.name, isFeature(draft, column), (wanted) => use(draft, columns, [column], wanted), { disabled: roles.has(column.name) });
  const free = columns.filter(({ name, index }) => !roles.has(name) && !index);
  const about = ({ name, type, index }) => (roles.has(name) ? `${type}, the ${roles.get(name)}` : index ? "id" : type);
  return [
    note("Untick a column that will not be known when the prediction is needed."),
    finder({
      items: columns, noun: "column", text: (column) => column.name,
      tools: [button("Tick all", () => use(draft, columns, free, true)), button("Untick all", () => use(draft, columns, columns, false))],
      columns: [
        { title: "Learn from", cell: box, by: (column) => column.name },
        { title: "Type", cell: (column) => [about(column), isFeature(draft, column) && encodingOf(draft, column)], by: (column) => column.type },
        { title: "Missing", cell: (column) => count(column.missing), by: (column) => column.missing, wide: true },
      ],
    }),
  ];
}
