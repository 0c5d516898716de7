// Measures a report in headless Chromium: its size, the time to first paint, and the time from an action to
// the frame that shows it. Usage: node tests/bench/html_report.js trace.html   (after `make web-tools`)
import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { launch } from '../web/browser.js';

const LOADS = 5,
    ZOOMS = 30,
    LEVEL_PX = 19;

/** `cpuMs` is for all of the times together. */
function print(what, times, cpuMs) {
    if (!times.length) return;
    times.sort((a, b) => a - b);
    const figures = [times[times.length >> 1], times.at(-1), cpuMs / times.length];
    console.log(what.padEnd(28) + figures.map((ms) => `${ms.toFixed(0)} ms`.padStart(10)).join(''));
}

/** Returns a function that gives the CPU time of the page's main thread since its last call, which unlike
 * the wall clock hardly depends on what else the machine is doing. */
async function cpuClock(page) {
    const session = await page.context().newCDPSession(page);
    await session.send('Performance.enable', { timeDomain: 'threadTicks' });
    let last = 0;
    return async () => {
        const { metrics } = await session.send('Performance.getMetrics'),
            before = last;
        last = 1000 * metrics.find(({ name }) => name === 'ThreadTime').value;
        return last - before;
    };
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
console.log(''.padEnd(28) + ['median', 'worst', 'mean CPU'].map((title) => title.padStart(10)).join(''));
const browser = await launch();
const loads = [];
let page,
    cpuSince,
    loadsCpuMs = 0;
for (let i = 0; i < LOADS; i++) {
    await page?.close();
    page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
    cpuSince = await cpuClock(page);
    await page.addInitScript(installClock);
    await page.goto(pathToFileURL(file).href);
    loads.push(await page.evaluate(() => window.firstPaint));
    loadsCpuMs += await cpuSince();
}
print('first paint', loads, loadsCpuMs);
const zoom = async () =>
    print('  zoom', await page.evaluate(zoomAround, [ZOOMS, LEVEL_PX]), await cpuSince());
await zoom();
for (const id of ['metric-allocated', 'stacks-raw', 'view-icicles']) {
    const change = await page.evaluate(
        (each) => window.timed(() => document.getElementById(each).click()),
        id,
    );
    print(`switch to ${id}`, [change], await cpuSince());
    await zoom();
}
await browser.close();
