// Ties the parts together. Every change of view is a new State, from which each part is drawn again if what
// it depends on has changed.
import { heaviestFunction, intendedFunction, namesInStyle } from './butterfly.js';
import { showCaption } from './caption.js';
import { commandLine } from './command.js';
import { byId, keepingFocus } from './dom.js';
import { showLegend } from './footer.js';
import { clipped } from './format.js';
import { FunctionTotals } from './functions.js';
import { metricTotals, showHeader } from './header.js';
import { Holders } from './holders.js';
import { showHolderKey } from './holders_labels.js';
import { listenToKeys } from './keys.js';
import { retainedOverTime } from './moments.js';
import { showNotes } from './notes.js';
import { Palette } from './palette.js';
import { canCompare, chosenRows, isNarrowed, rowsThrough } from './scope.js';
import { Search } from './search.js';
import { Selection } from './selection.js';
import { Stage } from './stage.js';
import { changed, fromFragment, toFragment } from './state.js';
import { Table } from './table.js';
import { Timeline } from './timeline.js';
import { showSearch, showToolbar } from './toolbar.js';

/** @import { Data } from './data.js' */

export class App {
    /** @param {Data} data */
    constructor(data) {
        this.data = data;
        this.state = fromFragment(data.facts, location.hash);
        /** @type {Map<string, {inputs: unknown[], result: any}>} */
        this.results = new Map();
        /** @type {object | undefined} what made the newest step in the history */
        this.step = undefined;
        this.searchedLast = false;
        this.palette = new Palette(data);
        this.timeline = new Timeline(data, this.state, this.update);
        this.stage = new Stage(this);
        this.table = new Table(this.palette, this.update, (name) => this.stage.outline(name), this.pick);
        listenToKeys(this);
        addEventListener('popstate', () => {
            this.step = undefined;
            this.show(fromFragment(data.facts, location.hash));
        });
        matchMedia('(prefers-color-scheme: dark)').onchange = () => this.show(this.state);
        byId('theme').onclick = () => {
            document.documentElement.dataset.theme = this.palette.dark ? 'light' : 'dark';
            this.show(this.state);
        };
    }

    /** @type {Update} */
    update = (changes, step) => {
        const state = changed(this.data.facts, this.state, changes);
        if (toFragment(this.data.facts, state) === toFragment(this.data.facts, this.state)) return;
        if (state.view === 'butterfly' && !changes.fn) state.fn = this.functionFor(state);
        if (changes.search || changes.zoom) this.searchedLast = !changes.zoom;
        this.show(state);
        const method = step && step === this.step ? 'replaceState' : 'pushState';
        this.step = step;
        history[method](null, '', toFragment(this.data.facts, state));
    };

    /** Chooses a function of the table, or drops the choice. @param {string} fn */
    pick = (fn) => {
        const { view, under } = this.state;
        this.update(
            view === 'holders'
                ? { under: fn === under ? '' : fn, zoomStacks: [] }
                : { view: 'butterfly', fn },
        );
    };

    /** The butterfly's function after a change that names none. @param {State} next */
    functionFor(next) {
        const { state, data } = this;
        const fn =
            state.view === 'butterfly'
                ? state.fn || data.names[this.picked]
                : intendedFunction(state, this.functions, this.search, this.searchedLast);
        const names = next.stacks === state.stacks ? [] : namesInStyle(data, fn, next.stacks);
        return names.length === 1 ? names[0] : fn;
    }

    /** Works something out, unless it is known for the same inputs.
     * @template T @param {string} name @param {unknown[]} inputs @param {() => T} work @returns {T} */
    once(name, inputs, work) {
        let known = this.results.get(name);
        if (!known?.inputs.every((input, i) => input === inputs[i]))
            this.results.set(name, (known = { inputs, result: work() }));
        return known.result;
    }

