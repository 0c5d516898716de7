// Around the graph: the way back out of a zoom, and what the colours mean.
import { isNameKey } from './boxes.js';
import { button, byId, fill, span, swatch } from './dom.js';
import { formatShare } from './format.js';
import { MERGED_NAME } from './data.js';

/** @import { Box } from './boxes.js' */
/** @import { FunctionTotals } from './functions.js' */
/** @import { Palette } from './palette.js' */

const LAST_CRUMBS = 5,
    MOST_MODULES = 6;

/** @param {Box} focus @param {number[]} path that was asked for @param {(box: Box) => void} zoom
 * @param {string} id of the element to fill @param {string} clicks what they do */
export function showCrumbs(focus, path, zoom, id, clicks) {
    const boxes = focus.lineage(),
        skipped = boxes.splice(1, Math.max(boxes.length - 1 - LAST_CRUMBS, 0));
    const crumbs = boxes.map((box) => button(box.label, () => zoom(box), { title: box.label }));
    const middle = skipped.at(-1);
    if (middle)
        crumbs.splice(
            1,
            0,
            button(`${skipped.length} more`, () => zoom(middle), { title: middle.label }),
        );
    const { data, width } = focus.selection;
    const wanted = data.names[path.slice(focus.path().length).findLast(isNameKey) ?? 0];
    const hint = matchMedia('(hover: none)').matches ? 'Tap a frame for details' : clicks;
    fill(
        byId(id),
        ...crumbs,
        Boolean(wanted) && span('urgent', `${wanted} holds nothing here`),
        span('dim', focus.parent || focus.key ? formatShare(focus.width, width) : hint),
    );
}

/** @param {FunctionTotals} functions @param {Palette} palette @returns {[string, string][]} */
function moduleKeys(functions, palette) {
    const { data } = functions.selection;
    /** @type {Map<number, number>} */
    const weights = new Map();
    for (const name of functions.present) {
        const module = data.frames.module[functions.frame[name]];
        if (module) weights.set(module, (weights.get(module) ?? 0) + functions.figure('total', name));
    }
    return [...weights]
        .sort((a, b) => b[1] - a[1])
        .slice(0, MOST_MODULES)
        .map(([module]) => [palette.ofModule(module), data.paths[module]]);
}

/** @param {FunctionTotals} functions @param {FunctionTotals} stacks those that have modules
 * @param {Palette} palette */
export function showLegend(functions, stacks, palette) {
    const { selection } = functions;
    const keys = selection.compared
        ? ['gone', 'shrank', selection.exact ? 'same' : 'within noise', 'grew', 'new'].map((word, i) => [
              palette.ofChange(i / 2 - 1),
              word,
          ])
        : moduleKeys(stacks, palette);
    const name = selection.data.names.indexOf(MERGED_NAME),
        merged = Math.max(functions.total[0][name], stacks.total[0][name]);
    fill(
        byId('legend'),
        ...keys.map(([colour, text]) => span('', swatch(colour), text)),
        merged > 0 &&
            span(
                'merged',
                `${formatShare(merged, selection.total)} is in small stacks, cut at ${MERGED_NAME}; ` +
                    'figures by function leave out the frames that it stands for',
            ),
    );
}
