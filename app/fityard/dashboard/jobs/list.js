// The list of jobs: live, filtered and sorted by the service, with ticks for a comparison.
import { call, saveFile } from "../core/api.js";
import { input, select } from "../core/controls.js";
import { count, pairsOf, shortId, when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { linkTo, named, titleOf } from "../core/names.js";
import { addressOf, amendQuery, route } from "../core/router.js";
import { mayCreate, session, showsOwners } from "../core/session.js";
import { component, h, reactive, watch } from "../core/view.js";
import { button, card, dialog, failure, heading, linkButton, note, notice, sortHeading, table, whenLoaded } from "../core/widgets.js";
import { higherIsBetter, progressOf, result, verdict } from "./status.js";

const OUTCOMES = {
  unfinished: ["Queued or running", { state: "queued,running" }],
  queued: ["Queued", { state: "queued" }],
  running: ["Running", { state: "running" }],
  passed: ["Passed", { passed: true }],
  not_passed: ["Did not pass, for any reason", { passed: false }],
  rejected: ["Failed its gate, or stopped short", { state: "succeeded", passed: false }],
  failed: ["Failed with an error", { state: "failed" }],
  cancelled: ["Cancelled", { state: "cancelled" }],
};
const RANKED = "accuracy auc f1 average_precision log_loss r2 rmse mae deviance perplexity".split(" ");
const FILTERS = ["q", "state", "algorithm", "label", "owner", "sweep"];

// The ticks outlast paging, Back and a reload.
const ticked = reactive(new Set(JSON.parse(sessionStorage.getItem("ticked") ?? "[]")));
watch(ticked, () => sessionStorage.setItem("ticked", JSON.stringify([...ticked])));

const labelOf = ({ label = "" }) => label.trim().replace(/\s*:\s*/, ":");
const isHalfALabel = (query) => labelOf(query) !== "" && !labelOf(query).includes(":");

function requestOf(query) {
  const { q, kind, algorithm, owner, sweep, sort, state } = query;
  const outcome = Object.hasOwn(OUTCOMES, state) ? OUTCOMES[state][1] : { state };
  return { q: q?.trim(), kind, algorithm, owner: owner?.trim(), sweep, sort, label: labelOf(query), ...outcome };
}

function toolbar() {
  const filters = { ...route.query };
  const options = (name, label, more) => ({ "aria-label": label, then: (value) => amendQuery({ [name]: value, after: "" }), ...more });
  const best = (name) => [`${higherIsBetter(name) ? "-" : ""}val_${name}`, `Best val_${name}`];
  const orders = [["", "Newest first"], ["created_at", "Oldest first"], ["name", "By name"], ["-name", "By name, from Z"], ...RANKED.map(best)];
  return h("div.bar.filters", {},
    input(filters, "q", options("q", "Search by name", { type: "search", placeholder: "Search by name" })),
    select(filters, "kind", [["", "Training"], ["predict", "Predictions"]], options("kind", "Filter by kind")),
    select(filters, "state", [["", "Any state"], ...Object.entries(OUTCOMES).map(([key, [text]]) => [key, text])], options("state", "Filter by state")),
    select(filters, "algorithm", [["", "Any algorithm"], ...session.algorithms.map(({ name }) => name)], options("algorithm", "Filter by algorithm")),
    input(filters, "label", options("label", "Filter by label", { placeholder: "key:value" })),
    showsOwners() && input(filters, "owner", options("owner", "Filter by owner", { placeholder: "owner" })),
    select(filters, "sort", orders, options("sort", "Sort")));
}

function row(job, metric) {
  const onChange = ({ target }) => ticked[target.checked ? "add" : "delete"](job.id);
  const box = { type: "checkbox", checked: ticked.has(job.id), onChange, "aria-label": `Compare ${titleOf(job)}` };
  const details = [job.name && shortId(job.id), job.trial && `trial ${job.trial.number}`, showsOwners() && job.owner, ...pairsOf(job.labels)];
  return h("tr", { key: job.id },
    h("td.narrow", {}, job.kind === "train" && h("input", box)),
    h("td.name", {}, linkTo("jobs", job), h("small.below", {}, details.filter(Boolean).join(" · "))),
    h("td", {}, verdict(job), h("small.below", {}, progressOf(job))),
    h("td.wide", {}, job.algorithm),
    h("td.wide.name", {}, named("datasets", job.dataset)),
    h("td", {}, result(job, metric)),
    h("td.wide", {}, h("small", {}, when(job.created_at))));
}

function jobTable(page) {
  const { sort, after } = route.query;
  const setOrder = (order) => amendQuery({ sort: order === "-created_at" ? "" : order, after: "" });
  const wide = (title) => h("th.wide", { scope: "col" }, title);
  const header = [
    "", sortHeading("Job", "name", sort, setOrder), "State", wide("Algorithm"), wide("Dataset"), "Result",
    sortHeading("Submitted", "created_at", sort || "-created_at", setOrder, { class: "wide" }),
  ];
  const metric = sort?.match(/val_\w+/)?.[0];
  const pageAt = (cursor) => addressOf("jobs", "", { ...route.query, after: cursor });
  return [
    table("Jobs", header, page.items.map((job) => row(job, metric)), ".list"),
    metric && note("Jobs on other data, or with another split, are scored on other rows. Compare tells which can be ranked."),
    h("div.bar.repeatable", {}, after && linkButton("First page", pageAt("")), page.next && linkButton("Next page", pageAt(page.next))),
  ];
}

const firstSteps = () => [
  h("h2", {}, "No jobs yet"),
  h("p", {}, "Drop a CSV, Excel, Parquet, LIBSVM or text file, pick the column to predict, and watch it train."),
  h("p", {}, linkButton("Train your first model", "#/new", { primary: true, forbidden: mayCreate() })),
];

export const JobsPage = component(() => {
  const action = useAction();
  const jobs = useData(
    async (signal) => {
      if (isHalfALabel(route.query)) return null;
      return call("jobs", { query: { ...requestOf(route.query), after: route.query.after, total: true }, signal });
    },
    { source: () => route.query, live: (page) => page && { kind: route.query.kind || "train" } });

  const download = action.run(async () => {
    const request = { query: requestOf(route.query), headers: { Accept: "text/csv" }, asFile: true };
    saveFile(await call("jobs", request), "jobs.csv");
  });

  // The route takes only some of the filters, so with any other it would cancel more than is listed.
  function cancelButton() {
    const { q, state, label, owner, sweep, algorithm } = requestOf(route.query);
    if (q || state || route.query.state || isHalfALabel(route.query) || !(label || owner || sweep)) return null;
    const question = "Cancel every unfinished job, predict job and sweep that matches these filters, and that you may change?";
    const cancel = () => call("jobs/cancel", { method: "POST", query: { label, owner, sweep, algorithm } });
    return button("Cancel all", action.run(dialog(question, cancel)), { danger: true, forbidden: mayCreate(), disabled: action.busy });
  }

  function content(page) {
    if (!page) return notice("A label has a key and a value. Write both, as in team:search.");
    if (page.items.length) return jobTable(page);
    const isFiltered = [...FILTERS, "kind", "after"].some((name) => route.query[name]);
    return isFiltered ? h("p", {}, "No job matches these filters. ", h("a", { href: "#/jobs" }, "Show all jobs")) : firstSteps();
  }

  return () => [
    heading("Jobs", jobs.data && h("span.muted.count", {}, count(jobs.data.total, "job")),
      ticked.size > 0 && button("Untick all", () => ticked.clear()),
      linkButton(ticked.size ? `Compare ${ticked.size}` : "Compare", addressOf("compare", [...ticked].join(",")),
        { forbidden: ticked.size < 2 && "Tick two jobs or more." }),
      button("Download CSV", download, { disabled: action.busy || !jobs.data?.total }),
      cancelButton()),
    toolbar(),
    route.query.sweep && note("These are the jobs of ", named("sweeps", route.query.sweep), ". ", h("a", { href: "#/jobs" }, "Show all jobs")),
    failure(action.error),
    h("section.card.stack", { "aria-busy": jobs.stale && !jobs.error }, whenLoaded(jobs, content)),
  ];
});
