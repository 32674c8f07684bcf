// The form's state, in which nearly everything is a text, and its way to and from a request.
import { parse, stringify } from "../core/api.js";
import { algorithmNamed } from "../core/session.js";

const NUMBERS = ["seed", "threads", "time_limit", "snapshot_every", "queue_timeout", "priority"];
const TEXTS = ["name", "weight", "init", "resume", "promote", "notify"];
const SPLIT_COLUMNS = ["group", "time", "key"];

export const isSweep = (draft) => draft.tune || draft.algorithm === "auto";
export const taskOf = (draft) => algorithmNamed(draft.algorithm)?.task ?? "regression";
export const hasTarget = (draft) => taskOf(draft) !== "documents";
export const hasClasses = (draft) => !["documents", "signal"].includes(taskOf(draft)) && draft.algorithm !== "generalized_lasso";
export const hasSteps = (draft) => Boolean(algorithmNamed(draft.algorithm)?.length);
export const newRule = () => ({ metric: "", min: "", max: "", no_worse_than: "", by: "", if_missing: "" });

// Writes a value so that `valueOf` reads it back.
export const textOf = (value) => (value == null ? "" : typeof value === "string" ? value : stringify(value));

// Reads a number or JSON. Anything else stays a text, which the service takes or explains.
export function valueOf(text) {
  const trimmed = text?.trim() ?? "";
  if (!trimmed) return undefined;
  try {
    return parse(trimmed);
  } catch {
    return Number.isFinite(Number(trimmed)) ? Number(trimmed) : trimmed;
  }
}

const mapValues = (object, change) => Object.fromEntries(Object.entries(object ?? {}).map(([key, value]) => [key, change(value)]));
const given = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined && value !== ""));
const ifAny = (object) => (Object.keys(object).length ? object : undefined);
const linesOf = (object) => Object.entries(object ?? {}).map(([key, value]) => `${key}:${value}`).join("\n");

