// The labels of the peak and the marks, as buttons in a few lanes along the top of the timeline.
import { button, fill } from './dom.js';
import { clipped } from './format.js';

/** @typedef {{id: string, text: string, x: number, chosen: boolean, choose?: () => void}} TimeLabel */

const LANES = 3,
    LANE_PX = 14,
    LABEL_GAP_PX = 4,
    LONGEST_LABEL = 24;

/** Earlier labels get the better places. One that fits nowhere is left out, unless it is the chosen one.
 * @param {HTMLElement} host @param {TimeLabel[]} labels @param {(text: string) => number} measure */
export function placeLabels(host, labels, measure) {
    /** @type {number[][][]} */
    const taken = Array.from({ length: LANES }, () => []);
    /** @param {TimeLabel} label @param {number} lanes */
    const place = ({ id, text, x, chosen, choose }, lanes) => {
        const shown = clipped(text, LONGEST_LABEL),
            width = measure(shown) + 2 * LABEL_GAP_PX;
        for (let lane = 0; lane < lanes; lane++) {
            const left = [x - width / 2, x - LABEL_GAP_PX, x - width + LABEL_GAP_PX].find(
                (from) =>
                    from >= 0 &&
                    from + width <= host.clientWidth &&
                    taken[lane].every(([start, end]) => from >= end || start >= from + width),
            );
            if (left === undefined) continue;
            taken[lane].push([left, left + width]);
            const made = button(shown, () => choose?.(), { id, title: text, disabled: !choose });
            made.ariaPressed = String(chosen);
            Object.assign(made.style, { left: `${left}px`, top: `${lane * LANE_PX}px`, width: `${width}px` });
            return made;
        }
        return false;
    };
    // The last lane waits for the chosen label, so that choosing one moves few others.
    const placed = labels.map((label) => place(label, LANES - 1));
    for (const wanted of [true, false])
        for (const [i, label] of labels.entries())
            if (label.chosen === wanted) placed[i] ||= place(label, LANES);
    fill(host, ...placed);
}
