// The rows that the reader's choices select, and their sums.
import { amountInterval, chosenHeap } from './interval.js';
import { amountsInWindow } from './moments.js';
import { canCompare, chosenRows, isTimed, missingFigures } from './scope.js';

/** @import { Data } from './data.js' */

/** @returns {Amount} */
export const noAmount = () => ({ bytes: 0, blocks: 0, seen: 0, variance: 0, samples: 0 });

/** @param {Amount} sum @param {AmountColumns} columns @param {number} row */
function addRow(sum, columns, row) {
    sum.bytes += columns.bytes[row];
    sum.blocks += columns.blocks[row];
    sum.seen += columns.seen[row];
    sum.variance += columns.variance[row];
    sum.samples += columns.samples[row];
}

/** @param {AmountColumns} columns @param {Uint8Array} chosen rows */
export function sumRows(columns, chosen) {
    const sum = noAmount();
    for (let row = 0; row < chosen.length; row++) if (chosen[row]) addRow(sum, columns, row);
    return sum;
}

/** From -1, all gone, to 1, all new. @param {number} value @param {number} base */
export const relativeChange = (value, base) =>
    Math.abs(value - base) < 0.5 ? 0 : (value - base) / Math.max(value, base);

/** Rows in the order of their nodes. Node n's own are from first[n] up to first[n + 1], and its subtree's up
 * to first[end[n]], so any sum is one subtraction. Side 0 is the profile and side 1 its base. */
export class Selection {
    /** @param {Data} data @param {State} state
     * @param {boolean} [byOrigin] held rows go by their allocation stacks, not by their paths of holders
     * @param {Uint8Array} [only] the rows that may be selected */
    constructor(data, state, byOrigin = false, only = undefined) {
        this.data = data;
        this.byOrigin = byOrigin;
        this.ofHolders = state.metric === 'held' && !byOrigin;
        this.tree = this.treeIn(state.stacks);
        this.metric = state.metric;
        this.count = state.count;
        this.heap = chosenHeap(data.facts, state);
        this.missing = missingFigures(data.facts, state);
        this.compared = state.diff !== 'off' && canCompare(data.facts, state);
        this.forward = this.compared && state.diff === 'forward';
        this.baseHeap = this.compared
            ? data.facts.base?.heaps.find(({ name }) => name === this.heap.name)
            : undefined;
        this.exact = this.heap.exact && (this.baseHeap?.exact ?? true);
        this.amounts = isTimed(state) ? amountsInWindow(data, state) : data.amounts(state.metric);
        this.first = new Int32Array(this.tree.count + 2);
        const chosen = chosenRows(data, state, { withBase: this.compared });
        if (this.missing) chosen.fill(0);
        this.rows = this.sortRows(only ? chosen.map((mark, row) => mark & only[row]) : chosen);
        /** The names with which paths of holders begin. */
        this.rootNames = new Set(this.ofHolders ? this.outermostNames() : []);
        this.sums = [this.runningSum(0), this.runningSum(1)];
        this.total = this.sums[0][this.rows.length];
        this.baseTotal = this.sums[1][this.rows.length];
        /** The total of the side that gives widths. */
        this.width = this.forward ? this.baseTotal : this.total;
    }

    /** @param {StackStyle} style */
    treeIn(style) {
        return this.byOrigin ? this.data.origins(style) : this.data.tree(style);
    }

    outermostNames() {
        const { first, tree } = this,
            names = [];
        for (let node = 1; node < tree.count; node = tree.end[node])
            if (first[node] < first[tree.end[node]]) names.push(tree.name[node]);
        return names;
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

    /** @param {number} side @param {Uint8Array} [only] the rows that count */
    runningSum(side, only) {
        const { rows } = this,
            sides = this.data.rows('side');
        const values = this.count ? this.amounts.blocks : this.amounts.bytes;
        const sum = new Float64Array(rows.length + 1);
        for (let i = 0; i < rows.length; i++)
            sum[i + 1] = sum[i] + (sides[rows[i]] === side && only?.[rows[i]] !== 0 ? values[rows[i]] : 0);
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
