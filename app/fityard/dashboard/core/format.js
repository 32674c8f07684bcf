// Numbers, times and other values as a reader would write them.
import { stringify } from "./api.js";

// A measured value, to about four digits.
export function show(value) {
  if (value == null) return "–";
  if (typeof value !== "number") return exact(value);
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(2).replace(".00", "");
  if (size >= 1e7) return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  return value.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

// A setting or a label, with nothing rounded away.
export function exact(value) {
  if (value == null) return "–";
  if (Array.isArray(value) && value.length && value.every((one) => typeof one === "string")) return value.join(", ");
  return typeof value === "string" ? value : stringify(value);
}

export function count(number, noun, plural = `${noun}s`) {
  const written = number.toLocaleString("en");
  return noun ? `${written} ${number === 1 ? noun : plural}` : written;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
// Enough of an id to tell two records of one name apart.
export const shortId = (id) => id.slice(4).replace("_", "").slice(0, 6);
export const pairsOf = (labels) => Object.entries(labels).map(([key, value]) => `${key}:${value}`);
