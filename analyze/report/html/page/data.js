// The profile, decoded as it is needed. The base's stacks hang from the same root as the profile's own.

/** @import { Columns } from './columns.js' */

/** @type {Metric[]} */
export const METRICS = ['retained', 'peak', 'allocated', 'temporary', 'leaked', 'cpu', 'held', 'pinned'];

/** The frame in which the writer ends the stacks that it merged. */
export const MERGED_NAME = '[other]';

/** Remembers what a function returns. @template K, V @param {(key: K) => V} make @returns {(key: K) => V} */
function remembered(make) {
    const known = new Map();
    return (key) => known.get(key) ?? known.set(key, make(key)).get(key);
}

/** Nodes in depth-first order, so node n's subtree is the nodes from n up to, but not, end[n]. */
export class Tree {
    /** @param {Columns} columns @param {StackStyle} style @param {Int32Array} frameName */
    constructor(columns, style, frameName) {
        const climb = columns.integers(`${style}.climb`, 1);
        const frame = (this.frame = columns.integers(`${style}.frame`, 1));
        const count = (this.count = frame.length);
        const parent = (this.parent = new Int32Array(count));
        const end = (this.end = new Int32Array(count).fill(count));
        const name = (this.name = new Int32Array(count));
        const lastCallee = new Int32Array(frameName.length);
        for (let node = 1; node < count; node++) {
            let above = node - 1;
            for (let steps = climb[node]; steps > 0; steps--) {
                end[above] = node;
                above = parent[above];
            }
            parent[node] = above;
            frame[node] = lastCallee[frame[above]] = frame[node] || lastCallee[frame[above]];
            name[node] = frameName[frame[node]];
        }
        this.rowNode = columns.steps(`${style}.rowNode`);
    }

    /** The same nodes, with the rows at other places. @param {Int32Array} rowNode @returns {Tree} */
    withRowsAt(rowNode) {
        return Object.assign(Object.create(Tree.prototype), this, { rowNode });
    }

    /** The nodes with a wanted name that have no such caller.
     * @param {Uint8Array} wanted by name @param {Int32Array} [first] of a selection, to skip what it lacks */
    outermost(wanted, first) {
        const { name, end, count } = this;
        const nodes = [];
        for (let node = 1; node < count; ) {
            const empty = first && first[node] === first[end[node]];
            if (!empty && wanted[name[node]]) nodes.push(node);
            node = empty || wanted[name[node]] ? end[node] : node + 1;
        }
        return nodes;
    }
}

/** By frame, the first frame with the same file and line.
 * @param {Int32Array} file @param {Int32Array} line */
function numberPlaces(file, line) {
    /** @type {Map<number, number>} */
    const firsts = new Map();
    return file.map((path, frame) => {
        const key = path * 2 ** 32 + line[frame];
        if (!firsts.has(key)) firsts.set(key, frame);
        return firsts.get(key) ?? frame;
    });
}

export class Data {
    /** @param {Facts} facts @param {Columns} columns */
    constructor(facts, columns) {
        this.facts = facts;
        this.names = columns.texts('text.names');
        this.paths = columns.texts('text.paths');
        this.tests = columns.texts('text.tests');
        this.frames = {
            name: columns.steps('frame.name', 1),
            file: columns.integers('frame.file', 1),
            line: columns.integers('frame.line', 1),
            module: columns.integers('frame.module', 1),
            inlined: columns.integers('frame.inlined', 1),
            stripped: columns.integers('frame.stripped', 1),
            isClass: columns.integers('frame.isClass', 1),
        };
        this.placeIds = numberPlaces(this.frames.file, this.frames.line);
        /** @type {(field: RowField) => Int32Array} */
        this.rows = remembered((field) => columns.integers(`row.${field}`));
        /** @type {(style: StackStyle) => Tree} */
        this.tree = remembered((style) => new Tree(columns, style, this.frames.name));
        /** Held rows at their allocation stacks. @type {(style: StackStyle) => Tree} */
        this.origins = remembered((style) =>
            this.tree(style).withRowsAt(columns.steps(`${style}.rowOrigin`)),
        );
        /** @type {(group: Metric | 'cohort') => AmountColumns} */
        this.amounts = remembered((group) => columns.amounts(group));
        /** @type {(field: 'row' | 'born' | 'from' | 'died') => Int32Array} */
        this.cohorts = remembered((field) =>
            field === 'row' ? columns.steps('cohort.row') : columns.integers(`cohort.${field}`),
        );
        /** @type {(field: 'row' | 'slot' | 'count') => Int32Array | Float64Array} */
        this.buckets = remembered((field) =>
            field === 'row' ? columns.steps('bucket.row') : columns.numbers(`bucket.${field}`),
        );
    }

    /** "file:line", or '' if unknown. @param {number} frame */
    place(frame) {
        const file = this.paths[this.frames.file[frame]],
            line = this.frames.line[frame];
        return file && line ? `${file}:${line}` : file;
    }

    /** A set of names that holds just this one. @param {number} name */
    only(name) {
        const wanted = new Uint8Array(this.names.length);
        wanted[name] = 1;
        return wanted;
    }
}
