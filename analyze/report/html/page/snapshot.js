// Which snapshot a view's figures come from, and what its paths of holders are made of.
import { formatTime } from './format.js';

/** @import { Selection } from './selection.js' */

/** The snapshots behind a metric, one for each chosen process that has one.
 * @param {Facts} facts @param {{pid: number, metric: Metric}} state */
export const chosenSnapshots = ({ processes }, { pid, metric }) =>
    processes.flatMap((process) =>
        (!pid || process.pid === pid) && process.snapshot?.metrics.includes(metric) ? process.snapshot : [],
    );

/** As in "the snapshot warm (1.2 s)"; '' if the metric comes from none.
 * @param {Facts} facts @param {{pid: number, metric: Metric}} state */
export function snapshotInWords(facts, state) {
    const snapshots = chosenSnapshots(facts, state),
        names = [...new Set(snapshots.map(({ name }) => name))];
    if (!snapshots.length) return '';
    const detail = snapshots.length > 1 ? `${snapshots.length} processes` : formatTime(snapshots[0].ns);
    return `the ${names.length > 1 ? 'snapshots' : 'snapshot'} ${names.join(', ')} (${detail})`;
}

/** @typedef {'root' | 'block' | 'shared' | 'leaked'} HolderKind */

/** A kind's name, and what it means. @type {Record<HolderKind, [string, string]>} */
export const HOLDER_KINDS = {
    root: ['Root', 'a variable or stack frame'],
    block: ['Block', 'type and allocating function'],
    shared: ['[shared]', 'several roots hold it'],
    leaked: ['[leaked]', 'no root reaches it'],
};

/** @param {Selection} selection of paths @param {number} name @returns {HolderKind} */
export function holderKind(selection, name) {
    if (!selection.rootNames.has(name)) return 'block';
    const label = selection.data.names[name];
    return label === HOLDER_KINDS.shared[0] ? 'shared' : label === HOLDER_KINDS.leaked[0] ? 'leaked' : 'root';
}
