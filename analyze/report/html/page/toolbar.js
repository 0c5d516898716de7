// The switches above the graph.
import { button, byId, element, fill } from './dom.js';
import { formatShare, widthFormat } from './format.js';
import { canCompare } from './scope.js';
import { knownViews } from './state.js';

/** @import { Search } from './search.js' */

/** A value, its label and its meaning. @template T @typedef {[T, string, string]} Choice */

/** @type {Choice<View>[]} */
const VIEWS = [
    ['flames', 'Flames', 'From main upwards'],
    ['icicles', 'Icicles', 'From the allocating function, with its callers below'],
    ['butterfly', 'Butterfly', 'The callers and callees of one function'],
    ['leaks', 'Leaks', 'Unreachable blocks, by test'],
    ['lines', 'Lines', 'Source lines, by what they allocate themselves'],
    ['holders', 'Holders', 'What keeps the blocks of the snapshot alive, and what allocated them'],
];

/** @type {Choice<boolean>} */
const BY_BLOCKS = [true, 'Blocks', 'Widths by the number of blocks'];

/** @type {Choice<StackStyle>[]} */
const STACK_STYLES = [
    ['simplified', 'Simplified', 'Short names, with wrappers and recursion folded'],
    ['raw', 'Raw', 'Every frame, with full signatures'],
];

/** @type {Choice<State['diff']>[]} */
const DIFFS = [
    ['backward', 'Diff', 'Widths from this run: shows what is new'],
    ['forward', 'Diff on base', 'Widths from the base: shows what vanished'],
    ['off', 'No diff', 'This run alone'],
];

/** @param {'view' | 'count' | 'stacks' | 'diff'} key @param {Choice<string | boolean>[]} options
 * @param {State} state @param {Update} update */
function switchOf(key, options, state, update, disabled = false) {
    return element(
        'div',
        { className: 'switch', role: 'group', ariaLabel: key },
        ...options.map(([value, label, title]) =>
            button(label, () => update({ [key]: value }), {
                id: `${key}-${value}`,
                title,
                disabled,
                ariaPressed: String(state[key] === value && !disabled),
            }),
        ),
    );
}

/** @param {'heap' | 'pid'} key @param {Map<number, string>} labels by value
 * @param {State} state @param {Update} update */
function menuOf(key, labels, state, update) {
    const menu = Object.assign(document.createElement('select'), { id: key, ariaLabel: key });
    for (const [value, label] of labels) menu.add(new Option(label, String(value)));
    menu.value = String(state[key]);
    menu.onchange = () => update({ [key]: Number(menu.value) });
    return menu;
}

/** @param {Facts} facts @param {State} state @param {Update} update */
export function showToolbar(facts, state, update) {
    const heaps = new Map(facts.heaps.map(({ name }, i) => [i, `Heap: ${name}`]));
    const pids = new Map([[0, 'All processes']]);
    for (const { pid, command } of facts.processes) if (pid) pids.set(pid, `${pid} ${command.slice(0, 100)}`);
    const views = VIEWS.filter(([view]) => knownViews(facts).includes(view));
    fill(
        byId('switches'),
        switchOf('view', views, state, update),
        switchOf(
            'count',
            [[false, state.metric === 'cpu' ? 'Time' : 'Bytes', 'Widths by size'], BY_BLOCKS],
            state,
            update,
        ),
        switchOf('stacks', STACK_STYLES, state, update),
        facts.base !== null && switchOf('diff', DIFFS, state, update, !canCompare(facts, state)),
        heaps.size > 1 && menuOf('heap', heaps, state, update),
        pids.size > 2 && menuOf('pid', pids, state, update),
    );
}

/** @param {Search} search */
function matchText({ selection, total, style, elsewhere, literal }) {
    if (elsewhere) return `only in ${elsewhere.title}`;
    if (!total) return literal ? 'no match, as plain text' : 'no match';
    const figures = `${formatShare(total, selection.width)} · ${widthFormat(selection)(total)}`;
    return style || selection.byOrigin ? `${figures} in ${style ?? 'allocation'} stacks` : figures;
}

/** @param {State} state @param {Search | null} search */
export function showSearch({ search: text, metric }, search) {
    const field = /** @type {HTMLInputElement} */ (byId('search'));
    field.placeholder = `Search ${metric === 'held' ? 'holders and functions' : 'functions and tests'}  /`;
    if (field.value !== text) field.value = text;
    Object.assign(byId('matched'), {
        textContent: search ? matchText(search) : '',
        disabled: !search?.total && !search?.elsewhere,
    });
}
