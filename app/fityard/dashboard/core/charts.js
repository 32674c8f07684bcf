// Plotly draws the charts. It is large, so it loads when the first one is wanted.
import { pause } from "./api.js";
import { component, h, onMounted, onUnmounted, ref, watch } from "./view.js";
import { card } from "./widgets.js";

const SERIES = ["accent", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];
const DASHES = ["solid", "dash", "dot"];
const darkMode = matchMedia("(prefers-color-scheme: dark)");
const isDark = ref(darkMode.matches);
darkMode.addEventListener("change", () => (isDark.value = darkMode.matches));

let loading;
async function loadPlotly() {
  while (!window.Plotly) {
    await new Promise((settle) => {
      const script = Object.assign(document.createElement("script"), { src: "static/plotly/plotly.min.js" });
      script.onload = settle;
      script.onerror = () => pause(1000).then(settle); // the service is away
      document.head.append(script);
    });
  }
  return window.Plotly;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
// Plotly reads a little HTML in names.
export const plain = (text) => String(text).replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

// How the series at a position looks. A trace may have its own `colour` and `dash`.
export const lookOf = (at) => ({ colour: SERIES[at % SERIES.length], dash: DASHES[Math.floor(at / SERIES.length) % 3] });
export const swatch = ({ colour: name, dash }) => h("span.swatch", { class: dash, style: { color: `var(--${name})` } });

function traceOf({ colour: name, dash, line, marker, ...trace }) {
  return {
    mode: trace.x.length > 30 ? "lines" : "lines+markers",
    ...trace,
    name: plain(trace.name ?? ""),
    line: { color: colour(name), dash, ...line },
    marker: { color: colour(name), ...marker },
  };
}

function layoutOf({ x = {}, y = {}, mark, zooms }) {
  // A finger on a chart must scroll the page, and a chart that grows must not stay zoomed.
  const isFixed = !zooms || matchMedia("(any-pointer: coarse)").matches;
  const axis = ({ title, ...rest }) => ({
    title: { text: plain(title ?? ""), standoff: 6 },
    gridcolor: colour("line"),
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    fixedrange: isFixed,
    ...rest,
  });
  const line = { color: colour("muted"), dash: "dot", width: 1.5 };
  return {
    margin: { l: 10, r: 10, t: 10, b: 10 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", color: colour("muted") },
    xaxis: axis(x),
    yaxis: axis(y),
    dragmode: isFixed ? false : "zoom",
    showlegend: false,
    shapes: mark == null ? [] : [{ type: "line", x0: mark, x1: mark, yref: "paper", y0: 0, y1: 1, line }],
  };
}

const Chart = component((props) => {
  const element = ref();
  const traces = () => props.traces.map((trace, at) => ({ ...lookOf(at), ...trace }));
  async function draw() {
    const Plotly = await (loading ??= loadPlotly());
    const options = { displayModeBar: false, responsive: true, showTips: false };
    // Plotly writes into what it is given.
    if (element.value) Plotly.react(element.value, traces().map(traceOf), layoutOf(structuredClone(props.layout)), options);
  }
  let drawnIn;
  onMounted(() => {
    drawnIn = element.value;
    draw();
  });
  watch(() => JSON.stringify([props.traces, props.layout, isDark.value]), draw);
  onUnmounted(() => window.Plotly?.purge(drawnIn));

  // The legend is ours, since Plotly's takes the room of the curves and cuts long names off.
  return () => {
    const named = traces().filter((trace) => trace.name);
    return [
      h("div.plot", { class: { tall: props.layout.tall } }, h("div", { ref: element, role: "img", "aria-label": props.title })),
      (named.length > 1 || props.layout.legend) &&
        h("ul.legend", {}, named.map((trace) => h("li", {}, swatch(trace), trace.name))),
    ];
  };
});

// `layout` has the axes `x` and `y`, and perhaps a `mark` on x and the flags `tall`, `legend` and `zooms`.
export function chartCard(title, traces, layout = {}, ...below) {
  return window.Vue.cloneVNode(card(title, Chart({ title, traces, layout }), below), { key: title });
}

export const guide = (x, y) => ({ x, y, mode: "lines", colour: "muted", dash: "dot", line: { width: 1.5 }, hoverinfo: "skip" });
