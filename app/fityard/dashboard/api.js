// The public API. Paths are relative, so the dashboard also works under a proxy's prefix.

const PROXY_LIMIT = "The file is over a proxy's limit. Compress it, or have the limit raised.";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

// An empty value is left out of a query. This one is sent, as an empty text.
export const EMPTY = Symbol("empty");

export async function call(path, { query = {}, json, ...init } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "").map(([name, value]) => [name, value === EMPTY ? "" : value]);
  if (json) Object.assign(init, { method: "POST", body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  const reply = await fetch(given.length ? `${path}?${new URLSearchParams(given)}` : path, init);
  const body = await reply.json().catch(() => null);
  if (reply.status === 401 && path !== "session") dispatchEvent(new Event("unauthorized"));
  if (!reply.ok) throw new Refusal(reply.status, body?.detail ?? (reply.status === 413 ? PROXY_LIMIT : `The service answered ${reply.status}.`));
  return body;
}

export function sendFile(path, file, query) {
  const body = new FormData();
  body.append("file", file);
  return call(path, { method: "POST", body, query });
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Calls `refresh` now and after each change of a job, until it returns true or the page is left.
export async function follow(signal, refresh, wait = 30) {
  const offline = document.getElementById("offline");
  for (let cursor = "now"; !signal.aborted; await pause(250)) {
    try {
      const query = { changed_since: cursor, wait: cursor === "now" ? 0 : wait, fields: "id", limit: 1000 };
      cursor = (await call("jobs", { query, signal })).next;
      const done = await refresh();
      offline.hidden = true;
      if (done) return;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status < 500 && error.status !== 410) throw error;
      [cursor, offline.hidden] = ["now", false];
      await pause(1000);
    }
  }
}
