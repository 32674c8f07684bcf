// The address after its #, and where the reader was on each page of the browser's history.
import { withQuery } from "./api.js";
import { reactive } from "./view.js";

// `visit` names the entry in the history, so each one gets a page of its own.
export const route = reactive({ section: "", id: "", query: {}, visit: null });
const places = new Map();
let toRestore = null;

export const addressOf = (section, id, query) =>
  withQuery(id ? `#/${section}/${encodeURIComponent(id)}` : `#/${section}`, query);

export function go(section, id, query) {
  location.hash = addressOf(section, id, query);
}

// Changes the query of the present page, with no new entry in the history.
export function amendQuery(changes) {
  route.query = { ...route.query, ...changes };
  history.replaceState(history.state, "", addressOf(route.section, route.id, route.query));
}

// After Back, puts the scroll position and the focus where they were. A page calls this once it is drawn.
export function restorePlace() {
  if (!toRestore) return;
  const { scroll, focused } = toRestore;
  [...document.querySelectorAll("main a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
  scrollTo(0, scroll);
  toRestore = null;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function arrive() {
  places.set(route.visit, { scroll: scrollY, focused: document.activeElement?.href });
  if (!history.state?.visit) history.replaceState({ visit: `${Date.now()} ${places.size}` }, "");
  const [path, query] = location.hash.slice(2).split("?");
  const [section, id = ""] = path.split("/");
  const { visit } = history.state;
  Object.assign(route, { section, id: decoded(id), query: Object.fromEntries(new URLSearchParams(query)), visit });
  toRestore = places.get(visit);
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

history.scrollRestoration = "manual";
addEventListener("popstate", arrive);
arrive();
