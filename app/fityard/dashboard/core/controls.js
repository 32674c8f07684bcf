// Form controls. Each shows one member of a reactive object, and writes the reader's changes to it.
import { h } from "./view.js";

const bound = (object, key, event, { then, ...rest }) => ({
  value: object[key] ?? "",
  [event]: ({ target }) => {
    object[key] = target.value;
    then?.(target.value);
  },
  ...rest,
});

// In all of these, the option `then` is called after a change, and the others become attributes.
export const input = (object, key, options = {}) => h("input", bound(object, key, "onInput", options));
export const textarea = (object, key, options = {}) => h("textarea", bound(object, key, "onInput", { rows: 2, ...options }));

// A choice is a value, or a value and its text. A present value that is none of them is offered too.
export function select(object, key, choices, options = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (object[key] && !pairs.some(([value]) => value === object[key])) pairs.push([object[key], object[key]]);
  return h("select", bound(object, key, "onChange", options), pairs.map(([value, text]) => h("option", { value }, text)));
}

export function tick(label, checked, change, attributes = {}) {
  const box = h("input", { type: "checkbox", checked, onChange: ({ target }) => change(target.checked), ...attributes });
  return h("label.tick", {}, box, label);
}

export const field = (label, control, hint) =>
  h("div.field", {}, h("label", {}, h("span", {}, label), named(control, label)), hint && h("small", {}, hint));
export const fields = (...all) => h("div.fields", {}, all);

// A label that wraps a control would otherwise have its options or its text in its name.
const named = (control, label) => window.Vue.cloneVNode(control, { "aria-label": label });

// A target to drop a file on, or to choose one with.
export function dropZone(text, hint, take, forbidden) {
  const over = (isOver) => (event) => event.currentTarget.classList.toggle("over", isOver);
  function onDrop(event) {
    over(false)(event);
    if (!forbidden && event.dataTransfer.files[0]) take(event.dataTransfer.files[0]);
  }
  function onChange({ target }) {
    const [file] = target.files;
    target.value = ""; // or the same file, once mended, could not be chosen again
    if (file) take(file);
  }
  return h("label.drop", { onDragover: over(true), onDragleave: over(false), onDrop },
    h("b", {}, text), h("small", {}, forbidden ?? hint), h("input", { type: "file", onChange, disabled: Boolean(forbidden) }));
}
