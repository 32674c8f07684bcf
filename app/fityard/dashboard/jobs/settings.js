// What was asked of a job: as a request that gives the same model again, and as a reader sees it.
import { stringify } from "../core/api.js";
import { exact } from "../core/format.js";
import { named } from "../core/names.js";

const AS_THEY_ARE = `algorithm dataset target features exclude encode weight class_weight positive threshold params
  backend threads seed validation refit early_stopping time_limit snapshot_every resume queue_timeout priority name
  labels`.split(/\s+/);

// `promote` and `notify` are left out, since running an old job again must not act on the world.
export function requestOf(job) {
  const request = Object.fromEntries(AS_THEY_ARE.map((key) => [key, job[key]]));
  // An alias may have moved since. A job that resumes takes its start from the job before it.
  Object.assign(request, { init: job.resume ? null : job.init_model, gate: job.gate?.rules });
  return Object.fromEntries(Object.entries(request).filter(([, value]) => value != null));
}

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;
export const curlOf = (job) =>
  `curl ${shellWord(new URL("jobs?wait=600", location).href)} -H "Authorization: Bearer $FITYARD_TOKEN" -d ${shellWord(stringify(requestOf(job)))}`;

const inWords = (object) => Object.entries(object).filter(([, value]) => value != null)
  .map(([key, value]) => `${key} ${exact(value)}`).join(", ");

// Returns a Map from each setting's name to its `value`, which decides whether two are equal, and its `view`.
export function settingsOf(job) {
  const settings = new Map();
  const add = (name, value, view = exact) => value != null && settings.set(name, { value: stringify(value), view: view(value) });
  const record = (section) => (id) => named(section, id, { distinct: true });
  add("algorithm", job.algorithm);
  add("back end", job.backend);
  add("dataset", job.dataset, record("datasets"));
  for (const key of ["target", "features", "exclude", "weight"]) add(key, job[key]);
  for (const [column, how] of Object.entries(job.encode ?? {})) add(`encoding of ${column}`, how, inWords);
  const splitView = { string: record("datasets"), number: (share) => (share ? `share ${share}` : "none"), object: inWords };
  add("held out", job.validation, splitView[typeof job.validation]);
  add("judged as a trial of", job.trial && job.sweep, record("sweeps"));
  add("refit", job.refit || null);
  add("class weights", job.class_weight);
  add("positive class", job.positive);
  add("threshold", job.threshold);
  add("seed", job.seed);
  add("starts from", job.init_model, record("models"));
  add("resumes", job.resume, record("jobs"));
  add("early stopping", job.early_stopping, inWords);
  add("time limit", job.time_limit, (seconds) => `${seconds} s`);
  add("threads", job.threads);
  for (const [metric, rule] of Object.entries(job.gate?.rules ?? {})) add(`gate on ${metric}`, rule, inWords);
  add("promote", job.promote);
  return settings;
}

export const parametersOf = (job) => new Map(
  Object.entries(job.params).map(([name, value]) => [name, { value: stringify(value), view: value == null ? "automatic" : exact(value) }]));
