// The list of models, and importing one.
import { call, everyItem } from "../core/api.js";
import { dropZone, select } from "../core/controls.js";
import { finder } from "../core/finder.js";
import { exact, pairsOf, shortId, when } from "../core/format.js";
import { useData, useQuestion } from "../core/loading.js";
import { link, linkTo, named, titleOf } from "../core/names.js";
import { amendQuery, go, route } from "../core/router.js";
import { mayCreate, session, showsOwners } from "../core/session.js";
import { component, h } from "../core/view.js";
import { card, failure, fold, heading, whenLoaded, working } from "../core/widgets.js";
import { result } from "../jobs/status.js";

const filters = () => ({ algorithm: route.query.algorithm, aliased: route.query.aliased });
const searched = (model) => [titleOf(model), model.id, ...model.aliases, ...pairsOf(model.labels)].join(" ");

export const ModelsPage = component(() => {
  const page = useData((signal) => everyItem("models", { query: filters(), signal, most: 5000 }), { source: filters });
  const importing = useQuestion();
  async function take(file) {
    const model = await importing.ask(`Checking ${file.name}…`, (signal) => call("models", { parts: { file }, signal }));
    if (model) go("models", model.id);
  }
  const filter = (name, label, choices) => select(filters(), name, choices, { "aria-label": label, then: (value) => amendQuery({ [name]: value }) });
  const columns = [
    { title: "Model", cell: (model) => [linkTo("models", model), model.name && h("small.below", {}, shortId(model.id))], by: titleOf },
    { title: "Aliases", cell: (model) => h("div.bar", {}, model.aliases.map((name) => link("aliases", name))), by: (model) => model.aliases[0] },
    { title: "Algorithm", cell: (model) => model.algorithm, by: (model) => model.algorithm, wide: true },
    { title: "Predicts", cell: (model) => exact(model.target), by: (model) => exact(model.target), wide: true },
    { title: "Dataset", cell: (model) => (model.imported ? "imported" : named("datasets", model.dataset)), wide: true },
    { title: "Result", cell: (model) => result(model) },
    showsOwners() && { title: "Owner", cell: (model) => model.owner, by: (model) => model.owner, wide: true },
    { title: "Stored", cell: (model) => h("small", {}, when(model.created_at)), by: (model) => model.created_at, wide: true },
  ];
  return () => [
    heading("Models"),
    whenLoaded(page, (items) => [
      card(null, finder({
        items, noun: "model", text: searched, columns, inAddress: true,
        tools: [
          filter("algorithm", "Filter by algorithm", [["", "Any algorithm"], ...session.algorithms.map(({ name }) => name)]),
          filter("aliased", "Filter by alias", [["", "With or without an alias"], ["true", "With an alias"], ["false", "Without an alias"]]),
        ],
      })),
      card(null, fold("Import a model", false,
        dropZone("Drop an export here, or choose one", "The npz file of a model", take, mayCreate()),
        working(importing.doing), failure(importing.error))),
    ]),
  ];
});
