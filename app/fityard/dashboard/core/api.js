// The public API. Paths are relative, so the dashboard also works under a proxy's prefix.
import { reactive } from "./view.js";

export const connection = reactive({ offline: false });
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The API's remedies name routes. These take their place, for a reader without a terminal.
const NEXT_STEPS = {
  unauthorized: "This token is not valid. Check that all of it was copied, or ask an admin for a key.",
  job_not_finished: "This job has not ended. Cancel it first.",
  sweep_not_finished: "This sweep has not ended. Cancel it first.",
  no_earlier_model: "There is no earlier move to go back to. Open the model that you want, and give it this alias.",
  model_deleted: "The model before this one is deleted. Open another model, and give it this alias.",
};
const PROXY_LIMIT = "The file is over a proxy's limit. Compress it, or have the limit raised.";
const NO_ANSWER = "The service did not answer. Try again once it is back.";

export class Refusal extends Error {
  constructor(status, code, detail) {
    super(inPlainWords(code, detail));
    Object.assign(this, { status, code });
  }

  // Whether the same request may work later.
  get passes() {
    return this.code === "no_answer" || this.status === 503;
  }
}

function inPlainWords(code, detail) {
  const kind = code.match(/^(\w+)_not_found$/)?.[1];
  if (kind) return `This ${kind} does not exist. It may have been deleted, or the link may be incomplete.`;
  return NEXT_STEPS[code] ?? detail.replace("DELETE /aliases/NAME", "delete the alias");
}

// A seed has up to 63 bits, and a JavaScript number only 53. So such a number is held as a BigInt.
export const parse = (text) => JSON.parse(text, (_, value, context) => {
  const isLong = Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
  return isLong ? BigInt(context.source) : value;
});
export const stringify = (value) =>
  JSON.stringify(value, (_, one) => (typeof one === "bigint" ? JSON.rawJSON(String(one)) : one));

// An empty value is left out of a query. This one is sent, as an empty text.
export const EMPTY = Symbol("empty");

export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const given = pairs.filter(([, value]) => value != null && value !== "");
  const written = new URLSearchParams(given.map(([name, value]) => [name, value === EMPTY ? "" : value]));
  return given.length ? `${path}?${written}` : path;
}

export const pathOf = (...segments) => segments.map(encodeURIComponent).join("/");

async function watchForRecovery() {
  if (connection.offline) return;
  connection.offline = true;
  while (connection.offline) {
    await pause(1000);
    if ((await fetch("healthz").catch(() => null))?.ok) connection.offline = false;
  }
}

// Makes a request, and returns its JSON, or with `asFile` its bytes. `json` or `parts` is its body.
export async function call(path, { query, json, parts, asFile, ...init } = {}) {
  if (json) Object.assign(init, { body: stringify(json), headers: { "Content-Type": "application/json", ...init.headers } });
  if (parts) {
    init.body = new FormData();
    for (const [name, part] of Object.entries(parts)) if (part) init.body.append(name, part);
  }
  let reply, content;
  try {
    reply = await fetch(withQuery(path, query), { method: init.body ? "POST" : "GET", ...init });
    content = await (asFile && reply.ok ? reply.blob() : reply.text());
  } catch {
    init.signal?.throwIfAborted();
    watchForRecovery();
    throw new Refusal(0, "no_answer", NO_ANSWER);
  }
  if (!reply.ok) throw refusalOf(reply, content, path);
  connection.offline = false;
  return asFile ? content : content && parse(content);
}

function refusalOf({ status, headers }, text, path) {
  if (headers.get("content-type") === "application/problem+json") {
    if (status === 401 && path !== "session") dispatchEvent(new Event("unauthorized"));
    const { code, detail } = parse(text);
    return new Refusal(status, code, detail);
  }
  if (status < 502) return new Refusal(status, "proxy", status === 413 ? PROXY_LIMIT : `A proxy answered ${status}.`);
  watchForRecovery();
  return new Refusal(status, "no_answer", NO_ANSWER);
}

// Returns a list's items, page after page up to `most`. `more` says whether that left any out.
export async function everyItem(path, { query, signal, most = Infinity } = {}) {
  const items = [];
  let after = query?.after;
  do {
    const page = await call(path, { query: { limit: 1000, ...query, after }, signal });
    items.push(...page.items);
    after = page.next;
  } while (after && items.length < most);
  return Object.assign(items, { more: Boolean(after) });
}

// Gives null in place of a record that does not exist.
export function orNull(error) {
  if (error.status === 404) return null;
  throw error;
}

export function saveFile(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Returns a function that gives one Idempotency-Key for each request, however often that is sent.
export function idempotencyKeys() {
  const known = new Map();
  return (request) => {
    const text = stringify(request);
    if (!known.has(text)) known.set(text, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    return { "Idempotency-Key": known.get(text) };
  };
}
