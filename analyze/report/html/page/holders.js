// The figures of the Holders view. Each held row has a path of holders and an allocation stack, and each of
// the two has a graph. A graph shows only the rows that are chosen in the other one.
import { flamesRoot, iciclesRoot, isNameKey } from './boxes.js';
import { FunctionTotals } from './functions.js';
import { rowsThrough } from './scope.js';
import { Search } from './search.js';
import { Selection } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Box } from './boxes.js' */

/** Marks the rows in a box; null for the root, which has them all. @param {Box} box */
const rowsIn = (box) => (box.parent ? box.markRows() : null);

/** One graph's rows. */
export class Pane {
    /** @param {State} state @param {Selection} selection
     * @param {Uint8Array | null} only its rows, if not all */
    constructor(state, selection, only = null) {
        this.state = state;
        this.selection = selection;
        this.only = only;
        this.root = (selection.ofHolders ? flamesRoot : iciclesRoot)(selection);
        this.functions = new FunctionTotals(selection);
        /** @type {{text: string, search: Search | null}} */
        this.found = { text: '', search: null };
    }

    /** @param {Uint8Array | null} marks the rows to keep; null for all @returns {Pane} */
    narrowed(marks) {
        if (!marks) return this;
        const { state, only, selection } = this,
            both = only ? marks.map((mark, row) => mark & only[row]) : marks;
        return new Pane(state, new Selection(selection.data, state, selection.byOrigin, both), both);
    }

    /** Null unless something here matches, so that a match in one graph does not dim the other.
     * @param {string} text */
    search(text) {
        if (text !== this.found.text) {
            const search = text ? new Search({ ...this.state, search: text }, this.selection) : null;
            this.found = { text, search: search?.total ? search : null };
        }
        return this.found.search;
    }
}

export class Holders {
    /** @param {App} app */
    constructor(app) {
        const { data, state, selection } = app;
        this.allPaths = app.once('all paths', [selection], () => new Pane(state, selection));
        this.allStacks = app.once('all stacks', [selection], () => {
            // A JSON report has paths but no allocation stacks, so every stack would look new.
            /** @type {State} */
            const own = data.facts.base?.onlyMetric ? { ...state, diff: 'off' } : state;
            return new Pane(own, new Selection(data, own, true));
        });
        // A box of small ones chooses nothing: which they are depends on the other graph's choice.
        /** The chosen holder and stack, or the roots of their graphs. */
        this.holder = this.allPaths.root.follow(state.zoom.filter(isNameKey));
        this.stack = this.allStacks.root.follow(state.zoomStacks.filter(isNameKey));
        const { allPaths, allStacks, holder, stack } = this,
            { tree } = allStacks.selection;
        const underFunction = app.once('under function', [tree, state.under], () => {
            const all = new Uint8Array(tree.rowNode.length).fill(1);
            return state.under ? rowsThrough(all, tree, data.only(data.names.indexOf(state.under))) : null;
        });
        /** The chosen holder's stacks, whose functions the table lists. */
        this.listed = app.once('listed stacks', [holder, allStacks], () =>
            allStacks.narrowed(rowsIn(holder)),
        );
        this.stacks = app.once('shown stacks', [this.listed, underFunction], () =>
            this.listed.narrowed(underFunction),
        );
        this.paths = app.once('shown paths', [allPaths, stack, underFunction], () =>
            allPaths.narrowed(underFunction).narrowed(rowsIn(stack)),
        );
    }
}