    get selection() {
        const { metric, count, stacks, heap, pid, diff, at, since, until } = this.state;
        return this.once(
            'selection',
            [
                metric,
                count,
                stacks,
                heap,
                pid,
                diff,
                at,
                since,
                until,
                canCompare(this.data.facts, this.state),
            ],
            () => new Selection(this.data, this.state),
        );
    }

    get functions() {
        return this.once('functions', [this.selection], () => new FunctionTotals(this.selection));
    }

    get totals() {
        return this.once('totals', [this.state.heap, this.state.pid], () =>
            metricTotals(this.data, this.state),
        );
    }

    /** Null in the other views. */
    get holders() {
        const { state } = this;
        return this.once('holders', [state], () => (state.view === 'holders' ? new Holders(this) : null));
    }

    /** Allocation stacks count only where no holder matches. */
    get search() {
        const { state, selection, holders } = this;
        const found = holders?.allPaths.search(state.search) ?? holders?.allStacks.search(state.search);
        return (
            found ??
            this.once('search', [state.search, selection, state.view === 'lines'], () =>
                state.search ? new Search(state, selection) : null,
            )
        );
    }

    /** The butterfly's function; 0 in other views, and for a name that the page does not know. */
    get picked() {
        const { view, fn } = this.state;
        return this.once('picked', [view, fn, this.selection], () => {
            if (view !== 'butterfly') return 0;
            return fn ? Math.max(this.data.names.indexOf(fn), 0) : heaviestFunction(this.functions);
        });
    }

    /** @param {State} state */
    show(state) {
        this.state = state;
        this.palette.refresh();
        const { data, selection, functions, holders, search, picked, update, palette } = this;
        const stacks = holders?.allStacks.functions ?? functions;
        document.body.classList.toggle('held', selection.ofHolders);
        const redraw = () => {
            this.once('controls', [selection, state.view], () => {
                showHeader(state, selection, this.totals, update);
                showToolbar(data.facts, state, update);
                showCaption(state, selection, update);
                showNotes(state, selection, stacks.selection);
            });
            const fn = functions.has(picked) ? data.names[picked] : '';
            byId('equivalent').textContent = commandLine(state, selection, fn);
            byId('no-command').textContent = isNarrowed(state)
                ? 'No command prints these narrowed figures. The nearest is --why FUNCTION.'
                : '';
            showSearch(state, search);
            this.once('legend', [selection, stacks, palette.dark], () => {
                showLegend(functions, stacks, palette);
                showHolderKey(selection, palette);
            });
            this.showTable();
            this.stage.show();
            if (selection.ofHolders) return;
            this.once('timeline', [selection, this.part, palette.dark], () =>
                this.timeline.show(state, this.part, this.totals.get('peak')?.bytes ?? 0),
            );
        };
        keepingFocus(redraw, () => this.stage.focus());
    }

    showTable() {
        const { data, state, holders } = this;
        const functions = holders?.listed.functions ?? this.functions,
            search = holders ? holders.listed.search(state.search) : this.search;
        this.once('table', [functions, state.sort, search, this.palette.dark], () =>
            this.table.show(functions, state.sort, search?.listedNames() ?? null),
        );
        this.table.mark(holders ? data.names.indexOf(state.under) : this.picked);
    }

    /** What the timeline singles out: a function, a search, a process or another heap. */
    get part() {
        const { data, state, picked, search } = this,
            { heaps, heap } = data.facts;
        return this.once('part', [picked, search, state.heap, state.pid, state.stacks], () => {
            const name =
                data.names[picked] ||
                (search && 'matches') ||
                (state.pid && `pid ${state.pid}`) ||
                (state.heap !== heap && heaps[state.heap].name);
            if (!name) return null;
            let rows = chosenRows(data, state);
            if (picked) rows = rowsThrough(rows, data.tree(state.stacks), data.only(picked));
            else if (search) rows = rows.map((mark, row) => mark & search.rows[row]);
            return { name: clipped(name, 40), ...retainedOverTime(data, state, rows) };
        });
    }
}
