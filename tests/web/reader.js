// Uses a report as a person does. Every test fails if its page logs an error or asks for anything at all.
// test_html.py starts the tests in a folder of traces and pages, with memtrace-report on PATH.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launch } from './browser.js';

const LAYER_PX = 19;

const browser = await launch();
after(() => browser.close());

// One tab serves all the tests, since opening one costs more than most of them.
const tab = await browser.newPage({ viewport: { width: 1300, height: 800 } });
tab.setDefaultTimeout(30000);
const faults = [];
tab.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
tab.on('pageerror', (error) => faults.push(error.stack));
tab.on('dialog', (dialog) => faults.push('a dialog') && dialog.dismiss());
tab.on('request', (request) => request.isNavigationRequest() || faults.push(request.url()));

/** The whole numbers in a text. */
export const numbers = (text) => text.replaceAll(',', '').match(/-?\d+/g).map(Number);

export const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

/** A field's sum over the stacks whose names, outermost first, pass the test. */
export const sumOf = (report, passes, field = 'bytes') =>
    report.stacks
        .filter((stack) => passes(stack.frames.map((frame) => frame.function).reverse()))
        .reduce((sum, stack) => sum + stack[field], 0);

class Reader {
    constructor(page) {
        this.page = page;
    }

    async open(file, fragment = '') {
        await this.page.goto(pathToFileURL(file).href + fragment);
        await this.ready();
    }

    ready() {
        return this.page.waitForSelector('body:not([data-view=loading])');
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
        const scroller = this.page.locator(`${graph} .scroller`),
            box = await scroller.boundingBox();
        const [upward, width] = await scroller.evaluate((node) => [
            node.matches('.upward'),
            node.clientWidth,
        ]);
        const distance = (layer + 0.5) * LAYER_PX;
        await this.page.mouse.move(
            box.x + across * width,
            box.y + (upward ? box.height - distance : distance),
        );
        return this.tooltip();
    }

    async click(layer, across, button = 'left') {
        await this.point(layer, across);
        await this.page.mouse.down({ button });
        await this.page.mouse.up({ button });
    }

    /** Its name and places, and the exact figure of each line; null if there is none. */
    async tooltip() {
        const shown = await this.page.$eval(
            '#tooltip',
            (tip) =>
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

    /** Runs the command line that the page shows. */
    async equivalent() {
        const command = await this.text('#equivalent');
        const stacks = command.includes('--stacks') ? '' : '--stacks simplified';
        return JSON.parse(
            execSync(`${command} ${stacks} --format json`, {
                encoding: 'utf8',
                stdio: 'pipe',
                maxBuffer: Infinity,
            }),
        );
    }

    /** Checks the caption against that command line, whose report it returns. */
    async agrees() {
        const report = await this.equivalent(),
            { total } = report,
            compared = 'base_bytes' in total;
        assert.deepEqual(await this.exact(compared ? '#change' : '#total'), [total.bytes]);
        if (!compared) assert.deepEqual(numbers(await this.text('#blocks')), [total.blocks]);
        if (report.exact) assert.equal(await this.page.locator('#interval').count(), 0);
        else assert.deepEqual(await this.exact('#interval'), [95, total.bytes_low, total.bytes_high]);
        return report;
    }
}

export function reading(name, file, check) {
    test(name, async () => {
        try {
            await tab.goto('about:blank');
            const reader = new Reader(tab);
            await reader.open(file);
            await check(reader, tab);
        } finally {
            assert.deepEqual(faults.splice(0), []);
        }
    });
}
