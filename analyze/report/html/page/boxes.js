// The boxes of a graph. A box gathers the nodes that have the same path of names, whatever their lines and
// their side. Its children are worked out when first asked for, so only what is looked at costs time.
import { noAmount, relativeChange } from './selection.js';

/** @import { Selection } from './selection.js' */

/** A box's members are triples: a node, and the range of the selection's rows that reach the box by it. */
const TRIPLE = 3;

/** How the members of a box lead to those of its children.
 * @typedef {'callees' | 'callers' | 'leaves' | 'none'} Step */

/** The key of the box for what a butterfly's function allocates itself. */
export const SELF_KEY = 2 ** 30;

/** @param {number} key */
export const isNameKey = (key) => key > 0 && key !== SELF_KEY;

/** What a box's frames at one source line add up to. @typedef {{frame: number, weight: number}} LineShare */

/** All zeros between uses. */
let scratch = new Float64Array(0);

/** @param {number} size */
function zeroedScratch(size) {
    if (scratch.length < size) scratch = new Float64Array(size);
    return scratch;
}

/** @param {Selection} selection @param {Int32Array} members */
function calleesOf({ first, tree: { end } }, members) {
    const next = [];
    for (let i = 0; i < members.length; i += TRIPLE)
        for (let node = members[i] + 1; node < end[members[i]]; node = end[node])
            if (first[node] < first[end[node]]) next.push(node, first[node], first[end[node]]);
    return next;
}

/** Copies members to `out` with equal names together. Returns each name and where its members end.
 * @param {Selection} selection @param {ArrayLike<number>} members @param {Int32Array} out */
function groupByName({ tree: { name }, data }, members, out) {
    const room = zeroedScratch(data.names.length);
    const names = [];
    for (let i = 0; i < members.length; i += TRIPLE)
        if ((room[name[members[i]]] += TRIPLE) === TRIPLE) names.push(name[members[i]]);
    let end = 0;
    const ends = names.map((each) => {
        const start = end;
        end += room[each];
        room[each] = start;
        return end;
    });
    for (let i = 0; i < members.length; i += TRIPLE) {
        const at = (room[name[members[i]]] += TRIPLE) - TRIPLE;
        out[at] = members[i];
        out[at + 1] = members[i + 1];
        out[at + 2] = members[i + 2];
    }
    for (const each of names) room[each] = 0;
    return { names, ends };
}

export class Box {
    /** @param {Selection} selection @param {Box | null} parent @param {Step} step
     * @param {number} key the name; 0 for the root of all; -n for a box of n small ones; or SELF_KEY
     * @param {Int32Array} members */
    constructor(selection, parent, step, key, members) {
        this.selection = selection;
        this.parent = parent;
        this.step = step;
        this.key = key;
        /** The function that it stands for, or 0. */
        this.name = isNameKey(key) ? key : 0;
        this.members = members;
        this.value = 0;
        this.base = 0;
        /** @type {LineShare[]} the heaviest first; found now, since the children may overwrite `members` */
        this.lines = [];
        /** @type {Box[] | null} */
        this.known = null;
        /** @type {boolean | undefined} */
        this.noise = undefined;
        this.weigh();
    }

    weigh() {
        const {
            members,
            selection: {
                sums: [own, base],
                tree,
                data,
            },
        } = this;
        const places = zeroedScratch(data.frames.name.length);
        const widths = this.selection.forward ? base : own;
        for (let i = 0; i < members.length; i += TRIPLE) {
            const frame = tree.frame[members[i]],
                from = members[i + 1],
                to = members[i + 2];
            this.value += own[to] - own[from];
            this.base += base[to] - base[from];
            const place = (places[data.placeIds[frame]] ||= this.lines.push({ frame, weight: 0 }));
            this.lines[place - 1].weight += widths[to] - widths[from];
        }
        for (const { frame } of this.lines) places[data.placeIds[frame]] = 0;
        if (this.lines.length > 1) this.lines.sort((a, b) => b.weight - a.weight);
    }

    /** Its part of a running sum over the selection's rows. @param {Float64Array} sum @returns {number} */
    sumOf(sum) {
        let total = 0;
        if (this.key < 0) for (const child of this.children) total += child.sumOf(sum);
        for (let i = 0; i < this.members.length; i += TRIPLE)
            total += sum[this.members[i + 2]] - sum[this.members[i + 1]];
        return total;
    }

    get frame() {
        return this.lines[0]?.frame ?? 0;
    }

    get width() {
        return this.selection.forward ? this.base : this.value;
    }

