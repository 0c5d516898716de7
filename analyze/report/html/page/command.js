// The command line that prints a view's figures. It always names a text view, so it writes no file.
import { MERGED_NAME } from './data.js';
import { formatTime } from './format.js';
import { chosenProcesses, isNarrowed, isTimed, marksAt } from './scope.js';

/** @import { Selection } from './selection.js' */

/** @param {string} word printable */
export const shellWord = (word) =>
    /^(?!=)[\w./:=@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The times in force. A window on the page narrows that of the command line, and a moment on the page
 * replaces its moment.
 * @param {Facts} facts @param {State} state @returns {Record<'since' | 'until' | 'at', TimeWords>} */
export function chosenTimes(facts, state) {
    const { moments, words } = facts;
    /** @param {number} index */
    const stored = (index) => {
        const { when, ns } = moments[index],
            names = marksAt(facts, index).join(', ');
        const text = names ? `${names} (${formatTime(ns)})` : formatTime(ns);
        return { word: shellWord(when), text: index === moments.length - 1 ? 'the end' : text, ns };
    };
    const none = { word: '', text: '', ns: Infinity };
    const since =
        moments[state.since]?.ns >= facts.sinceNs
            ? stored(state.since)
            : { ...words.since, ns: facts.sinceNs };
    const typedUntil = words.until.word ? { ...words.until, ns: facts.untilNs } : none;
    const until = moments[state.until]?.ns <= typedUntil.ns ? stored(state.until) : typedUntil;
    const at = state.at >= 0 ? stored(state.at) : isTimed(state) ? none : { ...none, ...words.at };
    // The command line refuses a window that begins after its end, but takes an empty one.
    const end = at.ns < until.ns ? at : until;
    return { since: since.ns > end.ns ? end : since, until, at };
}

/** @param {State} state @param {string} fn the butterfly's function, if it holds anything */
function viewWords({ view }, fn) {
    if (view === 'butterfly') return fn && fn !== MERGED_NAME ? ['--butterfly', shellWord(fn)] : ['--top'];
    return view === 'lines' ? ['--lines'] : view === 'icicles' ? ['--tree', '--icicle'] : ['--tree'];
}

/** '' if the command line has no such figures either.
 * @param {State} state @param {Selection} selection @param {string} fn */
export function commandLine(state, { data: { facts }, compared, missing }, fn) {
    if (missing || isNarrowed(state)) return '';
    const { words, heaps, base } = facts;
    const line = ['memtrace-report', ...words.filters];
    if (state.metric !== 'retained') line.push('--metric', state.metric);
    if (state.metric === 'leaked' && (facts.hasSuppressed || (compared && base?.hasSuppressed)))
        line.push('--unsuppressed');
    const isCustom = chosenProcesses(facts, state).every(({ custom }) => custom);
    if (heaps[state.heap].name !== 'malloc' || facts.hasObjects || (isCustom && facts.processes.length))
        line.push('--heap', words.heaps[state.heap]);
    if (state.pid) line.push('--pid', String(state.pid));
    for (const [key, { word }] of Object.entries(chosenTimes(facts, state)))
        if (word) line.push(`--${key}`, word);
    if (state.count) line.push('--count');
    if (state.stacks === 'raw') line.push('--stacks', 'raw');
    return [...line, ...(compared ? words.base : []), ...words.traces, ...viewWords(state, fn)].join(' ');
}
