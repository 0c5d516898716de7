// Source lines, ranked by what they allocate themselves, as --lines ranks them.
import { appendSome, byId, div, element, fill, moveInTable, span } from './dom.js';
import { fileName, formatCount, formatExact, formatShare, sizeFormat } from './format.js';

/** @import { Search } from './search.js' */
/** @import { Selection } from './selection.js' */

/** @typedef {{frame: number, bytes: number, blocks: number, matches: boolean}} Line */

/** Two functions on one line have a row each, and one with no lines has a single row.
 * @param {Selection} selection
 * @param {Search | null} search */
function rankLines({ data, tree, rows, amounts, count }, search) {
    /** @type {Map<string, Line>} */
    const lines = new Map();
    for (const row of rows) {
        const node = tree.rowNode[row],
            caller = tree.parent[node];
        const frame = tree.frame[caller && data.frames.isClass[tree.frame[node]] ? caller : node],
            key = `${data.frames.name[frame]} ${data.placeIds[frame]}`;
        const line = lines.get(key) ?? { frame, bytes: 0, blocks: 0, matches: !search };
        line.bytes += amounts.bytes[row];
        line.blocks += amounts.blocks[row];
        line.matches ||= search?.rows[row] === 1;
        lines.set(key, line);
    }
    const field = count ? 'blocks' : 'bytes';
    return [...lines.values()].filter(({ matches }) => matches).sort((a, b) => b[field] - a[field]);
}

/** @param {Selection} selection @param {Line} line @param {Update} update */
function lineRow({ data, metric, count, total }, { frame, bytes, blocks }, update) {
    const name = data.names[data.frames.name[frame]],
        place = data.frames.line[frame] ? data.place(frame) : '';
    const weight = count ? blocks : bytes;
    const share = element('td', {}, formatShare(weight, total));
    share.style.setProperty('--share', `${(100 * weight) / total}%`);
    return element(
        'tr',
        { onclick: () => name && update({ view: 'butterfly', fn: name }) },
        element('td', { title: formatExact(metric, bytes) }, sizeFormat(metric)(bytes)),
        share,
        element('td', {}, formatCount(blocks)),
        element(
            'td',
            {},
            element(
                'button',
                { id: `line-${frame}`, title: place },
                place !== '' && span('name place', fileName(place)),
                span(place ? 'name dim' : 'name', name || '[no stack]'),
            ),
        ),
    );
}

/** @param {Selection} selection @param {Search | null} search @param {Update} update */
export function showLines(selection, search, update) {
    const lines = rankLines(selection, search),
        body = element('tbody', { onkeydown: moveInTable }),
        more = div('more');
    const titles = [selection.metric === 'cpu' ? 'Time' : 'Bytes', 'Share', 'Blocks', 'Line'];
    const headings = titles.map((title, i) =>
        element('th', { ariaSort: i === (selection.count ? 2 : 0) ? 'descending' : null }, title),
    );
    fill(
        byId('lines'),
        element('table', {}, element('thead', {}, element('tr', {}, ...headings)), body),
        more,
        !lines.length && div('dim none', 'No line matches the search.'),
    );
    appendSome(body, lines, (line) => lineRow(selection, line, update), more);
}
