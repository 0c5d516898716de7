// One flamegraph on a canvas. A transparent scrolling element lies over it and takes the mouse and the keys.
import { BoxPainter, LAYER_PX } from './box_painter.js';
import { div, element, freshContext } from './dom.js';
import { Layout } from './layout.js';

/** @import { Box } from './boxes.js' */
/** @import { Cell } from './layout.js' */
/** @import { Palette } from './palette.js' */
/** @import { Search } from './search.js' */

/** @typedef {object} GraphOwner
 * @property {Palette} palette
 * @property {(box: Box) => void} zoom
 * @property {(box: Box) => void} pick shows the box's function in the butterfly
 * @property {(box: Box | null, x: number, y: number, tapped: boolean) => void} point
 * @property {() => void} cross moves the keyboard to the butterfly's other wing
 */

const OUTLINED_PX = 5,
    LAYERS_AHEAD = 12,
    TRUNK_LAYERS_SHOWN = 4;

export class Graph {
    /** @param {HTMLElement} host @param {GraphOwner} owner */
    constructor(host, owner) {
        this.owner = owner;
        this.host = host;
        this.canvas = element('canvas', {});
        this.spacer = div('spacer');
        this.scroller = element(
            'div',
            { className: 'scroller', tabIndex: 0, role: 'application' },
            this.spacer,
        );
        this.scroller.ariaLabel = 'Flamegraph. Arrow keys move, Enter zooms in, Backspace zooms out.';
        host.append(this.canvas, this.scroller);
        this.upward = true;
        /** @type {Layout | null} */
        this.layout = null;
        /** @type {Cell | undefined} */
        this.cursor = undefined;
        /** @type {'mouse' | 'touch' | 'keys'} what was used last */
        this.device = 'mouse';
        /** @type {Search | null} */
        this.search = null;
        /** The function to outline wherever it occurs. */
        this.outlined = 0;
        this.drawnOffset = 0;
        this.listen();
    }

    listen() {
        const { scroller, owner } = this;
        scroller.onscroll = () => this.offset !== this.drawnOffset && this.draw();
        scroller.onpointerdown = scroller.onpointermove = (event) => {
            this.device = event.pointerType === 'touch' ? 'touch' : 'mouse';
            if (this.device === 'mouse') this.pointAt(this.cellUnder(event), event.clientX, event.clientY);
        };
        // A tapped box's details have buttons, and must outlast the move to one of them.
        scroller.onpointerleave = scroller.onblur = () =>
            this.device !== 'touch' && this.pointAt(undefined, 0, 0);
        scroller.onclick = scroller.oncontextmenu = (event) => {
            const cell = this.cellUnder(event);
            if (cell) event.preventDefault();
            if (event.type === 'click' && this.device === 'touch' && cell !== this.cursor)
                this.pointAt(cell, event.clientX, event.clientY);
            else if (cell && (event.type === 'contextmenu' || event.shiftKey)) owner.pick(cell.box);
            else if (cell) owner.zoom(cell.box);
        };
        scroller.onkeydown = (event) => {
            if (event.ctrlKey || event.metaKey || event.altKey || event.key === 'Shift') return;
            this.device = 'keys';
            if (this.press(event.key)) event.preventDefault();
        };
        new ResizeObserver(() => this.layout && this.show(this.layout.focus, this.upward)).observe(scroller);
    }

    /** @param {Box} focus @param {boolean} upward */
    show(focus, upward) {
        const moved = focus !== this.layout?.focus;
        const keyed = this.device === 'keys' && document.activeElement === this.scroller && this.cursor;
        const staysPut =
            String(focus.path()) === String(this.layout?.focus.path()) &&
            focus.key === this.layout?.focus.key;
        this.upward = upward;
        this.scroller.classList.toggle('upward', upward);
        if (moved || this.layout?.layers[0][0].width !== this.scroller.clientWidth) {
            this.layout = new Layout(focus, this.scroller.clientWidth);
            this.cursor = undefined;
            this.outlined = 0;
        }
        // Of what is held, the roots and the allocating functions say most.
        if (moved)
            this.scrollTo(
                focus.key || focus.parent || focus.selection.metric === 'held' ? 0 : this.pastTrunk(),
            );
        if (moved) this.limitHeight();
        if (keyed && staysPut && this.layout) this.moveTo(this.cursor ?? this.layout.cellLike(keyed.box));
        this.draw();
    }

    /** The offset at which a tall graph's first fork is near the edge, if the layers before it would fill
     * much of the view. */
    pastTrunk() {
        this.makeRoom(0);
        const { clientWidth, clientHeight } = this.scroller,
            layers = this.layout?.layers ?? [];
        const fork = layers.findIndex((cells) => cells.every(({ width }) => width < 0.9 * clientWidth));
        return fork * LAYER_PX > 0.45 * clientHeight ? (fork - TRUNK_LAYERS_SHOWN) * LAYER_PX : 0;
    }

