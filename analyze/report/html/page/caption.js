// Says what the graph shows.
import { chosenTimes } from './command.js';
import { button, byId, element, fill, span } from './dom.js';
import { formatChange, formatDuration, formatExact, plural, sizeFormat } from './format.js';
import { METRIC_WORDS } from './header.js';
import { chosenProcesses, isTimed } from './scope.js';
import { snapshotInWords } from './snapshot.js';
import { WHOLE_RUN } from './state.js';

/** @import { Selection } from './selection.js' */

/** @param {State} state @param {Selection} selection */
function subject(state, { data: { facts }, heap }) {
    const { since, until, at } = chosenTimes(facts, state);
    const period =
        since.word || until.word ? `from ${since.text || 'the start'} to ${until.text || 'the end'}` : '';
    const moment = at.text === 'now' ? 'now' : `at ${at.text || 'the end'}`;
    if (state.metric === 'retained')
        return period ? `Allocated ${period}, retained ${moment}` : `Retained ${moment}`;
    const snapshot = snapshotInWords(facts, state);
    if (snapshot)
        return `${METRIC_WORDS[state.metric].title} at ${snapshot}${period && `, allocated ${period}`}`;
    const peak =
        chosenProcesses(facts, state).length > 1
            ? 'Each process at its peak'
            : `Peak, at ${formatDuration(heap.peakNs)}`;
    const title = state.metric === 'peak' ? peak : METRIC_WORDS[state.metric].title;
    return [title, period, state.metric !== 'peak' && at.text && `up to ${at.text}`]
        .filter(Boolean)
        .join(', ');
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
    const snapshot = selection.data.facts.base?.snapshot,
        other = snapshot?.metrics.includes(metric) ? `the base's snapshot ${snapshot.name}` : 'the base';
    return [total, blocks, ', ', difference, interval, ` against ${other}${noise ? ', within noise' : ''}`];
}

/** @param {number} change */
export const changeClass = (change) => (change >= 0.5 ? 'grew' : change <= -0.5 ? 'shrank' : '');

/** @param {State} state @param {Selection} selection @param {Update} update */
export function showCaption(state, selection, update) {
    fill(
        byId('caption'),
        span('subject', subject(state, selection)),
        ': ',
        ...(selection.missing ? ['no figures'] : totalInWords(selection)),
        isTimed(state) && button('Clear', () => update(WHOLE_RUN), { id: 'clear-time', className: 'link' }),
    );
}
