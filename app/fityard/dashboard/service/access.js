// Signing in, and the admin's page of keys.
import { call, everyItem, pathOf } from "../core/api.js";
import { field, fields, input, select } from "../core/controls.js";
import { finder } from "../core/finder.js";
import { when } from "../core/format.js";
import { useAction, useData } from "../core/loading.js";
import { session, signIn } from "../core/session.js";
import { component, h, reactive, ref } from "../core/view.js";
import { button, card, dialog, failure, heading, notice, whenLoaded } from "../core/widgets.js";

const ROLES = {
  train: "Reads everything, creates, and changes its own things.",
  read: "Reads everything, predicts and evaluates.",
  watch: "Sees jobs, sweeps and workers, but no data or models.",
  admin: "Does everything, and manages keys.",
};

export const SignInPage = component(() => {
  const [form, action] = [reactive({ token: "" }), useAction()];
  const box = { type: "password", autocomplete: "current-password", required: true, onVnodeMounted: ({ el }) => el.focus() };
  return () => [
    heading("Sign in"),
    session.expired && notice("You were signed out, because your token is no longer valid. Ask an admin for a new key."),
    card(null, h("form.stack", { onSubmit: action.run(() => signIn(form.token)) },
      fields(field("Token", input(form, "token", box), "The token of your key, which an admin of this service can give you.")),
      failure(action.error),
      h("div", {}, button("Sign in", null, { primary: true, disabled: action.busy })))),
  ];
});

export const KeysPage = component(() => {
  const [page, action, made] = [useData((signal) => everyItem("keys", { signal })), useAction(), ref(null)];
  const form = reactive({ name: "", role: "train", cap: "" });
  const create = action.run(async () => {
    const json = { name: form.name.trim(), role: form.role, max_running: form.cap ? Number(form.cap) : null };
    made.value = await call("keys", { json });
    form.name = "";
    page.reload();
  });
  const revoke = ({ name }) => action.run(dialog(`Revoke the key ${name}? Its token stops working at once. Its things stay.`, async () => {
    await call(pathOf("keys", name), { method: "DELETE" });
    if (made.value?.name === name) made.value = null;
    page.reload();
  }));
  const columns = [
    { title: "Key", cell: (key) => key.name, by: (key) => key.name },
    { title: "Role", cell: (key) => key.role, by: (key) => key.role },
    { title: "Jobs at a time", cell: (key) => key.max_running ?? "any", wide: true },
    { title: "Made", cell: (key) => h("small", {}, `${when(key.created_at)} by ${key.owner}`), by: (key) => key.created_at, wide: true },
    { title: "Action", cell: (key) => button("Revoke", revoke(key), { danger: true, "aria-label": `Revoke ${key.name}` }) },
  ];
  return () => [
    heading("Keys"),
    whenLoaded(page, (items) => [
      card("New key", h("form.stack", { onSubmit: create },
        fields(
          field("Name", input(form, "name", { required: true }), "Its jobs and models show it as their owner."),
          field("Role", select(form, "role", Object.keys(ROLES)), ROLES[form.role]),
          field("Jobs at a time", input(form, "cap", { type: "number", min: 1, placeholder: "any" }))),
        h("div", {}, button("Make the key", null, { primary: true, disabled: action.busy })))),
      failure(action.error),
      made.value && card(`The token of ${made.value.name}`, notice("Copy it now. It is not shown again."), h("pre.token", {}, made.value.token)),
      items.length > 0 && card(null, finder({ items, noun: "key", text: (key) => key.name, columns })),
    ]),
  ];
});
