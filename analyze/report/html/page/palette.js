// Colours. A module or a language has a hue. A function's name varies it so that neighbours stand apart.
// A change runs from blue to vermilion, which every common kind of colour blindness tells apart.
import { isDark } from './dom.js';
import { holderKind } from './snapshot.js';

/** @import { Data } from './data.js' */
/** @import { Box } from './boxes.js' */
/** @import { Selection } from './selection.js' */
/** @import { HolderKind } from './snapshot.js' */

const MODULE_HUES = [62, 240, 150, 305, 100, 195, 15, 272, 125];
/** Beside a language, native code keeps to warm hues. */
const NATIVE_HUES = [62, 15, 95, 40];
const LANGUAGE_HUES = new Map([
    ['Python', 150],
    ['Python libraries', 235],
    ['Ruby', 330],
    ['Ruby libraries', 280],
    ['Generated code', 190],
]);
/** @type {Record<HolderKind, number>} */
const HOLDER_HUES = { root: 255, block: 175, shared: 105, leaked: 20 };
const GREW_HUE = 35,
    SHRANK_HUE = 250;

/** From 0 to 1. @param {string} text */
function scatter(text) {
    let hash = text.length;
    for (let i = 0; i < Math.min(text.length, 64); i++)
        hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
    return (hash >>> 29) / 7;
}

export class Palette {
    /** @param {Data} data */
    constructor(data) {
        this.data = data;
        const frameCounts = new Float64Array(data.paths.length);
        for (const module of data.frames.module) frameCounts[module]++;
        const modules = [...frameCounts.keys()].filter((module) => module && frameCounts[module]);
        modules.sort((a, b) => frameCounts[b] - frameCounts[a]);
        const native = modules.filter((module) => !LANGUAGE_HUES.has(data.paths[module]));
        const hues = native.length < modules.length ? NATIVE_HUES : MODULE_HUES;
        this.hues = new Map(modules.map((module) => [module, LANGUAGE_HUES.get(data.paths[module])]));
        native.forEach((module, rank) => this.hues.set(module, hues[rank % hues.length]));
        this.dark = isDark();
    }

    refresh() {
        this.dark = isDark();
    }

    /** @param {number} module @param {number} [variation] from 0 to 1 */
    ofModule(module, variation = 0.5) {
        return this.ofHue(this.hues.get(module), variation);
    }

    /** @param {HolderKind} kind @param {number} [variation] */
    ofHolder(kind, variation = 0.5) {
        return this.ofHue(HOLDER_HUES[kind], variation);
    }

    /** @param {Selection} selection @param {number} frame @param {number} [variation] */
    ofFrame(selection, frame, variation) {
        const { name, module } = this.data.frames;
        return selection.ofHolders
            ? this.ofHolder(holderKind(selection, name[frame]), variation)
            : this.ofModule(module[frame], variation);
    }

    /** @param {number | undefined} hue none for grey @param {number} variation */
    ofHue(hue, variation) {
        const lightness = (this.dark ? 0.42 : 0.8) + 0.07 * variation;
        if (hue === undefined) return `oklch(${lightness} 0.01 260)`;
        return `oklch(${lightness} ${this.dark ? 0.075 : 0.095} ${hue + 16 * (variation - 0.5)})`;
    }

    /** @param {number} change from -1, all gone, to 1, all new */
    ofChange(change) {
        const strength = change === 0 ? 0 : 0.15 + (0.85 * Math.ceil(16 * Math.abs(change))) / 16;
        const lightness = this.dark ? 0.35 + 0.17 * strength : 0.91 - 0.2 * strength;
        return `oklch(${lightness} ${0.15 * strength} ${change > 0 ? GREW_HUE : SHRANK_HUE})`;
    }

    /** @param {Box} box */
    ofBox(box) {
        if (box.selection.compared) return this.ofChange(box.change);
        if (!box.name) return this.ofModule(0, this.dark ? -0.8 : 1.4);
        return this.ofFrame(box.selection, box.frame, scatter(box.label));
    }
}
