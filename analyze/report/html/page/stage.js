// The middle of the page: one graph or two, a list, or the reason why there is nothing.
import { LAYER_PX } from './box_painter.js';
import { butterflyRoots, flamesRoot, iciclesRoot } from './boxes.js';
import { byId } from './dom.js';
import { showAbsent, showEmpty } from './empty.js';
import { showCrumbs } from './footer.js';
import { Graph } from './graph.js';
import { showHistograms } from './histograms.js';
import { showPaneTitles } from './holders_labels.js';
import { showLeaks } from './leaks.js';
import { showLines } from './lines.js';
import { chosenRows, rowsThrough } from './scope.js';
import { NO_ZOOM } from './state.js';
import { Tooltip } from './tooltip.js';

/** @import { App } from './app.js' */
/** @import { Box } from './boxes.js' */
/** @import { Holders } from './holders.js' */
/** @import { Search } from './search.js' */
/** @import { Selection } from './selection.js' */

/** @typedef {'zoom' | 'zoomCallers' | 'zoomStacks'} ZoomKey */

const ZOOM_CLICKS = 'Click to zoom, right-click for callers';

/** The layers that the flames of all its rows have. @param {Selection} selection */
function layerCount({ rows, tree }) {
    let most = 0;
    for (const row of rows) {
        let layers = 1;
        for (let node = tree.rowNode[row]; node; node = tree.parent[node]) layers++;
        most = Math.max(most, layers);
    }
    return most;
}

export class Stage {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.tooltip = new Tooltip();
        /** The only graph, the holders or the butterfly's callees; its callers; and the holders' stacks. */
        this.graphs = {
            zoom: this.makeGraph('graph', 'zoom'),
            zoomCallers: this.makeGraph('callers', 'zoomCallers'),
            zoomStacks: this.makeGraph('stacks', 'zoomStacks'),
        };
        /** @type {[ZoomKey, Box][]} of the graphs that are shown */
        this.roots = [];
        /** @type {View | 'empty' | 'absent'} */
        this.view = 'flames';
    }

    /** @param {string} id @param {ZoomKey} key @returns {Graph} */
    makeGraph(id, key) {
        const { app, tooltip } = this;
        /** @param {Box} box */
        const zoom = (box) => app.update({ [key]: box.path() });
        /** @param {Box} box */
        const pick = (box) =>
            box.name > 0 &&
            (key === 'zoomStacks' ? app.pick(box.label) : app.update({ view: 'butterfly', fn: box.label }));
        const functions = () => (app.holders?.[key === 'zoom' ? 'paths' : 'stacks'] ?? app).functions;
        return new Graph(byId(id), {
            palette: app.palette,
            zoom,
            pick,
            point: (box, x, y, tapped) =>
                box ? tooltip.show(box, functions(), x, y, tapped ? { zoom, pick } : null) : tooltip.hide(),
            cross: () => {
                for (const [other] of this.roots) if (other !== key) this.graphs[other].enter();
            },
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
        else if (app.holders) this.showHolders(app.holders);
        else {
            const root = app.once(view, [selection], () =>
                (view === 'flames' ? flamesRoot : iciclesRoot)(selection),
            );
            this.showGraph('zoom', root, view === 'flames', ZOOM_CLICKS);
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
        this.showGraph('zoomCallers', wings.callers, true, inCallers ? ZOOM_CLICKS : '');
        this.showGraph('zoom', wings.callees, false, inCallers ? '' : ZOOM_CLICKS);
    }

    /** @param {Holders} holders */
    showHolders(holders) {
        const { app } = this,
            { state, selection } = app,
            { paths, stacks } = holders;
        const layers = app.once('layers', [selection], () => layerCount(selection));
        this.graphs.zoom.host.style.setProperty('--paths-height', `${layers * LAYER_PX}px`);
        showPaneTitles(state, holders, app.update);
        const clicks = ['Click a holder for its stacks', 'Click a frame for its holders'];
        this.showGraph('zoom', paths.root, true, clicks[0], paths.search(state.search));
        this.showGraph('zoomStacks', stacks.root, false, clicks[1], stacks.search(state.search));
    }

    /** @param {ZoomKey} key @param {Box} root @param {boolean} upward
     * @param {string} clicks what they do, for the crumbs; '' if the other graph has those
     * @param {Search | null} search */
    showGraph(key, root, upward, clicks, search = this.app.search) {
        const { app } = this,
            path = app.state[key],
            graph = this.graphs[key];
        const focus = app.once(key, [root, String(path)], () => root.follow(path));
        if (clicks)
            showCrumbs(
                focus,
                path,
                graph.owner.zoom,
                key === 'zoomStacks' ? 'stack-crumbs' : 'crumbs',
                clicks,
            );
        graph.search = search;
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
            app.update({ view: app.state.metric === 'held' ? 'holders' : 'flames' }, step);
        this.focus();
        const hits = this.hits();
        if (!hits.length) return;
        const current = hits.findIndex(({ key, box }) => String(box.path()) === String(app.state[key]));
        const { key, box } = hits[current < 0 ? 0 : (current + way + hits.length) % hits.length];
        app.update({ ...NO_ZOOM, [key]: box.path() }, step);
        this.graphs[key].pointAtFocus();
    }

    hits() {
        const { search, holders, state } = this.app;
        /** Going to a match drops what narrows the holders. @type {[ZoomKey, Box, Search | null][]} */
        const graphs = holders
            ? [
                  ['zoom', holders.allPaths.root, holders.allPaths.search(state.search)],
                  ['zoomStacks', holders.allStacks.root, holders.allStacks.search(state.search)],
              ]
            : this.roots.map(([key, root]) => [key, root, search]);
        return this.app.once('hits', [search, graphs[0]?.[1]], () =>
            graphs.flatMap(([key, root, own]) => own?.hitsUnder(root).map((box) => ({ key, box })) ?? []),
        );
    }
}
