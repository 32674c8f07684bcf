// The aliases, and one alias with its history and a rollback.
import { call } from "./api.js";
import { chart, draw } from "./charts.js";
import { attempt, card, h, link, show, table, warnings, when } from "./dom.js";

const MOST_METRICS = 3;

export async function aliasesPage(view) {
  const { items } = await call("aliases", { query: { limit: 1000 } });
  const row = (alias) => [link("aliases", alias.name), link("models", alias.model), h("small", {}, when(alias.updated_at))];
  view("Aliases", h("h1", {}, "Aliases"),
    card(null, items.length ? table(["Alias", "Model", "Moved"], items.map(row)) : "There is no alias yet. Give a job `promote`, or run `fityard aliases set`."));
}

export async function aliasPage(view, name) {
  const { items: moves } = await call(`aliases/${name}/history`, { query: { limit: 1000 } });
  const [latest] = moves;
  const metrics = Object.keys(latest.metrics).filter((metric) => metric.startsWith("val_") && !metric.endsWith("_std"));
  const headline = ["val_auc", "val_r2"].find((metric) => metrics.includes(metric)) ?? metrics[0];
  const shown = [...new Set([headline, ...metrics])].filter(Boolean).slice(0, MOST_METRICS);
  const row = (move) => [
    move.number, move.kind, link("models", move.model), ...shown.map((metric) => show(move.metrics[metric])),
    move.kind === "promote" ? link("jobs", move.by) : show(move.by), h("small", {}, when(move.at)),
    move.warnings.map((warning) => h("div", { title: warning.detail }, h("small", {}, warning.code))),
  ];
  // One key for this view of the page, so that a double click goes back only once.
  const headers = { "Idempotency-Key": `dashboard-after-move-${latest.number}` };
  const output = h("div.stack");
  const rollBack = attempt(output, async () => {
    if (!confirm(`Move ${name} back to the model before?`)) return;
    await call(`aliases/${name}/rollback`, { method: "POST", headers });
    await aliasPage(view, name);
  });
  const curve = headline && moves.length > 1 ? chart(`${headline} by move`) : null;
  view(name,
    h("div.bar", {}, h("h1", {}, name), h("span.muted", {}, "names ", link("models", latest.model)), h("button", { onclick: rollBack }, "Roll back")),
    output, warnings(latest.warnings), curve && card(headline, curve),
    card("History", table(["Move", "Kind", "Model", ...shown, "By", "When", "Warnings"], moves.map(row))));
  const trace = { x: moves.map((move) => move.number), y: moves.map((move) => move.metrics[headline] ?? null) };
  if (curve) await draw(curve, [trace], { x: { title: "move", dtick: moves.length < 12 ? 1 : undefined } });
}
