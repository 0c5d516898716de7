// Figures by function.
import { noAmount } from './selection.js';

/** @import { Selection } from './selection.js' */

/** TOTAL counts a stack once, however often the function recurs in it. Each is by side, then by name. */
export class FunctionTotals {
    /** @param {Selection} selection */
    constructor(selection) {
        const size = selection.data.names.length;
        this.selection = selection;
        this.total = [new Float64Array(size), new Float64Array(size)];
        this.self = [new Float64Array(size), new Float64Array(size)];
        /** One frame of each function. */
        this.frame = new Int32Array(size);
        /** @type {number[]} */
        this.present = [];
        this.addSide(0);
        if (selection.compared) this.addSide(1);
    }

    /** @param {number} side */
    addSide(side) {
        const { first, sums, tree } = this.selection,
            { end, name } = tree;
        const sum = sums[side],
            total = this.total[side],
            self = this.self[side];
        const countedUpTo = new Int32Array(total.length);
        for (let node = 1; node < tree.count; node++) {
            const from = first[node],
                to = first[end[node]],
                fn = name[node];
            if (from === to) {
                node = end[node] - 1;
                continue;
            }
            if (!this.frame[fn]) {
                this.frame[fn] = tree.frame[node];
                this.present.push(fn);
            }
            self[fn] += sum[first[node + 1]] - sum[from];
            if (node < countedUpTo[fn]) continue;
            countedUpTo[fn] = end[node];
            total[fn] += sum[to] - sum[from];
        }
    }

    /** In a comparison, the change. @param {'total' | 'self'} column @param {number} name */
    figure(column, name) {
        return this[column][0][name] - this[column][1][name];
    }

    /** On the side that gives widths. @param {number} name */
    width(name) {
        return this.total[Number(this.selection.forward)][name];
    }

    /** Whether it is on any stack of either side. @param {number} name */
    has(name) {
        return this.frame[name] > 0;
    }

    /** Could sampling alone explain that figure? @param {'total' | 'self'} column @param {number} name */
    isNoise(column, name) {
        const { selection } = this,
            { tree, first, rows, data } = selection;
        if (!selection.compared || selection.exact) return false;
        const amounts = [noAmount(), noAmount()];
        if (column === 'total')
            for (const node of tree.outermost(data.only(name), first))
                selection.addRange(amounts, first[node], first[tree.end[node]]);
        else
            for (let i = 0; i < rows.length; i++)
                if (tree.name[tree.rowNode[rows[i]]] === name) selection.addRange(amounts, i, i + 1);
        return selection.isNoise(amounts);
    }

    /** @param {State['sort']} sort @param {Uint8Array | null} wanted */
    ranked(sort, wanted) {
        const { names } = this.selection.data;
        const list = this.present.filter((name) => !wanted || wanted[name]);
        if (sort === 'name') return list.sort((a, b) => (names[a] < names[b] ? -1 : 1));
        /** @param {'total' | 'self'} column */
        const sizes = (column) => this[column][0].map((_, name) => Math.abs(this.figure(column, name)));
        const major = sizes(sort),
            minor = sizes(sort === 'self' ? 'total' : 'self');
        return list.sort((a, b) => major[b] - major[a] || minor[b] - minor[a]);
    }
}
