// The middle of the page: one graph, the butterfly's two, a list, or the reason why there is nothing.
import { butterflyRoots, flamesRoot, iciclesRoot } from './boxes.js';
import { byId } from './dom.js';
import { showAbsent, showEmpty } from './empty.js';
import { showCrumbs } from './footer.js';
import { Graph } from './graph.js';
import { showHistograms } from './histograms.js';
import { showLeaks } from './leaks.js';
import { showLines } from './lines.js';
import { chosenRows, rowsThrough } from './scope.js';
import { Tooltip } from './tooltip.js';

/** @import { App } from './app.js' */
/** @import { Box } from './boxes.js' */

/** @typedef {'zoom' | 'zoomCallers'} ZoomKey */

export class Stage {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.tooltip = new Tooltip();
        /** The only graph or the butterfly's callees, and its callers. */
        this.graphs = {
            zoom: this.makeGraph('graph', 'zoom', 'zoomCallers'),
            zoomCallers: this.makeGraph('callers', 'zoomCallers', 'zoom'),
        };
        /** @type {[ZoomKey, Box][]} of the graphs that are shown */
        this.roots = [];
        /** @type {View | 'empty' | 'absent'} */
        this.view = 'flames';
    }

    /** @param {string} id @param {ZoomKey} key @param {ZoomKey} otherKey @returns {Graph} */
    makeGraph(id, key, otherKey) {
        const { app, tooltip } = this;
        /** @param {Box} box */
        const zoom = (box) => app.update({ [key]: box.path() });
        /** @param {Box} box */
        const pick = (box) => box.name > 0 && app.update({ view: 'butterfly', fn: box.label });
        return new Graph(byId(id), {
            palette: app.palette,
            zoom,
            pick,
            point: (box, x, y, tapped) =>
                box ? tooltip.show(box, app.functions, x, y, tapped ? { zoom, pick } : null) : tooltip.hide(),
            cross: () => this.view === 'butterfly' && this.graphs[otherKey].enter(),
        });
    }

    /** @param {number} name */
    outline(name) {
        for (const [key] of this.roots) this.graphs[key].outline(name);
    }

    focus() {
        const list = { leaks: 'leaks', lines: 'lines', empty: 'empty', absent: 'empty' }[String(this.view)];
        (list ? byId(list) : this.graphs.zoom.scroller).focus({ preventScroll: true });
    }

    show() {
        const { app } = this,
            { state, selection, search, picked, update } = app;
        const isEmpty = !(selection.width > 0),
            isAbsent = state.view === 'butterfly' && state.fn !== '' && !(app.functions.width(picked) > 0);
        const view = state.view === 'leaks' ? 'leaks' : isAbsent ? 'absent' : isEmpty ? 'empty' : state.view;
        document.body.dataset.view = this.view = view;
        this.tooltip.hide();
        this.roots = [];
        if (view === 'empty') showEmpty(state, selection, app.totals, update);
        else if (view === 'absent') showAbsent(state, app.functions, update);
        else if (view === 'leaks')
            app.once(view, [selection, search], () => showLeaks(state, selection, search, update));
        else if (view === 'lines')
            app.once(view, [selection, search], () => showLines(selection, search, update));
        else if (view === 'butterfly') this.showButterfly(picked);
        else {
            const root = app.once(view, [selection], () =>
                (view === 'flames' ? flamesRoot : iciclesRoot)(selection),
            );
            this.showGraph('zoom', root, view === 'flames', true);
        }
    }

    /** @param {number} name */
    showButterfly(name) {
        const { data, state, selection } = this.app;
        const wings = this.app.once('wings', [selection, name], () => {
            showHistograms(data, rowsThrough(chosenRows(data, state), selection.tree, data.only(name)));
            return butterflyRoots(selection, name);
        });
        const inCallers = state.zoomCallers.length > 0 && !state.zoom.length;
        this.showGraph('zoomCallers', wings.callers, true, inCallers);
        this.showGraph('zoom', wings.callees, false, !inCallers);
    }

    /** @param {ZoomKey} key @param {Box} root @param {boolean} upward @param {boolean} withCrumbs */
    showGraph(key, root, upward, withCrumbs) {
        const { app } = this,
            path = app.state[key],
            graph = this.graphs[key];
        const focus = app.once(key, [root, String(path)], () => root.follow(path));
        if (withCrumbs) showCrumbs(focus, path, graph.owner.zoom);
        graph.search = app.search;
        graph.show(focus, upward);
        this.roots.push([key, root]);
    }

    /** Zooms to the search's next or previous match, in another view if this one has none.
     * @param {number} way */
    jump(way) {
        const { app } = this,
            step = {};
        if (app.search?.elsewhere) app.update(app.search.elsewhere.changes, step);
        if (app.search?.style) app.update({ stacks: app.search.style }, step);
        if (app.search?.total && app.state.view === 'butterfly' && !this.hits().length)
            app.update({ view: 'flames' }, step);
        this.focus();
        const hits = this.hits();
        if (!hits.length) return;
        const current = hits.findIndex(({ key, box }) => String(box.path()) === String(app.state[key]));
        const { key, box } = hits[current < 0 ? 0 : (current + way + hits.length) % hits.length];
        app.update({ zoom: [], zoomCallers: [], [key]: box.path() }, step);
        this.graphs[key].pointAtFocus();
    }

    hits() {
        const { search } = this.app;
        return this.app.once('hits', [search, this.roots[0]?.[1]], () =>
            this.roots.flatMap(([key, root]) => search?.hitsUnder(root).map((box) => ({ key, box })) ?? []),
        );
    }
}
