// Says what the graph shows, in words and as the command line that gives the same figures.
import { button, byId, element, fill, span } from './dom.js';
import { formatChange, formatExact, formatTime, plural, shellWord, sizeFormat } from './format.js';
import { METRIC_WORDS } from './header.js';
import { chosenProcesses, isTimed } from './selection.js';
import { WHOLE_RUN } from './state.js';

/** @import { Selection } from './selection.js' */

/** The times in force, each as an option's value and in words. A window on the page narrows that of the
 * command line, and a moment on the page replaces its moment.
 * @param {Facts} facts @param {State} state */
function chosenTimes({ moments, sinceNs, untilNs, words: { times } }, state) {
    /** @param {Moment | false | undefined} moment @param {string} typed */
    const time = (moment, typed) =>
        moment ? { when: moment.when, text: formatTime(moment.ns) } : { when: typed, text: typed };
    const since = moments[state.since],
        until = moments[state.until];
    return {
        since: time(since?.ns >= sinceNs && since, times.since),
        until: time((!times.until || until?.ns <= untilNs) && until, times.until),
        at: time(moments[state.at], isTimed(state) ? '' : times.at),
    };
}

/** @param {State} state @param {Selection} selection */
function subject(state, { data: { facts }, heap }) {
    const { since, until, at } = chosenTimes(facts, state);
    const period =
        since.when || until.when ? `from ${since.text || 'the start'} to ${until.text || 'the end'}` : '';
    const moment = at.text || 'the end';
    if (state.metric === 'retained')
        return period ? `Allocated ${period}, retained at ${moment}` : `Retained at ${moment}`;
    const peak =
        chosenProcesses(facts, state).length > 1
            ? 'Each process at its peak'
            : `Peak, at ${formatTime(heap.peakNs)}`;
    const title = state.metric === 'peak' ? peak : METRIC_WORDS[state.metric].title;
    return [title, period, state.metric !== 'peak' && at.text && `up to ${at.text}`]
        .filter(Boolean)
        .join(', ');
}

/** @param {Facts} facts @param {State} state @param {boolean} compared */
function commandLine(facts, state, compared) {
    const { words, heaps } = facts;
    const line = ['memtrace-report', ...words.filters];
    if (state.metric !== 'retained') line.push('--metric', state.metric);
    if (heaps[state.heap].name !== 'malloc') line.push('--heap', heaps[state.heap].name);
    if (state.pid) line.push('--pid', String(state.pid));
    for (const [key, { when }] of Object.entries(chosenTimes(facts, state)))
        if (when) line.push(`--${key}`, when);
    if (state.count) line.push('--count');
    if (state.stacks === 'raw') line.push('--stacks', 'raw');
    return [...line, ...(compared ? words.base : []), ...words.traces].map(shellWord).join(' ');
}

/** @param {Selection} selection */
function totalInWords(selection) {
    const [own, base] = selection.whole(),
        { metric } = selection,
        size = sizeFormat(metric);
    /** @param {number} value */
    const exact = (value) => formatExact(metric, value);
    const ends = selection.interval([own, base]),
        change = own.bytes - base.bytes;
    const total = element('b', { id: 'total', title: exact(own.bytes) }, size(own.bytes));
    const blocks = element('span', { id: 'blocks' }, ` in ${plural(own.blocks, 'block')}`);
    const title = `95%: ${ends.map(exact).join(' to ')}`;
    const interval =
        !selection.exact && element('span', { id: 'interval', title }, ` (${ends.map(size).join(' to ')})`);
    if (!selection.compared) return [total, interval, blocks];
    const noise = selection.isNoise([own, base]);
    const properties = {
        id: 'change',
        className: noise ? '' : changeClass(change),
        title: formatChange(change, exact),
    };
    const difference = element('b', properties, formatChange(change, size));
    return [total, blocks, ', ', difference, interval, ` against the base${noise ? ', within noise' : ''}`];
}

/** @param {number} change */
export const changeClass = (change) => (change >= 0.5 ? 'grew' : change <= -0.5 ? 'shrank' : '');

/** @param {State} state @param {Selection} selection @param {Update} update */
export function showCaption(state, selection, update) {
    const { facts } = selection.data;
    fill(
        byId('caption'),
        span('subject', subject(state, selection)),
        ': ',
        ...totalInWords(selection),
        isTimed(state) && button('Clear', () => update(WHOLE_RUN), { id: 'clear-time', className: 'link' }),
        span('dim caveats', facts.caveats[state.heap][state.metric].join(' ')),
    );
    byId('caption').title = facts.caveats[state.heap][state.metric].join('\n');
    const line = commandLine(facts, state, selection.compared);
    Object.assign(byId('equivalent'), { textContent: line, title: `The same figures: ${line}` });
}
