// Which function the butterfly shows. Once it is chosen it stays, even where it holds nothing.
import { isNameKey } from './boxes.js';

/** @import { Data } from './data.js' */
/** @import { FunctionTotals } from './functions.js' */
/** @import { Search } from './search.js' */

/** 0 if there is none. @param {FunctionTotals} functions @param {Uint8Array | null} [wanted] */
export const heaviestFunction = (functions, wanted = null) =>
    functions.ranked('self', wanted).find((name) => functions.width(name) > 0) ?? 0;

/** The function that a search is for. @param {string} text @param {Search} search
 * @param {FunctionTotals} functions */
function searchedFunction(text, search, functions) {
    const exact = functions.selection.data.names.indexOf(text);
    if (exact > 0) return exact;
    const [largest] = functions.ranked('total', search.names);
    if (largest) return largest;
    const absent = search.names.indexOf(1);
    return absent > 0 && (search.style || !search.total)
        ? absent
        : heaviestFunction(functions, search.listedNames());
}

/** The function that the reader has in mind on opening the butterfly.
 * @param {State} state @param {FunctionTotals} functions @param {Search | null} search
 * @param {boolean} searchedLast the search is newer than the zoom */
export function intendedFunction(state, functions, search, searchedLast) {
    const { names } = functions.selection.data;
    const zoomed = state.zoom.findLast(isNameKey) ?? 0,
        searched = search ? searchedFunction(state.search, search, functions) : 0;
    const earlier = names.indexOf(state.fn);
    const name =
        (searchedLast && searched) || zoomed || searched || (functions.width(earlier) > 0 && earlier);
    return names[name || heaviestFunction(functions)] ?? '';
}

/** The names that a function has in one style of stacks: "f" may be "f(int)" and "f(char)".
 * @param {Data} data @param {string} label @param {StackStyle} style */
export function namesInStyle(data, label, style) {
    const { names, frames } = data,
        name = names.indexOf(label),
        tree = data.tree(style);
    if (name <= 0) return [];
    if (tree.name.includes(name)) return [label];
    /** @param {number} frame */
    const site = (frame) => `${frames.module[frame]} ${frames.file[frame]} ${frames.line[frame]}`;
    const sites = new Set([...frames.name.keys()].filter((frame) => frames.name[frame] === name).map(site));
    /** @param {string} short @param {string} full */
    const shortens = (short, full) => {
        const words = new Set(full.split(/\W+/));
        return short.split(/\W+/).every((word) => !word || words.has(word));
    };
    const found = [...new Set(tree.frame)]
        .filter((frame) => frame && sites.has(site(frame)))
        .map((frame) => names[frames.name[frame]]);
    return [...new Set(found)].filter((other) =>
        style === 'raw' ? shortens(label, other) : shortens(other, label),
    );
}
