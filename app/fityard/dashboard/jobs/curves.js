// The histories of jobs, and their charts.
import { everyItem, pathOf } from "../core/api.js";
import { chartCard } from "../core/charts.js";

const LOGARITHMIC = /gap|residual|alpha|lam/;

// Returns a job's history. `before` is { job, history } as they were, so that only new steps are fetched.
export async function historyOf(job, before, signal) {
  if (job.kind === "predict") return [];
  if (before?.job.finished_at) return before.history;
  // A job that moves to another back end starts its history again.
  const known = before?.job.backend === job.backend ? before.history : [];
  const query = { after: known.at(-1)?.step, limit: 10_000 };
  return [...known, ...(await everyItem(pathOf("jobs", job.id, "metrics"), { query, signal }))];
}

export const metricsOf = (history) =>
  [...new Set(history.flatMap(Object.keys))].filter((name) => !["step", "elapsed"].includes(name));

export function curve(history, metric, name = metric) {
  const entries = history.filter((entry) => entry[metric] != null);
  return { name, x: entries.map((entry) => entry.step), y: entries.map((entry) => entry[metric]) };
}

// Gives nothing until some curve has two points.
export function curveCard(title, traces, unit, more = {}) {
  if (!traces.some((trace) => trace.x.length > 1)) return null;
  const isLog = LOGARITHMIC.test(title) && traces.every((trace) => trace.y.every((value) => value > 0));
  const isShort = traces.every((trace) => !(trace.x.at(-1) >= 8));
  const x = { title: unit === "alpha" ? "step along the path" : unit, dtick: isShort ? 1 : undefined };
  return chartCard(title, traces, { x, y: { type: isLog ? "log" : "linear", minorloglabels: "complete", nticks: 5 }, ...more });
}

// A chart for each metric, with its training and its held-out curve.
export function curveCards(history, unit) {
  const families = Map.groupBy(metricsOf(history), (metric) => metric.replace(/^val_/, ""));
  return [...families].map(([family, metrics]) => {
    const traces = metrics.map((metric) => ({ ...curve(history, metric), colour: metric === family ? "accent" : "second" }));
    return curveCard(metrics.length > 1 ? family : metrics[0], traces, unit);
  }).filter(Boolean);
}
