// Colours, and the page on a phone.
import assert from 'node:assert/strict';
import { isFirefox } from './browser.js';
import { reading } from './reader.js';

reading("a diff's table has the legend's colours", 'diff.html', async (reader, page) => {
    const colour = (selector) => page.$eval(`${selector} .swatch`, (swatch) => swatch.style.background);
    for (const [name, word] of Object.entries({ build_index: 'new', open_log: 'gone', load_config: 'same' }))
        assert.equal(
            await colour(`#functions [title=${name}]`),
            await colour(`#legend > :text-is("${word}")`),
        );
});

/** Runs in the page: WCAG's contrast between the text and the fill of the graph's first box. */
function contrastOfRoot(canvas) {
    const copy = new OffscreenCanvas(120, 14).getContext('2d');
    copy.fillStyle = getComputedStyle(document.body).backgroundColor;
    copy.fillRect(0, 0, 120, 14);
    copy.drawImage(canvas, -2, -2);
    const { data } = copy.getImageData(0, 0, 120, 14),
        linear = (value) => ((value / 255 + 0.055) / 1.055) ** 2.4;
    const lights = Array.from({ length: data.length / 4 }, (_, i) =>
        [0.2126, 0.7152, 0.0722].reduce(
            (sum, weight, part) => sum + weight * linear(data[4 * i + part]),
            0.05,
        ),
    );
    return Math.max(...lights) / Math.min(...lights);
}

reading('text in a faded butterfly is readable', 'exact.html', async (reader) => {
    await reader.open('exact.html', '#view=butterfly&fn=fill_cache&search=keep');
    for (const theme of ['light', 'dark']) {
        const contrast = await reader.page.$eval('#graph canvas', contrastOfRoot);
        assert.ok(contrast >= 8, `${theme}: ${contrast}`);
        await reader.press('t');
    }
});

/** Runs in the page: the visible elements whose text is cut off, or lies beyond the window's side. */
function cutTexts() {
    return [...document.querySelectorAll('body :not(canvas, option, select, .scroller, #tooltip *)')]
        .filter((node) => node.checkVisibility() && node.textContent)
        .filter(
            (node) =>
                node.getBoundingClientRect().right > innerWidth + 1 ||
                (node.scrollWidth > node.clientWidth + 1 && getComputedStyle(node).overflowX !== 'visible'),
        )
        .map((node) => node.id || node.textContent);
}

/** Playwright's taps send Firefox no events, so there the page gets those that a tap would cause. */
function tap(page, clientX, clientY) {
    if (!isFirefox) return page.touchscreen.tap(clientX, clientY);
    return page.evaluate(
        (init) => {
            const target = document.elementFromPoint(init.clientX, init.clientY);
            for (const type of ['pointerdown', 'pointerup', 'pointerleave', 'click'])
                target.dispatchEvent(new PointerEvent(type, init));
        },
        { clientX, clientY, pointerType: 'touch', bubbles: true },
    );
}

reading(
    'a phone shows the graph at once, and details on a tap',
    'family.html',
    async (reader, page) => {
        const graph = await page.locator('#graph').boundingBox();
        assert.ok(graph.y + graph.height <= 844 && graph.height >= 200, JSON.stringify(graph));
        assert.deepEqual(await page.evaluate(cutTexts), []);
        await tap(page, graph.x + graph.width / 2, graph.y + graph.height - 28);
        assert.equal((await reader.tooltip()).name, 'main');
        assert.deepEqual(await reader.crumbs(), ['all']);
        const tip = await page.locator('#tooltip').boundingBox();
        assert.ok(tip.x >= 0 && tip.x + tip.width <= 390 && tip.y + tip.height <= 844);
        const zoom = await page.locator('#tooltip button:text("Zoom")').boundingBox();
        await tap(page, zoom.x + 10, zoom.y + 10);
        assert.deepEqual(await reader.crumbs(), ['all', 'main']);
        for (const [file, fragment] of [['family.html', '#view=lines'], ['suppressed.html'], ['diff.html']]) {
            await reader.open(file, fragment);
            assert.deepEqual(await page.evaluate(cutTexts), [], file);
        }
    },
    { phone: true },
);
