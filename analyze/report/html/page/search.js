// What a search matches: functions, tests and, in the Lines view, source lines. It also knows where to look
// if the view has no match.
import { METRIC_WORDS } from './header.js';
import { chosenRows, isTimed, knownMetrics, rowsThrough } from './scope.js';
import { WHOLE_RUN } from './state.js';

/** @import { Box } from './boxes.js' */
/** @import { Data } from './data.js' */
/** @import { Selection } from './selection.js' */

const MOST_HITS = 200;

/** The text matches as it stands, such as "f<char*>", and also as a regex if it is one. Letter case matters
 * only if it has a capital. @param {string} text */
function matcherFor(text) {
    const flags = /[A-Z]/.test(text.replace(/\\./g, '')) ? '' : 'i';
    const patterns = [new RegExp(text.replace(/[^\w\s]/g, '\\$&'), flags)];
    try {
        patterns.push(new RegExp(text, flags));
    } catch {
        // As in "operator[".
    }
    /** @param {string} name */
    const test = (name) => Number(name !== '' && patterns.some((pattern) => pattern.test(name)));
    return { test, literal: patterns.length === 1 };
}

/** @param {Uint8Array} one @param {Uint8Array} other */
const eitherOf = (one, other) => one.map((mark, i) => mark | other[i]);

export class Search {
    /** @param {State} state @param {Selection} selection */
    constructor(state, selection) {
        const { data, tree } = selection,
            { test, literal } = matcherFor(state.search);
        this.selection = selection;
        this.literal = literal;
        this.names = Uint8Array.from(data.names, test);
        const all = new Uint8Array(tree.rowNode.length).fill(1),
            tests = Uint8Array.from(data.tests, test);
        const named = rowsThrough(all, tree, this.names);
        /** The rows that match by something that no box shows. */
        this.unnamed = Uint8Array.from(data.rows('test'), (index) => tests[index]);
        if (state.view === 'lines') {
            const places = Uint8Array.from(data.frames.name, (_, frame) => test(data.place(frame)));
            this.unnamed = this.unnamed.map((mark, row) => mark | places[tree.frame[tree.rowNode[row]]]);
        }
        this.rows = eitherOf(named, this.unnamed);
        /** @type {StackStyle | null} the other style, if only that has the name */
        this.style = null;
        if (!selection.rows.some((row) => this.rows[row])) {
            const style = state.stacks === 'raw' ? 'simplified' : 'raw';
            const folded = rowsThrough(all, selection.treeIn(style), this.names);
            if (selection.rows.some((row) => folded[row])) this.style = style;
            this.unnamed = eitherOf(this.unnamed, folded);
            this.rows = eitherOf(this.rows, folded);
        }
        const side = Number(selection.forward);
        this.sum = selection.runningSum(side, this.rows);
        this.unnamedSum = selection.runningSum(side, this.unnamed);
        this.total = this.sum[selection.rows.length];
        this.elsewhere = this.total > 0 || !this.rows.includes(1) ? null : this.findElsewhere(data, state);
    }

    /** The nearest view that has a match. @param {Data} data @param {State} state
     * @returns {{title: string, changes: Partial<State>} | null} */
    findElsewhere(data, state) {
        const { compared, forward, rows } = this.selection,
            side = data.rows('side');
        if (compared && rows.some((row) => this.rows[row] && side[row] !== Number(forward)))
            return forward
                ? { title: 'this run', changes: { diff: 'backward' } }
                : { title: 'the base', changes: { diff: 'forward' } };
        const metrics = new Set([state.metric, ...knownMetrics(data.facts)]);
        for (const heap of new Set([state.heap, ...data.facts.heaps.keys()]))
            for (const pid of new Set([state.pid, 0])) {
                const chosen = chosenRows(data, { heap, pid });
                for (const metric of metrics) {
                    if (
                        metric === state.metric &&
                        heap === state.heap &&
                        pid === state.pid &&
                        !isTimed(state)
                    )
                        continue;
                    if (
                        !data
                            .amounts(metric)
                            .bytes.some((bytes, row) => bytes && chosen[row] & this.rows[row])
                    )
                        continue;
                    const title =
                        heap !== state.heap
                            ? `heap ${data.facts.heaps[heap].name}`
                            : pid !== state.pid
                              ? 'another process'
                              : METRIC_WORDS[metric].title;
                    return { title, changes: { metric, heap, pid, ...WHOLE_RUN } };
                }
            }
        return null;
    }

    /** The functions to list: those that match, and those on the stacks that match in another way. */
    listedNames() {
        const { rows, tree } = this.selection;
        const listed = this.names.slice(),
            visited = new Uint8Array(tree.count);
        for (const row of rows)
            for (let node = this.unnamed[row] && tree.rowNode[row]; node && !visited[node]; ) {
                visited[node] = listed[tree.name[node]] = 1;
                node = tree.parent[node];
            }
        return listed;
    }

    /** Whether the box itself is a match. @param {Box} box */
    isLit(box) {
        return (
            this.names[box.name] === 1 || (box.key !== 0 && box.sumOf(this.unnamedSum) >= box.width * 0.9999)
        );
    }

    /** How much of a box's width passes through a match. @param {Box} box */
    shareIn(box) {
        return box.sumOf(this.sum) / box.width;
    }

    /** The matches nearest to the root, the largest first. @param {Box} root */
    hitsUnder(root) {
        const hits = [],
            pending = [root];
        for (let box; hits.length < MOST_HITS && (box = pending.pop()); ) {
            const onward = this.isLit(box) ? [] : box.children.filter((child) => child.sumOf(this.sum) > 0);
            if (this.isLit(box) || (!onward.length && box.sumOf(this.unnamedSum) > 0)) hits.push(box);
            for (const child of onward.sort((a, b) => a.sumOf(this.sum) - b.sumOf(this.sum)))
                pending.push(child);
        }
        return hits.sort((a, b) => b.width - a.width);
    }
}
