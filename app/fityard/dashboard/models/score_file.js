// Giving a model a whole file: to predict for its rows, or to be scored on them.
import { call, idempotencyKeys, pathOf, saveFile, stringify } from "../core/api.js";
import { dropZone, field, fields, input } from "../core/controls.js";
import { count, size } from "../core/format.js";
import { useAction, useQuestion } from "../core/loading.js";
import { go } from "../core/router.js";
import { mayCreate } from "../core/session.js";
import { component, h, reactive, ref, shallowReactive } from "../core/view.js";
import { button, card, failure, fold, note, warnings, working } from "../core/widgets.js";
import { optionFields, queryOf, withFix } from "../data/options.js";
import { KINDS, refusalOf } from "../data/upload.js";
import { tiles } from "../jobs/status.js";
import { answerForFile } from "./answers.js";
import { driftOf, otherWarnings } from "./explanations.js";

const SHOWN_BYTES = 20e6; // the answer for a larger file would be too much for a page
const MEDIA_TYPES = { csv: "text/csv", parquet: "application/vnd.apache.parquet" };

export const ScoreFile = component((props) => {
  const { model } = props;
  const [question, action] = [useQuestion(), useAction()];
  const [held, options, extras] = [shallowReactive({ file: null, route: "predict" }), ref({}), reactive({ keep: "", explain: "" })];
  let keyFor;

  function send(route) {
    const { file } = held;
    const query = { ...queryOf(options.value), ...(route === "predict" && { keep: extras.keep }) };
    Object.assign(held, { route });
    action.error = null;
    question.ask(`Reading ${file.name}, ${size(file.size)}…`, async (signal) => {
      const result = await call(pathOf("models", model.id, route), { parts: { file }, query, signal });
      return { name: file.name, route, result };
    });
  }

  function take(file) {
    if (held.file && held.file.name !== file.name) options.value = {}; // they belong to one file
    [held.file, keyFor] = [file, idempotencyKeys()];
    if (file.size <= SHOWN_BYTES) send("predict");
    else question.clear();
  }

  function applyFix(name, value) {
    options.value = withFix(options.value, name, value);
    send(held.route);
  }

  const download = (format) => action.run(async () => {
    const { file } = held;
    const request = { parts: { file }, query: { ...queryOf(options.value), ...extras }, headers: { Accept: MEDIA_TYPES[format] } };
    const rows = await call(pathOf("models", model.id, "predict"), { ...request, asFile: true });
    saveFile(rows, `${file.name.split(".")[0]}-predictions.${format}`);
  });

  const onAWorker = action.run(async () => {
    const keep = extras.keep.split(",").map((name) => name.trim()).filter(Boolean);
    const job = { name: held.file.name.slice(0, 200), keep: keep.length ? keep : null, explain: Number(extras.explain) || null };
    const request = { parts: { job: stringify(job), file: held.file }, query: queryOf(options.value), headers: keyFor([job, options.value]) };
    go("jobs", (await call(pathOf("models", model.id, "predictions"), request)).id);
  });

  function answer({ name, route, result }) {
    if (route === "evaluate") {
      return [h("h3", {}, `Scored on ${count(result.rows, "row")} of ${name}`), otherWarnings(result.warnings), tiles(result.metrics), driftOf(result.drift)];
    }
    return [h("h3", {}, `${count(result.predictions.length, "prediction")} for ${name}`), warnings(result.warnings ?? []), answerForFile(model, result)];
  }

  const actions = () => h("div.bar", {},
    button("Download predictions", download("csv"), { primary: true, disabled: action.busy }),
    button("As Parquet", download("parquet"), { disabled: action.busy }),
    button("Evaluate", () => send("evaluate"), { title: "Scores the model, if the file has the true answers." }),
    button("Predict on a worker", onAWorker, { forbidden: mayCreate(), disabled: action.busy }));

  return () => card("Score a file", h("div.stack.score", {},
    dropZone(held.file ? `${held.file.name}. Drop another, or choose one` : "Drop a file here, or choose one", KINDS, take),
    fold("Options", false, optionFields(options.value),
      fields(
        field("Columns to copy", input(extras, "keep", { placeholder: "id,date" }), "They stand beside the predictions."),
        model.algorithm !== "lda" && field("Effects a row", input(extras, "explain", { type: "number", min: 1, placeholder: "none" }), "In downloads.")),
      held.file?.size <= SHOWN_BYTES && h("div", {}, button("Read it again", () => send(held.route)))),
    held.file && actions(),
    held.file?.size > SHOWN_BYTES && note("This file is too large to show here. Download its predictions, or let a worker store them."),
    working(action.busy && "Predicting…"), failure(action.error),
    h("div.stack", { "aria-live": "polite" },
      working(question.doing), refusalOf(question.error, held.file, applyFix), question.answer && answer(question.answer))));
});
