// One job, live, and several side by side.
import { call, follow } from "./api.js";
import { chart, colour, curve, curveAxes, draw, family, metricsOf } from "./charts.js";
import { attempt, card, duration, facts, failure, h, link, patch, show, state, table, warnings, when } from "./dom.js";
import { driftOf, otherWarnings } from "./explanations.js";
import { baselineOf, PREDICT_WAIT, progressOf, titleOf } from "./jobs.js";

const REQUEST = "algorithm dataset target features exclude encode weight class_weight positive threshold params backend threads seed validation refit early_stopping time_limit snapshot_every queue_timeout name labels";
// Without `promote`: running an old job again must not move an alias.
const requestOf = (job) => Object.fromEntries([...REQUEST.split(" ").map((key) => [key, job[key]]), ["init", job.init_model], ["gate", job.gate?.rules]].filter(([, value]) => value != null));
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const curlOf = (job) =>
  `curl ${shellWord(new URL("jobs?wait=600", location).href)} -H "Authorization: Bearer $FITYARD_TOKEN" -d ${shellWord(JSON.stringify(requestOf(job)))}`;

export function tiles(job) {
  const names = Object.keys(job.metrics).filter((name) => !name.startsWith("baseline_"));
  const heldOutFirst = [...names.filter((name) => name.startsWith("val_")), ...names.filter((name) => !name.startsWith("val_"))];
  const tile = (name, baseline) => h("div.card", {}, h("small", {}, name), h("b", {}, show(job.metrics[name])), baseline != null && h("small", {}, `baseline ${show(baseline)}`));
  return names.length > 0 && h("div.tiles", {}, heldOutFirst.map((name) => tile(name, baselineOf(job, name))));
}

function gateOf({ gate, promote, promoted }) {
  const lines = gate?.checks.map((check) => h(check.passed ? "p" : "p.notice.error", {}, h("b", {}, check.passed ? "Passed: " : "Failed: "), check.detail));
  return [
    lines?.length > 0 && card(gate.passed ? "Gate passed" : "Gate failed", lines),
    promoted && h("p", {}, "This job moved the alias ", link("aliases", promote), " to its model."),
  ];
}

// Keeps a card for each chart, so that curves grow in place.
function chartCards(grid) {
  const charts = new Map();
  return (name) => {
    if (!charts.has(name)) grid.append(card(name, charts.set(name, chart(`${name} by step`)).get(name)));
    return charts.get(name);
  };
}

async function extend(history, id, signal) {
  history.push(...(await call(`jobs/${id}/metrics`, { query: { after: history.at(-1)?.step }, signal })).items);
}

function outputOf({ id, output, drift }) {
  const download = (format, text) => h("a.button", { href: `jobs/${id}/output?format=${format}`, download: `${id}.${format}` }, text);
  return output && [
    card("Output", h("p", {}, `${show(output.rows)} rows of ${output.columns.join(", ")}`), h("p", {}, download("csv", "Download CSV"), " ", download("parquet", "Download Parquet"))),
    drift && card("Drift", driftOf(drift)),
  ];
}

const timingsOf = (job) => Object.entries(job.timings).map(([phase, seconds]) => `${phase} ${duration(seconds)}`).join(", ") || null;

async function predictJobPage(view, id, job, signal) {
  const [head, errors, body] = [h("div.bar"), h("div.stack"), h("div.stack")];
  const cancel = attempt(errors, () => call(`jobs/${id}/cancel`, { method: "POST" }));
  view(titleOf(job), head, errors, body);
  await follow(signal, async () => {
    job = await call(`jobs/${id}`, { signal });
    patch(head, h("h1", {}, titleOf(job)), h("span", {}, state(job.state), " ", h("span.muted", {}, progressOf(job))),
      !job.finished_at && h("button", { onclick: cancel, name: "cancel" }, "Cancel"));
    patch(body, job.error && failure(job.error.detail), otherWarnings(job.warnings), outputOf(job), card("Job", facts([
      ["id", job.id], ["predicts with", link("models", job.model)], ["dataset", link("datasets", job.dataset)], ["keeps", job.keep?.join(", ")],
      ["explains", job.explain], ["attempt", job.attempt], ["submitted", when(job.created_at)], ["timings", timingsOf(job)], ...Object.entries(job.labels),
    ])));
    return Boolean(job.finished_at);
  }, PREDICT_WAIT);
}

