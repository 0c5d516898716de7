// What the page says when there is nothing to draw: why, and where to look instead.
import { button, byId, div, element, fill } from './dom.js';
import { sizeFormat } from './format.js';
import { METRIC_WORDS } from './header.js';
import { isTimed } from './selection.js';
import { WHOLE_RUN } from './state.js';

/** @import { Selection } from './selection.js' */

/** @type {Record<Metric, string>} */
const NOTHING = {
    retained: 'Nothing is retained: every recorded block was freed.',
    peak: 'The heap held nothing at its peak.',
    allocated: 'Nothing was allocated.',
    temporary: 'No block was temporary.',
    leaked: 'No leaks.',
    cpu: 'No CPU time was recorded.',
};

const CAUSES = [
    'The program may not have allocated at all, or a filter may have matched nothing.',
    'Sampling can miss a small heap: record with MEMTRACE_OPTS=mode=exact.',
    'With paused=1 nothing is recorded until memtrace start or memtrace_start().',
    'An allocator that is linked in statically does not pass through the tracer.',
];

/** @param {State} state @param {Selection} selection */
function reason(state, selection) {
    if (selection.compared && selection.total + selection.baseTotal > 0)
        return selection.forward ? 'The base has nothing here.' : 'All that the base had here is gone.';
    if (selection.rows.length)
        return state.count ? NOTHING[state.metric] : 'All of these blocks have size zero.';
    if (!isTimed(state)) return NOTHING[state.metric];
    return state.at < 0
        ? 'Nothing that was allocated in this window is still retained.'
        : 'Nothing was retained at that moment.';
}

/** @param {State} state @param {Selection} selection
 * @param {Map<Metric, Amount>} totals @param {Update} update */
export function showEmpty(state, selection, totals, update) {
    const offers = [...totals]
        .filter(([, { bytes }]) => bytes > 0)
        .map(([metric, { bytes }]) =>
            button(`${METRIC_WORDS[metric].title}: ${sizeFormat(metric)(bytes)}`, () =>
                update({ metric, ...WHOLE_RUN }),
            ),
        );
    if (selection.compared && selection.total + selection.baseTotal > 0)
        offers.unshift(
            button('Swap widths', () => update({ diff: selection.forward ? 'backward' : 'forward' })),
        );
    if (offers.length || selection.rows.length)
        fill(byId('empty'), element('h2', {}, reason(state, selection)), div('offers', ...offers));
    else
        fill(
            byId('empty'),
            element('h2', {}, 'No allocations were recorded.'),
            element('ul', {}, ...CAUSES.map((cause) => element('li', {}, cause))),
        );
}
