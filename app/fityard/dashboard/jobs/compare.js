// Several jobs side by side. Each has a letter, since their names may be long or equal.
import { call, orNull, pathOf, stringify } from "../core/api.js";
import { lookOf, swatch } from "../core/charts.js";
import { count, shortId, show, when } from "../core/format.js";
import { useData } from "../core/loading.js";
import { linkTo } from "../core/names.js";
import { component, h } from "../core/view.js";
import { card, fold, heading, note, notice, table, whenLoaded } from "../core/widgets.js";
import { curve, curveCard, historyOf, metricsOf } from "./curves.js";
import { parametersOf, settingsOf } from "./settings.js";
import { higherIsBetter, verdict } from "./status.js";

const ABOUT_ONE_CLASS = ["val_f1", "val_precision", "val_recall", "val_average_precision"];
// Each algorithm measures this in its own way.
const NEVER_RANKED = ["val_loss"];
const letterAt = (at) => (at < 26 ? "" : letterAt(Math.floor(at / 26) - 1)) + String.fromCharCode(65 + (at % 26));
const lettersOf = (runs) => runs.map((run) => run.letter).join(", ");

async function load(ids, before, signal) {
  const jobs = await Promise.all(ids.map((id) => call(pathOf("jobs", id), { signal }).catch(orNull)));
  return Promise.all(jobs.filter(Boolean).map(async (job, at) => {
    const history = await historyOf(job, before?.find((run) => run.job.id === job.id), signal);
    return { job, history, letter: letterAt(at), look: lookOf(at) };
  }));
}

// Jobs with the same text here were scored on the same rows, for the same question.
function basisOf(job, metric) {
  const { validation, metrics } = job;
  // Classes are split otherwise than numbers. A dataset of its own is the same for every seed.
  const rows = typeof validation === "string" ? [validation] : [job.dataset, validation, job.seed, "val_accuracy" in metrics];
  const ofTrial = job.trial && [job.sweep];
  const ofMetric = {
    val_deviance: job.params.family,
    val_perplexity: metrics.baseline_perplexity, // it differs with the vocabulary
  }[metric] ?? (ABOUT_ONE_CLASS.includes(metric) ? job.positive : null);
  return stringify([rows, job.target, job.weight, ofTrial, ofMetric]);
}

const finished = (runs) => runs.filter(({ job }) => job.state === "succeeded" && job.stop_reason !== "pruned");
const comparable = (runs, metric) => [...Map.groupBy(runs, ({ job }) => basisOf(job, metric)).values()];

// Returns, for each run that is the best of several comparable ones, those runs.
function winners(runs, metric) {
  const found = new Map();
  if (!metric.startsWith("val_") || NEVER_RANKED.includes(metric) || higherIsBetter(metric) === undefined) return found;
  for (const group of comparable(finished(runs).filter(({ job }) => job.metrics[metric] != null), metric)) {
    const values = group.map(({ job }) => job.metrics[metric]);
    const best = (higherIsBetter(metric) ? Math.max : Math.min)(...values);
    if (new Set(values).size > 1) group.filter((_, at) => values[at] === best).forEach((run) => found.set(run, group));
  }
  return found;
}

function basisNote(runs) {
  const scored = finished(runs).filter(({ job }) => Object.keys(job.metrics).some((name) => name.startsWith("val_")));
  const groups = comparable(scored);
  if (groups.length === 1 && scored.length === runs.length) return note("All were scored on the same rows.");
  const alike = groups.filter((group) => group.length > 1).map(lettersOf);
  return notice("These runs differ in their data, target or split, or some have no final held-out score. ",
    alike.length ? `The best is marked only among runs scored on the same rows: ${alike.join("; and ")}.` : "So none is marked as the best.");
}

const sheet = (label, runs, rows) =>
  table(label, ["", ...runs.map((run) => [swatch(run.look), run.letter])], rows, ".compare");
const line = (name, cells, attributes = {}) => h("tr", attributes, h("th", { scope: "row" }, name), cells);

function metricsCard(runs) {
  const names = [...new Set(runs.flatMap(({ job }) => Object.keys(job.metrics)))];
  const row = (metric) => {
    const best = winners(runs, metric);
    const mark = (group) => h("small.below", {}, group.length === runs.length ? "best" : `best of ${lettersOf(group)}`);
    return line(metric, runs.map((run) =>
      h("td", { class: { best: best.has(run) }, title: run.job.metrics[metric] }, show(run.job.metrics[metric]), best.has(run) && mark(best.get(run)))));
  };
  const [heldOut, others] = [true, false].map((wanted) => names.filter((name) => name.startsWith("val_") === wanted).map(row));
  return card("Metrics", h("div.stack", {}, basisNote(runs),
    heldOut.length > 0 && sheet("Held-out metrics", runs, heldOut),
    others.length > 0 && fold("Baselines, and metrics of the training rows", !heldOut.length, sheet("Other metrics", runs, others))));
}

function settingsCard(runs) {
  const all = runs.map(({ job }) => new Map([...settingsOf(job), ...[...parametersOf(job)].map(([name, one]) => [`params.${name}`, one])]));
  const names = [...new Set(all.flatMap((settings) => [...settings.keys()]))];
  const differs = (name) => new Set(all.map((settings) => settings.get(name)?.value)).size > 1;
  const row = (name) => line(name.replace("params.", ""), all.map((settings) => h("td", {}, settings.get(name)?.view ?? "–")), { class: { differs: differs(name) } });
  const [different, same] = [names.filter(differs), names.filter((name) => !differs(name))];
  return card("Settings", h("div.stack", {},
    different.length ? sheet("Settings that differ", runs, different.map(row)) : note("All settings are the same."),
    fold(`${count(same.length, "setting")} in common`, false, sheet("Settings in common", runs, same.map(row)))));
}

function curves(runs) {
  const cards = metricsOf(runs.flatMap((run) => run.history)).map((metric) => {
    const traces = runs.map((run) => ({ ...curve(run.history, metric, run.letter), ...run.look }));
    return curveCard(metric, traces.filter((trace) => trace.x.length), "step", { legend: true });
  });
  return h("div.grid", {}, cards.filter(Boolean));
}

export const ComparePage = component((props) => {
  const ids = [...new Set(props.id.split(",").filter(Boolean))];
  const page = useData((signal, before) => load(ids, before, signal), { live: (runs) => runs.some(({ job }) => !job.finished_at) && {} });
  const entry = ({ job, letter, look }) => h("li", { key: job.id }, h("b", {}, swatch(look), letter),
    h("span", {}, linkTo("jobs", job), " ", verdict(job), h("small.below", {}, `${shortId(job.id)} · ${when(job.created_at)}`)));
  return () => whenLoaded(page, (runs) => [
    heading(`${count(runs.length, "job")} side by side`),
    runs.length < ids.length && notice(`Left out: ${count(ids.length - runs.length, "deleted job")}.`),
    runs.length > 0 && [card(null, h("ul.runs", {}, runs.map(entry))), metricsCard(runs), settingsCard(runs), curves(runs)],
  ]);
});
