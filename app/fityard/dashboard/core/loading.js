// Requests as state. Only the latest request of each is ever shown, so a late reply changes nothing.
import { call, pause, Refusal } from "./api.js";
import { restorePlace } from "./router.js";
import { nextTick, onUnmounted, shallowReactive, watch } from "./view.js";

const LEAST_PAUSE = 250;
const RETRY_PAUSE = 1000;

// Returns a function that aborts the work that it last began, and gives the signal for the next.
function useLatest() {
  let controller = new AbortController();
  onUnmounted(() => controller.abort());
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

// Loads a page's data, and tries again for as long as the service is away.
//
// `load` takes a signal, and the data so far. It runs anew whenever what `source` returns changes.
// `live` takes the data. If it returns { kind, wait }, the data is loaded again after each change of a
// job of that kind, or after those seconds.
export function useData(load, { source = () => null, live = () => null } = {}) {
  const begin = useLatest();
  const state = shallowReactive({ data: undefined, error: null, stale: false, reload: () => keepLoading(begin()) });

  async function keepLoading(signal) {
    let feed = null;
    while (!signal.aborted) {
      try {
        const data = await load(signal, state.data);
        signal.throwIfAborted();
        Object.assign(state, { data, error: null, stale: false });
        nextTick(restorePlace);
        const following = live(data);
        if (!following) return;
        feed = await nextChange(following, feed, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof Refusal)) reportError(error);
        feed = null;
        if (error.code === "cursor_too_old") continue;
        if (error.code !== "no_answer") state.error = error;
        if (!error.passes) return void (state.data = undefined);
        await pause(RETRY_PAUSE);
      }
    }
  }

  watch(() => JSON.stringify(source()), () => {
    state.stale = true;
    state.reload();
  }, { immediate: true });
  return state;
}

// Without a place in the feed this takes one and returns at once, since a job may have changed already.
async function nextChange({ kind = "train", wait = 30 }, feed, signal) {
  await pause(LEAST_PAUSE);
  // A browser has six connections for all its tabs, so a hidden one holds none.
  while (document.hidden && !signal.aborted) await pause(LEAST_PAUSE);
  const query = { kind, changed_since: feed ?? "now", wait: feed ? wait : 0, fields: "id", limit: 1000 };
  return (await call("jobs", { query, signal })).next;
}

// Something that changes the service. `run(work)` gives a handler, which does nothing while it is busy.
export function useAction() {
  const state = shallowReactive({ busy: false, error: null });
  state.run = (work) => async (event) => {
    event?.preventDefault();
    if (state.busy) return;
    Object.assign(state, { busy: true, error: null });
    try {
      await work();
    } catch (error) {
      state.error = error;
    } finally {
      state.busy = false;
    }
  };
  return state;
}

// A question that a later one replaces, such as a file to read. `doing` says what is under way.
export function useQuestion() {
  const begin = useLatest();
  const blank = { doing: null, answer: null, error: null };
  const state = shallowReactive({ ...blank });
  state.clear = () => {
    Object.assign(state, blank);
    return begin();
  };
  state.ask = async (doing, work) => {
    const signal = state.clear();
    state.doing = doing;
    const outcome = await work(signal).then((answer) => ({ answer }), (error) => ({ error }));
    if (signal.aborted) return null;
    Object.assign(state, blank, outcome);
    return state.answer;
  };
  return state;
}
