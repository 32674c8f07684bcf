// The form's fields that every algorithm shares: the split, classes, the gate, limits and the rest.
import { field, fields, input, select, textarea, tick } from "../core/controls.js";
import { algorithmNamed, session } from "../core/session.js";
import { h } from "../core/view.js";
import { button, note } from "../core/widgets.js";
import { hasSteps, isSweep, newRule } from "./draft.js";

const HOLD_OUT = [
  ["", "the usual share"], ["share", "a share of the rows"], ["folds", "each of some folds in turn"],
  ["dataset", "another dataset"], ["none", "nothing"],
];
const DECIDED_BY = [
  ["", "chance"], ["group", "groups that stay together"], ["time", "time: the latest rows"], ["key", "a key, as the file grows"],
];
const number = (object, key, placeholder) => input(object, key, { inputmode: "decimal", placeholder });
const columnChoices = ({ columns }, none) => [["", none], ...(columns ?? []).map(({ name }) => name)];

export const heldOutMetrics = () =>
  Object.keys(session.algorithms[0].higher_is_better).filter((name) => !["log_likelihood", "coherence"].includes(name)).map((name) => `val_${name}`);

export function splitFields(draft, dataset, datasetChoices) {
  const { split } = draft;
  const isRule = ["share", "folds"].includes(split.how);
  return [
    note("The model is scored on rows that it has not learnt from. Usually those are a fifth, chosen by chance."),
    fields(
      field("Hold out", select(split, "how", HOLD_OUT)),
      split.how === "share" && field("Share", number(split, "share", "0.2")),
      split.how === "folds" && field("Folds", number(split, "folds"), "The final model learns from all rows."),
      split.how === "dataset" && field("Dataset to score on", select(split, "dataset", datasetChoices)),
      isRule && dataset.columns && field("Decided by", select(split, "by", DECIDED_BY)),
      isRule && split.by && field("Deciding column", select(split, "column", columnChoices(dataset, "choose…"))),
      field("Seed", input(draft, "seed", { inputmode: "numeric", placeholder: "0" }), "It decides the split and every other chance.")),
    ["", "share"].includes(split.how) && tick("After scoring, train again on all rows", draft.refit, (wanted) => (draft.refit = wanted)),
  ];
}

export function weightFields(draft, dataset, withClasses) {
  const weightings = [["", "count every row alike"], ["balanced", "count every class alike"], ["by_class", "by these weights"]];
  return fields(
    field("Weight of each row", dataset.columns ? select(draft, "weight", columnChoices(dataset, "none")) : input(draft, "weight")),
    withClasses && [
      field("Classes in training", select(draft, "classWeight", weightings)),
      draft.classWeight === "by_class" && field("Class weights", textarea(draft, "classWeights", { placeholder: "yes:3\nno:1" })),
      field("Positive class", input(draft, "positive", { placeholder: "automatic" }), "Precision, recall and F1 are about it."),
      field("Threshold", input(draft, "threshold", { placeholder: "0.5" }), "The probability from which it is predicted, or best_f1."),
    ]);
}

function checkRow(gate, at) {
  const rule = gate[at];
  return h("div.fields.row", {},
    field("Metric", select(rule, "metric", [["", "choose…"], ...heldOutMetrics()])),
    field("At least", number(rule, "min")),
    field("At most", number(rule, "max")),
    field("No worse than", input(rule, "no_worse_than", { placeholder: "an alias", list: "aliases" })),
    rule.no_worse_than && [
      field("By a margin of", input(rule, "by", { placeholder: "0, or as in 2%" })),
      field("If that is missing", select(rule, "if_missing", [["", "fail"], "pass"])),
    ],
    h("div.end", {}, button("Remove", () => gate.splice(at, 1))));
}

export function gateFields(draft, aliases) {
  return [
    note("A job passes if it meets every check. Only then is its alias moved."),
    draft.gate.map((_, at) => checkRow(draft.gate, at)),
    h("div", {}, button("Add a check", () => draft.gate.push(newRule()))),
    fields(field("Promote to the alias", input(draft, "promote", { placeholder: "such as prod", list: "aliases" }), "Whatever predicts with that alias then uses the new model.")),
    h("datalist", { id: "aliases" }, aliases.map(({ name }) => h("option", { value: name }))),
  ];
}

export function limitFields(draft) {
  const { stopping } = draft;
  const spec = algorithmNamed(draft.algorithm);
  return [
    fields(
      field("Time limit", number(draft, "time_limit", "none"), isSweep(draft) ? "Seconds for each job." : "Seconds of training."),
      field("Start from the model", input(draft, "init", { placeholder: "an alias or a model's id", list: "aliases" })),
      (hasSteps(draft) || draft.resume) && !isSweep(draft) && field("Go on from the job", input(draft, "resume", { placeholder: "a job's id" })),
      field("Seconds between snapshots", number(draft, "snapshot_every", "30"))),
    hasSteps(draft) && tick("Stop when the held-out score stops improving", stopping.on, (wanted) => (stopping.on = wanted)),
    hasSteps(draft) && stopping.on && fields(
      field("Watched metric", select(stopping, "metric", [["", "the usual one"], ...heldOutMetrics()])),
      field("Patience", number(stopping, "patience", "3"), `How many ${spec.length} may pass without a new best.`),
      field("Least improvement", number(stopping, "min_delta", "0"))),
  ];
}

export function otherFields(draft) {
  return fields(
    field("Back end", select(draft, "backend", ["auto", ...(algorithmNamed(draft.algorithm)?.backends ?? ["cpu"])])),
    field("Most threads", number(draft, "threads", "all of a worker's")),
    field("Priority", input(draft, "priority", { placeholder: "0" }), "Among your queued jobs, a higher one starts first."),
    field("Seconds to wait for a worker", number(draft, "queue_timeout", "no limit")),
    field("Webhook", input(draft, "notify", { placeholder: "https://…" }), "It is told of the end."),
    field("Labels", textarea(draft, "labels", { placeholder: "team:search" }), "One a line, as key:value."));
}