// Reads lines such as team:search. With `atLast` the key may hold colons, and otherwise the value.
function pairsIn(text, field, example, atLast) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => {
    const at = atLast ? line.lastIndexOf(":") : line.indexOf(":");
    if (at < 1) throw new Error(`${field}: Write each on a line of its own, as in ${example}.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return Object.fromEntries(pairs);
}

function splitOf(validation) {
  const split = { how: "", share: "", folds: "5", dataset: "", by: "", column: "" };
  if (typeof validation === "string") return { ...split, how: "dataset", dataset: validation };
  if (typeof validation === "number") return validation ? { ...split, how: "share", share: textOf(validation) } : { ...split, how: "none" };
  if (!validation) return split;
  const by = SPLIT_COLUMNS.find((name) => validation[name]) ?? "";
  const sizes = validation.folds ? { how: "folds", folds: textOf(validation.folds) } : { how: "share", share: textOf(validation.share) };
  return { ...split, ...sizes, by, column: validation[by] ?? "" };
}

function validationOf({ how, share, folds, dataset, by, column }) {
  if (!how) return undefined;
  if (how === "none") return 0;
  if (how === "dataset" && !dataset) throw new Error("Choose the dataset to score on.");
  if (how === "dataset") return dataset;
  if (by && !column) throw new Error("Choose the column that decides the split.");
  if (how === "share" && !by) return valueOf(share);
  return given({ [how]: valueOf(how === "folds" ? folds : share), ...(by && { [by]: column }) });
}

const dimensionOf = ([name, values]) => (Array.isArray(values)
  ? { name, kind: "list", values: values.map((value) => textOf(value) || "null").join(", "), low: "", high: "" }
  : { name, kind: values.log ? "log" : "range", values: "", low: textOf(values.low), high: textOf(values.high), step: values.step });
export const dimensionsOf = (space) => Object.entries(space ?? {}).map(dimensionOf);

function spaceOf(dimensions) {
  return ifAny(Object.fromEntries(dimensions.filter(({ name }) => name).map(({ name, kind, values, low, high, step }) => {
    if (kind !== "list") return [name, given({ low: valueOf(low), high: valueOf(high), log: kind === "log", step })];
    const asJson = valueOf(`[${values}]`);
    return [name, Array.isArray(asJson) ? asJson : values.split(",").map(valueOf)];
  })));
}

// `job` is the body of POST /jobs, and `sweep` a sweep's record. Both may be empty.
export function draftOf(job = {}, sweep = null) {
  const [target = "", ...moreTargets] = [job.target ?? []].flat();
  const isByClass = typeof job.class_weight === "object" && job.class_weight !== null;
  return {
    ...Object.fromEntries([...NUMBERS, ...TEXTS, "positive", "threshold"].map((key) => [key, textOf(job[key])])),
    algorithm: job.algorithm ?? "",
    backend: job.backend ?? "auto",
    target,
    moreTargets,
    features: job.features ?? null,
    exclude: job.exclude ?? [],
    encode: new Map(Object.entries(job.encode ?? {})),
    params: mapValues(job.params, (value) => (value === null ? "null" : textOf(value))),
    split: splitOf(job.validation),
    refit: job.refit ?? false,
    classWeight: isByClass ? "by_class" : (job.class_weight ?? ""),
    classWeights: isByClass ? linesOf(job.class_weight) : "",
    stopping: { on: Boolean(job.early_stopping), ...mapValues(job.early_stopping, textOf) },
    gate: Object.entries(job.gate ?? {}).map(([metric, rule]) => ({ ...newRule(), ...mapValues(rule, textOf), metric })),
    labels: linesOf(job.labels),
    tune: Boolean(sweep),
    search: {
      space: dimensionsOf(sweep?.space),
      ...mapValues({ metric: sweep?.metric, trials: sweep?.max_trials, time_limit: sweep?.time_limit, parallel: sweep?.parallel, prune: sweep?.prune, seed: sweep?.seed }, textOf),
    },
  };
}

const targetsOf = (draft) => {
  const more = algorithmNamed(draft.algorithm)?.many_targets ? draft.moreTargets : [];
  return hasTarget(draft) ? [...new Set([draft.target, ...more])].filter(Boolean) : [];
};

// Returns what each column is used for, if that keeps it from being a feature.
export function rolesOf(draft) {
  const { how, by, column } = draft.split;
  const splits = ["share", "folds"].includes(how) && ["group", "key"].includes(by);
  const roles = [[draft.weight, "weight"], [splits && column, by], [draft.params.offset, "offset"], ...targetsOf(draft).map((name) => [name, "target"])];
  return new Map(roles.filter(([name]) => name));
}

export const isFeature = (draft, { name, index }) =>
  !rolesOf(draft).has(name) && !draft.exclude.includes(name) && (draft.features ? draft.features.includes(name) : !index);

function columnsOf(draft, { columns }) {
  if (!columns) return {};
  const [roles, targets] = [rolesOf(draft), targetsOf(draft)];
  if (hasTarget(draft) && !targets.length) throw new Error("Choose the target, which is the column to predict.");
  const target = targets.length > 1 ? targets : targets[0];
  if (taskOf(draft) === "signal") return { target };
  const used = new Set(columns.filter((column) => isFeature(draft, column)).map(({ name }) => name));
  if (!used.size) throw new Error("Tick at least one column to learn from.");
  const exclude = draft.exclude.filter((name) => !roles.has(name));
  const encode = [...draft.encode].filter(([name, how]) => used.has(name) && ifAny(given(how)));
  return {
    target,
    features: draft.features?.filter((name) => !roles.has(name)),
    exclude: exclude.length ? exclude : undefined,
    encode: ifAny(Object.fromEntries(encode)),
  };
}

function classesOf(draft) {
  if (!hasClasses(draft)) return {};
  const byClass = () => mapValues(pairsIn(draft.classWeights, "Class weights", "yes:3", true), valueOf);
  const weights = draft.classWeight === "by_class" ? byClass() : draft.classWeight;
  return { class_weight: weights, positive: draft.positive.trim(), threshold: valueOf(draft.threshold) };
}

function gateOf(rules) {
  if (rules.some(({ metric }) => !metric)) throw new Error("Choose the metric of each check, or remove the check.");
  const gate = {};
  for (const { metric, min, max, no_worse_than: model, by, if_missing: ifMissing } of rules) {
    const compared = model.trim() && { no_worse_than: model.trim(), by: valueOf(by), if_missing: ifMissing };
    gate[metric] = { ...gate[metric], ...given({ min: valueOf(min), max: valueOf(max), ...compared }) };
  }
  return ifAny(gate);
}

// A parameter that takes only texts stays one, even if it looks like a number.
function parametersOf({ algorithm, params }) {
  const schemas = algorithmNamed(algorithm)?.params.properties ?? {};
  const isText = (schema) => (schema?.anyOf ?? [schema]).every((kind) => ["string", "null"].includes(kind?.type));
  return given(Object.fromEntries(Object.entries(params).map(([name, text]) =>
    [name, isText(schemas[name]) && text !== "null" ? text : valueOf(text)])));
}

// Returns the route and the body that start what the form describes. It throws if that is incomplete.
export function requestOf(draft, dataset) {
  const { on, metric, patience, min_delta: delta } = draft.stopping;
  const job = given({
    algorithm: draft.algorithm,
    dataset: dataset.id,
    backend: draft.backend,
    ...Object.fromEntries(NUMBERS.map((key) => [key, valueOf(draft[key])])),
    ...Object.fromEntries(TEXTS.map((key) => [key, key === "weight" ? draft.weight : draft[key].trim()])),
    ...columnsOf(draft, dataset),
    ...classesOf(draft),
    params: parametersOf(draft),
    validation: validationOf(draft.split),
    refit: (draft.refit && ["", "share"].includes(draft.split.how)) || undefined,
    early_stopping: on && hasSteps(draft) ? given({ metric, patience: valueOf(patience), min_delta: valueOf(delta) }) : undefined,
    gate: gateOf(draft.gate),
    labels: ifAny(pairsIn(draft.labels, "Labels", "team:search")),
  });
  if (!isSweep(draft)) return ["jobs", job];
  const { notify, ...tuned } = job;
  const { space: dimensions, ...search } = draft.search;
  const space = draft.algorithm === "auto" ? undefined : spaceOf(dimensions);
  // A parameter is either searched or fixed.
  for (const name of Object.keys(space ?? {})) delete tuned.params[name];
  return ["sweeps", given({ job: tuned, notify, space, ...mapValues(search, valueOf) })];
}
