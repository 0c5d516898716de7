// Measures a report in headless Chromium: its size, the time to first paint, and the time from an action to
// the frame that shows it. Usage: node tests/bench/html_report.js trace.html   (after `make web-tools`)
import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { launch } from '../web/browser.js';

const LOADS = 5,
    ZOOMS = 30,
    LEVEL_PX = 19;

function print(what, times) {
    times.sort((a, b) => a - b);
    const median = times[times.length >> 1].toFixed(0),
        worst = times.at(-1).toFixed(0);
    const spread = times.length > 1 ? ` median, ${worst} ms worst of ${times.length}` : '';
    console.log(`${what.padEnd(28)}${median} ms${spread}`);
}

/** Runs in the page. A task posted from an animation frame runs once that frame has been painted. */
function installClock() {
    const painted = () =>
        new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    window.firstPaint = new Promise((done) => {
        new PerformanceObserver(() => done(painted())).observe({ type: 'mark' });
    });
    window.timed = async (action) => {
        await painted();
        const start = performance.now();
        action();
        return (await painted()) - start;
    };
}

/** Runs in the page. Clicks all over the graph, and counts the clicks that zoomed. */
async function zoomAround([count, levelPx]) {
    const graph = document.querySelector('#graph .scroller'),
        { left, top, width, height } = graph.getBoundingClientRect();
    const times = [];
    for (let i = 1; times.length < count && i < 20 * count; i++) {
        const before = location.hash,
            distance = (((i * 7) % 23) + 0.5) * levelPx;
        const clientX = left + ((i * 0.618) % 1) * (width - 20);
        const clientY = top + (graph.matches('.upward') ? height - distance : distance);
        const time = await window.timed(() =>
            graph.dispatchEvent(new MouseEvent('click', { clientX, clientY })),
        );
        if (location.hash === before) continue;
        times.push(time);
        if (i % 3 === 0)
            times.push(await window.timed(() => document.querySelector('#crumbs button').click()));
    }
    return times;
}

const [file] = process.argv.slice(2);
if (!file) throw new Error('usage: node tests/bench/html_report.js trace.html');
console.log(`${'size'.padEnd(28)}${(statSync(file).size / 1e6).toFixed(2)} MB`);
const browser = await launch();
const loads = [];
let page;
for (let i = 0; i < LOADS; i++) {
    await page?.close();
    page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
    await page.addInitScript(installClock);
    await page.goto(pathToFileURL(file).href);
    loads.push(await page.evaluate(() => window.firstPaint));
}
print('first paint', loads);
for (const id of ['metric-retained', 'metric-allocated', 'stacks-raw', 'view-icicles', 'view-butterfly']) {
    const change = await page.evaluate(
        (each) => window.timed(() => document.getElementById(each).click()),
        id,
    );
    const zooms = await page.evaluate(zoomAround, [ZOOMS, LEVEL_PX]);
    print(`switch to ${id}`, [change]);
    if (zooms.length) print('  zoom', zooms);
}
await browser.close();
