// The functions, by TOTAL and SELF.
import { changeClass } from './caption.js';
import { MERGED_NAME } from './data.js';
import { appendSome, button, byId, element, fill, moveInTable, span, swatch } from './dom.js';
import { formatChange, formatCount, formatExact, formatShare, widthFormat } from './format.js';
import { relativeChange } from './selection.js';

/** @import { FunctionTotals } from './functions.js' */
/** @import { Palette } from './palette.js' */

export class Table {
    /** @param {Palette} palette @param {Update} update @param {(name: number) => void} outline
     * @param {(label: string) => void} pick */
    constructor(palette, update, outline, pick) {
        this.pick = pick;
        this.palette = palette;
        this.update = update;
        this.outline = outline;
        this.merged = -1; // the name of what stands for frames that were cut
        this.body = byId('functions');
        this.body.onkeydown = moveInTable;
    }

    /** @param {FunctionTotals} functions @param {State['sort']} sort @param {Uint8Array | null} matches */
    show(functions, sort, matches) {
        this.merged = functions.selection.data.names.indexOf(MERGED_NAME);
        const titles = /** @type {const} */ ([
            ['total', 'Total'],
            ['self', 'Self'],
            ['name', functions.selection.ofHolders ? 'Holder' : 'Function'],
        ]);
        const order = sort === 'name' ? 'ascending' : 'descending';
        fill(
            byId('headings'),
            ...titles.map(([key, title]) =>
                element(
                    'th',
                    { ariaSort: key === sort ? order : null },
                    button(title, () => this.update({ sort: key }), { id: `sort-${key}` }),
                ),
            ),
        );
        fill(this.body);
        fill(byId('more'));
        appendSome(
            this.body,
            functions.ranked(sort, matches),
            (name) => this.row(functions, name),
            byId('more'),
        );
    }

    /** @param {number} name the chosen function */
    mark(name) {
        for (const each of this.body.querySelectorAll('button'))
            each.closest('tr')?.classList.toggle('current', each.id === `function-${name}`);
    }

    /** As the legend explains it: by change in a comparison, else by module.
     * @param {FunctionTotals} functions @param {number} name */
    colourOf(functions, name) {
        const { selection } = functions,
            [own, base] = functions.total;
        if (!selection.compared) return this.palette.ofFrame(selection, functions.frame[name]);
        return this.palette.ofChange(
            functions.isNoise('total', name) ? 0 : relativeChange(own[name], base[name]),
        );
    }

    /** @param {FunctionTotals} functions @param {number} name */
    row(functions, name) {
        const { data } = functions.selection,
            label = data.names[name];
        const [show, hide] = [() => this.outline(name), () => this.outline(0)];
        const scope = /^(\w+::)*/.exec(label)?.[0] ?? '';
        return element(
            'tr',
            { onclick: () => this.pick(label), onmouseenter: show, onmouseleave: hide },
            this.cell(functions, 'total', name),
            this.cell(functions, 'self', name),
            element(
                'td',
                {},
                element(
                    'button',
                    { id: `function-${name}`, title: label, onfocus: show, onblur: hide },
                    swatch(this.colourOf(functions, name)),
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
        const least =
            !selection.compared && name !== this.merged && functions.figure(column, this.merged) > 0;
        const remark = noise ? ', within noise' : least ? `, and perhaps more in ${MERGED_NAME}` : '';
        const title = `${exact}, ${formatShare(value, whole)}${remark}`;
        const text = selection.compared ? formatChange(value, format) : (least ? '≥' : '') + format(value);
        const cell = element('td', { title }, Math.abs(value) < 0.5 ? span('dim', '–') : text);
        cell.className = noise ? 'dim' : selection.compared ? changeClass(value) : '';
        cell.style.setProperty('--share', `${(100 * Math.abs(value)) / whole}%`);
        return cell;
    }
}
