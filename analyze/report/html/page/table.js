// The functions, by TOTAL and SELF.
import { changeClass } from './caption.js';
import { button, byId, element, fill, span, swatch } from './dom.js';
import { formatChange, formatCount, formatExact, formatShare, widthFormat } from './format.js';

/** @import { FunctionTotals } from './functions.js' */
/** @import { Palette } from './palette.js' */

const ROWS_AT_ONCE = 50;

export class Table {
    /** @param {Palette} palette @param {Update} update @param {(name: number) => void} outline */
    constructor(palette, update, outline) {
        this.palette = palette;
        this.update = update;
        this.outline = outline;
        this.body = byId('functions');
        this.body.onkeydown = (event) => {
            const row = document.activeElement?.closest('tr');
            const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[
                event.key
            ];
            if (!next) return;
            event.preventDefault();
            next.querySelector('button')?.focus();
        };
    }

    /** @param {FunctionTotals} functions @param {State['sort']} sort @param {Uint8Array | null} matches */
    show(functions, sort, matches) {
        const titles = /** @type {const} */ ([
            ['total', 'Total'],
            ['self', 'Self'],
            ['name', 'Function'],
        ]);
        const order = sort === 'name' ? 'ascending' : 'descending';
        fill(
            byId('headings'),
            ...titles.map(([key, title]) =>
                element(
                    'th',
                    { ariaSort: key === sort ? order : null },
                    button(title, () => this.update({ sort: key }, true), { id: `sort-${key}` }),
                ),
            ),
        );
        fill(this.body);
        this.addRows(functions, functions.ranked(sort, matches));
    }

    /** @param {FunctionTotals} functions @param {number[]} names */
    addRows(functions, names) {
        this.body.append(...names.slice(0, ROWS_AT_ONCE).map((name) => this.row(functions, name)));
        const rest = names.slice(ROWS_AT_ONCE);
        const more = () => this.addRows(functions, rest);
        fill(
            byId('more'),
            rest.length > 0 && button(`${formatCount(rest.length)} more`, more, { className: 'link' }),
        );
    }

    /** @param {string} label the butterfly's function */
    mark(label) {
        for (const each of this.body.querySelectorAll('button'))
            each.closest('tr')?.classList.toggle('current', each.textContent === label);
    }

    /** @param {FunctionTotals} functions @param {number} name */
    row(functions, name) {
        const { data } = functions.selection,
            label = data.names[name];
        const colour = this.palette.ofModule(data.frames.module[functions.frame[name]]);
        const [show, hide] = [() => this.outline(name), () => this.outline(0)];
        const scope = /^(\w+::)*/.exec(label)?.[0] ?? '';
        const pick = () => this.update({ view: 'butterfly', fn: label });
        return element(
            'tr',
            { onclick: pick, onmouseenter: show, onmouseleave: hide },
            this.cell(functions, 'total', name),
            this.cell(functions, 'self', name),
            element(
                'td',
                {},
                element(
                    'button',
                    { title: label, onfocus: show, onblur: hide },
                    swatch(colour),
                    scope !== '' && span('name dim scope', scope),
                    span('name', label.slice(scope.length)),
                ),
            ),
        );
    }

    /** @param {FunctionTotals} functions @param {'total' | 'self'} column @param {number} name */
    cell(functions, column, name) {
        const { selection } = functions,
            value = functions.figure(column, name),
            format = widthFormat(selection);
        const exact = selection.count ? formatCount(value) : formatExact(selection.metric, value);
        const whole = Math.max(selection.total, selection.baseTotal);
        const noise = functions.isNoise(column, name);
        const title = `${exact}, ${formatShare(value, whole)}${noise ? ', within noise' : ''}`;
        const text = selection.compared ? formatChange(value, format) : format(value);
        const cell = element('td', { title }, Math.abs(value) < 0.5 ? span('dim', '–') : text);
        cell.className = noise ? 'dim' : selection.compared ? changeClass(value) : '';
        cell.style.setProperty('--share', `${(100 * Math.abs(value)) / whole}%`);
        return cell;
    }
}
