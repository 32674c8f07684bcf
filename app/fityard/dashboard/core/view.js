// Vue, as the dashboard uses it: with render functions, since templates would need `eval`.
// A string only ever becomes a text node, so nothing that a user wrote is run.

export const { nextTick, onMounted, onUnmounted, reactive, ref, shallowReactive, watch } = window.Vue;

// Describes an element. The tag may carry classes, as in "p.notice.error".
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const own = classes.length ? { ...attributes, class: [...classes, attributes.class] } : attributes;
  return window.Vue.h(name, own, children);
}

// Makes a part that has state. `setup` runs once with the part's properties, and returns what draws it.
// The result is called like any function that describes elements. A new `key` starts its state afresh.
export function component(setup) {
  const definition = {
    props: ["given"],
    setup: (own) => setup(new Proxy({}, { get: (_, name) => own.given[name] })),
  };
  return (given = {}) => window.Vue.h(definition, { key: given.key, given });
}
