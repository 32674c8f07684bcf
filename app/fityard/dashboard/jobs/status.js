// How a job or a sweep stands, in the words and the figures that several pages show.
import { count, duration, show } from "../core/format.js";
import { link } from "../core/names.js";
import { algorithmNamed, session } from "../core/session.js";
import { h } from "../core/view.js";
import { notice } from "../core/widgets.js";

// A job that has trained but not passed must not look like a success.
export function verdict(record) {
  const job = record.final ?? record;
  if (record.state === "succeeded" && record.passed === false) {
    return h("span.state.failed", {}, job.gate ? "gate failed" : "stopped short");
  }
  if (job.stop_reason === "pruned") return h("span.state", {}, "pruned");
  return h("span.state", { class: record.state }, record.state);
}

export function progressOf(job) {
  if (job.queue_reason === "backend") return `waits for a ${job.backend} worker`;
  if (job.queue_reason === "max_running") return "waits for its key's other jobs";
  if (job.queue_position) return job.queue_position === 1 ? "next in the queue" : `number ${count(job.queue_position)} in the queue`;
  const { done, total, unit, eta_seconds: eta } = job.progress ?? {};
  if (!done) return "";
  if (job.finished_at) return `${count(done, unit)} in ${duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000)}`;
  if (eta == null) return `${unit} ${count(done)}`;
  return [h("progress", { value: done, max: total, "aria-label": "Progress" }), ` ${count(done)}/${count(total)}, ${duration(eta)} left`];
}

// Says what to do about a job that free workers would not start. `elsewhere` links to a form for it.
export function waitingNotice(job, elsewhere) {
  if (job.queue_reason === "max_running") {
    return notice(`The key ${job.owner} is running as many jobs as it may. This one starts after one of those has ended.`);
  }
  if (job.queue_reason !== "backend") return null;
  const needs = { cuda: "a worker with a GPU", spark: "a worker with Spark", cpu: "a worker" }[job.backend];
  return notice(
    `This job needs ${needs}, and `, link("workers", "", "none is running"),
    ". It starts by itself once whoever runs the service has added one.",
    job.backend !== "cpu" && elsewhere && [" Or cancel it, and ", h("a", { href: elsewhere }, "train it on the CPU"), "."]);
}

export const baselineOf = (metrics, name) => (name.startsWith("val_") ? metrics[name.replace("val_", "baseline_")] : null);
export const higherIsBetter = (metric) => session.algorithms[0].higher_is_better[metric.replace(/^val_/, "")];
export const headlineOf = ({ algorithm, metrics }) =>
  (algorithmNamed(algorithm) ?? session.algorithms[0]).headlines.find((name) => metrics[name] != null);

// One metric of a job or a model, beside its baseline: `metric`, or else its headline.
export function result(record, metric = headlineOf(record)) {
  if (record.kind === "predict") {
    return record.output && [h("b", {}, count(record.output.rows)), h("small", {}, " rows", record.drift?.length > 0 && ", with drift")];
  }
  if (record.metrics[metric] == null) return null;
  const baseline = baselineOf(record.metrics, metric);
  return [h("b", {}, show(record.metrics[metric])), h("small", {}, ` ${metric}`), baseline != null && h("small.below", {}, `baseline ${show(baseline)}`)];
}

// The held-out metrics come first, each with its baseline and its spread over the folds.
export function tiles(metrics) {
  const names = Object.keys(metrics).filter((name) => !name.startsWith("baseline_") && !name.endsWith("_std"));
  const tile = (name) => {
    const [baseline, spread] = [baselineOf(metrics, name), metrics[`${name}_std`]];
    return h("div.card", { key: name }, h("small", {}, name), h("b", { title: metrics[name] }, show(metrics[name])),
      spread != null && h("small.below", {}, `± ${show(spread)} over the folds`),
      baseline != null && h("small.below", {}, `baseline ${show(baseline)}`));
  };
  const ordered = [...names.filter((name) => name.startsWith("val_")), ...names.filter((name) => !name.startsWith("val_"))];
  return names.length > 0 && h("div.tiles", {}, ordered.map(tile));
}

export function deliveryOf({ notify, delivery }) {
  if (!notify) return null;
  const attempts = delivery?.attempts ? ` after ${count(delivery.attempts, "attempt")}` : "";
  return `${notify}: ${delivery?.state ?? "sent at the end"}${attempts}. ${delivery?.last_error ?? ""}`;
}
