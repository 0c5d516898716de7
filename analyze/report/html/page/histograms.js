// Sizes, lifetimes and CPU times of all the blocks that were allocated through one function.
import { byId, div, element, fill, span } from './dom.js';
import { formatBytes, formatCount, formatDuration, formatShare, plural } from './format.js';

/** @import { Data } from './data.js' */

const BUCKETS = 65;

/** In the order of enum mt_histogram_kind. */
const KINDS = [
    { id: 'size', title: 'Size', format: formatBytes },
    { id: 'lifetime', title: 'Lifetime', format: formatDuration },
    { id: 'cpu', title: 'CPU time', format: formatDuration },
];

/** @param {ArrayLike<number>} counts */
const sumOf = (counts) => Array.from(counts).reduce((sum, count) => sum + count, 0);

/** @param {typeof KINDS[0]} kind @param {Float64Array} counts @param {string} note */
function histogram({ id, title, format }, counts, note) {
    const from = Math.max(counts.findIndex(Boolean) - 1, 0),
        to = Math.min(counts.findLastIndex(Boolean) + 2, BUCKETS);
    const total = sumOf(counts),
        most = Math.max(...counts),
        labelEvery = Math.ceil((to - from) / 6);
    /** @param {number} bucket */
    const lowest = (bucket) => format(bucket && 2 ** (bucket - 1)).replace('.0', '');
    const bars = Array.from(counts.subarray(from, to), (count, i) => {
        const bucket = from + i,
            range = bucket ? `${lowest(bucket)} to under ${lowest(bucket + 1)}` : lowest(0);
        const bar = span('bar');
        bar.style.height = count ? `max(2px, ${(100 * count) / most}%)` : '0';
        return element(
            'div',
            { title: `${range}: ${plural(count, 'block')}, ${formatShare(count, total)}` },
            bar,
            i % labelEvery === 0 && bucket + labelEvery <= to && span('tick', lowest(bucket)),
        );
    });
    return element(
        'figure',
        { id: `histogram-${id}` },
        element(
            'figcaption',
            {},
            element('b', {}, title),
            span('dim', ` of ${plural(total, 'block')}${note}`),
        ),
        div('bars', ...bars),
    );
}

/** @param {Data} data @param {Uint8Array} chosen rows */
export function showHistograms(data, chosen) {
    const row = data.buckets('row'),
        slot = data.buckets('slot'),
        count = data.buckets('count');
    const all = new Float64Array(KINDS.length * BUCKETS);
    for (let i = 0; i < row.length; i++) if (chosen[row[i]]) all[slot[i]] += count[i];
    const counts = KINDS.map((_, kind) => all.subarray(kind * BUCKETS, (kind + 1) * BUCKETS));
    const alive = data.amounts('retained').blocks.reduce((sum, blocks, i) => sum + chosen[i] * blocks, 0);
    const notes = [
        ' ever allocated through it',
        alive >= 0.5 ? ` freed; ${formatCount(alive)} still alive` : ' freed',
        '',
    ];
    fill(
        byId('histograms'),
        ...KINDS.map((kind, i) => counts[i].some(Boolean) && histogram(kind, counts[i], notes[i])),
        !data.facts.hasTiming && div('dim', 'Record with timing=1 for lifetimes.'),
    );
}
