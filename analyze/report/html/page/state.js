// The view as a URL fragment. Only what differs from the first view is written, and nonsense is ignored.
import { METRICS } from './data.js';

/** @param {Facts} facts @returns {View[]} */
export const knownViews = (facts) =>
    facts.hasVerdicts
        ? ['flames', 'icicles', 'butterfly', 'leaks', 'lines']
        : ['flames', 'icicles', 'butterfly', 'lines'];

/** @param {Facts} facts @returns {State} */
export function firstState(facts) {
    const { metric, stacks, count, icicle, forward, butterfly } = facts.first;
    const listed = metric === 'leaked' && facts.hasVerdicts && !facts.base;
    return {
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
    };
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
        metric: oneOf(METRICS),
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

/** Only what is retained is stored by moment. @param {State} state @returns {State} */
function consistent(state) {
    if (state.view === 'leaks') state = { ...state, metric: 'leaked' };
    return state.metric === 'retained' ? state : { ...state, ...WHOLE_RUN };
}

/** @param {State} state @param {Partial<State>} changes */
export function changed(state, changes) {
    const next = { ...state, ...changes };
    if (state.view === 'leaks' && next.metric !== 'leaked') next.view = changes.view ?? 'flames';
    const regrown = next.view !== state.view || next.stacks !== state.stacks || next.fn !== state.fn;
    return consistent(regrown ? { ...next, zoom: changes.zoom ?? [], zoomCallers: [] } : next);
}
