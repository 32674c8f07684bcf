// The picture of a trend filter. Its summary has only some of the points, so the fit comes from the export.
import { call, pathOf } from "../core/api.js";
import { chartCard } from "../core/charts.js";
import { finder } from "../core/finder.js";
import { count, show } from "../core/format.js";
import { useData } from "../core/loading.js";
import { component, h, ref } from "../core/view.js";
import { button, card, note, whenLoaded } from "../core/widgets.js";

const FETCHED_AT_ONCE = 200_000; // points
const MOST_MARKED = 5000; // knots

export const Trend = component((props) => {
  const { id, summary } = props;
  const { rows, signal, points, order, knot_count: knotCount } = summary;
  const isWhole = rows.length === points && summary.knots.length === knotCount;
  const wantsAll = ref(points <= FETCHED_AT_ONCE);

  async function load(abort) {
    if (isWhole || !wantsAll.value) {
      return { x: rows, y: summary.fitted, knots: summary.knots.map((knot) => [knot.row, knot.fitted]) };
    }
    const { fitted, knots } = await call(pathOf("models", id, "export"), { query: { format: "json" }, signal: abort });
    return { x: [...fitted.keys()], y: fitted, knots: knots.map((row) => [row, fitted[row]]) };
  }
  const fit = useData(load, { source: () => wantsAll.value });

  function chart({ x, y, knots }) {
    const marked = knots.length <= MOST_MARKED ? knots : [];
    const traces = [
      { name: "signal", x: rows, y: signal, mode: "markers", colour: "muted", marker: { size: 4, opacity: 0.55 } },
      { name: "knots", x: marked.map(([row]) => row), y: marked.map(([, value]) => value), mode: "markers", colour: "second", marker: { size: marked.length > 100 ? 4 : 9 } },
      { name: "fit", x, y, mode: "lines", colour: "accent", line: { width: 2, shape: order ? "linear" : "hv" } },
    ];
    return chartCard(`Signal, fit and ${count(knotCount, "knot")}`, traces, { x: { title: "row" }, tall: true, zooms: true },
      rows.length < points && note(`The dots are ${count(rows.length)} of the signal's ${count(points)} values.`),
      marked.length < knots.length && note("The knots are too many to mark."),
      x.length < points && h("div.bar", {}, h("span.muted", {}, `The fit is drawn through ${count(x.length)} points and its largest knots.`),
        button("Draw the whole fit", () => (wantsAll.value = true))));
  }

  const column = (title, of) => ({ title, cell: (knot) => (title === "Row" ? count(knot.row) : show(of(knot))), by: of });
  return () => [
    whenLoaded(fit, chart),
    knotCount > 0 && card(summary.knots.length < knotCount ? `The ${summary.knots.length} largest knots` : "Knots", finder({
      items: summary.knots, noun: "knot", text: (knot) => String(knot.row),
      columns: [column("Row", (knot) => knot.row), column("Fitted", (knot) => knot.fitted), column("Change", (knot) => knot.change)],
    })),
  ];
});
