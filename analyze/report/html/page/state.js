// The view as a URL fragment. Only what differs from the first view is written, and nonsense is ignored.
import { knownMetrics, lackFor } from './scope.js';
import { chosenSnapshots } from './snapshot.js';

/** Of the views that show just one. @type {Partial<Record<View, Metric>>} */
const OWN_METRICS = { leaks: 'leaked', holders: 'held' };

/** @param {Facts} facts @returns {View[]} */
export const knownViews = (facts) =>
    /** @type {View[]} */ (['flames', 'icicles', 'butterfly', 'leaks', 'lines', 'holders']).filter((view) => {
        const metric = OWN_METRICS[view];
        return !metric || !lackFor(facts, metric);
    });

/** @param {Facts} facts @returns {State} */
export function firstState(facts) {
    const { metric, stacks, count, icicle, forward, butterfly } = facts.first;
    const listed = metric === 'leaked' && !lackFor(facts, metric) && !facts.base;
    return consistent({
        view: butterfly ? 'butterfly' : icicle ? 'icicles' : listed ? 'leaks' : 'flames',
        metric,
        count,
        stacks,
        heap: facts.heap,
        pid: 0,
        diff: forward ? 'forward' : 'backward',
        at: -1,
        since: -1,
        until: -1,
        fn: butterfly,
        search: '',
        sort: 'self',
        zoom: [],
        zoomCallers: [],
        zoomStacks: [],
        under: '',
    });
}

/** @typedef {{write: (value: any) => string, read: (text: string) => unknown}} Codec */

/** @param {string[]} words @param {unknown[]} [values] @returns {Codec} */
const oneOf = (words, values = words) => ({
    write: (value) => words[values.indexOf(value)],
    read: (text) => values[words.indexOf(text)],
});

/** @param {string[]} words */
const indexInto = (words) =>
    oneOf(
        words,
        words.map((_, i) => i),
    );

/** @param {Facts} facts @returns {Record<keyof State, Codec>} */
function codecs(facts) {
    const moment = indexInto(facts.moments.map(({ when }) => when));
    const pids = facts.processes.map(({ pid }) => pid);
    const text = { write: String, read: String };
    /** @type {Codec} */
    const path = {
        write: (/** @type {number[]} */ keys) => keys.map((key) => key.toString(36)).join('.'),
        read: (keys) =>
            keys
                .split('.')
                .map((key) => parseInt(key, 36))
                .filter(Boolean),
    };
    return {
        view: oneOf(knownViews(facts)),
        metric: oneOf(knownMetrics(facts)),
        count: oneOf(['0', '1'], [false, true]),
        stacks: oneOf(['simplified', 'raw']),
        heap: indexInto(facts.heaps.map(({ name }) => name)),
        pid: oneOf(pids.map(String), pids),
        diff: oneOf(['backward', 'forward', 'off']),
        at: moment,
        since: moment,
        until: moment,
        fn: text,
        search: text,
        sort: oneOf(['total', 'self', 'name']),
        zoom: path,
        zoomCallers: path,
        zoomStacks: path,
        under: text,
    };
}

/** @param {Facts} facts @param {State} state */
export function toFragment(facts, state) {
    const first = firstState(facts),
        fragment = new URLSearchParams();
    for (const [name, codec] of Object.entries(codecs(facts))) {
        const key = /** @type {keyof State} */ (name);
        if (String(state[key]) !== String(first[key])) fragment.set(key, codec.write(state[key]));
    }
    return `#${fragment}`;
}

/** @param {Facts} facts @param {string} hash */
export function fromFragment(facts, hash) {
    const state = firstState(facts),
        fragment = new URLSearchParams(hash.slice(1));
    for (const [key, codec] of Object.entries(codecs(facts))) {
        const text = fragment.get(key),
            value = text === null ? undefined : codec.read(text);
        if (value !== undefined) Object.assign(state, { [key]: value });
    }
    return consistent(state);
}

export const WHOLE_RUN = { at: -1, since: -1, until: -1 };

export const NO_ZOOM = { zoom: [], zoomCallers: [], zoomStacks: [], under: '' };

/** The flames of what is held are the Holders view. Only what is retained is stored by moment.
 * @param {State} state @returns {State} */
function consistent(state) {
    const metric = OWN_METRICS[state.view] ?? state.metric,
        view = state.view === 'flames' && metric === 'held' ? 'holders' : state.view;
    return {
        ...state,
        view,
        metric,
        ...(metric === 'retained' ? {} : WHOLE_RUN),
        ...(view === 'holders' ? {} : { zoomStacks: [], under: '' }),
    };
}

/** What else must change when a view and a metric do not go together.
 * @param {Facts} facts @param {State} state @param {Partial<State>} changes @returns {Partial<State>} */
function impliedChanges(facts, state, { view, metric }) {
    if (view === 'flames' && (metric ?? state.metric) === 'held') {
        // The same blocks, by their stacks.
        const [snapshot] = chosenSnapshots(facts, { ...state, metric: 'held' });
        return { metric: 'retained', at: facts.moments.findIndex(({ ns }) => ns === snapshot?.ns) };
    }
    if (view || !metric || metric === state.metric) return {};
    return metric === 'held' ? { view: 'holders' } : OWN_METRICS[state.view] ? { view: 'flames' } : {};
}

/** @param {Facts} facts @param {State} state @param {Partial<State>} changes @returns {State} */
export function changed(facts, state, changes) {
    const next = consistent({ ...state, ...changes, ...impliedChanges(facts, state, changes) });
    const restyled = next.stacks !== state.stacks;
    // Paths of holders are the same in both styles.
    if (state.view === 'holders' && next.view === 'holders')
        return restyled ? { ...next, ...NO_ZOOM, zoom: next.zoom } : next;
    const regrown = next.view !== state.view || restyled || next.fn !== state.fn;
    return regrown ? { ...next, ...NO_ZOOM, zoom: changes.zoom ?? [] } : next;
}
