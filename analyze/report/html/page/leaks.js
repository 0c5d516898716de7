// The leaks, by test. Within a test direct leaks come first, since fixing them also fixes the indirect ones.
import { button, byId, div, element, fill, span } from './dom.js';
import { formatBytes, formatCount, formatExact, plural } from './format.js';

/** @import { Data } from './data.js' */
/** @import { Selection } from './selection.js' */

/** @typedef {{bytes: number, blocks: number, direct: boolean, frames: number[]}} Leak */

const DIRECT = 1,
    LEAKS_AT_ONCE = 50;

/** @param {Selection} selection @param {Uint8Array | null} matches */
function leaksByTest({ data, tree, rows, amounts }, matches) {
    /** @type {Map<number, Map<string, Leak>>} */
    const tests = new Map();
    for (const row of rows) {
        const frames = [],
            test = data.rows('test')[row],
            direct = data.rows('leak')[row] === DIRECT;
        for (let node = tree.rowNode[row]; node; node = tree.parent[node]) frames.push(tree.frame[node]);
        if (data.rows('side')[row] || (matches && !frames.some((frame) => matches[data.frames.name[frame]])))
            continue;
        const leaks = tests.get(test) ?? new Map(),
            key = `${direct} ${tree.rowNode[row]}`;
        const leak = leaks.get(key) ?? { bytes: 0, blocks: 0, direct, frames };
        leak.bytes += amounts.bytes[row];
        leak.blocks += amounts.blocks[row];
        tests.set(test, leaks.set(key, leak));
    }
    return [...tests]
        .map(([test, known]) => {
            const leaks = [...known.values()].sort(
                (a, b) => Number(b.direct) - Number(a.direct) || b.bytes - a.bytes,
            );
            return { name: data.tests[test], leaks, bytes: leaks.reduce((sum, leak) => sum + leak.bytes, 0) };
        })
        .sort((a, b) => b.bytes - a.bytes);
}

/** @param {Data} data @param {Leak} leak @param {Update} update */
function leakEntry(data, { bytes, blocks, direct, frames }, update) {
    const names = frames.map((frame) => data.names[data.frames.name[frame]]);
    const entry = element(
        'details',
        { className: 'leak' },
        element(
            'summary',
            {},
            element('b', { title: formatExact('leaked', bytes) }, formatBytes(bytes)),
            span('dim', plural(blocks, 'block')),
            direct ? span('badge direct', 'direct') : span('badge', 'indirect'),
            span(
                'name',
                names[0] ?? '',
                span(
                    'dim',
                    names
                        .slice(1, 4)
                        .map((name) => ` < ${name}`)
                        .join(''),
                ),
            ),
        ),
    );
    entry.addEventListener(
        'toggle',
        () =>
            entry.append(
                element(
                    'ol',
                    {},
                    ...frames.map((frame, i) =>
                        element(
                            'li',
                            {},
                            button(names[i], () => update({ view: 'butterfly', fn: names[i] }), {
                                className: 'name',
                            }),
                            span('dim', data.place(frame) || data.paths[data.frames.module[frame]]),
                        ),
                    ),
                ),
            ),
        { once: true },
    );
    return entry;
}

/** Appends the first few, and a button for the next.
 * @template T @param {HTMLElement} host @param {T[]} items @param {(item: T) => HTMLElement} make */
function appendSome(host, items, make) {
    host.append(...items.slice(0, LEAKS_AT_ONCE).map(make));
    const rest = items.slice(LEAKS_AT_ONCE);
    const more = button(
        `${formatCount(rest.length)} more`,
        () => {
            more.remove();
            appendSome(host, rest, make);
        },
        { className: 'link' },
    );
    if (rest.length) host.append(more);
    return host;
}

/** @param {Selection} selection @param {Uint8Array | null} matches @param {Update} update */
export function showLeaks(selection, matches, update) {
    const tests = leaksByTest(selection, matches),
        host = byId('leaks');
    fill(host, !tests.length && div('dim', matches ? 'No leak matches the search.' : 'No leaks.'));
    appendSome(host, tests, ({ name, leaks, bytes }) =>
        appendSome(
            element(
                'section',
                {},
                element(
                    'h2',
                    {},
                    name || 'Outside any test',
                    span('dim', ` ${formatBytes(bytes)} from ${plural(leaks.length, 'stack')}`),
                ),
            ),
            leaks,
            (leak) => leakEntry(selection.data, leak, update),
        ),
    );
}
