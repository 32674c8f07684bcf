// Which page the address names, the workers' page, and signing in.
import { aliasesPage, aliasPage } from "./aliases.js";
import { call, follow } from "./api.js";
import { datasetPage, datasetsPage } from "./datasets.js";
import { attempt, card, failure, field, fill, h, link, patch, table, when } from "./dom.js";
import { comparePage, jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { modelPage } from "./model.js";
import { newJobPage } from "./new_job.js";

const main = document.querySelector("main");
let leaving = new AbortController();

async function workersPage(view, _, __, signal) {
  const list = h("div.stack");
  const row = (w) => [w.id, w.backends.join(", "), w.threads, w.job ? link("jobs", w.job) : "idle", h("small", {}, when(w.started_at))];
  view("Workers", h("h1", {}, "Workers"), list);
  await follow(signal, async () => {
    const { items } = await call("workers", { signal });
    patch(list, card(null, items.length ? table(["Worker", "Back ends", "Threads", "Job", "Started"], items.map(row)) : "No worker is running. Start one with `fityard worker`."));
  }, 3);
}

function signInPage(view) {
  const [token, output] = [h("input", { type: "password", autocomplete: "current-password" }), h("div.stack")];
  const submit = attempt(output, async () => {
    await call("session", { method: "POST", headers: { Authorization: `Bearer ${token.value}` } });
    route();
  });
  view("Sign in", h("h1", {}, "Sign in"), card(null, h("form.stack", { onsubmit: submit },
    h("div.fields", {}, field("Token", token, "The service's FITYARD_TOKEN, or its read token.")), output, h("div", {}, h("button.primary", {}, "Sign in")))));
  token.focus();
}

// Each is the page without an id, and the page with one.
const PAGES = {
  jobs: [jobsPage, jobPage], models: [jobsPage, modelPage], compare: [jobsPage, comparePage], aliases: [aliasesPage, aliasPage],
  datasets: [datasetsPage, datasetPage], new: [newJobPage, newJobPage], workers: [workersPage, workersPage],
};

async function open(page, id, query) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  function view(title, ...content) {
    signal.throwIfAborted();
    document.title = `${title} · fityard`;
    main.querySelectorAll(".js-plotly-plot").forEach((chart) => window.Plotly.purge(chart));
    fill(main, content).focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  try {
    await page(view, id, query, signal);
  } catch (error) {
    if (!signal.aborted) view("Error", failure(error.message));
  }
}

function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, id] = path.split("/");
  const section = Object.hasOwn(PAGES, name) ? name : "jobs";
  for (const item of document.querySelectorAll("nav a")) item.ariaCurrent = item.hash === `#/${section}` ? "page" : null;
  open(PAGES[section][id ? 1 : 0], id, new URLSearchParams(query));
}

addEventListener("hashchange", route);
addEventListener("unauthorized", () => open(signInPage));
route();
