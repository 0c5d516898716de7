// The rows that the reader's choices select, and their sums.
import { amountInterval, chosenHeap, cleanAmounts } from './interval.js';

/** @import { Data } from './data.js' */

/** @type {(keyof Amount)[]} */
const FIELDS = ['bytes', 'blocks', 'seen', 'variance', 'samples'];

/** @returns {Amount} */
export const noAmount = () => ({ bytes: 0, blocks: 0, seen: 0, variance: 0, samples: 0 });

/** @param {Amount} sum @param {AmountColumns} columns @param {number} row */
export function addRow(sum, columns, row) {
    sum.bytes += columns.bytes[row];
    sum.blocks += columns.blocks[row];
    sum.seen += columns.seen[row];
    sum.variance += columns.variance[row];
    sum.samples += columns.samples[row];
}

/** @param {State} state */
export const isTimed = (state) => state.at >= 0 || state.since >= 0 || state.until >= 0;

/** The base has other moments and other pids, so only whole runs are compared.
 * @param {Facts} facts @param {State} state */
export const canCompare = (facts, state) => facts.base !== null && !isTimed(state) && !state.pid;

/** A pid has one process for each program that it ran. @param {Facts} facts @param {State} state */
export const chosenProcesses = (facts, { pid }) =>
    facts.processes.filter((process) => !pid || process.pid === pid);

/** Marks the rows of the chosen heap and process. @param {Data} data @param {State} state */
export function chosenRows(data, state, withBase = false) {
    const side = data.rows('side'),
        heap = data.rows('heap'),
        process = data.rows('process');
    const name = data.facts.heaps[state.heap].name;
    const baseHeap = withBase ? data.facts.base?.heaps.findIndex((each) => each.name === name) : -1;
    const chosen = new Uint8Array(side.length);
    for (let row = 0; row < side.length; row++) {
        const ofProcess = !state.pid || data.facts.processes[process[row]]?.pid === state.pid;
        chosen[row] = Number(side[row] ? heap[row] === baseHeap : heap[row] === state.heap && ofProcess);
    }
    return chosen;
}

/** By row: what was allocated in the window and is retained at the moment.
 * @param {Data} data @param {State} state @returns {AmountColumns} */
function amountsInWindow(data, state) {
    const last = data.facts.moments.length - 1;
    const at = state.at < 0 ? last : state.at,
        until = state.until < 0 ? last : state.until;
    const row = data.cohorts('row'),
        born = data.cohorts('born');
    const from = data.cohorts('from'),
        died = data.cohorts('died');
    const sums = FIELDS.map((field) => {
        const values = data.amounts('cohort')[field],
            sum = new Float64Array(data.rows('side').length);
        for (let i = 0; i < row.length; i++)
            if (born[i] > state.since && born[i] <= until && from[i] <= at && at < died[i])
                sum[row[i]] += values[i];
        return [field, sum];
    });
    const amounts = Object.fromEntries(sums);
    cleanAmounts(amounts);
    return amounts;
}

/** Rows in the order of their nodes. Node n's own are from first[n] up to first[n + 1], and its subtree's up
 * to first[end[n]], so any sum is one subtraction. Side 0 is the profile and side 1 its base. */
export class Selection {
    /** @param {Data} data @param {State} state */
    constructor(data, state) {
        this.data = data;
        this.tree = data.tree(state.stacks);
        this.metric = state.metric;
        this.count = state.count;
        this.heap = chosenHeap(data.facts, state);
        this.compared = state.diff !== 'off' && canCompare(data.facts, state);
        this.forward = this.compared && state.diff === 'forward';
        this.baseHeap = this.compared
            ? data.facts.base?.heaps.find(({ name }) => name === this.heap.name)
            : undefined;
        this.exact = this.heap.exact && (this.baseHeap?.exact ?? true);
        this.amounts = isTimed(state) ? amountsInWindow(data, state) : data.amounts(state.metric);
        this.first = new Int32Array(this.tree.count + 2);
        this.rows = this.sortRows(chosenRows(data, state, this.compared));
        this.sums = [this.runningSum(0), this.runningSum(1)];
        this.total = this.sums[0][this.rows.length];
        this.baseTotal = this.sums[1][this.rows.length];
    }

