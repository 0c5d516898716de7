// What ran, how it ended, and each metric's total. The totals are also the switch between metrics.
import { METRICS } from './data.js';
import { byId, div, element, fill, span } from './dom.js';
import { formatBytes, formatCount, formatDuration, formatTime, plural, sizeFormat } from './format.js';
import { amountInterval, chosenHeap } from './interval.js';
import { addRow, chosenProcesses, chosenRows, noAmount } from './selection.js';
import { WHOLE_RUN } from './state.js';

/** @import { Data } from './data.js' */

/** @type {Record<Metric, {title: string, meaning: string}>} */
export const METRIC_WORDS = {
    retained: { title: 'Retained', meaning: 'Allocated and not yet freed' },
    peak: { title: 'Peak', meaning: 'What was retained at the instant the heap was largest' },
    allocated: { title: 'Allocated', meaning: 'Every allocation, freed or not' },
    temporary: { title: 'Temporary', meaning: 'Freed by its thread before that allocated again' },
    leaked: { title: 'Leaked', meaning: 'Retained and shown to be unreachable' },
    cpu: { title: 'CPU', meaning: 'On-CPU time inside the allocator' },
};

/** The metrics that the trace can tell. @param {Facts} facts */
export const knownMetrics = (facts) =>
    METRICS.filter(
        (metric) =>
            metric === facts.first.metric ||
            ((metric !== 'leaked' || facts.hasVerdicts) && (metric !== 'cpu' || facts.hasTiming)),
    );

/** Over the whole run. @param {Data} data @param {State} state */
export function metricTotals(data, state) {
    const chosen = chosenRows(data, state);
    return new Map(
        knownMetrics(data.facts).map((metric) => {
            const sum = noAmount(),
                columns = data.amounts(metric);
            for (let row = 0; row < chosen.length; row++) if (chosen[row]) addRow(sum, columns, row);
            return [metric, sum];
        }),
    );
}

/** @param {Amount} amount @param {Heap} heap @param {Metric} metric */
function margin(amount, heap, metric) {
    if (heap.exact || !amount.bytes) return '';
    const [low, high] = amountInterval(amount, heap, metric);
    const percent = (100 * Math.max(amount.bytes - low, high - amount.bytes)) / amount.bytes;
    if (percent >= 50) return ` ${sizeFormat(metric)(low)} to ${sizeFormat(metric)(high)}`;
    return low === high ? '' : ` ±${Math.max(percent, 0.1).toFixed(percent < 1 ? 1 : 0)}%`;
}

/** @param {string} title @param {string} figure @param {string} aside @param {string} detail */
const tileParts = (title, figure, aside, detail) => [
    span('title', title),
    span('figure', figure, span('dim', aside)),
    span('dim', detail),
];

/** @param {Facts} facts @param {Process[]} processes */
function rssTile(facts, processes) {
    const process = processes.every(({ pid }) => pid === processes[0].pid) ? processes.at(-1) : undefined;
    const bytes = process?.rssBytes ?? Math.max(0, ...facts.timeline.map((point) => point.rss));
    const detail = !bytes ? 'not sampled' : process ? 'last sample' : 'highest sum';
    return div('tile', ...tileParts('RSS', bytes ? formatBytes(bytes) : '–', '', detail));
}

/** @param {Facts} facts @param {State} state @param {Map<Metric, Amount>} totals @param {Update} update */
function showTiles(facts, state, totals, update) {
    const heap = chosenHeap(facts, state),
        processes = chosenProcesses(facts, state);
    const peakDetail = processes.length > 1 ? 'sum of peaks' : `at ${formatTime(heap.peakNs)}`;
    const tiles = [...totals].map(([metric, amount]) => {
        const { title, meaning } = METRIC_WORDS[metric];
        const tile = element('button', { id: `metric-${metric}`, className: 'tile', title: meaning });
        tile.ariaPressed = String(metric === state.metric);
        tile.onclick = () => update({ metric, ...WHOLE_RUN });
        const detail = metric === 'peak' ? peakDetail : plural(amount.blocks, 'block');
        tile.append(
            ...tileParts(title, sizeFormat(metric)(amount.bytes), margin(amount, heap, metric), detail),
        );
        return tile;
    });
    fill(byId('tiles'), ...tiles, rssTile(facts, processes));
}

/** @param {boolean} exact */
const accuracyBadge = (exact) =>
    exact
        ? element('span', { className: 'badge exact', title: 'Every call was recorded' }, 'exact')
        : element('span', { className: 'badge', title: 'From samples; ± is the 95% interval' }, 'estimated');

/** @param {Facts} facts @param {State} state @param {Map<Metric, Amount>} totals @param {Update} update */
export function showHeader(facts, state, totals, update) {
    const processes = chosenProcesses(facts, state);
    const pids = new Set(processes.map(({ pid }) => pid).filter(Boolean));
    const merged = processes.reduce((sum, group) => sum + group.merged, 0);
    // The last program that the first pid ran, so as to see past launchers such as env.
    const process = processes.findLast(({ pid }) => pid === processes[0].pid);
    const command = process?.command || facts.name;
    document.title = `${process?.name ?? facts.name} · memtrace`;
    Object.assign(byId('command'), { textContent: command, title: command });
    const details = [
        pids.size > 1 ? `${formatCount(pids.size)} processes` : process?.pid && `pid ${process.pid}`,
        merged && `${formatCount(merged)} more merged by executable`,
        formatDuration(facts.durationNs),
        process?.ending,
        process?.allocator && `malloc from ${process.allocator.replace(/.*\/(?=lib)/, '')}`,
        facts.base && `compared with ${facts.base.name}`,
        ...(process?.meta ?? []),
    ];
    fill(byId('details'), accuracyBadge(chosenHeap(facts, state).exact), details.filter(Boolean).join(' · '));
    fill(byId('warnings'), ...facts.warnings.map((warning) => element('li', {}, warning)));
    showTiles(facts, state, totals, update);
}
