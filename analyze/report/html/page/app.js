// Ties the parts together. Every change of view is a new State, from which each part is drawn again if what
// it depends on has changed.
import { butterflyRoots, flamesRoot, iciclesRoot } from './boxes.js';
import { showCaption } from './caption.js';
import { byId, keepingFocus } from './dom.js';
import { showEmpty } from './empty.js';
import { showCrumbs, showLegend } from './footer.js';
import { formatShare, widthFormat } from './format.js';
import { FunctionTotals, searchNames } from './functions.js';
import { Graph } from './graph.js';
import { metricTotals, showHeader } from './header.js';
import { showHistograms } from './histograms.js';
import { listenToKeys } from './keys.js';
import { showLeaks } from './leaks.js';
import { Palette } from './palette.js';
import { Selection, chosenRows, retainedOverTime, rowsThrough } from './selection.js';
import { changed, fromFragment, toFragment } from './state.js';
import { Table } from './table.js';
import { Timeline } from './timeline.js';
import { showToolbar } from './toolbar.js';
import { Tooltip } from './tooltip.js';

/** @import { Box } from './boxes.js' */
/** @import { Data } from './data.js' */

export class App {
    /** @param {Data} data */
    constructor(data) {
        this.data = data;
        this.state = fromFragment(data.facts, location.hash);
        /** @type {Map<string, {inputs: unknown[], result: any}>} */
        this.results = new Map();
        this.palette = new Palette(data);
        this.tooltip = new Tooltip();
        this.timeline = new Timeline(data.facts, this.state, this.update);
        this.graph = this.makeGraph('graph', 'zoom');
        this.callers = this.makeGraph('callers', 'zoomCallers');
        this.table = new Table(this.palette, this.update, (name) => {
            this.graph.outline(name);
            this.callers.outline(name);
        });
        listenToKeys(
            data.facts,
            () => this.state,
            this.update,
            () => this.graph.scroller.focus(),
        );
        addEventListener('popstate', () => this.show(fromFragment(data.facts, location.hash)));
        matchMedia('(prefers-color-scheme: dark)').onchange = () => this.show(this.state);
        byId('theme').onclick = () => {
            document.documentElement.dataset.theme = this.palette.dark ? 'light' : 'dark';
            this.show(this.state);
        };
    }

    /** @param {string} id @param {'zoom' | 'zoomCallers'} key */
    makeGraph(id, key) {
        return new Graph(byId(id), {
            palette: this.palette,
            zoom: (box) => this.update({ [key]: box.path() }),
            pick: (box) => box.key > 0 && this.update({ view: 'butterfly', fn: box.label }),
            point: (box, x, y) => (box ? this.tooltip.show(box, this.functions, x, y) : this.tooltip.hide()),
        });
    }

    /** @type {Update} */
    update = (changes, replace = false) => {
        const state = changed(this.state, changes),
            fragment = toFragment(this.data.facts, state);
        if (fragment === toFragment(this.data.facts, this.state)) return;
        this.show(state);
        history[replace ? 'replaceState' : 'pushState'](null, '', fragment);
    };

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
            [metric, count, stacks, heap, pid, diff, at, since, until],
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

    get found() {
        const { search } = this.state;
        return this.once('found', [search], () => (search ? searchNames(this.data.names, search) : null));
    }

    /** The butterfly's function, or 0 in other views. One that this view lacks gives way to the heaviest. */
    get picked() {
        const { view, fn } = this.state;
        return this.once('picked', [view, fn, this.selection], () => {
            if (view !== 'butterfly') return 0;
            const { functions } = this,
                widths = functions.total[Number(this.selection.forward)];
            const name = this.data.names.indexOf(fn);
            return widths[name] > 0
                ? name
                : (functions.ranked('self', null).find((each) => widths[each] > 0) ?? 0);
        });
    }

