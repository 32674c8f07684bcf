// The list of jobs, and what other pages show of one.
import { call, follow } from "./api.js";
import { card, duration, h, link, options, patch, show, state, table, when } from "./dom.js";

const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];
// `follow` is woken only by training jobs, so a page of predict jobs looks again after these seconds.
export const PREDICT_WAIT = 1;

export const titleOf = (job) => job.name || job.id;
export const baselineOf = (job, metric) => (metric.startsWith("val_") ? job.metrics[metric.replace("val_", "baseline_")] : null);

export function progressOf(job) {
  if (job.waiting_for) return `waits for ${job.waiting_for}`;
  const { done, total, unit, eta_seconds: eta } = job.progress ?? {};
  if (!done) return "";
  if (job.finished_at) return `${show(done)} ${unit}${done === 1 ? "" : "s"} in ${duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000)}`;
  if (eta == null) return `${unit} ${show(done)}`;
  return [h("progress", { value: done, max: total, "aria-label": "Progress" }), ` ${show(done)}/${show(total)}, ${duration(eta)} left`];
}

function headline(job, headlines = []) {
  if (job.kind === "predict") return job.output && [h("b", {}, show(job.output.rows)), h("small", {}, " rows", job.drift?.length > 0 && ", with drift")];
  const name = headlines.find((metric) => job.metrics[metric] != null);
  const baseline = name && baselineOf(job, name);
  return name && [h("b", {}, show(job.metrics[name])), h("small", {}, ` ${name}`, baseline != null && `, baseline ${show(baseline)}`)];
}

const firstSteps = () =>
  card(
    "No jobs yet",
    h("p", {}, "Drop a CSV, Excel, Parquet, LIBSVM or text file, pick the column to predict, and watch it train."),
    h("p", {}, h("a.button.primary", { href: "#/new" }, "Train your first model")),
    h("p.muted", {}, "Or from a shell:"),
    h("pre", {}, `curl '${new URL("jobs?wait=60", location)}' -F file=@homes.csv -F 'job={"algorithm": "lasso", "target": "price"}'`),
  );

export async function jobsPage(view, _, query, signal) {
  const offered = (await call("algorithms")).items;
  const algorithms = offered.map(({ name }) => [name]);
  const headlines = Object.fromEntries(offered.map(({ name, headlines }) => [name, headlines]));
  const filters = Object.fromEntries(query);
  const picked = new Set();
  const list = h("div.stack");
  const compare = h("button", { disabled: true, onclick: () => (location.hash = `#/compare/${[...picked]}`) }, "Compare");
  const older = (after) => h("a", { href: `#/jobs?${new URLSearchParams({ ...filters, after })}` }, "Older jobs");

  function pick({ target }) {
    picked[target.checked ? "add" : "delete"](target.value);
    compare.disabled = picked.size < 2;
  }

  const row = (job) =>
    h("tr", { "data-id": job.id }, [
      job.kind === "train" && h("input", { type: "checkbox", value: job.id, checked: picked.has(job.id), "aria-label": `Compare ${titleOf(job)}`, onchange: pick }),
      [link("jobs", job.id, titleOf(job)), h("small", {}, Object.entries(job.labels).map(([key, value]) => ` ${key}:${value}`))],
      state(job.state), job.algorithm, headline(job, headlines[job.algorithm]), progressOf(job), h("small", {}, when(job.created_at)),
    ].map((cell) => h("td", {}, cell)));

  async function refresh() {
    const label = filters.label?.includes(":") ? filters.label : null;
    const page = await call("jobs", { query: { ...filters, label }, signal });
    if (!page.items.length) return patch(list, Object.values(filters).some(Boolean) ? card(null, "No job matches these filters.") : firstSteps());
    const rows = table(["", "Job", "State", "Algorithm", "Result", "Progress", "Submitted"], page.items.map(row), ".jobs");
    rows.classList.add("long");
    patch(list, card(null, rows), page.next && older(page.next));
  }

  function filter(name, control) {
    control.value = filters[name] ?? "";
    control.ariaLabel = `Filter by ${name}`;
    control.onchange = () => {
      filters[name] = control.value;
      delete filters.after;
      if (name === "kind") return void (location.hash = `#/jobs?${new URLSearchParams(filters)}`);
      history.replaceState(null, "", `#/jobs?${new URLSearchParams(filters)}`);
      refresh();
    };
    return control;
  }

  view("Jobs", h("div.bar", {}, h("h1", {}, "Jobs"), h("span"),
    filter("kind", h("select", {}, options([["", "Training"], ["predict", "Predictions"]]))),
    filter("state", h("select", {}, options([["", "Any state"], ...STATES.map((name) => [name])]))),
    filter("algorithm", h("select", {}, options([["", "Any algorithm"], ...algorithms]))),
    filter("label", h("input", { placeholder: "label:value", size: 14 })), compare), list);
  await follow(signal, refresh, filters.kind === "predict" ? PREDICT_WAIT : undefined);
}
