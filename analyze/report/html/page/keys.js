// The keys that work everywhere. A graph, the timeline and the table have their own arrows.
import { byId } from './dom.js';
import { isTimed, knownMetrics } from './scope.js';
import { WHOLE_RUN, knownViews } from './state.js';

/** @import { App } from './app.js' */

/** Undoes one thing at a time. @param {State} state @returns {Partial<State>} */
function stepBack(state) {
    if (state.zoomStacks.length || state.under) return { zoomStacks: [], under: '' };
    if (state.zoom.length || state.zoomCallers.length) return { zoom: [], zoomCallers: [] };
    if (state.search) return { search: '' };
    if (isTimed(state)) return WHOLE_RUN;
    if (state.view !== 'butterfly') return {};
    return { view: state.metric === 'held' ? 'holders' : 'flames' };
}

/** The change that a key stands for. @param {string} key @param {Facts} facts @param {State} state
 * @returns {Partial<State> | undefined} */
function changeFor(key, facts, state) {
    const metrics = knownMetrics(facts),
        view = knownViews(facts)[Number(key) - 1];
    if (view) return { view };
    if (key === 'm') return { metric: metrics[(metrics.indexOf(state.metric) + 1) % metrics.length] };
    if (key === 'l') return { view: 'lines' };
    if (key === 'h' && metrics.includes('held')) return { view: 'holders' };
    if (key === 'c') return { count: !state.count };
    if (key === 's') return { stacks: state.stacks === 'raw' ? 'simplified' : 'raw' };
    return key === 'Escape' ? stepBack(state) : undefined;
}

/** @param {App} app */
export function listenToKeys(app) {
    const { data, stage, update } = app;
    const help = /** @type {HTMLDialogElement} */ (byId('help'));
    const search = /** @type {HTMLInputElement} */ (byId('search'));
    const views = knownViews(data.facts);
    byId('view-keys').textContent = `1 to ${views.length}`;
    document.body.classList.toggle('has-holders', views.includes('holders'));
    byId('show-help').onclick = () => help.showModal();
    help.onclick = () => help.close();
    // All that is typed during one visit to the field is one step in the history.
    let visit = {};
    search.onblur = () => (visit = {});
    search.oninput = () => update({ search: search.value }, visit);
    search.onkeydown = (event) => {
        if (event.key === 'Enter') stage.jump(event.shiftKey ? -1 : 1);
        if (event.key !== 'Escape') return;
        update({ search: '' }, visit);
        stage.focus();
    };
    byId('matched').onclick = () => stage.jump(1);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
        '/': () => search.select(),
        '?': () => help.showModal(),
        t: () => byId('theme').click(),
        g: () => stage.focus(),
        n: () => stage.jump(1),
        N: () => stage.jump(-1),
    };
    document.onkeydown = (event) => {
        if (event.key === 'Tab') document.body.classList.add('tabbing');
        const typing = event.target === search || event.target instanceof HTMLSelectElement;
        if (typing || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
        const change = changeFor(event.key, data.facts, app.state),
            action = actions[event.key];
        if (change) update(change);
        action?.();
        if (change || action) event.preventDefault();
    };
}
