// The figures of the box that the mouse, a finger or the keyboard is on.
import { MERGED_NAME } from './data.js';
import { button, byId, div, element, fill, span } from './dom.js';
import { clipped, formatChange, formatCount, formatExact, formatShare, plural } from './format.js';
import { sizeFormat, widthFormat } from './format.js';
import { HOLDER_KINDS, holderKind } from './snapshot.js';

/** @import { Box } from './boxes.js' */
/** @import { FunctionTotals } from './functions.js' */

/** @typedef {Record<'zoom' | 'pick', (box: Box) => void>} BoxActions */

const LONGEST_NAME = 600,
    MOST_LINES = 5,
    TOOLTIP_GAP_PX = 14;

/** Each source line with its own part of the box, if there are several. @param {Box} box */
function sourceLines({ lines, frame, selection }) {
    const { data } = selection,
        format = widthFormat(selection);
    const held = lines.filter(({ weight }) => weight > 0),
        rest = held.splice(MOST_LINES);
    if (held.length < 2) return [data.place(frame)];
    const restWeight = rest.reduce((sum, { weight }) => sum + weight, 0);
    return [
        ...held.map((line) => `${format(line.weight)} at ${data.place(line.frame) || 'an unknown line'}`),
        rest.length ? `${format(restWeight)} at ${plural(rest.length, 'more line')}` : '',
    ];
}

/** @param {Box} box */
function whereabouts(box) {
    const { key, label, frame } = box,
        { data } = box.selection;
    if (key < 0) return ['Frames too narrow to draw. Zoom in to spread them out.'];
    if (label === MERGED_NAME)
        return ['Small stacks, merged to keep this file small. The command line has them all.'];
    if (!key) return [];
    if (box.selection.ofHolders) {
        if (!box.name) return [`What ${box.parent?.label} takes itself`];
        const kind = holderKind(box.selection, box.name),
            places = sourceLines(box).filter(Boolean);
        if (kind === 'shared') return [HOLDER_KINDS[kind].join(': '), '--why FUNCTION names those roots.'];
        if (kind !== 'block') return [HOLDER_KINDS[kind].join(': ')];
        return places.length === 1 ? [`allocated at ${places[0]}`] : places;
    }
    const module = data.paths[data.frames.module[frame]];
    return [
        box.name ? '' : `What ${box.parent?.label} allocates itself`,
        ...sourceLines(box),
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
    if (box.name) {
        const total = functions.figure('total', box.key),
            self = functions.figure('self', box.key);
        lines.push([
            selection.ofHolders ? 'In all paths' : 'In all stacks',
            width(total),
            `self ${width(self)}`,
        ]);
    }
    return lines;
}

export class Tooltip {
    constructor() {
        this.host = byId('tooltip');
        /** @type {Box | null} */
        this.box = null;
        addEventListener('pointerdown', ({ target, pointerType }) => {
            const isOutside = target instanceof Element && !target.closest('#tooltip, .scroller');
            if (pointerType === 'touch' && isOutside) this.hide();
        });
    }

    hide() {
        this.host.hidden = true;
        this.box = null;
    }

    /** @param {Box} box @param {FunctionTotals} functions @param {number} x @param {number} y
     * @param {BoxActions | null} actions to offer as buttons, since a finger has no other clicks */
    show(box, functions, x, y, actions) {
        const { host } = this;
        if (box !== this.box || actions) {
            const lines = figuresOf(box, functions).map(([title, figure, detail]) =>
                div('line', span('dim', title), element('b', {}, figure), span('dim', detail)),
            );
            fill(
                host,
                div('name', clipped(box.label, LONGEST_NAME)),
                ...whereabouts(box).map((text) => div('place', text)),
                div('figures', ...lines),
                actions !== null &&
                    div(
                        'offers',
                        button('Zoom', () => actions.zoom(box)),
                        box.name > 0 &&
                            button(box.selection.byOrigin ? 'In any stack' : 'Butterfly', () =>
                                actions.pick(box),
                            ),
                        button('Close', () => this.hide()),
                    ),
            );
        }
        this.box = box;
        host.hidden = false;
        const below = y + TOOLTIP_GAP_PX + host.offsetHeight < innerHeight;
        const left = Math.max(
            0,
            Math.min(x + TOOLTIP_GAP_PX, document.documentElement.clientWidth - host.offsetWidth - 8),
        );
        const top = below ? y + TOOLTIP_GAP_PX : Math.max(0, y - TOOLTIP_GAP_PX - host.offsetHeight);
        host.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
    }
}
