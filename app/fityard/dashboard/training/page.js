// The page that starts a job or a sweep: afresh, or filled in from an earlier one.
import { call, everyItem, idempotencyKeys, orNull, pathOf } from "../core/api.js";
import { field, fields, input, select, tick } from "../core/controls.js";
import { count, shortId } from "../core/format.js";
import { useAction, useData, useQuestion } from "../core/loading.js";
import { link, linkTo, titleOf } from "../core/names.js";
import { go, route } from "../core/router.js";
import { algorithmNamed, mayCreate, session } from "../core/session.js";
import { component, h, reactive, shallowReactive } from "../core/view.js";
import { button, card, failure, fold, heading, note, notice, warnings, whenLoaded, working } from "../core/widgets.js";
import { allDatasets } from "../data/datasets.js";
import { Uploader } from "../data/upload.js";
import { requestOf as requestOfJob } from "../jobs/settings.js";
import { columnTable } from "./columns.js";
import { draftOf, hasClasses, hasTarget, isSweep, requestOf, taskOf } from "./draft.js";
import { parameterFields, searchFields } from "./parameters.js";
import { likelyAlgorithm, likelyTarget } from "./proposals.js";
import { gateFields, heldOutMetrics, limitFields, otherFields, splitFields, weightFields } from "./sections.js";

const AUTO = "Tries every algorithm that suits the target, tunes them, and trains the best.";

// Returns the record that the address names, if it does, and the draft that repeats it.
async function originOf({ job, resume, sweep, backend }, signal) {
  if (sweep) {
    const record = await call(pathOf("sweeps", sweep), { signal });
    return { section: "sweeps", record, draft: draftOf({ ...record.job, promote: null, notify: null }, record) };
  }
  if (!job && !resume) return null;
  const record = await call(pathOf("jobs", job ?? resume), { signal });
  const request = { ...requestOfJob(record), ...(backend && { backend }) };
  if (resume) {
    const { length } = algorithmNamed(record.algorithm);
    Object.assign(request, { resume, init: null, params: { ...record.params, [length]: 2 * record.params[length] } });
  }
  return { section: "jobs", record, draft: draftOf(request) };
}

async function load(id, query, signal) {
  const [origin, datasets, aliases] = await Promise.all([originOf(query, signal), allDatasets(signal), everyItem("aliases", { signal })]);
  const wanted = origin?.record.dataset ?? id;
  const dataset = wanted ? await call(pathOf("datasets", wanted), { signal }).catch(orNull) : null;
  return { origin, datasets, aliases, dataset, isLost: Boolean(wanted) && !dataset };
}

function originNote({ section, record }, isResumed) {
  const { promote, notify } = record.job ?? record;
  const leftOut = [promote && `the alias ${promote}`, (notify || record.notify) && "the webhook"].filter(Boolean);
  return note(isResumed ? "This goes on from the end of " : "These are the settings of ", linkTo(section, record), ".",
    leftOut.length > 0 && ` Left out, so that nothing is moved or told by accident: ${leftOut.join(" and ")}.`);
}

