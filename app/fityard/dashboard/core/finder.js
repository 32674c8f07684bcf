// A table of records that are all in the browser, with a search, sorting, a count and pages.
import { input } from "./controls.js";
import { count } from "./format.js";
import { amendQuery, route } from "./router.js";
import { component, h, reactive, watch } from "./view.js";
import { button, note, sortHeading, table } from "./widgets.js";

const PAGE = 50;
const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);

export function pager(first, last, total, back, forward) {
  return h("div.bar.repeatable", {},
    h("span.muted", {}, `${count(first)}–${count(last)} of ${count(total)}`),
    button("Previous", back ?? (() => {}), { disabled: !back }),
    button("Next", forward ?? (() => {}), { disabled: !forward }));
}

// Each of `columns` has a `title`, and a function `cell` of a record. With a function `by`, it can be
// sorted, and a `wide` one is left out on a phone. `text` gives what a search looks in.
// With `inAddress`, the search, the order and the page are kept in the address, and so survive Back.
const Finder = component((props) => {
  const state = reactive({ q: "", sort: "", page: 0, ...(props.inAddress && route.query) });
  if (props.inAddress) watch(state, () => amendQuery({ q: state.q, sort: state.sort, page: state.page || null }));

  function found() {
    const wanted = state.q.trim().toLowerCase();
    const items = props.items.filter((item) => props.text(item).toLowerCase().includes(wanted));
    const by = props.columns.find(({ title }) => title === state.sort.replace(/^-/, ""))?.by;
    if (!by) return items;
    const sign = state.sort.startsWith("-") ? -1 : 1;
    const valued = items.filter((item) => by(item) != null).sort((a, b) => sign * compare(by(a), by(b)));
    return [...valued, ...items.filter((item) => by(item) == null)];
  }

  const setOrder = (sort) => Object.assign(state, { sort, page: 0 });
  function head({ title, by, wide }) {
    const attributes = { class: { wide } };
    return by ? sortHeading(title, title, state.sort, setOrder, attributes) : h("th", { scope: "col", ...attributes }, title);
  }

  return () => {
    const [items, columns] = [found(), props.columns];
    const page = Math.max(0, Math.min(Number(state.page) || 0, Math.ceil(items.length / PAGE) - 1));
    const [first, stop] = [page * PAGE, Math.min((page + 1) * PAGE, items.length)];
    const turn = (by) => () => (state.page = page + by);
    const row = (item) => h("tr", { key: item.id ?? item.name },
      columns.map(({ cell, wide }) => h("td", { class: { wide } }, cell(item))));
    const search = { type: "search", placeholder: "Search", "aria-label": `Search the ${props.plural}`, then: () => (state.page = 0) };
    return h("div.stack", {},
      h("div.bar", {}, input(state, "q", search), props.tools, h("span.muted.count", {}, count(items.length, props.noun, props.plural))),
      props.items.more && note(`These are the newest ${count(props.items.length)}. A filter finds older ones.`),
      items.length > 0 && table(props.plural, columns.map(head), items.slice(first, stop).map(row), ".list"),
      items.length > PAGE && pager(first + 1, stop, items.length, page > 0 ? turn(-1) : null, stop < items.length ? turn(1) : null));
  };
});

// Lets a Finder's `columns` hold false in place of one that does not apply.
export const finder = ({ noun, plural = `${noun}s`, columns, ...rest }) =>
  Finder({ noun, plural, columns: columns.filter(Boolean), ...rest });
