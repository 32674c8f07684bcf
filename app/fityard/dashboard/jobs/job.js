// One job, live.
import { call, orNull, pathOf, withQuery } from "../core/api.js";
import { count, duration, pairsOf, size, when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { isDeleted, link, named, titleOf } from "../core/names.js";
import { addressOf, go } from "../core/router.js";
import { algorithmNamed, mayChange, mayCreate, seesData, showsOwners } from "../core/session.js";
import { component, h } from "../core/view.js";
import {
  alarm, button, card, dialog, facts, failure, fold, grid, heading, linkButton, note, notice, warnings, whenLoaded,
} from "../core/widgets.js";
import { driftOf, otherWarnings } from "../models/explanations.js";
import { curveCards, historyOf } from "./curves.js";
import { curlOf, parametersOf, settingsOf } from "./settings.js";
import { deliveryOf, progressOf, tiles, verdict, waitingNotice } from "./status.js";

async function load(id, before, signal) {
  const job = await call(pathOf("jobs", id), { signal });
  const history = await historyOf(job, before, signal);
  const asksAlias = job.promoted && seesData();
  const alias = asksAlias ? await call(pathOf("aliases", job.promote), { signal }).catch(orNull) : undefined;
  return { job, history, alias };
}

// A job that has promoted is followed too, since another may move its alias.
const follow = ({ job }) => (!job.finished_at || job.promoted || job.delivery?.state === "pending") && { kind: job.kind };

export function gateCard({ gate }) {
  const line = (check) => h(check.passed ? "p" : "p.notice.error", {}, h("b", {}, check.passed ? "Passed: " : "Failed: "), check.detail);
  return gate?.checks.length > 0 && card(gate.passed ? "Gate passed" : "Gate failed", h("div.stack", {}, gate.checks.map(line)));
}

// `alias` is the record as it is now: null if it is deleted, and undefined if it was not asked for.
export function promotionOf(job, alias) {
  if (!job.promote) return null;
  const name = job.promoted && alias ? link("aliases", job.promote) : h("b", {}, job.promote);
  if (!job.finished_at) return note("If this job passes, it moves the alias ", name, " to its model.");
  if (!job.promoted) return notice("The alias ", name, ` was not moved${job.passed ? "" : ", since this job did not pass"}.`);
  if (alias === undefined) return note("This job moved the alias ", name, " to its model.");
  if (alias?.model === job.model) return h("p", {}, "This job moved the alias ", name, ", which still names its model.");
  const since = alias ? ["has since moved to ", named("models", alias.model, { distinct: true })] : "has since been deleted";
  return notice("This job moved the alias ", name, " to its model, but the alias ", since, ".");
}

function stoppedShort({ state, passed, gate, stop_reason: reason }) {
  const limit = reason === "time_limit" ? "time limit" : "limit of iterations";
  return state === "succeeded" && !passed && !gate &&
    alarm(`Training stopped at its ${limit}, so the model may be unfinished. Run it again with a higher limit.`);
}

function recordCard(job) {
  const timings = Object.entries(job.timings).map(([phase, seconds]) => `${phase} ${duration(seconds)}`);
  return card("Job", facts([
    ["id", job.id],
    ["owner", showsOwners() && job.owner],
    ["labels", pairsOf(job.labels).join(", ")],
    ["sweep", job.sweep && named("sweeps", job.sweep)],
    ["priority", job.priority !== 0 && job.priority],
    ["submitted", when(job.created_at)],
    ["starts", job.attempt > 1 && job.attempt],
    ["stop reason", job.stop_reason],
    ["timings", timings.join(", ")],
    ["webhook", deliveryOf(job)],
  ]));
}

function predictionParts(job) {
  const { id, output, drift } = job;
  const download = (format, text) => linkButton(`Download ${text}, ${size(output.bytes[format])}`,
    withQuery(pathOf("jobs", id, "output"), { format }), { download: "", forbidden: !seesData() && "Your role cannot see rows." });
  return [
    otherWarnings(job.warnings),
    output && card("Output", h("p", {}, `${count(output.rows, "row")} of ${output.columns.join(", ")}`),
      h("div.bar", {}, download("csv", "CSV"), download("parquet", "Parquet"))),
    drift && card("Drift", driftOf(drift)),
    grid(card("Settings", facts([
      ["model", named("models", job.model, { distinct: true })],
      ["dataset", named("datasets", job.dataset)],
      ["keeps", job.keep?.join(", ")],
      ["explains", job.explain],
    ])), recordCard(job)),
  ];
}

function trainingParts({ job, history, alias }) {
  const listed = (settings) => facts([...settings].map(([name, { view }]) => [name, view]));
  return [
    stoppedShort(job),
    gateCard(job),
    promotionOf(job, alias),
    job.trial && note("This is a trial of ", named("sweeps", job.sweep), ". Its scores come from a split of the training rows."),
    warnings(job.warnings),
    job.state !== "succeeded" && job.progress && note("These figures are from the latest step, and not from a finished model."),
    tiles(job.metrics),
    h("div.grid", {}, curveCards(history, job.progress?.unit)),
    grid(card("Settings", listed(settingsOf(job))), card("Parameters", listed(parametersOf(job))), recordCard(job)),
    !job.trial && card(null, fold("Reproduce it from a shell", false, h("pre", { tabindex: 0 }, curlOf(job)))),
  ];
}

function modelButton({ kind, model }) {
  if (kind !== "train" || !model || !seesData()) return null;
  const forbidden = isDeleted("models", model) && "This job's model has been deleted.";
  return linkButton(forbidden ? "Model deleted" : "Open model", addressOf("models", model), { primary: true, forbidden });
}

const canGoOn = (job) => job.state === "succeeded" && !job.trial && !job.refit && !job.validation?.folds &&
  algorithmNamed(job.algorithm)?.length;

export const JobPage = component((props) => {
  const page = useData((signal, before) => load(props.id, before, signal), { live: follow });
  const action = useAction();
  const cancel = action.run(async () => {
    await call(pathOf("jobs", props.id, "cancel"), { method: "POST" });
    page.reload();
  });
  const remove = action.run(dialog("Delete this job, with its history and its output? Its model stays.", async () => {
    await call(pathOf("jobs", props.id), { method: "DELETE" });
    go("jobs");
  }));

  return () => whenLoaded(page, (data) => {
    const { job } = data;
    const [trains, forbidden] = [job.kind === "train", mayChange(job)];
    const form = (query) => addressOf("new", "", query);
    return [
      heading(titleOf(job), [verdict(job), h("span.muted", {}, progressOf(job))],
        trains && linkButton("Run again", form({ job: job.id }), { forbidden: mayCreate() }),
        trains && canGoOn(job) && linkButton("Train further", form({ resume: job.id }), { forbidden: mayCreate() }),
        button("Delete", remove, { forbidden, disabled: action.busy || !job.finished_at, danger: true }),
        // Cancel keeps its place once it is used, so that a second click meets nothing else.
        (!job.finished_at || job.state === "cancelled") &&
          button("Cancel", cancel, { forbidden, disabled: action.busy || job.finished_at }),
        modelButton(job)),
      failure(action.error),
      job.error && alarm(job.error.detail),
      waitingNotice(job, !mayCreate() && form({ job: job.id, backend: "cpu" })),
      trains ? trainingParts(data) : predictionParts(job),
    ];
  });
});
