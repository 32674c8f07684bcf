// A first guess at what a dataset is for. The form shows it, and the reader may change it.

const TARGET_NAMES = /^(y|target|label|class|outcome|response)$/i;
const MOST_CLASSES = 100;
const ROWS_A_CLASS = 2;

// Dates, texts and ids are seldom what anyone predicts.
function isPredictable({ type, index, distinct }, rows) {
  if (index || distinct === 1) return false;
  if (type === "number") return true;
  return ["category", "code"].includes(type) && distinct != null && distinct <= Math.min(MOST_CLASSES, Math.max(2, rows / ROWS_A_CLASS));
}

// Returns the name of a column, or "" if the dataset has none to predict.
export function likelyTarget({ columns, rows }) {
  const candidates = (columns ?? []).filter((column) => isPredictable(column, rows));
  return (candidates.find(({ name }) => TARGET_NAMES.test(name)) ?? candidates.at(-1))?.name ?? "";
}

export function likelyAlgorithm({ columns, labels, format, tokens, rows }, targetName) {
  if (!columns) {
    if (["uci", "ldac"].includes(format) || (!labels && tokens)) return "lda";
    if (labels?.counts?.length === 0) return "mlp"; // it has several targets
    const areWhole = labels?.counts?.every(({ label }) => Number.isInteger(label));
    return labels?.distinct === 2 || (areWhole && labels.distinct <= Math.min(MOST_CLASSES, rows / 5)) ? "ipm_pa" : "lasso";
  }
  const target = columns.find(({ name }) => name === targetName);
  const others = columns.filter((column) => column !== target && !column.index);
  if (!target) return others.some(({ type }) => type === "text") ? "lda" : "gam";
  if (target.type === "number" && target.distinct !== 2 && others.every(({ type }) => type === "date")) return "trend_filter";
  return columns.length > rows ? "lasso" : "gam";
}
