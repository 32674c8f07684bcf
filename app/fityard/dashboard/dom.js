// Building blocks. Strings only ever become text nodes, so nothing that a user wrote is run.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

// Replaces only what differs, so that a live page keeps the keyboard's focus.
export function patch(element, ...children) {
  const fresh = [...fill(element.cloneNode(), children).childNodes];
  const old = [...element.childNodes];
  fresh.forEach((node, at) => {
    if (!old[at]) element.append(node);
    else if (old[at].isEqualNode(node)) return;
    else if (node.childNodes.length && old[at].cloneNode().isEqualNode(node.cloneNode())) patch(old[at], ...node.childNodes);
    else old[at].replaceWith(node);
  });
  old.slice(fresh.length).forEach((node) => node.remove());
}

export const card = (title, ...body) => h("section.card", {}, title && h("h2", {}, title), body);
export const link = (kind, id, text = id) => h("a", { href: `#/${kind}/${encodeURIComponent(id)}` }, text);
export const state = (name) => h(`span.state.${name}`, {}, name);
export const warnings = (list) => list.map((warning) => h("p.notice", {}, warning.detail));
export const failure = (text) => h("p.notice.error", { role: "alert" }, text);
export const facts = (pairs) =>
  h("dl", {}, pairs.filter(([, v]) => v != null).map(([k, v]) => [h("dt", {}, k), h("dd", {}, v instanceof Node ? v : show(v))]));

export function table(header, rows, kind = "") {
  const row = (cells) => (cells instanceof Node ? cells : h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  const head = header && h("thead", {}, h("tr", {}, header.map((name) => h("th", { scope: "col" }, name))));
  return h("div.scroll", { tabindex: 0 }, h(`table${kind}`, {}, head, h("tbody", {}, rows.map(row))));
}

let fieldCount = 0;
export function field(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div.field", {}, h("label", { for: control.id }, label), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

export const options = (pairs) => pairs.map(([value, text = value]) => h("option", { value }, text));

// Runs an action, and shows in `output` why it failed.
export const attempt = (output, action) => async (event) => {
  event?.preventDefault();
  try {
    fill(output);
    await action(event);
  } catch (error) {
    fill(output, failure(error.message));
  }
};

export function show(value) {
  if (value == null) return "–";
  if (typeof value !== "number") return typeof value === "string" ? value : JSON.stringify(value);
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-3)) return value.toExponential(2).replace(".00", "");
  return value.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
