// What a model rests on: its columns' importance, one row's effects, and the drift of new rows.
import { weights } from "./charts.js";
import { card, h, show, table, warnings } from "./dom.js";

const SHOWN_COLUMNS = 12;
const note = (text) => h("p.muted", {}, text);

export function importanceCard(importance) {
  if (!importance?.length) return null;
  const more = importance.length > SHOWN_COLUMNS ? ` These are the first ${SHOWN_COLUMNS}.` : "";
  return card("Importance of the columns",
    note(`How far R² on held-out rows falls once a column is shuffled.${more}`),
    weights(importance.slice(0, SHOWN_COLUMNS).map((one) => [one.column, one.importance])));
}

// With two classes, the effects are those of the second. With more, those of the predicted one.
export function effectsOf({ explanations, base, classes, predictions }) {
  if (!explanations) return null;
  const subject = classes ? `the score of ${classes.length === 2 ? classes[1] : predictions[0]}` : "the score";
  return [
    note(`The largest effects on ${subject}, which is ${show([base].flat()[0])} for an average row. Blue adds, and orange takes away.`),
    weights(explanations[0].map(({ column, effect }) => [column, effect])),
  ];
}

// The warning of drift would only repeat the table.
export const otherWarnings = (list) => warnings(list.filter(({ code }) => code !== "drift"));

export function driftOf(drift) {
  if (!drift) return null;
  if (!drift.length) return h("p", {}, "No column has shifted since training.");
  return [h("p.notice", {}, "These columns have shifted since training."), table(["Column", "PSI", "Change"], drift.map(({ column, psi, detail }) => [column, show(psi), detail]), ".drift")];
}
