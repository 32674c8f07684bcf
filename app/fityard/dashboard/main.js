// The frame of the dashboard: its header, and the page that the address names.
//
// `core` has what all pages share. Each other folder has the pages of one kind of thing.
import { connection } from "./core/api.js";
import { useAction, useData } from "./core/loading.js";
import { route } from "./core/router.js";
import { loadSession, mayCreate, session, signOut } from "./core/session.js";
import { component, h, watch } from "./core/view.js";
import { linkButton, whenLoaded } from "./core/widgets.js";
import { DatasetPage } from "./data/dataset.js";
import { DatasetsPage } from "./data/datasets.js";
import { ComparePage } from "./jobs/compare.js";
import { JobPage } from "./jobs/job.js";
import { JobsPage } from "./jobs/list.js";
import { SweepPage, SweepsPage } from "./jobs/sweeps.js";
import { AliasesPage, AliasPage } from "./models/aliases.js";
import { ModelsPage } from "./models/list.js";
import { ModelPage } from "./models/model.js";
import { KeysPage, SignInPage } from "./service/access.js";
import { WorkersPage } from "./service/workers.js";
import { NewJobPage } from "./training/page.js";

// For each section: its name in the header, its page without an id, and its page with one.
const SECTIONS = {
  jobs: ["Jobs", JobsPage, JobPage],
  sweeps: ["Sweeps", SweepsPage, SweepPage],
  models: ["Models", ModelsPage, ModelPage],
  aliases: ["Aliases", AliasesPage, AliasPage],
  datasets: ["Datasets", DatasetsPage, DatasetPage],
  workers: ["Workers", WorkersPage, WorkersPage],
  keys: ["Keys", KeysPage, KeysPage],
  compare: [null, JobsPage, ComparePage],
  new: [null, NewJobPage, NewJobPage],
};
const WATCHED = ["jobs", "sweeps", "workers"];

function isOffered(section) {
  if (section === "keys") return session.caller.role === "admin" && !session.caller.anonymous;
  return session.caller.role !== "watch" || WATCHED.includes(section);
}

function navigation(current) {
  const offered = Object.entries(SECTIONS).filter(([section, [label]]) => label && isOffered(section));
  return h("nav", { "aria-label": "Main" },
    offered.map(([section, [label]]) =>
      h("a", { href: `#/${section}`, "aria-current": section === current ? "page" : null }, label)),
    h("a", { href: "docs" }, "API"));
}

function account(leaving) {
  const { name, role, anonymous } = session.caller;
  return !anonymous && h("span.account", {},
    h("span", {}, name === role ? role : `${name} (${role})`),
    h("button", { onClick: leaving.run(signOut) }, "Sign out"));
}

const App = component(() => {
  const [start, leaving] = [useData(loadSession), useAction()];
  watch(() => session.signIns, start.reload);
  return () => {
    const section = Object.hasOwn(SECTIONS, route.section) ? route.section : "jobs";
    const page = SECTIONS[section][route.id ? 2 : 1];
    const content = () => session.caller && page({ key: route.visit, id: route.id });
    return [
      h("header", {},
        h("a.brand", { href: "#/jobs" }, h("img", { src: "static/icon.svg", alt: "", width: 22, height: 22 }), "fityard"),
        session.caller && [
          navigation(section),
          account(leaving),
          linkButton("New job", "#/new", { primary: true, forbidden: mayCreate() }),
        ]),
      connection.offline && h("p.notice.offline", { role: "status" }, "The service does not answer. Trying again…"),
      h("main", { tabindex: -1 }, session.signedOut ? SignInPage() : whenLoaded(start, content)),
    ];
  };
});

// The first click of a double click may change the page, and the second must not hit what is then there.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, a.button") && !event.target.closest(".repeatable")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });
// A file that is dropped beside the target would replace the dashboard.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

window.Vue.createApp(() => App()).mount("#app");
