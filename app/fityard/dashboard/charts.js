// Plotly draws the curves. It is large, so it loads when the first one is wanted.
import { h, show, table } from "./dom.js";

let loading;
const plotly = () =>
  (loading ??= new Promise((resolve, reject) => {
    document.head.append(h("script", { src: "static/plotly/plotly.min.js", onload: () => resolve(window.Plotly), onerror: reject }));
  }));

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
// Plotly reads a little HTML in names.
export const plain = (text) => String(text).replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export function chart(label, tall = false) {
  return h(tall ? "div.chart.tall" : "div.chart", { role: "img", "aria-label": label });
}

export async function draw(element, traces, { x = {}, y = {}, mark, legend = traces.length > 1 } = {}) {
  const Plotly = await plotly();
  const axis = ({ title, ...rest }) => ({
    title: { text: plain(title ?? ""), standoff: 6 }, gridcolor: colour("line"), zeroline: false, automargin: true, exponentformat: "e", ...rest,
  });
  const data = traces.map((trace) => ({ mode: trace.x.length > 30 ? "lines" : "lines+markers", ...trace, name: plain(trace.name ?? "") }));
  const rule = { type: "line", x0: mark, x1: mark, yref: "paper", y0: 0, y1: 1, line: { color: colour("muted"), dash: "dot", width: 1.5 } };
  await Plotly.react(element, data, {
    margin: { l: 10, r: 10, t: 10, b: 10 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", color: colour("muted") }, xaxis: axis(x), yaxis: axis(y),
    colorway: [colour("accent"), colour("second"), "#16a34a", "#a855f7", "#db2777", "#0891b2", "#a3a016", "#64748b"],
    showlegend: legend, legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" }, shapes: mark == null ? [] : [rule], uirevision: 1,
  }, { displayModeBar: false, responsive: true });
}

const LOGARITHMIC = /gap|residual|alpha|lam/;
export const family = (metric) => metric.replace(/^val_/, "");
export const metricsOf = (history) => [...new Set(history.flatMap(Object.keys))].filter((name) => !["step", "elapsed"].includes(name));

export function curve(history, metric, name = metric) {
  const entries = history.filter((entry) => entry[metric] != null);
  return { name, x: entries.map((entry) => entry.step), y: entries.map((entry) => entry[metric]) };
}

export function curveAxes(traces, metric, unit) {
  const log = LOGARITHMIC.test(metric) && traces.every((trace) => trace.y.every((value) => value > 0));
  const few = traces.every((trace) => trace.x.at(-1) < 8);
  const title = unit === "alpha" ? "step along the path" : unit;
  return { x: { title, dtick: few ? 1 : undefined }, y: { type: log ? "log" : "linear", minorloglabels: "complete", nticks: 5 } };
}

// Each entry is a name, a signed size, and what to print beside it.
export function weights(entries) {
  const largest = Math.max(...entries.map(([, size]) => Math.abs(size)));
  const bar = (size) => h(size < 0 ? "div.weight.negative" : "div.weight", { style: { width: `${(100 * Math.abs(size)) / largest}%` } });
  return table(null, entries.map(([name, size, text = size]) => [h("span", { title: name }, name), bar(size), show(text)]), ".weights");
}
