// The words around the graphs of holders: what the colours mean, and what each graph is narrowed to.
import { button, byId, element, fill, span, swatch } from './dom.js';
import { HOLDER_KINDS } from './snapshot.js';

/** @import { Holders } from './holders.js' */
/** @import { Palette } from './palette.js' */
/** @import { Selection } from './selection.js' */
/** @import { HolderKind } from './snapshot.js' */

const LONGEST_PATH = 60;

/** In a comparison colours are changes, which the footer explains.
 * @param {Selection} selection @param {Palette} palette */
export function showHolderKey({ ofHolders, compared }, palette) {
    const keys = Object.entries(ofHolders ? HOLDER_KINDS : {}).map(([kind, [name, meaning]]) =>
        span(
            '',
            !compared && swatch(palette.ofHolder(/** @type {HolderKind} */ (kind))),
            name,
            span('dim', `: ${meaning}`),
        ),
    );
    fill(byId('holder-key'), ...keys);
}

/** A long path loses its middle, since its last step is what was clicked.
 * @param {string} id @param {string} lead @param {string[]} steps @param {string} joint
 * @param {() => void} clear */
function filterButton(id, lead, steps, joint, clear) {
    const names = steps.join(joint),
        isLong = steps.length > 2 && names.length > LONGEST_PATH;
    const made = button('', clear, { id, className: 'filter', title: `${lead} ${names}. Click to clear.` });
    made.append(
        span('', `${lead} `, span('name', isLong ? [steps[0], '…', steps.at(-1)].join(joint) : names)),
    );
    return made;
}

/** @param {State} state @param {Holders} holders @param {Update} update */
export function showPaneTitles({ under }, { holder, stack }, update) {
    const [holders, callers] = [holder, stack].map((box) =>
        box
            .lineage()
            .slice(1)
            .map(({ label }) => label),
    );
    const isWhole = !under && !callers.length;
    fill(
        byId('paths-title'),
        element('b', {}, 'Holders'),
        isWhole && span('dim', 'Width is what would be freed if that holder let go'),
        under !== '' &&
            filterButton('clear-under', 'of blocks allocated under', [under], '', () =>
                update({ under: '' }),
            ),
        callers.length > 0 &&
            filterButton('clear-stack', 'of blocks from', callers, ' < ', () => update({ zoomStacks: [] })),
    );
    fill(
        byId('stacks-title'),
        element('b', {}, 'Allocation stacks'),
        holders.length > 0
            ? filterButton('clear-holder', 'of what is held by', holders, ' > ', () => update({ zoom: [] }))
            : span('dim', 'From the allocating function, with its callers below'),
    );
}
