// Where boxes go: one layer after another from the zoomed box, and only as far as anyone has looked.

/** @import { Box } from './boxes.js' */

/** @typedef {{box: Box, x: number, width: number, layer: number}} Cell */

const NARROWEST_PX = 2;

/** How many of the zoomed box's ancestors stay in sight. */
const CONTEXT_LAYERS = 2;

export class Layout {
    /** @param {Box} focus @param {number} width */
    constructor(focus, width) {
        this.focus = focus;
        this.scale = width / focus.width;
        /** @type {Cell[][]} */
        this.layers = focus
            .lineage()
            .slice(-CONTEXT_LAYERS - 1)
            .map((box, layer) => [{ box, x: 0, width, layer }]);
        this.focusLayer = this.layers.length - 1;
        this.complete = false;
    }

    /** Lays out that many layers, if there are so many. @param {number} count */
    extend(count) {
        while (!this.complete && this.layers.length < count) {
            /** @type {Cell[]} */
            const next = [];
            for (const cell of this.layers[this.layers.length - 1]) this.placeChildren(cell, next);
            if (next.length) this.layers.push(next);
            else this.complete = true;
        }
    }

    /** Children too narrow to see become one box, after the others. @param {Cell} cell @param {Cell[]} out */
    placeChildren({ box, x, layer }, out) {
        if (box.key < 0 && box !== this.focus) return;
        const wide = [],
            small = [];
        for (const child of box.children) {
            if (child.width * this.scale >= NARROWEST_PX) wide.push(child);
            else if (child.width > 0) small.push(child);
        }
        if (small.length > 1) wide.push(box.gather(small));
        for (const child of wide) {
            const width = child.width * this.scale;
            if (width >= NARROWEST_PX) out.push({ box: child, x, width, layer: layer + 1 });
            x += width;
        }
    }

    /** @param {number} layer @param {number} x */
    cellAt(layer, x) {
        return this.layers[layer]?.find((cell) => cell.x <= x && x < cell.x + cell.width);
    }

    /** The widest child (+1), or the parent (-1). @param {Cell} cell @param {number} way */
    across(cell, way) {
        if (way < 0) return this.cellAt(cell.layer - 1, cell.x + cell.width / 2);
        this.extend(cell.layer + 2);
        const under = (this.layers[cell.layer + 1] ?? []).filter(
            ({ x, width }) => cell.x < x + width / 2 && x + width / 2 < cell.x + cell.width,
        );
        return under.sort((a, b) => b.width - a.width)[0];
    }

    /** @param {Cell} cell @param {number} way */
    beside(cell, way) {
        const layer = this.layers[cell.layer];
        return layer[layer.indexOf(cell) + way];
    }
}
