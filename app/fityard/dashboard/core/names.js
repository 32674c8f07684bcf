// Links to records by their names. A name is looked up when it is first shown.
import { call, orNull, pathOf } from "./api.js";
import { shortId } from "./format.js";
import { addressOf, route } from "./router.js";
import { seesData } from "./session.js";
import { h, reactive, watch } from "./view.js";

const NOUNS = { jobs: "job", sweeps: "sweep", datasets: "dataset", models: "model" };
const DELETED = Symbol("deleted");
const names = reactive(new Map());
const asked = new Set();
// Each page asks again, since a record may have been deleted. It shows the old name meanwhile.
watch(() => route.visit, () => asked.clear(), { flush: "sync" });

export function titleOf({ id, name, algorithm }) {
  return name || (algorithm ? `${algorithm} ${shortId(id)}` : `dataset ${shortId(id)}`);
}

export const link = (section, id, text = id) => h("a", { href: addressOf(section, id) }, text);
export const linkTo = (section, record) => link(section, record.id, titleOf(record));

async function lookUp(section, id) {
  asked.add(id);
  try {
    const fields = section === "datasets" ? "id,name" : "id,name,algorithm";
    const record = await call(pathOf(section, id), { query: { fields } }).catch(orNull);
    names.set(id, record ? titleOf(record) : DELETED);
  } catch {
    asked.delete(id);
  }
}

const isVisible = (section) => seesData() || ["jobs", "sweeps"].includes(section);

export function isDeleted(section, id) {
  if (isVisible(section) && !asked.has(id)) lookUp(section, id);
  return names.get(id) === DELETED;
}

// With `distinct`, a part of the id follows the name, since several records may have that.
export function named(section, id, { distinct = false } = {}) {
  const plain = `${NOUNS[section]} ${shortId(id)}`;
  if (isDeleted(section, id)) return h("span.muted", {}, `${plain}, deleted`);
  if (!isVisible(section)) return plain;
  const name = names.get(id) ?? plain;
  return [link(section, id, name), distinct && !name.endsWith(shortId(id)) && h("small", {}, ` ${shortId(id)}`)];
}
