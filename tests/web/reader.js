// Uses a report as a person does. Every test fails if its page logs an error or asks for anything at all.
// test_html.py starts the tests in a folder of traces and pages, with memtrace-report on PATH.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launch } from './browser.js';
import { runAsJson } from './command.js';
import { readView } from './view_reader.js';

const LAYER_PX = 19;

const browser = await launch();
after(() => browser.close());

const faults = [];
let openings = 0;

async function openTab(options) {
    const tab = await browser.newPage(options);
    tab.setDefaultTimeout(30000);
    tab.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
    tab.on('pageerror', (error) => faults.push(error.stack));
    tab.on('dialog', (dialog) => faults.push('a dialog') && dialog.dismiss());
    tab.on('request', (request) => request.isNavigationRequest() || faults.push(request.url()));
    return tab;
}

// One tab serves most of the tests, since opening one costs more than they do.
const desktop = await openTab({ viewport: { width: 1300, height: 800 } });

/** The whole numbers in a text. */
export const numbers = (text) => text.replaceAll(',', '').match(/-?\d+/g).map(Number);

export const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

/** A field's sum over the stacks whose names, outermost first, pass the test. */
export const sumOf = (report, passes, field = 'bytes') =>
    report.stacks
        .filter((stack) => passes(stack.frames.map((frame) => frame.function).reverse()))
        .reduce((sum, stack) => sum + stack[field], 0);

/** Checks the caption of a view from readView() against a JSON report. */
export function checkTotals(view, { total, exact }) {
    const compared = 'base_bytes' in total,
        [bytes] = numbers((compared ? view.change : view.total).title);
    // JSON rounds each side of an estimated change, and the page only the change.
    assert.ok(Math.abs(bytes - total.bytes) <= Number(compared && !exact), `${bytes}, not ${total.bytes}`);
    if (!compared) assert.deepEqual(numbers(view.blocks.text), [total.blocks]);
    if (exact) assert.equal(view.interval, null);
    else assert.deepEqual(numbers(view.interval.title), [95, total.bytes_low, total.bytes_high]);
}

class Reader {
    constructor(page) {
        this.page = page;
    }

    /** The query makes each a new page, even if only its fragment is new. */
    async open(file, fragment = '') {
        await this.page.goto(`${pathToFileURL(file).href}?${++openings}${fragment}`);
        await this.ready();
    }

    ready() {
        return this.page.evaluate(async () => {
            while (document.body.dataset.view === 'loading') {
                const { textContent } = document.getElementById('loading');
                if (textContent.includes('cannot be shown')) throw new Error(textContent);
                await new Promise((done) => setTimeout(done, 5));
            }
        });
    }

    /** Playwright's goBack() can wait in vain for a load in Firefox. */
    back() {
        return this.page.evaluate(
            () =>
                new Promise((done) => {
                    addEventListener('popstate', () => done(location.hash), { once: true });
                    history.back();
                }),
        );
    }

    text(selector) {
        return this.page.textContent(selector);
    }

    texts(selector) {
        return this.page.locator(selector).allTextContents();
    }

    crumbs() {
        return this.texts('#crumbs button');
    }

    async press(...keys) {
        for (const key of keys) await this.page.keyboard.press(key);
    }

    /** The exact figures in an element's title. */
    async exact(selector) {
        return numbers(await this.page.getAttribute(selector, 'title'));
    }

    /** Moves the mouse to a layer of a graph, part of the way across, and reads the tooltip. */
    async point(layer, across, graph = '#graph') {
        const [x, y] = await this.page.evaluate(
            ([selector, part, distance]) => {
                const scroller = document.querySelector(selector),
                    { left, top, bottom } = scroller.getBoundingClientRect();
                return [
                    left + part * scroller.clientWidth,
                    scroller.matches('.upward') ? bottom - distance : top + distance,
                ];
            },
            [`${graph} .scroller`, across, (layer + 0.5) * LAYER_PX],
        );
        await this.page.mouse.move(x, y);
        return this.tooltip();
    }

    async click(layer, across, button = 'left', graph = '#graph') {
        await this.point(layer, across, graph);
        await this.page.mouse.down({ button });
        await this.page.mouse.up({ button });
    }

