// What a model rests on: its columns' importance, one row's effects, and the drift of new rows.
import { count, exact, show } from "../core/format.js";
import { component, h, ref } from "../core/view.js";
import { bars, button, card, note, notice, table, warnings } from "../core/widgets.js";

// Draws the first `most` of some `items`, says so, and offers the rest.
export const FirstOf = component((props) => {
  const showsAll = ref(false);
  return () => {
    const { items, most, noun, draw } = props;
    const isCut = !showsAll.value && items.length > most;
    return [
      draw(isCut ? items.slice(0, most) : items),
      isCut && h("div.bar.more", {}, h("span.muted", {}, `The first ${most} of ${count(items.length, noun)}.`), button("Show all", () => (showsAll.value = true))),
    ];
  };
});

// Bars for pairs of a name and a size, or triples with the value to print.
export const weights = (label, entries, most = 12) => FirstOf({
  items: entries, most, noun: "row",
  draw: (shown) => bars(label, shown.map(([name, size, value = size]) => [name, size, show(value)])),
});

export function importanceCard(importance) {
  return importance?.length > 0 && card("Importance of the columns",
    note("How far R² on held-out rows falls once a column is shuffled."),
    weights("Importance", importance.map((one) => [one.column, one.importance])));
}

// With two classes, the effects are those of the second. With more, those of the predicted one.
export function effectsOf({ explanations, base, classes, predictions }) {
  if (!explanations) return null;
  const subject = classes ? `the score of ${exact(classes.length === 2 ? classes[1] : predictions[0])}` : "the score";
  return [
    note(`The largest effects on ${subject}, which is ${show([base].flat()[0])} for an average row. Blue adds, and orange takes away.`),
    weights("Effects", explanations[0].map(({ column, effect }) => [column, effect])),
  ];
}

// The warning of drift would only repeat the table.
export const otherWarnings = (list) => warnings(list.filter(({ code }) => code !== "drift"));

export function driftOf(drift) {
  if (!drift) return null;
  if (!drift.length) return h("p", {}, "No column has shifted since training.");
  const rows = drift.map(({ column, psi, detail }) => [column, show(psi), detail]);
  return [notice("These columns have shifted since training."), table("Drift", ["Column", "PSI", "Change"], rows, ".drift.list")];
}
