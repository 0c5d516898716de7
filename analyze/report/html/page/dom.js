// Elements are made from text and never from markup, so a name from the traced program stays a name.
import { formatCount } from './format.js';

const ITEMS_AT_ONCE = 50;

/** @param {string} id */
export function byId(id) {
    const found = document.getElementById(id);
    if (!found) throw new Error(`the page has no element ${id}`);
    return found;
}

/** @typedef {Node | string | false} Child */

/** @param {Element} parent @param {Child[]} children false ones are left out */
export function fill(parent, ...children) {
    parent.replaceChildren(...children.filter((child) => child !== false));
}

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Child[]} children */
export function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    fill(made, ...children);
    return made;
}

/** @param {string} className @param {Child[]} children */
export const span = (className, ...children) => element('span', { className }, ...children);

/** @param {string} className @param {Child[]} children */
export const div = (className, ...children) => element('div', { className }, ...children);

/** @param {string} text @param {() => void} onclick @param {Partial<HTMLButtonElement>} [properties] */
export const button = (text, onclick, properties) => element('button', { onclick, ...properties }, text);

/** @param {string} colour */
export function swatch(colour) {
    const made = span('swatch');
    made.style.background = colour;
    return made;
}

export function isDark() {
    const chosen = document.documentElement.dataset.theme;
    return chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
}

/** A colour or font that theme.css defines, in a form that a canvas takes. @param {string} name */
export function themed(name) {
    const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
    return /light-dark\((.*),(.*)\)/.exec(value)?.[isDark() ? 2 : 1] ?? value;
}

/** Clears a canvas and makes it sharp at that size.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function freshContext(canvas, width, height) {
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) {
        Object.assign(canvas, { width: across, height: down });
        Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = 'middle';
    return context;
}

/** Runs something that replaces or hides elements. If the one with the keyboard's focus goes, its successor
 * with the same id gets the focus, or else `refocus` gives it to another.
 * @param {() => void} redraw @param {() => void} refocus */
export function keepingFocus(redraw, refocus) {
    const before = document.activeElement;
    redraw();
    /** @param {Element | null} node */
    const isUsable = (node) =>
        node !== null && node.getClientRects().length > 0 && !node.matches(':disabled');
    if (!before || isUsable(before)) return;
    const successor = before.id ? document.getElementById(before.id) : null;
    if (isUsable(successor)) successor?.focus({ preventScroll: true });
    else refocus();
}

/** Appends the first few, and puts a button for the next into `tail`.
 * @template T @param {HTMLElement} host @param {T[]} items @param {(item: T) => HTMLElement} make
 * @returns {HTMLElement | undefined} the first that it made */
export function appendSome(host, items, make, tail = host) {
    const made = items.slice(0, ITEMS_AT_ONCE).map(make),
        rest = items.slice(ITEMS_AT_ONCE);
    host.append(...made);
    const showMore = () => {
        more.remove();
        /** @type {HTMLElement | null | undefined} */
        const next = appendSome(host, rest, make, tail)?.querySelector('button, summary');
        next?.focus();
    };
    const more = button(`${formatCount(rest.length)} more`, showMore, { className: 'link' });
    if (rest.length) tail.append(more);
    return made[0];
}

/** Up and down move between the rows' buttons. @param {KeyboardEvent} event */
export function moveInTable(event) {
    const row = document.activeElement?.closest('tr');
    const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.querySelector('button')?.focus();
}
