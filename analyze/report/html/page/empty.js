// What the page says when there is nothing to draw: why, and where to look instead.
import { namesInStyle } from './butterfly.js';
import { button, byId, div, element, fill } from './dom.js';
import { clipped, sizeFormat, widthFormat } from './format.js';
import { METRIC_WORDS, metricTotals } from './header.js';
import { noLeaksText } from './leaks.js';
import { chosenRows, isTimed, rowsThrough } from './scope.js';
import { WHOLE_RUN } from './state.js';

/** @import { Data } from './data.js' */
/** @import { FunctionTotals } from './functions.js' */
/** @import { Selection } from './selection.js' */

const MOST_OFFERS = 8;

/** @type {Record<Metric, string>} */
const NOTHING = {
    retained: 'Nothing is retained: every recorded block was freed.',
    peak: 'The heap held nothing at its peak.',
    allocated: 'Nothing was allocated.',
    temporary: 'No block was temporary.',
    leaked: 'No leaks.',
    cpu: 'No CPU time was recorded.',
    held: 'The snapshot has no such blocks.',
    pinned: 'No block pins any unused memory.',
};

const CAUSES = [
    'The program may not have allocated at all, or a filter may have matched nothing.',
    'Sampling can miss a small heap: record with MEMTRACE_OPTS=mode=exact.',
    'With paused=1 nothing is recorded until memtrace start or memtrace_start().',
    'An allocator that is linked in statically does not pass through the tracer.',
];

/** @param {State} state @param {Selection} selection */
function reason(state, selection) {
    if (selection.missing) return selection.missing;
    if (selection.compared && selection.total + selection.baseTotal > 0)
        return selection.forward ? 'The base has nothing here.' : 'All that the base had here is gone.';
    if (selection.rows.length)
        return state.count ? NOTHING[state.metric] : 'All of these blocks have size zero.';
    if (state.metric === 'leaked') return noLeaksText(state, selection);
    if (!isTimed(state)) return NOTHING[state.metric];
    return state.at < 0
        ? 'Nothing that was allocated in this window is still retained.'
        : 'Nothing was retained at that moment.';
}

/** @param {Map<Metric, Amount>} totals @param {Update} update */
const metricOffers = (totals, update) =>
    [...totals]
        .filter(([, { bytes }]) => bytes > 0)
        .map(([metric, { bytes }]) =>
            button(`${METRIC_WORDS[metric].title}: ${sizeFormat(metric)(bytes)}`, () =>
                update({ metric, ...WHOLE_RUN }),
            ),
        );

/** The other heaps, and the other processes, that have data. Each opens on a metric that has some.
 * @param {Data} data @param {State} state @param {Update} update */
function placeOffers(data, state, update) {
    const places = data.facts.heaps
        .map(({ name }, heap) => ({ title: `Heap ${name}`, heap, pid: state.pid }))
        .filter(({ heap }) => heap !== state.heap && data.facts.heaps[heap].used)
        .slice(0, MOST_OFFERS);
    if (state.pid) places.push({ title: 'All processes', heap: state.heap, pid: 0 });
    return places.flatMap(({ title, heap, pid }) => {
        const totals = metricTotals(data, { ...state, heap, pid });
        const metric = [state.metric, ...totals.keys()].find((each) => totals.get(each)?.bytes);
        if (!metric) return [];
        const figure = `${sizeFormat(metric)(totals.get(metric)?.bytes ?? 0)} ${metric}`;
        return button(`${title}: ${figure}`, () => update({ heap, pid, metric, ...WHOLE_RUN }));
    });
}

/** @param {State} state @param {Selection} selection
 * @param {Map<Metric, Amount>} totals @param {Update} update */
export function showEmpty(state, selection, totals, update) {
    const { data } = selection,
        offers = metricOffers(totals, update),
        places = placeOffers(data, state, update);
    if (selection.compared && selection.total + selection.baseTotal > 0)
        offers.unshift(
            button('Swap widths', () => update({ diff: selection.forward ? 'backward' : 'forward' })),
        );
    const isRecorded = offers.length > 0 || selection.rows.length > 0 || selection.missing !== '';
    const where = places.length ? ` in the heap ${selection.heap.name}` : '';
    fill(
        byId('empty'),
        element('h2', {}, isRecorded ? reason(state, selection) : `No allocations were recorded${where}.`),
        div('offers', ...offers, ...places),
        !isRecorded &&
            !places.length &&
            element('ul', {}, ...CAUSES.map((cause) => element('li', {}, cause))),
    );
}

/** For a butterfly whose function is not in this view.
 * @param {State} state @param {FunctionTotals} functions @param {Update} update */
export function showAbsent(state, functions, update) {
    const { selection } = functions,
        { data, forward, tree } = selection;
    const name = Math.max(data.names.indexOf(state.fn), 0),
        otherSide = functions.total[Number(!forward)][name];
    const rows = rowsThrough(chosenRows(data, state), tree, data.only(name));
    const offers = metricOffers(metricTotals(data, state, rows), update);
    if (otherSide > 0) {
        const text = `${forward ? 'In this run' : 'In the base'}: ${widthFormat(selection)(otherSide)}`;
        offers.unshift(button(text, () => update({ diff: forward ? 'backward' : 'forward' })));
    }
    const isFolded = name > 0 && !tree.name.includes(name);
    const verdict = isFolded ? `is not in ${state.stacks} stacks` : 'holds nothing here';
    if (isFolded) {
        const stacks = state.stacks === 'raw' ? 'simplified' : 'raw';
        offers.push(button(`In ${stacks} stacks`, () => update({ stacks, fn: state.fn })));
        for (const fn of namesInStyle(data, state.fn, state.stacks).slice(0, MOST_OFFERS))
            offers.push(button(clipped(fn, 100), () => update({ fn }), { title: fn }));
    }
    fill(byId('empty'), element('h2', {}, `${clipped(state.fn, 200)} ${verdict}.`), div('offers', ...offers));
}