    /** @param {State} state */
    show(state) {
        this.state = state;
        this.palette.refresh();
        this.tooltip.hide();
        const {
            data: { facts },
            selection,
            update,
            palette,
        } = this;
        keepingFocus(() => {
            this.once('controls', [selection, state.view], () => {
                showHeader(facts, state, this.totals, update);
                showToolbar(facts, state, update);
                showCaption(state, selection, update);
            });
            this.once('search', [selection, this.found], () => this.showSearch());
            this.once('legend', [selection, palette.dark], () => showLegend(this.functions, palette));
            this.once('table', [selection, state.sort, this.found, palette.dark], () =>
                this.table.show(this.functions, state.sort, this.found?.wanted ?? null),
            );
            this.table.mark(this.data.names[this.picked]);
            this.showView();
            this.once('timeline', [selection, this.part, palette.dark], () =>
                this.timeline.show(state, this.part),
            );
        });
    }

    showSearch() {
        const { selection, found } = this;
        /** @type {HTMLInputElement} */ (byId('search')).value = this.state.search;
        const matched = found ? selection.through(found.wanted) : 0;
        const share = formatShare(matched, selection.forward ? selection.baseTotal : selection.total);
        const text = matched ? `${share} · ${widthFormat(selection)(matched)}` : 'no match';
        byId('matched').textContent = found ? `${text}${found.literal ? ', as plain text' : ''}` : '';
    }

    showView() {
        const { state, selection, picked } = this,
            matches = this.found?.wanted ?? null;
        const drawable = (selection.forward ? selection.baseTotal : selection.total) > 0;
        const view = state.view === 'leaks' || drawable ? state.view : 'empty';
        document.body.dataset.view = view;
        this.graph.matches = this.callers.matches = matches;
        if (view === 'empty') showEmpty(state, selection, this.totals, this.update);
        else if (view === 'leaks') showLeaks(selection, matches, this.update);
        else if (view === 'butterfly') this.showButterfly(picked);
        else {
            const root = this.once(view, [selection], () =>
                (view === 'flames' ? flamesRoot : iciclesRoot)(selection),
            );
            this.showGraph(this.graph, root, 'zoom', view === 'flames', true);
        }
    }

    /** @param {number} name */
    showButterfly(name) {
        const { data, state, selection } = this;
        const wings = this.once('wings', [selection, name], () => {
            showHistograms(data, rowsThrough(chosenRows(data, state), selection.tree, data.only(name)));
            return butterflyRoots(selection, name);
        });
        const inCallers = state.zoomCallers.length > 0 && !state.zoom.length;
        this.showGraph(this.callers, wings.callers, 'zoomCallers', true, inCallers);
        this.showGraph(this.graph, wings.callees, 'zoom', false, !inCallers);
    }

    /** @param {Graph} graph @param {Box} root @param {'zoom' | 'zoomCallers'} key @param {boolean} upward
     * @param {boolean} withCrumbs */
    showGraph(graph, root, key, upward, withCrumbs) {
        const focus = this.once(key, [root, String(this.state[key])], () => root.follow(this.state[key]));
        if (withCrumbs) showCrumbs(focus, graph.owner.zoom);
        graph.show(focus, upward);
    }

    /** What the timeline singles out: a function, a search, a process or another heap. */
    get part() {
        const { data, state, picked, found } = this,
            { heaps, heap } = data.facts;
        return this.once('part', [picked, found, state.heap, state.pid, state.stacks], () => {
            const name =
                data.names[picked] ||
                (found && 'matches') ||
                (state.pid && `pid ${state.pid}`) ||
                (state.heap !== heap && heaps[state.heap].name);
            if (!name) return null;
            const rows = chosenRows(data, state),
                wanted = picked ? data.only(picked) : found?.wanted;
            const bytes = retainedOverTime(
                data,
                wanted ? rowsThrough(rows, data.tree(state.stacks), wanted) : rows,
            );
            return { name: name.length > 40 ? `${name.slice(0, 39)}…` : name, bytes };
        });
    }
}
