// The list of sweeps, and one sweep with its leaderboard and each parameter against its metric.
import { call, everyItem, pathOf } from "../core/api.js";
import { chartCard, lookOf, plain } from "../core/charts.js";
import { finder } from "../core/finder.js";
import { count, duration, exact, pairsOf, show, when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { isDeleted, link, linkTo, named, titleOf } from "../core/names.js";
import { addressOf, go } from "../core/router.js";
import { algorithmNamed, mayChange, mayCreate, seesData, showsOwners } from "../core/session.js";
import { component, h } from "../core/view.js";
import {
  alarm, button, card, dialog, facts, failure, heading, linkButton, note, notice, table, warnings, whenLoaded,
} from "../core/widgets.js";
import { gateCard, promotionOf } from "./job.js";
import { deliveryOf, tiles, verdict } from "./status.js";

const LISTED = "id,name,algorithm,dataset,owner,state,passed,trials,max_trials,metric,leaderboard,final.gate.passed,created_at,finished_at";
// A sweep changes a moment after its job does, and the feed tells only of jobs.
const FOLLOW = { wait: 1 };
const ended = ({ done, pruned, failed, cancelled = 0 }) => done + pruned + failed + cancelled;

export const SweepsPage = component(() => {
  const load = (signal) => everyItem("sweeps", { query: { fields: LISTED }, signal, most: 5000 });
  const page = useData(load, { live: (sweeps) => (sweeps.some((sweep) => !sweep.finished_at) ? FOLLOW : {}) });
  const best = ({ leaderboard: [first], metric }) => first && [h("b", {}, show(first.value)), h("small", {}, ` ${metric}`)];
  return () => [
    heading("Sweeps", null, linkButton("New sweep", "#/new?tune=1", { forbidden: mayCreate() })),
    whenLoaded(page, (items) => card(null, items.length ? finder({
      items, noun: "sweep", text: titleOf, inAddress: true,
      columns: [
        { title: "Sweep", cell: (sweep) => linkTo("sweeps", sweep), by: titleOf },
        { title: "State", cell: verdict, by: (sweep) => sweep.state },
        { title: "Algorithm", cell: (sweep) => sweep.algorithm, by: (sweep) => sweep.algorithm, wide: true },
        { title: "Dataset", cell: (sweep) => named("datasets", sweep.dataset), wide: true },
        { title: "Trials", cell: (sweep) => count(ended(sweep.trials)), by: (sweep) => ended(sweep.trials), wide: true },
        { title: "Leading trial", cell: best },
        showsOwners() && { title: "Owner", cell: (sweep) => sweep.owner, by: (sweep) => sweep.owner, wide: true },
        { title: "Submitted", cell: (sweep) => h("small", {}, when(sweep.created_at)), by: (sweep) => sweep.created_at, wide: true },
      ],
    }) : "There is no sweep yet. One tries many settings, or with auto many algorithms, and trains the best.")),
  ];
});

async function load(id, signal) {
  const sweep = await call(pathOf("sweeps", id), { signal });
  const query = { sweep: id, state: "succeeded", fields: `id,algorithm,params,stop_reason,trial.number,metrics.${sweep.metric}` };
  const trials = (await everyItem("jobs", { query, signal })).filter((job) => job.trial && job.metrics[sweep.metric] != null);
  return { sweep, trials };
}

function leaderboard({ id, leaderboard: placings, metric }) {
  const chosen = (params) => Object.entries(params).map(([name, value]) => `${name} ${show(value)}`).join(", ") || "the defaults";
  const row = (one) => [link("jobs", one.job, `trial ${one.number}`), h("b", {}, show(one.value)), one.algorithm, chosen(one.params), duration(one.seconds)];
  return placings.length > 0 && card("Leaderboard",
    note("Trials are judged on a split of the training rows. Only the winner's final job sees the held-out rows."),
    table("Leaderboard", ["Trial", metric, "Algorithm", "Settings", "Time"], placings.map(row), ".list"),
    h("p", {}, h("a", { href: addressOf("jobs", "", { sweep: id }) }, "All its jobs")));
}

// A pruned trial stopped early, so its value is drawn apart from the finished ones.
function scatter(trials, metric, xOf, look) {
  const points = (name, own, more) => ({
    name, x: own.map(xOf), y: own.map((job) => job.metrics[metric]), mode: "markers",
    text: own.map((job) => `trial ${job.trial.number}`), ...more,
  });
  const [pruned, done] = [true, false].map((wanted) => trials.filter((job) => (job.stop_reason === "pruned") === wanted));
  return [
    points(look.name ?? "finished", done, { marker: { size: 9 }, colour: look.colour }),
    points(look.name ? `${look.name}, pruned` : "pruned", pruned, { marker: { size: 8, symbol: "circle-open" }, colour: look.colour, dash: "dot" }),
  ].filter((trace) => trace.x.length);
}

function parameterCards({ sweep, trials }) {
  const { metric } = sweep;
  const byAlgorithm = [...Map.groupBy(trials, (job) => job.algorithm)].sort();
  const lookFor = (name) => lookOf(sweep.algorithms.indexOf(name));
  const course = byAlgorithm.flatMap(([name, own]) => scatter(own, metric, (job) => job.trial.number, { ...lookFor(name), name }));
  const cards = byAlgorithm.flatMap(([algorithm, own]) =>
    Object.entries(sweep.space ?? algorithmNamed(algorithm)?.space ?? {}).map(([name, dimension]) => {
      const valueOf = (job) => name.split(".").reduce((value, key) => value?.[key], job.params);
      const isRange = !Array.isArray(dimension);
      const shown = own.filter((job) => !isRange || typeof valueOf(job) === "number");
      if (new Set(shown.map((job) => exact(valueOf(job)))).size < 2) return null;
      const traces = scatter(shown, metric, isRange ? valueOf : (job) => plain(exact(valueOf(job))), lookFor(algorithm));
      const x = { title: name, type: isRange ? (dimension.log ? "log" : "linear") : "category", categoryorder: "category ascending" };
      return chartCard(`${metric} against ${name}${sweep.space ? "" : ` of ${algorithm}`}`, traces, { x, y: { title: metric } });
    }));
  const overall = trials.length > 1 && chartCard(`${metric} by trial`, course, { x: { title: "trial" }, y: { title: metric } });
  return h("div.grid", {}, [overall, ...cards].filter(Boolean));
}

function winnerOf({ final, final_job: id }) {
  if (!final) return id && note("The search is over, and ", link("jobs", id, "the winner"), " is being trained.");
  return [
    h("p", {}, "The winner is ", link("jobs", id, `this ${final.algorithm} job`), final.model && ". Its scores:"),
    gateCard(final), promotionOf(final), warnings(final.warnings), final.model && tiles(final.metrics),
  ];
}

export const SweepPage = component((props) => {
  const live = ({ sweep }) => (!sweep.finished_at || sweep.delivery?.state === "pending") && FOLLOW;
  const [page, action] = [useData((signal) => load(props.id, signal), { live }), useAction()];
  const cancel = action.run(() => call(pathOf("sweeps", props.id, "cancel"), { method: "POST" }).then(page.reload));
  const remove = action.run(dialog("Delete this sweep and its trials? The final job and its model stay.", async () => {
    await call(pathOf("sweeps", props.id), { method: "DELETE" });
    go("sweeps");
  }));
  return () => whenLoaded(page, (data) => {
    const { sweep } = data;
    const forbidden = mayChange(sweep);
    const counts = Object.entries(sweep.trials).filter(([, number]) => number).map(([state, number]) => `${number} ${state}`);
    const hasModel = sweep.model && seesData() && !isDeleted("models", sweep.model);
    return [
      heading(titleOf(sweep), [verdict(sweep), h("span.muted", {}, `trials: ${counts.join(", ") || "none yet"}`)],
        linkButton("Run again", addressOf("new", "", { sweep: sweep.id }), { forbidden: mayCreate() }),
        button("Delete", remove, { danger: true, forbidden, disabled: action.busy || !sweep.finished_at }),
        (!sweep.finished_at || sweep.state === "cancelled") &&
          button("Cancel", cancel, { forbidden, disabled: action.busy || sweep.finished_at }),
        hasModel && linkButton("Open model", addressOf("models", sweep.model), { primary: true })),
      failure(action.error),
      sweep.error && alarm(sweep.error.detail),
      sweep.waiting_for && notice(`This sweep waits for ${sweep.waiting_for}, which whoever runs the service can add.`),
      warnings(sweep.warnings), winnerOf(sweep), leaderboard(sweep), parameterCards(data),
      card("Sweep", facts([
        ["id", sweep.id],
        ["owner", showsOwners() && sweep.owner],
        ["labels", pairsOf(sweep.labels).join(", ")],
        ["dataset", named("datasets", sweep.dataset)],
        ["target", sweep.job.target && exact(sweep.job.target)],
        ["tries", sweep.algorithms.join(", ")],
        ["limits", count(sweep.max_trials, "trial") + (sweep.time_limit ? ` or ${duration(sweep.time_limit)}` : "")],
        ["submitted", when(sweep.created_at)],
        ["webhook", deliveryOf(sweep)],
      ])),
    ];
  });
});