    /** From -1, all gone, to 1, all new; 0 if sampling alone could explain it. */
    get change() {
        this.noise ??= !this.selection.exact && this.selection.isNoise(this.amounts());
        return this.noise ? 0 : relativeChange(this.value, this.base);
    }

    get label() {
        if (this.key < 0) return `other (${-this.key})`;
        if (this.key === SELF_KEY) return 'self';
        return this.key ? this.selection.data.names[this.key] : 'all';
    }

    /** Sorted by name. @returns {Box[]} */
    get children() {
        return (this.known ??= this.expand());
    }

    expand() {
        const { selection, members, step } = this;
        if (step === 'none') return [];
        const next = step === 'callees' ? calleesOf(selection, members) : members.slice();
        if (step === 'callers')
            for (let i = 0; i < next.length; i += TRIPLE) next[i] = selection.tree.parent[next[i]];
        // Towards callers the ranges only change places, so the children share this box's memory.
        const out = step === 'callees' ? new Int32Array(next.length) : members;
        const { names, ends } = groupByName(selection, next, out);
        const childStep = step === 'leaves' ? 'callers' : step;
        return names
            .map((name, i) => new Box(selection, this, childStep, name, out.subarray(ends[i - 1], ends[i])))
            .filter((child) => child.key !== 0)
            .sort((a, b) => (a.label < b.label ? -1 : 1));
    }

    /** One box that stands for some of the children. @param {number} count */
    gatherSmallest(count) {
        const visible = this.children.filter((child) => child.name && child.width > 0);
        const smallest = new Set(visible.toSorted((a, b) => a.width - b.width).slice(0, count));
        const small = visible.filter((child) => smallest.has(child));
        const other = new Box(this.selection, this, this.step, -small.length, new Int32Array(0));
        other.known = small;
        for (const child of small) {
            other.value += child.value;
            other.base += child.base;
        }
        return other;
    }

    /** The amount of each side. @returns {Amount[]} */
    amounts(sums = [noAmount(), noAmount()]) {
        if (this.key < 0) for (const child of this.children) child.amounts(sums);
        for (let i = 0; i < this.members.length; i += TRIPLE)
            this.selection.addRange(sums, this.members[i + 1], this.members[i + 2]);
        return sums;
    }

    /** Marks its rows. */
    markRows() {
        const { members, selection } = this,
            marks = new Uint8Array(selection.tree.rowNode.length);
        for (let i = 0; i < members.length; i += TRIPLE)
            for (let at = members[i + 1]; at < members[i + 2]; at++) marks[selection.rows[at]] = 1;
        return marks;
    }

    /** The boxes from the root to this one. */
    lineage() {
        const boxes = [];
        for (let box = /** @type {Box | null} */ (this); box; box = box.parent) boxes.push(box);
        return boxes.reverse();
    }

    path() {
        return this.lineage()
            .slice(1)
            .map((box) => box.key);
    }

    /** Goes as far along a path as there is something to see. @param {number[]} path */
    follow(path) {
        let box = /** @type {Box} */ (this);
        for (const key of path) {
            const next = key < 0 ? box.gatherSmallest(-key) : box.children.find((child) => child.key === key);
            if (!next?.width) break;
            box = next;
        }
        return box;
    }
}

/** @param {Selection} selection */
export function flamesRoot(selection) {
    return new Box(selection, null, 'callees', 0, Int32Array.of(0, 0, selection.rows.length));
}

/** @param {Selection} selection */
export function iciclesRoot(selection) {
    const { first, rows, tree } = selection;
    const members = [];
    for (let i = 0; i < rows.length; i = first[tree.rowNode[rows[i]] + 1])
        members.push(tree.rowNode[rows[i]], i, first[tree.rowNode[rows[i]] + 1]);
    return new Box(selection, null, 'leaves', 0, Int32Array.from(members));
}

/** Both wings start at the function's outermost occurrences, so each adds up to its total.
 * @param {Selection} selection @param {number} name */
export function butterflyRoots(selection, name) {
    const { first, tree, data } = selection;
    const nodes = tree.outermost(data.only(name), first);
    const members = Int32Array.from(nodes.flatMap((node) => [node, first[node], first[tree.end[node]]]));
    const own = Int32Array.from(nodes.flatMap((node) => [node, first[node], first[node + 1]]));
    const callees = new Box(selection, null, 'callees', name, members);
    callees.children.push(new Box(selection, callees, 'none', SELF_KEY, own));
    return { callers: new Box(selection, null, 'callers', name, members.slice()), callees };
}
