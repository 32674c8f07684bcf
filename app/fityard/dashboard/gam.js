// The picture of an additive model: a chart for each of its largest terms and pairs.
import { chart, plain, weights } from "./charts.js";
import { card, h, show, table } from "./dom.js";

const SHOWN_TERMS = 12;
const SHOWN_PAIRS = 6;
const SHOWN_LEVELS = 12;
const MOST_PRINTED = 4; // columns of a surface. With more, only the colours fit
const note = (text) => h("p.muted", {}, text);
const nameOf = ({ column, part }) => (part ? `${column} (${part})` : column);
const forClass = (name, { label }) => (label == null ? name : `${name} for ${label}`);
const axisOf = (points) => ({ title: nameOf(points), type: { number: "linear", date: "date", level: "category" }[points.type] });
const valuesOf = ({ type, values }) => (type === "level" ? values.map(plain) : values);

function termCard(plot, term) {
  const title = forClass(nameOf(term), term);
  if (term.type === "level" && !term.part) {
    const levels = term.values.map((level, at) => [level, term.effects[at]]).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
    const more = levels.length > SHOWN_LEVELS && note(`The ${SHOWN_LEVELS} largest effects.`);
    return card(title, more, weights(levels.slice(0, SHOWN_LEVELS).sort((a, b) => b[1] - a[1])));
  }
  const element = chart(title);
  plot(element, [{ x: valuesOf(term), y: term.effects, mode: "lines" }], { x: axisOf(term), y: { title: "effect" } });
  const missing = term.missing != null && note(`A missing value adds ${show(term.missing)}.`);
  return card(title, element, missing, term.trend != null && note(`Beyond this range it goes on by ${show(term.trend)} a ${term.type === "date" ? "day" : "unit"}.`));
}

// A table, since Plotly's heat map needs inline styles, which the page's policy forbids.
function pairCard(pair) {
  const most = Math.max(...pair.effects.flat().map(Math.abs)) || 1;
  const named = ({ type, values }) => values.map((value) => (type === "number" ? show(value) : value));
  const [down, across] = [named(pair.x), named(pair.y)];
  const cell = (effect, row, column) => {
    const background = `color-mix(in srgb, var(--${effect < 0 ? "second" : "accent"}) ${(70 * Math.abs(effect)) / most}%, transparent)`;
    return h("td", { style: { background }, title: `${down[row]}, ${across[column]}: ${show(effect)}` }, across.length <= MOST_PRINTED && show(effect));
  };
  const rows = pair.effects.map((effects, row) => h("tr", {}, h("th", { scope: "row" }, down[row]), effects.map((effect, column) => cell(effect, row, column))));
  return card(forClass(`${nameOf(pair.x)} with ${nameOf(pair.y)}`, pair),
    note(`${nameOf(pair.x)} down, ${nameOf(pair.y)} across. Blue adds up to ${show(most)}, and orange takes away.`),
    table(["", ...across], rows, across.length <= MOST_PRINTED ? ".confusion" : ".surface"));
}

export function gamCards(plot, { terms, pairs, words, left_out: leftOut }, scale) {
  const named = [...terms.map((term) => [forClass(nameOf(term), term), term.spread]), ...pairs.map((pair) => [forClass(`${nameOf(pair.x)} × ${nameOf(pair.y)}`, pair), pair.spread])];
  const largest = named.sort((a, b) => b[1] - a[1]).slice(0, SHOWN_TERMS);
  return h("div.grid", {},
    named.length > 0 && card(`The largest of ${show(named.length + leftOut)} terms`, note(`The standard deviation of each one's effects.${scale}`), weights(largest)),
    terms.slice(0, SHOWN_TERMS).map((term) => termCard(plot, term)),
    pairs.slice(0, SHOWN_PAIRS).map(pairCard),
    words.length > 0 && card("Words", weights(words.slice(0, 20).map((word) => [forClass(word.feature, word), word.coefficient]))));
}
