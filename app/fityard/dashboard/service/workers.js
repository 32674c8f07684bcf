// The workers that are alive.
import { call } from "../core/api.js";
import { size, when } from "../core/format.js";
import { useData } from "../core/loading.js";
import { named } from "../core/names.js";
import { component, h } from "../core/view.js";
import { card, heading, table, whenLoaded } from "../core/widgets.js";

const NONE = "No worker is running, so jobs wait in the queue. They start by themselves once whoever runs the service has added one.";

export const WorkersPage = component(() => {
  const page = useData((signal) => call("workers", { signal }), { live: () => ({ wait: 2 }) });
  const row = (worker) => [
    worker.id, worker.job ? named("jobs", worker.job) : "idle", worker.backends.join(", "), worker.threads,
    worker.memory && size(worker.memory), h("small", {}, when(worker.started_at)),
  ];
  const header = ["Worker", "Job", "Back ends", "Threads", "Memory", "Started"];
  return () => [heading("Workers"), whenLoaded(page, ({ items }) => card(null, items.length ? table("Workers", header, items.map(row)) : NONE))];
});