export async function jobPage(view, id, _, signal) {
  let job = await call(`jobs/${id}`);
  if (job.kind === "predict") return predictJobPage(view, id, job, signal);
  const [head, top, errors, curves, details] = [h("div.bar"), h("div.stack"), h("div.stack"), h("div.grid"), h("div.stack")];
  const [history, chartOf] = [[], chartCards(curves)];
  const cancel = attempt(errors, () => call(`jobs/${id}/cancel`, { method: "POST" }));
  const again = attempt(errors, async () => (location.hash = `#/jobs/${(await call("jobs", { json: requestOf(job) })).id}`));
  view(titleOf(job), head, errors, top, curves, details);

  await follow(signal, async () => {
    job = await call(`jobs/${id}`, { signal });
    await extend(history, id, signal);
    patch(head, h("h1", {}, titleOf(job)), h("span", {}, state(job.state), " ", h("span.muted", {}, progressOf(job))),
      h("button", { onclick: again, name: "again" }, "Run again"),
      !job.finished_at && h("button", { onclick: cancel, name: "cancel" }, "Cancel"),
      job.model && h("a.button.primary", { href: `#/models/${job.model}` }, "Open model"));
    patch(top, job.error && failure(job.error.detail), warnings(job.warnings), gateOf(job), tiles(job));
    patch(details, h("div.grid", {},
      card("Job", facts([
        ["id", job.id], ["algorithm", `${job.algorithm} on ${job.backend}`], ["dataset", link("datasets", job.dataset)],
        ["target", job.target], ["features", job.features?.join(", ")], ["positive class", job.positive?.toString()], ["threshold", job.threshold],
        ["seed", String(job.seed)], ["resumes", job.resume && link("jobs", job.resume)],
        ["starts from", job.init_model && link("models", job.init_model)], ["stop reason", job.stop_reason], ["attempt", job.attempt], ["submitted", when(job.created_at)], ["timings", timingsOf(job)], ...Object.entries(job.labels),
      ])),
      card("Parameters", facts(Object.entries(job.params)))), card("Reproduce it", h("pre", { tabindex: 0 }, curlOf(job))));
    for (const [name, metrics] of Map.groupBy(metricsOf(history), family)) {
      const traces = metrics.map((metric) => ({ ...curve(history, metric), line: { color: colour(metric === name ? "accent" : "second") } }));
      const title = metrics.length > 1 ? name : metrics[0];
      if (traces.some((trace) => trace.x.length > 1)) await draw(chartOf(title), traces, curveAxes(traces, name, job.progress?.unit));
    }
    return Boolean(job.finished_at);
  });
}

export async function comparePage(view, ids, _, signal) {
  const names = decodeURIComponent(ids).split(",").map(encodeURIComponent);
  const [histories, sheet, curves] = [names.map(() => []), h("div.stack"), h("div.grid")];
  const chartOf = chartCards(curves);
  view("Compare", h("h1", {}, `${names.length} jobs side by side`), sheet, curves);
  await follow(signal, async () => {
    const jobs = await Promise.all(names.map((id) => call(`jobs/${id}`, { signal })));
    await Promise.all(names.map((id, at) => extend(histories[at], id, signal)));
    const line = (name, values) => h(new Set(values).size > 1 ? "tr.differs" : "tr", {}, [name, ...values].map((value) => h("td", {}, value)));
    const part = (member) => [...new Set(jobs.flatMap((job) => Object.keys(job[member])))].map((key) => line(key, jobs.map((job) => show(job[member][key]))));
    const header = () => ["", ...jobs.map((job) => link("jobs", job.id, titleOf(job)))];
    const basics = ["algorithm", "state", "dataset", "seed"].map((key) => line(key, jobs.map((job) => String(job[key]))));
    patch(sheet, h("div.grid", {}, card("Metrics", table(header(), part("metrics"))), card("Settings", table(header(), [...basics, ...part("params")]))));
    for (const metric of metricsOf(histories.flat())) {
      const traces = jobs.map((job, at) => curve(histories[at], metric, titleOf(job)));
      if (traces.some((trace) => trace.x.length > 1)) await draw(chartOf(metric), traces, curveAxes(traces, metric, "step"));
    }
    return jobs.every((job) => job.finished_at);
  });
}