    /** A shallow wing of the butterfly leaves its room to the other. */
    limitHeight() {
        const { layout } = this;
        if (!layout || layout.focus.parent) return;
        const height = layout.complete ? `${Math.max(layout.layers.length + 1, 4) * LAYER_PX}px` : 'none';
        this.host.style.setProperty('--wing-height', height);
    }

    /** How far the view is from the root's edge. */
    get offset() {
        return Math.abs(this.scroller.scrollTop);
    }

    /** @param {number} offset */
    scrollTo(offset) {
        this.makeRoom(offset);
        this.scroller.scrollTop = this.upward ? -offset : offset;
    }

    /** @param {number} offset */
    makeRoom(offset) {
        this.layout?.extend((offset + this.scroller.clientHeight) / LAYER_PX + LAYERS_AHEAD);
        this.spacer.style.height = `${(this.layout?.layers.length ?? 0) * LAYER_PX}px`;
    }

    /** @param {number} layer */
    topOf(layer) {
        const distance = layer * LAYER_PX - this.offset;
        return this.upward ? this.scroller.clientHeight - distance - LAYER_PX + 1 : distance;
    }

    /** @param {MouseEvent} event */
    cellUnder(event) {
        const { left, top } = this.scroller.getBoundingClientRect();
        const y = event.clientY - top,
            distance = this.upward ? this.scroller.clientHeight - y : y;
        return this.layout?.cellAt(Math.floor((distance + this.offset) / LAYER_PX), event.clientX - left);
    }

    /** @param {Cell | undefined} cell @param {number} x @param {number} y */
    pointAt(cell, x, y) {
        this.owner.point(cell?.box ?? null, x, y, this.device === 'touch');
        if (cell === this.cursor) return;
        this.cursor = cell;
        this.scroller.classList.toggle('pointing', Boolean(cell));
        this.outline(cell?.box.name ?? 0);
    }

    /** @param {number} name */
    outline(name) {
        this.outlined = name;
        this.draw();
    }

    /** Returns whether the key means something here. @param {string} key */
    press(key) {
        const { layout, cursor, owner } = this;
        if (!layout) return false;
        const from = cursor ?? layout.layers[layout.focusLayer][0];
        const outward = { ArrowUp: this.upward ? 1 : -1, ArrowDown: this.upward ? -1 : 1 }[key];
        const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (outward === -1 && !from.parent) {
            this.moveTo(from);
            owner.cross();
        } else if (outward) this.moveTo(layout.across(from, outward) ?? from);
        else if (sideways) this.moveTo(layout.beside(from, sideways) ?? from);
        else if (key === 'Enter') owner.zoom(from.box);
        else if (key === 'Backspace') owner.zoom(layout.focus.parent ?? layout.focus);
        else if (key === 'b') owner.pick(from.box);
        else return false;
        return true;
    }

    /** Takes the keyboard, on the zoomed box. */
    pointAtFocus() {
        this.device = 'keys';
        this.scroller.focus({ preventScroll: true });
        if (this.layout) this.moveTo(this.layout.layers[this.layout.focusLayer][0]);
    }

    /** Takes the keyboard from the other wing, whose root is the same function. */
    enter() {
        this.pointAtFocus();
        if (!this.layout?.focus.parent) this.press(this.upward ? 'ArrowUp' : 'ArrowDown');
    }

    /** @param {Cell} cell */
    moveTo(cell) {
        const near = cell.layer * LAYER_PX,
            far = near + 2 * LAYER_PX - this.scroller.clientHeight;
        this.scrollTo(Math.min(Math.max(this.offset, far), near));
        const { left, top } = this.scroller.getBoundingClientRect();
        this.pointAt(
            cell,
            left + cell.x + Math.min(cell.width / 2, 200),
            top + this.topOf(cell.layer) + LAYER_PX / 2,
        );
    }

    draw() {
        const {
            layout,
            scroller: { clientWidth, clientHeight },
        } = this;
        if (!layout || !clientHeight) return;
        this.makeRoom(this.offset);
        this.drawnOffset = this.offset;
        const context = freshContext(this.canvas, clientWidth, clientHeight);
        const painter = new BoxPainter(context, this.owner.palette, this.search);
        const last = Math.min(layout.layers.length, (this.offset + clientHeight) / LAYER_PX);
        for (let layer = Math.floor(this.offset / LAYER_PX); layer < last; layer++) {
            const top = this.topOf(layer);
            for (const cell of layout.layers[layer]) {
                const isNamed =
                    cell.box.name > 0 && cell.box.name === this.outlined && cell.width > OUTLINED_PX;
                painter.paint(cell, top, layer < layout.focusLayer, cell === this.cursor || isNamed);
            }
        }
        this.host.classList.toggle('more', last < layout.layers.length);
    }
}
