// The leaks, by test. Within a test direct leaks come first, since fixing them also fixes the indirect ones.
import { appendSome, button, byId, div, element, fill, span } from './dom.js';
import { fileName, formatBytes, formatCount, formatExact, plural } from './format.js';
import { chosenProcesses, chosenRows, lackFor } from './scope.js';
import { snapshotInWords } from './snapshot.js';

/** @import { Data } from './data.js' */
/** @import { Search } from './search.js' */
/** @import { Selection } from './selection.js' */

/** @typedef {{bytes: number, blocks: number, direct: boolean, node: number}} Leak */
/** @typedef {{name: string, program: string, leaks: Leak[]}} LeakyTest */

const DIRECT = 1,
    CALLERS_SHOWN = 3;

/** @param {Leak[]} leaks @param {'bytes' | 'blocks'} field */
const leakSum = (leaks, field) => leaks.reduce((sum, leak) => sum + leak[field], 0);

/** Two programs may each have a test of one name. @param {Selection} selection @param {number[]} rows
 * @returns {LeakyTest[]} */
function leaksByTest({ data, tree, amounts }, rows) {
    /** @type {Map<string, {name: string, program: string, known: Map<number, Leak>}>} */
    const tests = new Map();
    for (const row of rows) {
        const name = data.tests[data.rows('test')[row]],
            program = data.facts.processes[data.rows('process')[row]].name;
        const test = tests.get(`${program}\n${name}`) ?? { name, program, known: new Map() };
        const node = tree.rowNode[row],
            direct = data.rows('leak')[row] === DIRECT,
            key = 2 * node + Number(direct);
        const leak = test.known.get(key) ?? { bytes: 0, blocks: 0, direct, node };
        leak.bytes += amounts.bytes[row];
        leak.blocks += amounts.blocks[row];
        test.known.set(key, leak);
        tests.set(`${program}\n${name}`, test);
    }
    return [...tests.values()]
        .map(({ name, program, known }) => ({
            name,
            program,
            leaks: [...known.values()].sort(
                (a, b) => Number(b.direct) - Number(a.direct) || b.bytes - a.bytes,
            ),
        }))
        .sort((a, b) => leakSum(b.leaks, 'bytes') - leakSum(a.leaks, 'bytes'));
}

/** @param {Data} data @param {number[]} frames @param {Update} update */
function frameList(data, frames, update) {
    const items = frames.map((frame) => {
        const fn = data.names[data.frames.name[frame]];
        return element(
            'li',
            {},
            button(fn, () => update({ view: 'butterfly', fn }), { className: 'name' }),
            span('dim', data.place(frame) || data.paths[data.frames.module[frame]]),
        );
    });
    return element('ol', {}, ...items);
}

/** @param {Selection} selection @param {Leak} leak @param {Update} update */
function leakEntry({ data, tree }, { bytes, blocks, direct, node }, update) {
    /** @type {number[]} */
    const frames = [];
    for (; node; node = tree.parent[node]) frames.push(tree.frame[node]);
    // The first line that is known: the innermost frame may be in a library.
    const placed = frames.findIndex((frame) => data.frames.line[frame]);
    const [own = '', ...callers] = frames.slice(0, Math.max(CALLERS_SHOWN, placed) + 1).map((frame, i) => {
        const name = data.names[data.frames.name[frame]];
        return i === placed ? `${name} ${fileName(data.place(frame))}` : name;
    });
    const entry = element(
        'details',
        { className: 'leak' },
        element(
            'summary',
            {},
            element('b', { title: formatExact('leaked', bytes) }, formatBytes(bytes)),
            span('dim', plural(blocks, 'block')),
            direct ? span('badge direct', 'direct') : span('badge', 'indirect'),
            span('name', own, span('dim', callers.map((name) => ` < ${name}`).join(''))),
        ),
    );
    entry.addEventListener('toggle', () => entry.append(frameList(data, frames, update)), { once: true });
    return entry;
}

/** @param {HTMLElement} host @param {Selection} selection @param {LeakyTest[]} tests
 * @param {Update} update */
function appendTests(host, selection, tests, update) {
    const scanned = selection.data.facts.processes.filter((process) => !lackFor(process, 'leaked'));
    const severalPrograms = scanned.some(({ name }) => name !== scanned[0].name);
    appendSome(host, tests, ({ name, program, leaks }) => {
        const amount = ` ${formatBytes(leakSum(leaks, 'bytes'))} from ${plural(leaks.length, 'stack')}`;
        const origin = severalPrograms && name !== program ? ` (${program})` : '';
        const section = element(
            'section',
            {},
            element('h2', {}, name || 'Outside any test', span('dim', amount + origin)),
        );
        appendSome(section, leaks, (leak) => leakEntry(selection, leak, update));
        return section;
    });
}

/** "No leaks" is a claim, which needs every process to have been scanned.
 * @param {State} state @param {Selection} selection */
export function noLeaksText(state, { data, missing }) {
    if (missing) return missing;
    const unknown = chosenProcesses(data.facts, state).filter(
        (process) => process.lacksScan && lackFor(process, 'leaked'),
    ).length;
    const snapshot = snapshotInWords(data.facts, state);
    const verdict = chosenRows(data, state, { suppressed: true }).includes(1)
        ? 'No leaks but the suppressed ones'
        : `No leaks${snapshot && ` at ${snapshot}`}`;
    const isWhole = state.pid
        ? chosenProcesses(data.facts, state).every((each) => !each.integrity)
        : !data.facts.integrity;
    if (!unknown)
        return isWhole ? `${verdict}.` : `${verdict} in what was recorded, but the trace is not complete.`;
    const who = unknown === 1 ? '1 process was' : `${formatCount(unknown)} processes were`;
    return `${who} not scanned, and may have leaked. ${verdict} in the others.`;
}

/** @param {State} state @param {Selection} selection @param {Search | null} search @param {Update} update */
export function showLeaks(state, selection, search, update) {
    const { data, rows, amounts } = selection,
        host = byId('leaks');
    /** @param {number} row */
    const isListed = (row) =>
        !data.rows('side')[row] && amounts.blocks[row] > 0 && (!search || search.rows[row]);
    const marks = chosenRows(data, state, { suppressed: true });
    const suppressed = leaksByTest(
        selection,
        [...marks.keys()].filter((row) => marks[row] && isListed(row)),
    );
    const tests = leaksByTest(selection, [...rows].filter(isListed));
    const list = div('');
    const text = search ? 'No leak matches the search.' : noLeaksText(state, selection);
    fill(host, !tests.length && div('none', text), list);
    appendTests(list, selection, tests, update);
    if (!suppressed.length) return;
    const all = suppressed.flatMap(({ leaks }) => leaks);
    const amount = `${formatBytes(leakSum(all, 'bytes'))} in ${plural(leakSum(all, 'blocks'), 'block')}`;
    const apart = element(
        'details',
        { id: 'suppressed', open: search !== null },
        element('summary', {}, element('b', {}, 'Suppressed'), `: ${amount}, not in the total`),
    );
    appendTests(host.appendChild(apart), selection, suppressed, update);
}
