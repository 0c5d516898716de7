// The figures of the box that the mouse or the keyboard is on.
import { byId, div, element, fill, span } from './dom.js';
import { formatChange, formatCount, formatExact, formatShare, sizeFormat, widthFormat } from './format.js';
import { MERGED_NAME } from './data.js';

/** @import { Box } from './boxes.js' */
/** @import { FunctionTotals } from './functions.js' */

const LONGEST_NAME = 600,
    TOOLTIP_GAP_PX = 14;

/** @param {Box} box */
function whereabouts({ key, label, frame, frameCount, selection: { data } }) {
    if (key < 0) return ['Frames too narrow to draw. Click to spread them out.'];
    if (label === MERGED_NAME)
        return ['Small stacks, merged to keep this file small. The command line has them all.'];
    if (!key) return [];
    const place = data.place(frame),
        module = data.paths[data.frames.module[frame]];
    return [
        place && frameCount > 1 ? `${place}, the heaviest of ${frameCount} call sites` : place,
        data.frames.inlined[frame] ? `inlined, in ${module}` : module,
    ].filter(Boolean);
}

/** @param {Box} box @param {FunctionTotals} functions @returns {[string, string, string][]} */
function figuresOf(box, functions) {
    const { selection } = box,
        { metric } = selection;
    const [own, base] = box.amounts(),
        size = sizeFormat(metric),
        width = widthFormat(selection);
    /** @param {number} value */
    const exact = (value) => formatExact(metric, value);
    /** @type {[string, string, string][]} */
    const lines = [[metric === 'cpu' ? 'Time' : 'Bytes', size(own.bytes), exact(own.bytes)]];
    const ends = selection.interval([own, base]);
    /** @type {[string, string, string][]} */
    const interval = selection.exact
        ? []
        : [['95% interval', ends.map(size).join(' to '), ends.map(exact).join(' to ')]];
    if (!selection.compared) lines.push(...interval);
    lines.push(['Blocks', formatCount(own.blocks), own.blocks ? `${size(own.bytes / own.blocks)} each` : '']);
    if (selection.compared) {
        const change = own.bytes - base.bytes;
        lines.push(['Base', size(base.bytes), exact(base.bytes)]);
        lines.push(['Change', formatChange(change, size), formatChange(change, exact)], ...interval);
        lines.push(['Change in blocks', formatChange(own.blocks - base.blocks, formatCount), '']);
        if (selection.isNoise([own, base])) lines.push(['Verdict', 'within noise', '']);
        return lines;
    }
    lines.push(['Share', formatShare(box.value, selection.total), '']);
    if (box.key > 0) {
        const total = functions.figure('total', box.key),
            self = functions.figure('self', box.key);
        lines.push(['In all stacks', width(total), `self ${width(self)}`]);
    }
    return lines;
}

export class Tooltip {
    constructor() {
        this.host = byId('tooltip');
        /** @type {Box | null} */
        this.box = null;
    }

    hide() {
        this.host.hidden = true;
        this.box = null;
    }

    /** @param {Box} box @param {FunctionTotals} functions @param {number} x @param {number} y */
    show(box, functions, x, y) {
        const { host } = this;
        if (box !== this.box) {
            const name = box.label.length > LONGEST_NAME ? `${box.label.slice(0, LONGEST_NAME)}…` : box.label;
            const lines = figuresOf(box, functions).map(([title, figure, detail]) =>
                div('line', span('dim', title), element('b', {}, figure), span('dim', detail)),
            );
            fill(
                host,
                div('name', name),
                ...whereabouts(box).map((text) => div('place', text)),
                div('figures', ...lines),
            );
        }
        this.box = box;
        host.hidden = false;
        const below = y + TOOLTIP_GAP_PX + host.offsetHeight < innerHeight;
        const left = Math.max(0, Math.min(x + TOOLTIP_GAP_PX, innerWidth - host.offsetWidth - 8));
        const top = below ? y + TOOLTIP_GAP_PX : Math.max(0, y - TOOLTIP_GAP_PX - host.offsetHeight);
        host.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
    }
}
