// The list of datasets.
import { everyItem } from "../core/api.js";
import { finder } from "../core/finder.js";
import { count, size, when } from "../core/format.js";
import { useData } from "../core/loading.js";
import { linkTo, titleOf } from "../core/names.js";
import { go } from "../core/router.js";
import { showsOwners } from "../core/session.js";
import { component, h } from "../core/view.js";
import { card, heading, whenLoaded } from "../core/widgets.js";
import { Uploader } from "./upload.js";

// The columns are left out, since a wide table's take megabytes.
const FIELDS = "id,name,owner,format,rows,features,bytes,warnings,created_at";
export const allDatasets = (signal) => everyItem("datasets", { query: { fields: FIELDS }, signal });

const numbers = (title, of, write = count) => ({ title, cell: (dataset) => write(of(dataset)), by: of });

export const DatasetsPage = component(() => {
  const page = useData(allDatasets);
  const columns = [
    { title: "Dataset", cell: (dataset) => linkTo("datasets", dataset), by: titleOf },
    { title: "Format", cell: (dataset) => dataset.format, by: (dataset) => dataset.format, wide: true },
    numbers("Rows", (dataset) => dataset.rows),
    numbers("Columns", (dataset) => dataset.features),
    { ...numbers("Size", (dataset) => dataset.bytes, size), wide: true },
    { ...numbers("Warnings", (dataset) => dataset.warnings.length, (number) => number || ""), wide: true },
    showsOwners() && { title: "Owner", cell: (dataset) => dataset.owner, by: (dataset) => dataset.owner, wide: true },
    { title: "Uploaded", cell: (dataset) => h("small", {}, when(dataset.created_at)), by: (dataset) => dataset.created_at, wide: true },
  ];
  return () => [
    heading("Datasets"),
    whenLoaded(page, (items) => [
      card(null, Uploader({ onUploaded: ({ id }) => go("datasets", id) })),
      items.length > 0 && card(null, finder({ items, noun: "dataset", text: titleOf, columns, inAddress: true })),
    ]),
  ];
});
