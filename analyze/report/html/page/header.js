// What ran, how it ended, and each metric's total. The totals are also the switch between metrics.
import { byId, div, element, fill, span } from './dom.js';
import { formatBytes, formatCount, formatDuration, formatMargin, plural, sizeFormat } from './format.js';
import { amountInterval } from './interval.js';
import { chosenProcesses, chosenRows, knownMetrics, missingFigures } from './scope.js';
import { sumRows } from './selection.js';
import { WHOLE_RUN } from './state.js';

/** @import { Data } from './data.js' */
/** @import { Selection } from './selection.js' */

/** @type {Record<Metric, {title: string, meaning: string}>} */
export const METRIC_WORDS = {
    retained: { title: 'Retained', meaning: 'Allocated and not yet freed' },
    peak: { title: 'Peak', meaning: 'What was retained at the instant the heap was largest' },
    allocated: { title: 'Allocated', meaning: 'Every allocation, freed or not' },
    temporary: { title: 'Temporary', meaning: 'Freed by its thread before that allocated again' },
    leaked: { title: 'Leaked', meaning: 'Retained and shown to be unreachable' },
    cpu: { title: 'CPU', meaning: 'On-CPU time inside the allocator' },
    held: { title: 'Held', meaning: 'Live at the snapshot, by what keeps it alive' },
    pinned: { title: 'Pinned', meaning: 'Unused parts of the pages that live blocks keep resident' },
};

/** Over the whole run. @param {Data} data @param {State} state @param {Uint8Array} [chosen] rows */
export const metricTotals = (data, state, chosen = chosenRows(data, state)) =>
    new Map(knownMetrics(data.facts).map((metric) => [metric, sumRows(data.amounts(metric), chosen)]));

/** By the rules of append_margin() in wording.c. @param {Amount} amount @param {Heap} heap
 * @param {Metric} metric */
function margin(amount, heap, metric) {
    const [low, high] = amountInterval(amount, heap, metric),
        size = sizeFormat(metric);
    const most = Math.max(amount.bytes - low, high - amount.bytes);
    if (most < 0.5 || !amount.bytes) return '';
    if (amount.bytes - amount.seen < 0.5) return ` up to ${size(high)}`;
    return most < amount.bytes / 2
        ? ` ${formatMargin(most, amount.bytes)}`
        : ` ${size(low)} to ${size(high)}`;
}

/** @param {string} title @param {string} figure @param {string} aside @param {string} detail */
const tileParts = (title, figure, aside, detail) => [
    span('title', title),
    span('figure', figure, span('dim', aside)),
    span('dim detail', detail),
];

/** @param {Facts} facts @param {Process[]} processes */
function rssTile(facts, processes) {
    const process = processes.every(({ pid }) => pid === processes[0].pid) ? processes.at(-1) : undefined;
    const bytes = process?.rssBytes ?? Math.max(0, ...facts.timeline.map((point) => point.rss));
    const detail = !bytes ? 'not sampled' : process ? 'last sample' : 'highest sum';
    return div('tile', ...tileParts('RSS', bytes ? formatBytes(bytes) : '–', '', detail));
}

/** @param {State} state @param {Selection} selection @param {Map<Metric, Amount>} totals
 * @param {Update} update */
function showTiles(state, { data: { facts }, heap }, totals, update) {
    const processes = chosenProcesses(facts, state);
    const peakDetail = processes.length > 1 ? 'sum of peaks' : `at ${formatDuration(heap.peakNs)}`;
    const tiles = [...totals].map(([metric, amount]) => {
        const { title, meaning } = METRIC_WORDS[metric];
        const tile = element('button', { id: `metric-${metric}`, className: 'tile', title: meaning });
        tile.ariaPressed = String(metric === state.metric);
        tile.onclick = () => update({ metric, ...WHOLE_RUN });
        const detail = metric === 'peak' ? peakDetail : plural(amount.blocks, 'block');
        if (missingFigures(facts, { ...state, metric }))
            tile.append(...tileParts(title, '–', '', 'not recorded'));
        else
            tile.append(
                ...tileParts(title, sizeFormat(metric)(amount.bytes), margin(amount, heap, metric), detail),
            );
        return tile;
    });
    fill(byId('tiles'), ...tiles, rssTile(facts, processes));
}