    /** A counting sort, which leaves `first` filled in. @param {Uint8Array} chosen */
    sortRows(chosen) {
        const {
            first,
            tree: { rowNode },
            amounts: { blocks },
        } = this;
        for (let row = 0; row < chosen.length; row++) {
            if (!blocks[row]) chosen[row] = 0;
            first[rowNode[row] + 2] += chosen[row];
        }
        for (let node = 1; node < first.length; node++) first[node] += first[node - 1];
        const rows = new Int32Array(first[first.length - 1]);
        for (let row = 0; row < chosen.length; row++) if (chosen[row]) rows[first[rowNode[row] + 1]++] = row;
        return rows;
    }

    /** @param {number} side */
    runningSum(side) {
        const { rows } = this,
            sides = this.data.rows('side');
        const values = this.count ? this.amounts.blocks : this.amounts.bytes;
        const sum = new Float64Array(rows.length + 1);
        for (let i = 0; i < rows.length; i++)
            sum[i + 1] = sum[i] + (sides[rows[i]] === side ? values[rows[i]] : 0);
        return sum;
    }

    /** Adds a range of the rows to their sides' amounts.
     * @param {Amount[]} amounts @param {number} from @param {number} to */
    addRange(amounts, from, to) {
        const sides = this.data.rows('side');
        for (let i = from; i < to; i++) addRow(amounts[sides[this.rows[i]]], this.amounts, this.rows[i]);
    }

    /** The amount of each side. */
    whole() {
        const amounts = [noAmount(), noAmount()];
        this.addRange(amounts, 0, this.rows.length);
        return amounts;
    }

    /** What passes through any of the names, each stack once, on the side that gives widths.
     * @param {Uint8Array} wanted */
    through(wanted) {
        const { first, tree } = this,
            sum = this.sums[Number(this.forward)];
        let total = 0;
        for (const node of tree.outermost(wanted, first))
            total += sum[first[tree.end[node]]] - sum[first[node]];
        return total;
    }

    /** The 95% interval of the bytes, or of their change, in whole bytes as JSON gives it.
     * @param {Amount[]} amounts of each side */
    interval([own, base]) {
        let [low, high] = amountInterval(own, this.heap, this.metric);
        if (this.baseHeap) {
            // The runs are independent, so their margins add in quadrature.
            const [baseLow, baseHigh] = amountInterval(base, this.baseHeap, this.metric),
                change = own.bytes - base.bytes;
            low = change - Math.hypot(own.bytes - low, baseHigh - base.bytes);
            high = change + Math.hypot(high - own.bytes, base.bytes - baseLow);
        }
        return [Math.floor(low), Math.ceil(high)];
    }

    /** Could sampling alone explain the change? As mt_tally_is_noise(). @param {Amount[]} amounts */
    isNoise(amounts) {
        if (!this.compared || this.exact) return false;
        if (this.count) {
            const [own, base] = amounts.map(({ blocks, samples }) =>
                samples > 0 ? blocks * Math.max(blocks / samples - 1, 0) : 0,
            );
            return Math.abs(amounts[0].blocks - amounts[1].blocks) < 1.96 * Math.sqrt(own + base);
        }
        const [low, high] = this.interval(amounts);
        return low <= 0 && high >= 0;
    }
}

/** Narrows marked rows to those whose stack has a wanted name.
 * @param {Uint8Array} chosen @param {import('./data.js').Tree} tree @param {Uint8Array} wanted */
export function rowsThrough(chosen, tree, wanted) {
    const inside = new Uint8Array(tree.count);
    for (const node of tree.outermost(wanted)) inside.fill(1, node, tree.end[node]);
    return chosen.map((mark, row) => mark & inside[tree.rowNode[row]]);
}

/** The bytes that marked rows retain at each moment. @param {Data} data @param {Uint8Array} chosen */
export function retainedOverTime(data, chosen) {
    const row = data.cohorts('row'),
        from = data.cohorts('from'),
        died = data.cohorts('died');
    const { bytes } = data.amounts('cohort');
    const curve = new Float64Array(data.facts.moments.length + 1);
    for (let i = 0; i < row.length; i++) {
        if (!chosen[row[i]]) continue;
        curve[from[i]] += bytes[i];
        curve[died[i]] -= bytes[i];
    }
    for (let moment = 1; moment < curve.length; moment++) curve[moment] += curve[moment - 1];
    return curve.subarray(0, -1);
}
