// Where boxes go: one layer after another from the zoomed box, and only as far as anyone has looked.
import { SELF_KEY } from './boxes.js';

/** @import { Box } from './boxes.js' */

/** `widened` marks a box that is drawn wider than its figure, so that it can be reached.
 * @typedef {{box: Box, x: number, width: number, layer: number, parent?: Cell, widened?: boolean}} Cell */

const NARROWEST_PX = 2;

/** The least widths: of `other` and `self` next to a chosen function, of `other` further out, and of any
 * other box that must be shown. */
const LABELLED_PX = 38,
    SLIVER_PX = 3,
    SPREAD_PX = 6;

/** How many of the zoomed box's ancestors stay in sight. */
const CONTEXT_LAYERS = 2;

export class Layout {
    /** @param {Box} focus @param {number} width */
    constructor(focus, width) {
        this.focus = focus;
        /** @type {Cell[][]} */
        this.layers = [];
        for (const [layer, box] of focus
            .lineage()
            .slice(-CONTEXT_LAYERS - 1)
            .entries())
            this.layers.push([{ box, x: 0, width, layer, parent: this.layers.at(-1)?.[0] }]);
        this.focusLayer = this.layers.length - 1;
        this.complete = false;
    }

    /** Lays out that many layers, if there are so many. @param {number} count */
    extend(count) {
        while (!this.complete && this.layers.length < count) {
            /** @type {Cell[]} */
            const next = [];
            for (const cell of this.layers[this.layers.length - 1])
                if (cell.box === this.focus) this.placeFirstLayer(cell, next);
                else if (cell.box.key >= 0) this.placeChildren(cell, next);
            if (next.length) this.layers.push(next);
            else this.complete = true;
        }
    }

    /** The children to draw. Those too narrow to see become one box, after the others.
     * @param {Cell} cell @param {number} [leastShown] */
    childrenOf({ box, width }, leastShown = 0) {
        const callees = box.children.filter((child) => child.width > 0 && child.key !== SELF_KEY);
        const narrow = callees.filter((child) => child.width * width < NARROWEST_PX * box.width).length;
        const gathered = narrow < callees.length ? narrow : Math.max(narrow - leastShown, 0);
        const other = gathered ? box.gatherSmallest(gathered) : null,
            hidden = new Set(other?.children);
        const shown = box.children.filter((child) => child.width > 0 && !hidden.has(child));
        return other ? [...shown, other] : shown;
    }

    /** Nothing here may be out of reach, so the wide boxes give up a little. @param {Cell} parent
     * @param {Cell[]} out */
    placeFirstLayer(parent, out) {
        const { box: focus, layer } = parent,
            scale = parent.width / focus.width;
        const boxes = this.childrenOf(parent, focus.key < 0 ? Math.ceil(parent.width / SPREAD_PX / 2) : 0);
        const floors = boxes.map(({ name, width }) => {
            const least = !name
                ? focus.key
                    ? LABELLED_PX
                    : SPREAD_PX
                : width * scale < NARROWEST_PX
                  ? SPREAD_PX
                  : 0;
            return width * scale < least ? least : 0;
        });
        const room = floors.reduce((left, floor) => left - floor, parent.width),
            wanted = boxes.reduce((sum, { width }, i) => (floors[i] ? sum : sum + width), 0);
        let x = 0;
        for (const [i, box] of boxes.entries()) {
            const width = floors[i] || box.width * Math.min(scale, room / wanted);
            out.push({ box, x, width, layer: layer + 1, parent, widened: floors[i] > 0 });
            x += width;
        }
    }

    /** A sliver for `other` covers its neighbour's edge: to make room in every layer would bend deep stacks.
     * @param {Cell} parent @param {Cell[]} out */
    placeChildren(parent, out) {
        const scale = parent.width / parent.box.width,
            layer = parent.layer + 1;
        let { x } = parent;
        for (const box of this.childrenOf(parent)) {
            const width = box.width * scale;
            if (box.key < 0 && width < SLIVER_PX && parent.width >= 8 * SLIVER_PX) {
                const left = Math.min(x, parent.x + parent.width - SLIVER_PX);
                out.push({ box, x: left, width: SLIVER_PX, layer, parent });
            } else if (box.key >= 0 || width >= NARROWEST_PX) out.push({ box, x, width, layer, parent });
            x += width;
        }
    }

    /** @param {number} layer @param {number} x */
    cellAt(layer, x) {
        return this.layers[layer]?.findLast((cell) => cell.x <= x && x < cell.x + cell.width);
    }

    /** @param {Cell} cell */
    cellsAbove(cell) {
        this.extend(cell.layer + 2);
        return (this.layers[cell.layer + 1] ?? []).filter(({ parent }) => parent === cell);
    }

    /** The widest child (+1), or the parent (-1). @param {Cell} cell @param {number} way */
    across(cell, way) {
        return way < 0 ? cell.parent : this.cellsAbove(cell).sort((a, b) => b.width - a.width)[0];
    }

    /** @param {Cell} cell @param {number} way */
    beside(cell, way) {
        const layer = this.layers[cell.layer];
        return layer[layer.indexOf(cell) + way];
    }

    /** The cell of a box from another layout, or the nearest to it. @param {Box} box */
    cellLike(box) {
        let cell = this.layers[this.focusLayer][0];
        for (const key of box.path().slice(this.focus.path().length)) {
            const next = this.cellsAbove(cell).find((each) => each.box.key === key);
            if (!next) break;
            cell = next;
        }
        return cell;
    }
}