/** By enum mt_integrity. */
const FLAWS = [
    null,
    ['incomplete', 'Some calls were not recorded'],
    ['damaged', 'Part of the trace is unreadable'],
];

/** "exact" is a claim, which any loss or damage takes away.
 * @param {State} state @param {Selection} selection */
function accuracyBadges(state, { data: { facts }, exact, compared }) {
    const parts = state.pid
        ? chosenProcesses(facts, state)
        : compared && facts.base
          ? [facts, facts.base]
          : [facts];
    const flaw = FLAWS[Math.max(...parts.map(({ integrity }) => integrity))];
    /** @param {string} className @param {string[]} words */
    const badge = (className, [text, title]) => element('span', { className, title }, text);
    return [
        exact && !flaw && badge('badge exact', ['exact', 'Nothing was sampled or lost']),
        !exact && badge('badge', ['estimated', 'From samples; ± is the 95% interval']),
        flaw !== null && badge('badge flawed', flaw),
    ];
}

/** How the command ended. A shell's status must not hide what became of the program under it.
 * @param {Process[]} processes @param {Process} command @param {Process} largest */
function endings(processes, command, largest) {
    /** @param {Process} process @param {string} text */
    const ending = ({ killed }, text) => span(killed ? 'urgent' : '', text);
    const named = largest.pid && largest.pid !== command.pid ? [largest, command] : [command];
    const others = processes.filter((process) => !named.includes(process));
    const killed = others.reduce((sum, process) => sum + process.killed, 0),
        running = others.filter((process) => process.running).length;
    return [
        named.length > 1 &&
            ending(largest, `${largest.name} (pid ${largest.pid}, the largest): ${largest.ending}`),
        ending(command, named.length > 1 ? `${command.name}: ${command.ending}` : command.ending),
        killed > 0 && span('urgent', `${plural(killed, 'other')} killed or crashed`),
        running > 0 && `${plural(running, 'other')} still running`,
    ];
}

/** @param {State} state @param {Selection} selection @param {Map<Metric, Amount>} totals
 * @param {Update} update */
export function showHeader(state, selection, totals, update) {
    const { facts } = selection.data,
        processes = chosenProcesses(facts, state);
    const pids = new Set(processes.map(({ pid }) => pid).filter(Boolean));
    const merged = processes.reduce((sum, group) => sum + group.merged, 0);
    // The last program that the first pid ran, so as to see past launchers such as env.
    const process = processes.findLast(({ pid }) => pid === processes[0].pid);
    const largest = state.pid ? process : facts.processes[facts.largest];
    const command = process?.command || facts.name;
    document.title = `${largest?.name ?? facts.name} · memtrace`;
    Object.assign(byId('command'), { textContent: command, title: command });
    const details = [
        pids.size > 1 ? `${formatCount(pids.size)} processes` : process?.pid && `pid ${process.pid}`,
        merged && `${formatCount(merged)} more merged by executable`,
        formatDuration(facts.durationNs),
        ...(process && largest ? endings(processes, process, largest) : []),
        largest?.allocator && `malloc from ${largest.allocator.replace(/.*\/(?=lib)/, '')}`,
        facts.base && `compared with ${facts.base.name}`,
        ...(process?.meta ?? []),
    ];
    const parts = details.flatMap((detail) => (detail ? [' · ', detail] : [])).slice(1);
    fill(byId('details'), ...accuracyBadges(state, selection), ...parts);
    fill(byId('warnings'), ...facts.warnings.map((warning) => element('li', {}, warning)));
    showTiles(state, selection, totals, update);
}
