// Who the reader is, what that role may do, and what the service offers.
import { call } from "./api.js";
import { shallowReactive } from "./view.js";

export const session = shallowReactive({ caller: null, algorithms: [], signedOut: false, expired: false, signIns: 0 });

export async function loadSession(signal) {
  try {
    const caller = await call("session", { signal });
    const algorithms = (await call("algorithms", { signal })).items;
    Object.assign(session, { caller, algorithms, signedOut: false });
  } catch (error) {
    if (error.status !== 401) throw error;
    session.signedOut = true;
  }
  return true;
}

export async function signIn(token) {
  // A header holds bytes, and the service reads a token's as UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.trim()));
  await call("session", { method: "POST", headers: { Authorization: `Bearer ${bytes}` } });
  session.signIns += 1;
}

export async function signOut() {
  await call("session", { method: "DELETE" });
  Object.assign(session, { caller: null, signedOut: true, expired: false });
}

addEventListener("unauthorized", () => {
  if (session.caller) Object.assign(session, { caller: null, signedOut: true, expired: true });
});

export const algorithmNamed = (name) => session.algorithms.find((one) => one.name === name);
export const seesData = () => session.caller?.role !== "watch";
export const showsOwners = () => !session.caller?.anonymous;

// These two return why the caller may not do something, or null if it may.
export function mayCreate() {
  const { role } = session.caller;
  return ["admin", "train"].includes(role) ? null : `Your role, ${role}, cannot change anything.`;
}

export function mayChange({ owner }) {
  const { name, role } = session.caller;
  return mayCreate() ?? (role === "admin" || owner === name ? null : `Only ${owner} or an admin may change this.`);
}
