// Draws the boxes of one graph, with their names and figures.
import { themed } from './dom.js';
import { formatChange, widthFormat } from './format.js';

/** @import { Box } from './boxes.js' */
/** @import { Cell } from './layout.js' */
/** @import { Palette } from './palette.js' */
/** @import { Search } from './search.js' */

export const LAYER_PX = 19;
const PADDING_PX = 4,
    TRAIL_PX = 3;

/** Drops namespaces before it cuts, since the end of a qualified name says most.
 * @param {Box} box @param {number} room in characters */
function shortened({ key, label }, room) {
    if (label.length <= room) return label;
    if (key < 0) return `+${-key}`;
    let name = label;
    for (let scope; name.length >= room && (scope = /^(\w+|\(anonymous namespace\))::/.exec(name)); )
        name = name.slice(scope[0].length);
    return name.length < room ? `…${name}` : name.length > room ? `${name.slice(0, room - 1)}…` : name;
}

export class BoxPainter {
    /** @param {CanvasRenderingContext2D} context @param {Palette} palette @param {Search | null} search */
    constructor(context, palette, search) {
        this.context = context;
        this.palette = palette;
        this.search = search;
        context.font = `11.5px ${themed('code')}`;
        context.strokeStyle = themed('text');
        this.letterPx = context.measureText('m').width;
        this.ink = { text: themed('box-text'), match: themed('match'), trail: themed('part') };
    }

    /** @param {Cell} cell @param {number} top @param {boolean} isContext it lies before the zoomed box
     * @param {boolean} outlined */
    paint(cell, top, isContext, outlined) {
        const { context, search, ink } = this,
            { box } = cell;
        const left = Math.round(cell.x),
            width = Math.max(Math.round(cell.x + cell.width) - left - 1, 1);
        const lit = search?.isLit(box) ?? false;
        context.globalAlpha = isContext || (search && !lit) ? 0.4 : 1;
        context.fillStyle = lit && !box.selection.compared ? ink.match : this.palette.ofBox(box);
        context.fillRect(left, top, width, LAYER_PX - 1);
        context.globalAlpha = 1;
        if (search && !lit) this.paintTrail(cell, search, left, top, width);
        context.setLineDash(outlined || !cell.widened ? [] : [1, 2]);
        if (outlined || (cell.widened && width > 2 * PADDING_PX))
            context.strokeRect(left + 0.5, top + 0.5, width - 1, LAYER_PX - 2);
        this.paintText(box, left, top, width);
    }

    /** Leads the eye to matches that are too narrow to see.
     * @param {Cell} cell @param {Search} search @param {number} left @param {number} top
     * @param {number} width */
    paintTrail(cell, search, left, top, width) {
        const { context, ink } = this,
            share = search.shareIn(cell.box);
        if (!(share > 0)) return;
        for (let { parent } = cell; parent; { parent } = parent) if (search.names[parent.box.name]) return;
        const gathered = cell.box.key < 0;
        context.fillStyle = gathered ? ink.match : ink.trail;
        if (gathered) context.fillRect(left, top, width, LAYER_PX - 1);
        else
            context.fillRect(left, top + LAYER_PX - 3, Math.min(Math.max(share * width, TRAIL_PX), width), 2);
    }

    /** Text is never faded, whatever its box is.
     * @param {Box} box @param {number} left @param {number} top @param {number} width */
    paintText(box, left, top, width) {
        const { context, letterPx } = this,
            room = Math.floor((width - 2 * PADDING_PX) / letterPx);
        if (room < 4) return;
        const name = shortened(box, room),
            middle = top + LAYER_PX / 2,
            format = widthFormat(box.selection);
        context.fillStyle = this.ink.text;
        context.fillText(name, left + PADDING_PX, middle, width - 2 * PADDING_PX);
        const figure = box.selection.compared
            ? formatChange(box.value - box.base, format)
            : format(box.value);
        if (name.length + figure.length + 2 > room) return;
        context.globalAlpha = 0.8;
        context.fillText(figure, left + width - PADDING_PX - figure.length * letterPx, middle);
    }
}
