// The 95% interval, as profile/amount.c works it out. The browser tests hold the two to the same bytes.

const NORMAL_975 = 1.959963984540054;
const NOISE = 1e-4;

/** By Wilson and Hilferty. @param {number} mean @param {number} variance @param {number} normalQuantile */
function gammaQuantile(mean, variance, normalQuantile) {
    if (mean <= 0) return 0;
    const spread = variance / (9 * mean * mean);
    const root = Math.max(1 - spread + normalQuantile * Math.sqrt(spread), 0);
    return mean * root * root * root;
}

/** @param {Amount} amount @param {Heap} heap @param {Metric} metric */
export function amountInterval({ bytes, seen, variance }, heap, metric) {
    if (heap.exact) return [bytes, bytes];
    const guessed = Math.max(bytes - seen, 0),
        more = metric === 'cpu' ? heap.unseenNs : heap.unseenBytes;
    const high = Math.max(bytes, seen + gammaQuantile(guessed + more, variance + more * more, NORMAL_975)),
        isHeld = metric === 'retained' || metric === 'peak';
    return [
        Math.min(bytes, seen + gammaQuantile(guessed, variance, -NORMAL_975)),
        isHeld && heap.mostBytes > 0 && heap.mostBytes >= bytes ? Math.min(high, heap.mostBytes) : high,
    ];
}

/** Weights that came and went leave rounding errors, which this takes out as mt_amount_cleaned() does.
 * @param {AmountColumns} columns */
export function cleanAmounts({ bytes, blocks, seen, variance, samples }) {
    for (let row = 0; row < bytes.length; row++) {
        if (samples[row] === 0) bytes[row] = blocks[row] = seen[row] = 0;
        if (blocks[row] - samples[row] < NOISE * NOISE) blocks[row] = samples[row];
        if (bytes[row] - seen[row] < NOISE) {
            bytes[row] = seen[row];
            variance[row] = 0;
        }
        variance[row] = Math.max(variance[row], 0);
    }
}

/** The chosen heap as the chosen pid alone used it, which is how --pid sees it.
 * @param {Facts} facts @param {State} state @returns {Heap} */
export function chosenHeap({ heaps, processes }, { heap, pid }) {
    if (!pid) return heaps[heap];
    const { name } = heaps[heap];
    const parts = processes
        .flatMap((process) => (process.pid === pid ? process.heaps : []))
        .filter((part) => part.name === name);
    return {
        name,
        used: parts.some((part) => part.used),
        exact: parts.every((part) => part.exact),
        unseenBytes: Math.max(0, ...parts.map((part) => part.unseenBytes)),
        unseenNs: Math.max(0, ...parts.map((part) => part.unseenNs)),
        mostBytes: parts.reduce((sum, part) => sum + part.mostBytes, 0),
        peakNs: parts.at(-1)?.peakNs ?? 0,
    };
}
