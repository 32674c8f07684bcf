// One model: its scores, what it has learnt, using it, and its aliases and exports.
import { call, orNull, pathOf, saveFile } from "../core/api.js";
import { field, input } from "../core/controls.js";
import { exact, pairsOf, show, size, when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { link, named, titleOf } from "../core/names.js";
import { go } from "../core/router.js";
import { mayChange, mayCreate, showsOwners } from "../core/session.js";
import { component, h, reactive, ref } from "../core/view.js";
import {
  alarm, button, card, dialog, facts, failure, grid, heading, note, warnings, whenLoaded, working,
} from "../core/widgets.js";
import { tiles } from "../jobs/status.js";
import { importanceCard } from "./explanations.js";
import { PICTURES } from "./pictures.js";
import { ScoreFile } from "./score_file.js";
import { scoreCards } from "./scores.js";
import { TryRow } from "./try_row.js";

const IN_ONNX = ["ipm_pa", "lasso", "generalized_lasso", "gam", "mlp"];

// The job's verdict and warnings are about this model, so whoever picks it must see them.
async function load(id, signal) {
  const model = await call(pathOf("models", id), { signal });
  const query = { fields: "passed,gate.passed,warnings,trial.number" };
  const job = model.imported ? null : await call(pathOf("jobs", model.job), { query, signal }).catch(orNull);
  return { model, job };
}

function doubts({ model, job }) {
  const why = job?.gate ? "failed its gate" : "stopped at a limit, so the model may be unfinished";
  return [
    job?.passed === false && alarm("The job that trained this model, ", named("jobs", model.job), `, ${why}.`),
    job?.trial && note("This model is a trial's. It has learnt from only a part of the training rows."),
    warnings(job?.warnings ?? []),
  ];
}

const decisionOf = ({ positive, threshold }) => positive != null &&
  note("The positive class is ", h("b", {}, exact(positive)), threshold != null && `, predicted from a probability of ${show(threshold)}`, ".");

const Aliases = component((props) => {
  const [form, action, said] = [reactive({ name: "" }), useAction(), ref([])];
  const give = action.run(async () => {
    const [name, path] = [form.name.trim(), pathOf("aliases", form.name.trim())];
    const { items } = await call("aliases", { query: { limit: 1000 } });
    const isMove = items.some((alias) => alias.name === name && alias.model !== props.model.id);
    if (isMove && !confirm(`Move ${name} to this model? Whatever predicts with it then uses this one.`)) return;
    said.value = (await call(path, { method: "PUT", json: { model: props.model.id } })).warnings;
    form.name = "";
    props.changed();
  });
  return () => card("Aliases", h("form.stack", { onSubmit: give },
    props.model.aliases.length
      ? h("div.bar", {}, props.model.aliases.map((name) => link("aliases", name)))
      : note("An alias, such as prod, is a name that can move from one model to the next."),
    h("div.bar.end", {}, field("Alias", input(form, "name", { required: true, disabled: Boolean(mayCreate()) })),
      button("Give it this alias", null, { forbidden: mayCreate(), disabled: action.busy })),
    failure(action.error), warnings(said.value)));
});

// A plain link would save a refusal as the file, as for a model that ONNX cannot express.
const Exports = component((props) => {
  const { id, algorithm } = props.model;
  const action = useAction();
  const formats = ["npz", "json", IN_ONNX.includes(algorithm) && "onnx", algorithm === "mlp" && "dot"].filter(Boolean);
  const save = (format) => action.run(async () =>
    saveFile(await call(pathOf("models", id, "export"), { query: { format }, asFile: true }), `${id}.${format}`));
  return () => card("Export", h("div.stack", {},
    note("Another fityard can import the npz file."),
    h("div.bar", {}, formats.map((format) => button(`Download ${format}`, save(format), { disabled: action.busy }))),
    working(action.busy && "Exporting…"), failure(action.error)));
});

const recordCard = (model) => card("Model", facts([
  ["id", model.id],
  ["owner", showsOwners() && model.owner],
  ["labels", pairsOf(model.labels).join(", ")],
  ["predicts", model.target && exact(model.target)],
  ["job", model.imported ? "imported from a file" : named("jobs", model.job)],
  ["dataset", !model.imported && named("datasets", model.dataset)],
  ["size", size(model.bytes)],
  ["stored", when(model.created_at)],
]));

export const ModelPage = component((props) => {
  // The address may hold an alias, and the page then stays with the model that it first named.
  const page = useData((signal, before) => load(before?.model.id ?? props.id, signal));
  const action = useAction();
  const remove = action.run(dialog("Delete this model for good? Its job stays.", async () => {
    await call(pathOf("models", page.data.model.id), { method: "DELETE" });
    go("models");
  }));
  return () => whenLoaded(page, (data) => {
    const { model } = data;
    const forbidden = mayChange(model) ?? (model.aliases.length > 0 && "An alias names it. Move or delete that first.");
    const about = [`${model.algorithm} model`, model.target && ` of ${exact(model.target)}`, model.aliases.map((name, at) => [at ? ", " : ", known as ", link("aliases", name)])];
    return [
      heading(titleOf(model), h("span.muted", {}, about), button("Delete", remove, { danger: true, forbidden, disabled: action.busy })),
      failure(action.error), doubts(data), decisionOf(model), tiles(model.metrics),
      h("div.grid", {}, [importanceCard(model.summary.importance), ...scoreCards(model.summary)].filter(Boolean)),
      PICTURES[model.summary.kind]?.(model),
      model.algorithm !== "trend_filter" && [TryRow({ model }), ScoreFile({ model })],
      grid(Aliases({ model, changed: page.reload }), Exports({ model }), recordCard(model)),
    ];
  });
});
