// The pieces of which pages are made. None has state.
import { route } from "./router.js";
import { h } from "./view.js";

export const card = (title, ...body) => h("section.card", {}, title && h("h2", {}, title), body);
export const grid = (...cards) => h("div.grid", {}, cards);
export const note = (...text) => h("p.muted", {}, text);
export const notice = (...text) => h("p.notice", {}, text);
export const warnings = (list) => list.map((warning) => notice(warning.detail));
export const alarm = (...text) => h("p.notice.error", { role: "alert" }, text);
export const failure = (error) => error && alarm(error.message);
export const working = (text) => text && h("p.working", { role: "status" }, h("progress", { "aria-label": "Working" }), text);
export const fold = (title, open, ...body) => h("details", { open }, h("summary", {}, title), h("div.stack", {}, body));

// The top of a page: its title, what stands beside that, and its buttons.
export function heading(title, beside, ...actions) {
  document.title = `${title} · fityard`;
  return h("div.heading", {}, h("div.bar", {}, h("h1", {}, title), beside), h("div.bar", {}, actions));
}

// Draws the data of `useData` once it is there, or else says why it is not.
export function whenLoaded(state, draw) {
  if (state.data !== undefined) return [failure(state.error), draw(state.data)];
  if (!state.error) return working("Loading…");
  const list = ["compare", "new"].includes(route.section) || state.error.status === 403 ? "jobs" : route.section;
  return [failure(state.error), h("p", {}, h("a", { href: `#/${list}` }, `Go to the list of ${list}`))];
}

// `forbidden` is the reason, if there is one, that the caller may not use it.
export function button(text, onClick, { primary, danger, forbidden, disabled, ...rest } = {}) {
  const attributes = { type: onClick ? "button" : "submit", onClick, title: forbidden, class: { primary, danger }, ...rest };
  return h("button", { ...attributes, disabled: Boolean(forbidden || disabled) }, text);
}

export function linkButton(text, href, { primary, forbidden, ...rest } = {}) {
  if (forbidden) return button(text, () => {}, { primary, forbidden });
  return h("a.button", { href, class: { primary }, ...rest }, text);
}

// Pairs of a name and a value. One without a value is left out.
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  return h("dl", {}, given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

// A row is a list of cells, or a ready `tr`.
export function table(label, header, rows, kind = "") {
  const head = (name) => (["th", "td"].includes(name?.type) ? name : h(name ? "th" : "td", name ? { scope: "col" } : {}, name));
  const row = (cells) => (Array.isArray(cells) ? h("tr", {}, cells.map((cell) => h("td", {}, cell))) : cells);
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label },
    h(`table${kind}`, {}, header && h("thead", {}, h("tr", {}, header.map(head))), h("tbody", {}, rows.map(row))));
}

// A column's heading that sorts by it. `order` is a field's name, after a `-` if the highest is first.
export function sortHeading(text, field, order, setOrder, { highestFirst, ...attributes } = {}) {
  const direction = { [field]: "ascending", [`-${field}`]: "descending" }[order];
  const turned = direction ? direction === "ascending" : highestFirst;
  return h("th", { scope: "col", "aria-sort": direction, ...attributes },
    h("button.plain.repeatable", { type: "button", onClick: () => setOrder(turned ? `-${field}` : field) }, text));
}

// Bars. Each entry is a name, a signed size, and what to print beside it.
export function bars(label, entries) {
  const largest = Math.max(...entries.map(([, size]) => Math.abs(size))) || 1;
  const bar = (size) => h("div.weight", { class: { negative: size < 0 }, style: { width: `${(100 * Math.abs(size)) / largest}%` } });
  return table(label, null, entries.map(([name, size, text]) => [name, bar(size), text]), ".weights");
}

export function dialog(question, work) {
  return async () => confirm(question) && work();
}