const Form = component((props) => {
  const { origin, aliases } = props;
  const draft = reactive(origin?.draft ?? { ...draftOf(), tune: Boolean(route.query.tune) });
  const state = shallowReactive({ dataset: null, datasets: props.datasets, isProposal: !origin });
  const [choosing, action, keyFor] = [useQuestion(), useAction(), idempotencyKeys()];
  const [hadGate, hadLimits] = [draft.gate.length > 0, Boolean(draft.resume || draft.init || draft.stopping.on || draft.time_limit)];

  function useAlgorithm(name) {
    Object.assign(draft, { algorithm: name, params: {}, backend: "auto" });
    draft.search.space = [];
  }

  function propose() {
    const name = likelyAlgorithm(state.dataset, draft.target);
    if (state.isProposal && name !== draft.algorithm) useAlgorithm(name);
  }

  // An earlier job's settings pass to a dataset that has its target, such as a newer file.
  function useDataset(dataset) {
    choosing.clear();
    state.dataset = dataset;
    if (!state.datasets.some(({ id }) => id === dataset.id)) state.datasets = [dataset, ...state.datasets];
    const hasColumn = (name) => dataset.columns?.some((column) => column.name === name);
    if (origin && dataset.id !== origin.record.dataset) draft.resume = "";
    if (origin && (dataset.id === origin.record.dataset || hasColumn(draft.target))) {
      draft.exclude = draft.exclude.filter(hasColumn);
      return;
    }
    const { name, labels, tune } = draft;
    Object.assign(draft, draftOf(), { name, labels, tune, target: likelyTarget(dataset) });
    state.isProposal = true;
    propose();
  }

  // From here until the next dataset is whole, there is nothing to start a job on.
  function dropDataset() {
    choosing.clear();
    state.dataset = action.error = null;
  }

  async function choose(id) {
    dropDataset();
    const dataset = id && (await choosing.ask("Loading its columns…", (signal) => call(pathOf("datasets", id), { signal })));
    if (dataset) useDataset(dataset);
  }

  const start = action.run(async () => {
    const [section, json] = requestOf(draft, state.dataset);
    go(section, (await call(section, { json, headers: keyFor(json) })).id);
  });

  function datasetChoices() {
    const sharing = Map.groupBy(state.datasets, titleOf);
    const text = (one) => `${titleOf(one)}${sharing.get(titleOf(one)).length > 1 ? ` ${shortId(one.id)}` : ""} (${count(one.rows, "row")})`;
    return [["", "choose…"], ...state.datasets.map((one) => [one.id, text(one)])];
  }

  function basics({ columns }) {
    const spec = algorithmNamed(draft.algorithm);
    const names = (columns ?? []).map(({ name }) => name);
    function chooseAlgorithm(name) {
      state.isProposal = false;
      useAlgorithm(name);
    }
    const addTarget = ({ target }) => (draft.moreTargets = [...target.selectedOptions].map(({ value }) => value));
    const option = (name) => h("option", { value: name, selected: draft.moreTargets.includes(name) }, name);
    return [
      fields(
        columns && hasTarget(draft) && field("Target", select(draft, "target", [["", "choose…"], ...names], { then: propose }), "The column to predict."),
        field("Algorithm", select(draft, "algorithm", [...session.algorithms.map(({ name }) => name), "auto"], { then: chooseAlgorithm }), spec?.description ?? AUTO),
        field("Name", input(draft, "name", { placeholder: "optional" })),
        columns && spec?.many_targets && field("Also predict", h("select", { multiple: true, onChange: addTarget }, names.filter((name) => name !== draft.target).map(option)))),
      spec && tick("Tune it: try many settings, and train the best", draft.tune, (wanted) => (draft.tune = wanted)),
    ];
  }

  const section = (title, open, ...body) => card(null, fold(h("h2", {}, title), open, ...body));
  function form(dataset) {
    const isSignal = taskOf(draft) === "signal";
    return h("form.stack", { onSubmit: start },
      warnings(dataset.warnings),
      card("What to learn", h("div.stack", {}, basics(dataset))),
      isSweep(draft) && card("Search", h("div.stack", {}, searchFields(draft, heldOutMetrics()))),
      dataset.columns && !isSignal && section("Columns", dataset.columns.length <= 20, columnTable(draft, dataset)),
      !isSignal && section("Held-out rows", Boolean(origin), splitFields(draft, dataset, datasetChoices())),
      section("Gate and promotion", hadGate, gateFields(draft, aliases)),
      section("Parameters", Boolean(origin), parameterFields(draft, dataset)),
      !isSignal && hasTarget(draft) && section("Weights and classes", false, weightFields(draft, dataset, hasClasses(draft))),
      section("Stopping and starting", hadLimits, limitFields(draft)),
      section("Workers, webhook and labels", Boolean(route.query.backend), otherFields(draft)),
      h("div.submit", {}, failure(action.error),
        button(isSweep(draft) ? "Start the search" : "Start training", null, { primary: true, forbidden: mayCreate(), disabled: action.busy })));
  }

  if (props.dataset) useDataset(props.dataset);
  return () => [
    origin && originNote(origin, Boolean(route.query.resume)),
    props.isLost && !state.dataset && notice("That dataset has been deleted. Upload its file again, or choose another."),
    card("Data", h("div.stack", {},
      Uploader({ onStart: dropDataset, onUploaded: useDataset }),
      state.datasets.length > 0 && fields(field("Dataset", select({ id: state.dataset?.id }, "id", datasetChoices(), { then: choose }),
        state.dataset && link("datasets", state.dataset.id, "See its rows and types"))),
      working(choosing.doing), failure(choosing.error))),
    state.dataset && form(state.dataset),
  ];
});

export const NewJobPage = component((props) => {
  const query = { ...route.query };
  const page = useData((signal) => load(props.id, query, signal));
  return () => [heading("New job"), mayCreate() ? notice(mayCreate()) : whenLoaded(page, Form)];
});
