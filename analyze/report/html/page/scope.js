// What the reader's choices cover: which processes, rows and times, and what the trace cannot tell of them.
import { METRICS } from './data.js';
import { chosenSnapshots } from './snapshot.js';

/** @import { Data, Tree } from './data.js' */

/** The metrics that the trace can tell. @param {Facts} facts */
export const knownMetrics = (facts) =>
    METRICS.filter((metric) => metric === facts.first.metric || !lackFor(facts, metric));

/** @param {State} state */
export const isTimed = (state) => state.at >= 0 || state.since >= 0 || state.until >= 0;

/** Whether the holders are only those of some allocation stacks. @param {State} state */
export const isNarrowed = (state) => state.under !== '' || state.zoomStacks.some((key) => key > 0);

/** A pid has one process for each program that it ran. @param {Facts} facts @param {{pid: number}} state */
export const chosenProcesses = (facts, { pid }) =>
    facts.processes.filter((process) => !pid || process.pid === pid);

/** The names of the marks at a moment. @param {Facts} facts @param {number} moment */
export const marksAt = ({ marks, moments }, moment) =>
    moment < moments.length - 1
        ? [...new Set(marks.filter(({ ns }) => ns === moments[moment]?.ns).map(({ name }) => name))]
        : [];

/** What a recording lacks for a metric, or ''. @param {Recording} recording @param {Metric} metric */
export function lackFor({ hasTiming, hasVerdicts, onlyMetric, snapshot }, metric) {
    if (onlyMetric) return metric === onlyMetric ? '' : `only the metric ${onlyMetric}`;
    if (snapshot?.metrics.includes(metric)) return '';
    if (metric === 'held' || metric === 'pinned')
        return snapshot ? 'no record of resident pages' : 'no snapshot';
    if (metric === 'leaked' && !hasVerdicts) return 'no leak scan';
    return metric === 'cpu' && !hasTiming ? 'no timings' : '';
}

/** Why the chosen process or heap has no such figures, or ''. @param {Facts} facts @param {State} state */
export function missingFigures(facts, state) {
    if (!facts.snapshotHeaps.includes(state.heap) && chosenSnapshots(facts, state).length)
        return 'A snapshot has only the heaps malloc and python.';
    if (!state.pid) return '';
    const processes = chosenProcesses(facts, state),
        { name } = facts.heaps[state.heap];
    if (processes.every((process) => lackFor(process, state.metric)))
        return `This process has ${lackFor(processes[0], state.metric)}.`;
    const hasHeap = !state.heap || processes.some(({ heaps }) => heaps.some((heap) => heap.name === name));
    return hasHeap ? '' : `This process did not use the heap ${name}.`;
}

/** Why this view is not compared with the base, or ''. @param {Facts} facts @param {State} state */
export function whyNotCompared({ base, heaps, heap }, state) {
    if (!base) return '';
    const { name } = heaps[state.heap];
    const lack = base.heaps.some((each) => each.name === name)
        ? lackFor(base, state.metric)
        : `no heap ${name}`;
    if (lack) return `The base has ${lack}`;
    if (base.onlyMetric && state.heap !== heap) return `The base has only the heap ${heaps[heap].name}`;
    if (base.onlyMetric && isNarrowed(state)) return 'The base has no allocation stacks';
    if (isTimed(state) || state.pid) return 'The base has other times and other pids';
    return state.view === 'lines' ? 'Lines move between builds' : '';
}

/** @param {Facts} facts @param {State} state */
export const canCompare = (facts, state) => facts.base !== null && !whyNotCompared(facts, state);

/** Marks the rows of the chosen heap and process: those of suppressed leaks, or else all others.
 * @param {Data} data @param {{heap: number, pid: number}} state */
export function chosenRows(data, state, { withBase = false, suppressed = false } = {}) {
    const side = data.rows('side'),
        heap = data.rows('heap');
    const process = data.rows('process'),
        isSuppressed = data.rows('suppressed');
    const name = data.facts.heaps[state.heap].name;
    const baseHeap = withBase ? data.facts.base?.heaps.findIndex((each) => each.name === name) : -1;
    const chosen = new Uint8Array(side.length);
    for (let row = 0; row < side.length; row++) {
        if (isSuppressed[row] !== Number(suppressed)) continue;
        const ofProcess = !state.pid || data.facts.processes[process[row]]?.pid === state.pid;
        chosen[row] = Number(side[row] ? heap[row] === baseHeap : heap[row] === state.heap && ofProcess);
    }
    return chosen;
}

/** Narrows marked rows to those whose stack has a wanted name.
 * @param {Uint8Array} chosen @param {Tree} tree @param {Uint8Array} wanted */
export function rowsThrough(chosen, tree, wanted) {
    const inside = new Uint8Array(tree.count);
    for (const node of tree.outermost(wanted)) inside.fill(1, node, tree.end[node]);
    return chosen.map((mark, row) => mark & inside[tree.rowNode[row]]);
}
