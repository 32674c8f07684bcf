// The aliases, and one alias with its history and a rollback.
import { call, everyItem, pathOf } from "../core/api.js";
import { chartCard } from "../core/charts.js";
import { finder } from "../core/finder.js";
import { show, when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { link, named } from "../core/names.js";
import { go } from "../core/router.js";
import { mayChange, showsOwners } from "../core/session.js";
import { component, h } from "../core/view.js";
import { button, card, dialog, failure, heading, note, table, warnings, whenLoaded } from "../core/widgets.js";

const MOST_METRICS = 3;
const NONE = "There is no alias yet. Open a model and give it one, or let a job promote its model.";
const KINDS = { promote: "promoted", set: "set", rollback: "rolled back", unknown: "set" };
const model = (id) => named("models", id, { distinct: true });
// A job's end may move an alias, and a move by hand shows within these seconds.
const live = () => ({ wait: 5 });

export const AliasesPage = component(() => {
  const page = useData((signal) => everyItem("aliases", { signal }), { live });
  const columns = [
    { title: "Alias", cell: ({ name }) => link("aliases", name), by: (alias) => alias.name },
    { title: "Model", cell: (alias) => model(alias.model) },
    showsOwners() && { title: "Owner", cell: (alias) => alias.owner, by: (alias) => alias.owner, wide: true },
    { title: "Moved", cell: (alias) => h("small", {}, when(alias.updated_at)), by: (alias) => alias.updated_at },
  ];
  const list = (items) => finder({ items, noun: "alias", plural: "aliases", text: (alias) => alias.name, columns, inAddress: true });
  return () => [heading("Aliases"), whenLoaded(page, (items) => card(null, items.length ? list(items) : NONE))];
});

function history(moves) {
  const metrics = Object.keys(moves[0].metrics).filter((name) => name.startsWith("val_") && !name.endsWith("_std"));
  const headline = ["val_auc", "val_r2"].find((name) => metrics.includes(name)) ?? metrics[0];
  const shown = [...new Set([headline, ...metrics])].filter(Boolean).slice(0, MOST_METRICS);
  const row = (move) => [
    move.number, KINDS[move.kind], model(move.model), ...shown.map((name) => show(move.metrics[name])),
    move.kind === "promote" ? named("jobs", move.by) : move.owner, h("small", {}, when(move.at)),
    move.warnings.map(({ code, detail }) => h("small.below", { title: detail }, code.replaceAll("_", " "))),
  ];
  const trace = { x: moves.map((move) => move.number), y: moves.map((move) => move.metrics[headline] ?? null) };
  return [
    headline && moves.length > 1 && chartCard(`${headline} by move`, [trace], { x: { title: "move", dtick: moves.length < 12 ? 1 : undefined } },
      note("Each model has the score of its own job, and those may be from different rows.")),
    card("History", table("History", ["Move", "Kind", "Model", ...shown, "By", "When", "Warnings"], moves.map(row), ".cells")),
  ];
}

export const AliasPage = component((props) => {
  const path = pathOf("aliases", props.id);
  const page = useData((signal) => Promise.all([call(path, { signal }), everyItem(`${path}/history`, { signal })]), { live });
  const action = useAction();
  const rollBack = action.run(dialog(`Move ${props.id} back to the model before?`, async () => {
    // One key for each state of the alias, so that a repeated request goes back only once.
    const headers = { "Idempotency-Key": `dashboard-after-move-${page.data[1][0].number}` };
    await call(`${path}/rollback`, { method: "POST", headers });
    page.reload();
  }));
  const remove = action.run(dialog(`Delete ${props.id} and its history? Whatever predicts with it will fail. Its models stay.`, async () => {
    await call(path, { method: "DELETE" });
    go("aliases");
  }));
  return () => whenLoaded(page, ([alias, moves]) => {
    const own = { forbidden: mayChange(alias), disabled: action.busy };
    return [
      heading(alias.name, h("span.muted", {}, "names ", model(alias.model)),
        button("Roll back", rollBack, own), button("Delete", remove, { danger: true, ...own })),
      failure(action.error), warnings(alias.warnings), moves.length > 0 && history(moves),
    ];
  });
});
