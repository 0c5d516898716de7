// What was retained at the stored moments, as --at, --since and --until work it out.
// - A process holds nothing after its end, unless it is the last of those chosen: that one keeps what it had.
// - The last moment is no instant. It stands for the end of each process, whenever that was.
import { cleanAmounts } from './interval.js';
import { chosenProcesses } from './scope.js';

/** @import { Data } from './data.js' */

/** @type {(keyof Amount)[]} */
const FIELDS = ['bytes', 'blocks', 'seen', 'variance', 'samples'];

/** When the last of the chosen processes ended. @param {Facts} facts @param {{pid: number}} state */
export const chosenEndNs = (facts, state) =>
    chosenProcesses(facts, state).reduce((latest, { endNs }) => Math.max(latest, endNs), 0);

/** By process, the first moment at which it counts with what it held at its end.
 * @param {Facts} facts @param {{pid: number}} state */
function settledFrom(facts, state) {
    const { moments, processes } = facts,
        last = moments.length - 1,
        endNs = chosenEndNs(facts, state);
    const after = state.pid ? moments.findIndex(({ ns }) => ns > endNs) : -1;
    return processes.map((process) => (after >= 0 && process.endNs >= endNs ? after : last));
}

/** By row: what was allocated in the window and is retained at the moment.
 * @param {Data} data @param {State} state @returns {AmountColumns} */
export function amountsInWindow(data, state) {
    const last = data.facts.moments.length - 1,
        until = state.until < 0 ? last : state.until;
    const moments = settledFrom(data.facts, state).map((from) =>
        state.at < 0 || state.at >= from ? last : state.at,
    );
    const process = data.rows('process');
    const row = data.cohorts('row'),
        born = data.cohorts('born');
    const from = data.cohorts('from'),
        died = data.cohorts('died');
    const sums = FIELDS.map((field) => {
        const values = data.amounts('cohort')[field],
            sum = new Float64Array(process.length);
        for (let i = 0; i < row.length; i++) {
            const at = moments[process[row[i]]];
            if (born[i] > state.since && born[i] <= until && from[i] <= at && at < died[i])
                sum[row[i]] += values[i];
        }
        return [field, sum];
    });
    const amounts = Object.fromEntries(sums);
    cleanAmounts(amounts);
    return amounts;
}

/** The bytes that marked rows retain at each moment, and how many of them at the run's last instant.
 * @param {Data} data @param {{pid: number}} state @param {Uint8Array} chosen @returns {Curve} */
export function retainedOverTime(data, state, chosen) {
    const { moments, processes } = data.facts,
        last = moments.length - 1;
    const row = data.cohorts('row'),
        from = data.cohorts('from'),
        died = data.cohorts('died');
    const process = data.rows('process'),
        { bytes } = data.amounts('cohort');
    const settled = settledFrom(data.facts, state),
        endNs = chosenEndNs(data.facts, state);
    const steps = new Float64Array(last + 2);
    let goneBytes = 0;
    /** @param {number} first @param {number} end @param {number} amount */
    const add = (first, end, amount) => {
        if (first >= end) return;
        steps[first] += amount;
        steps[end] -= amount;
    };
    for (let i = 0; i < row.length; i++) {
        if (!chosen[row[i]]) continue;
        const owner = process[row[i]];
        add(from[i], Math.min(died[i], settled[owner]), bytes[i]);
        if (died[i] <= last) continue;
        add(settled[owner], last + 1, bytes[i]);
        if (processes[owner].endNs < endNs && !processes[owner].mayHold) goneBytes += bytes[i];
    }
    for (let moment = 1; moment <= last; moment++) steps[moment] += steps[moment - 1];
    return { bytes: steps.subarray(0, -1), lastBytes: steps[last] - goneBytes };
}
