// The picture of an additive model: a chart for each of its terms and pairs.
import { chartCard, plain } from "../core/charts.js";
import { count, exact, show } from "../core/format.js";
import { h } from "../core/view.js";
import { card, grid, note, table } from "../core/widgets.js";
import { FirstOf, weights } from "./explanations.js";

const MOST_PRINTED = 4; // columns of a surface. With more, only the colours fit
const nameOf = ({ column, part }) => (part ? `${column} (${part})` : column);
export const forClass = (name, { label }) => (label == null ? name : `${name} for ${exact(label)}`);

function termCard(term) {
  const title = forClass(nameOf(term), term);
  if (term.type === "level" && !term.part) {
    const levels = term.values.map((level, at) => [level, term.effects[at]]);
    return card(title, weights(title, levels.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))));
  }
  const x = { title: nameOf(term), type: { number: "linear", date: "date", level: "category" }[term.type] };
  const trace = { x: term.type === "level" ? term.values.map(plain) : term.values, y: term.effects, mode: "lines" };
  return chartCard(title, [trace], { x, y: { title: "effect" } },
    term.missing != null && note(`A missing value adds ${show(term.missing)}.`),
    term.trend != null && note(`Beyond this range it goes on by ${show(term.trend)} a ${term.type === "date" ? "day" : "unit"}.`));
}

// A table, since Plotly's heat map needs inline styles, which the page's policy forbids.
function pairCard(pair) {
  const most = Math.max(...pair.effects.flat().map(Math.abs)) || 1;
  const named = ({ type, values }) => values.map((value) => (type === "number" ? show(value) : value));
  const [down, across] = [named(pair.x), named(pair.y)];
  const isPrinted = across.length <= MOST_PRINTED;
  const cell = (effect, row, column) => {
    const share = ((isPrinted ? 40 : 80) * Math.abs(effect)) / most;
    const background = `color-mix(in srgb, var(--${effect < 0 ? "second" : "accent"}) ${share}%, transparent)`;
    return h("td", { style: { background }, title: `${down[row]}, ${across[column]}: ${show(effect)}` }, isPrinted && show(effect));
  };
  const rows = pair.effects.map((effects, row) =>
    h("tr", {}, h("th", { scope: "row" }, down[row]), effects.map((effect, column) => cell(effect, row, column))));
  const title = forClass(`${nameOf(pair.x)} with ${nameOf(pair.y)}`, pair);
  return card(title,
    note(`${nameOf(pair.x)} down, ${nameOf(pair.y)} across. Blue adds up to ${show(most)}, and orange takes away.`),
    table(title, ["", ...across], rows, isPrinted ? ".confusion" : ".surface"));
}

export function gamCards({ terms, pairs, words, left_out: leftOut }, scale) {
  return [
    h("h2.part", {}, "What each column adds"),
    note(`The largest effects come first.${scale}`, leftOut > 0 && ` Only the export has the ${count(leftOut, "smallest term")}.`),
    FirstOf({ items: terms, most: 9, noun: "term", draw: (shown) => grid(shown.map(termCard)) }),
    pairs.length > 0 && [
      h("h2.part", {}, "What pairs of columns add besides"),
      FirstOf({ items: pairs, most: 6, noun: "pair", draw: (shown) => grid(shown.map(pairCard)) }),
    ],
    words.length > 0 && card("Words with the largest effects", weights("Words", words.map((word) => [forClass(word.feature, word), word.coefficient]), 20)),
  ];
}