    /** Its name and places, and the exact figure of each line; null if there is none. */
    async tooltip() {
        const shown = await this.page.evaluate(
            (_, tip = document.getElementById('tooltip')) =>
                !tip.hidden && {
                    name: tip.firstChild.textContent,
                    places: [...tip.querySelectorAll('.place')].map((place) => place.textContent),
                    lines: [...tip.querySelectorAll('.line')].map((line) =>
                        [...line.children].map((part) => part.textContent),
                    ),
                },
        );
        if (!shown) return null;
        const figures = shown.lines.map(([title, figure, detail]) => [
            title,
            numbers(/blocks/i.test(title) || !detail ? figure : detail),
        ]);
        return { name: shown.name, places: shown.places, ...Object.fromEntries(figures) };
    }

    /** Each function's exact TOTAL and SELF, in the table's order. */
    async table() {
        const rows = await this.page.$$eval('#functions tr', (all) =>
            all.map((row) => [row.cells[2].textContent, row.cells[0].title, row.cells[1].title]),
        );
        return new Map(rows.map(([name, total, self]) => [name, [numbers(total)[0], numbers(self)[0]]]));
    }

    /** Drags across the timeline, or clicks if there is one position. */
    async chooseTime(...positions) {
        const { x, y, width, height } = await this.page.locator('#timeline').boundingBox();
        for (const [i, across] of positions.entries()) {
            await this.page.mouse.move(x + 62 + across * (width - 74), y + height - 22);
            if (i === 0) await this.page.mouse.down();
        }
        await this.page.mouse.up();
    }

    async choosePid(pattern) {
        const label = (await this.texts('#pid option')).findLast((each) => pattern.test(each));
        await this.page.selectOption('#pid', { label });
    }

    /** How many pixels of a canvas have one of the theme's colours, with the top one in each column. */
    pixelsOf(selector, names) {
        return this.page.$eval(
            selector,
            (canvas, colours) => {
                const wanted = colours.map((name) => {
                    canvas.style.color = `var(--${name})`;
                    return getComputedStyle(canvas).color.match(/\d+/g).map(Number);
                });
                const { data, width, height } = canvas
                    .getContext('2d')
                    .getImageData(0, 0, canvas.width, canvas.height);
                const tops = Array(width).fill(height);
                let count = 0;
                for (let at = data.length - 4; at >= 0; at -= 4) {
                    const isNear = (colour) =>
                        colour.every((value, i) => Math.abs(data[at + i] - value) < 40);
                    if (data[at + 3] < 128 || !wanted.some(isNear)) continue;
                    count++;
                    tops[(at / 4) % width] = Math.floor(at / 4 / width);
                }
                return { count, tops, height };
            },
            names,
        );
    }

    async matchPixels() {
        return (await this.pixelsOf('#graph canvas', ['part'])).count;
    }

    /** The height in pixels of the timeline's curve for a search or process, at parts of the way across. */
    async partHeights(...positions) {
        const { tops, height } = await this.pixelsOf('#timeline canvas', ['part']);
        return positions.map((across) => {
            const x = Math.round(62 + across * (tops.length - 74));
            return height - 18 - Math.min(...tops.slice(x - 4, x + 5));
        });
    }

    /** Runs the query of the command line that the page shows. */
    async equivalent() {
        return runAsJson(await this.text('#equivalent'));
    }

    /** Checks the caption against that command line, whose report it returns. */
    async agrees() {
        const view = await this.page.evaluate(readView),
            report = runAsJson(view.command);
        checkTotals(view, report);
        return report;
    }
}

export function reading(name, file, check, { skip = false, phone = false } = {}) {
    test(name, { skip }, async () => {
        const tab = phone
            ? await openTab({ viewport: { width: 390, height: 844 }, hasTouch: true })
            : desktop;
        try {
            await tab.mouse.move(0, 0);
            const reader = new Reader(tab);
            await reader.open(file);
            await check(reader, tab);
        } finally {
            if (phone) await tab.close();
            assert.deepEqual(faults.splice(0), []);
        }
    });
}
