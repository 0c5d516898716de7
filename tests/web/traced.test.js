// Pages of real traces of tests/programs/html_phases.c.
import assert from 'node:assert/strict';
import { numbers, reading, sumOf } from './reader.js';

// The root, main, and then by name: descend 40,000, fill_cache 300,000, load_config 100,000, open_log 20,000.
const RETAINED = 460000,
    DESCEND = 0.04,
    FILL_CACHE = 0.4,
    LOAD_CONFIG = 0.85;

reading('the header and every metric equal JSON', 'exact.html', async (reader, page) => {
    assert.match(await reader.text('#command'), /html_phases$/);
    assert.match(await reader.text('#details'), /^exact.*exit status 0/);
    assert.deepEqual(await reader.exact('#total'), [RETAINED]);
    for (const id of [
        'metric-peak',
        'metric-temporary',
        'metric-allocated',
        'stacks-raw',
        'metric-retained',
    ]) {
        await page.click(`#${id}`);
        const report = await reader.agrees(),
            table = await reader.table();
        assert.ok(table.size > 1);
        for (const [name, figures] of table) {
            if (name.includes('+0x')) continue;
            const through = sumOf(report, (names) => names.includes(name));
            assert.deepEqual(figures, [through, sumOf(report, (names) => names.at(-1) === name)], name);
        }
    }
});

reading('zoom, breadcrumbs, history and the fragment', 'exact.html', async (reader, page) => {
    const tip = await reader.point(2, FILL_CACHE);
    assert.deepEqual([tip.name, tip.Bytes, tip.Blocks], ['fill_cache', [300000], [1000]]);
    assert.match(tip.places[0], /html_phases\.c:\d+$/);
    await reader.click(2, LOAD_CONFIG);
    assert.deepEqual(await reader.crumbs(), ['all', 'main', 'load_config']);
    assert.equal((await reader.point(2, DESCEND)).name, 'load_config');
    await page.click('#count-true');
    await page.reload();
    await reader.ready();
    assert.deepEqual(await reader.crumbs(), ['all', 'main', 'load_config']);
    assert.deepEqual((await reader.table()).get('keep'), [1104, 1104]);
    await page.click('#crumbs button:text("main")');
    assert.deepEqual(await reader.crumbs(), ['all', 'main']);
    await reader.back();
    assert.deepEqual(await reader.crumbs(), ['all', 'main', 'load_config']);
    await reader.open('exact.html', '#view=x&metric=%zz&heap=9&process=7&at=never&zoom=zzzz.-9&fn=none');
    assert.deepEqual(await reader.exact('#total'), [RETAINED]);
});

reading('search counts each stack once', 'exact.html', async (reader, page) => {
    await reader.press('/');
    await page.keyboard.type('^(fill|load)_');
    assert.equal(await reader.text('#matched'), '87% · 391 KiB');
    assert.deepEqual([...(await reader.table()).keys()], ['fill_cache', 'load_config']);
    await page.fill('#search', 'keep|cache');
    assert.equal(await reader.text('#matched'), '91% · 410 KiB');
    await page.fill('#search', 'keep(');
    assert.equal(await reader.text('#matched'), 'no match, as plain text');
    await reader.press('Escape');
    assert.equal(await reader.text('#matched'), '');
});

for (const file of ['exact.html', 'sampled.html'])
    reading(`windows and moments equal JSON in ${file}`, file, async (reader, page) => {
        const totals = new Set([(await reader.agrees()).total.bytes]);
        for (const positions of [[0.1, 0.4], [0.95, 0.5], [0, 0.1], [0.6], [0.02]]) {
            await reader.chooseTime(...positions);
            const windowed = positions.length > 1;
            assert.match(
                await reader.text('#caption'),
                windowed ? /^Allocated from .* to \d+ ms/ : /^Retained at \d/,
            );
            assert.match(await reader.text('#equivalent'), windowed ? /--until/ : /--at/);
            totals.add((await reader.agrees()).total.bytes);
        }
        assert.ok(totals.size >= 3, `${[...totals]}`);
        await page.click('#clear-time');
        assert.doesNotMatch(await reader.text('#equivalent'), /--at/);
    });

reading("a box's interval equals JSON", 'sampled.html', async (reader) => {
    assert.match(await reader.text('#details'), /^estimated/);
    assert.match(await reader.text('#metric-retained'), /±\d+%/);
    const tip = await reader.point(3, FILL_CACHE),
        { stacks } = await reader.equivalent();
    const stack = stacks.find(({ frames }) => frames[1].function === 'fill_cache');
    assert.deepEqual(tip['95% interval'], [stack.bytes_low, stack.bytes_high]);
    assert.ok(Math.abs(tip.Bytes[0] - stack.bytes) <= 1, 'JSON carries its rounding from stack to stack');
});

reading('icicles and the butterfly', 'exact.html', async (reader, page) => {
    await page.click('#view-icicles');
    assert.deepEqual((await reader.point(1, 0.5)).Bytes, [420000]);
    assert.equal((await reader.point(2, 0.5)).name, 'fill_cache');
    await reader.click(1, 0.5, 'right');
    assert.deepEqual(await reader.crumbs(), ['keep']);
    const caller = await reader.point(1, 0.8, '#callers');
    assert.deepEqual([caller.name, caller.Bytes], ['load_config', [100000]]);
    assert.deepEqual((await reader.point(2, 0.8, '#callers')).Bytes, [100000]);
    const bars = await page.$$eval('#histogram-size .bars > div', (all) => all.map((bar) => bar.title));
    assert.deepEqual(
        bars.filter((bar) => !bar.includes(' 0 blocks')),
        [
            '256 B to under 512 B: 1,000 blocks, 91%',
            '512 B to under 1 KiB: 100 blocks, 9.1%',
            '4 KiB to under 8 KiB: 4 blocks, 0.4%',
        ],
    );
    await page.click('#stacks-raw');
    await page.click('#functions button[title=descend]');
    for (const wing of ['#callers', '#graph'])
        assert.deepEqual((await reader.point(0, 0.5, wing)).Bytes, [40000]);
    assert.equal((await reader.point(1, 0.5, '#callers')).name, 'main');
    assert.deepEqual((await reader.point(1, 0.5)).Bytes, [30000]);
    await page.click('#sort-name');
    const names = [...(await reader.table()).keys()];
    assert.deepEqual(names, [...names].sort());
});

reading('the keyboard alone', 'exact.html', async (reader, page) => {
    await reader.press('ArrowUp', 'ArrowUp');
    assert.equal((await reader.tooltip()).name, 'fill_cache');
    await reader.press('ArrowRight', 'Enter');
    assert.deepEqual(await reader.crumbs(), ['all', 'main', 'load_config']);
    await reader.press('Backspace', 'b');
    assert.deepEqual(await reader.crumbs(), ['main']);
    await reader.press('Escape', 'm', 'c', 's', '2');
    assert.equal(
        await page.evaluate(() => location.hash),
        '#view=icicles&metric=peak&count=1&stacks=raw&fn=main',
    );
    await page.focus('#timeline');
    await reader.press('ArrowLeft', 'Shift+ArrowLeft', 'Shift+ArrowLeft');
    assert.match(await reader.text('#equivalent'), /--since \S+ --until/);
    const paper = () => page.$eval('body', (body) => getComputedStyle(body).backgroundColor);
    const light = await paper();
    await reader.press('t', '?');
    assert.notEqual(await paper(), light);
    assert.ok(await page.isVisible('#help'));
});

reading('a diff', 'diff.html', async (reader, page) => {
    assert.equal((await reader.agrees()).total.bytes, 287000);
    const table = await reader.table();
    assert.deepEqual(
        ['fill_cache', 'build_index', 'open_log', 'load_config'].map((name) => table.get(name)[0]),
        [300000, 7000, -20000, 0],
    );
    const grown = await reader.point(2, 0.5);
    assert.deepEqual([grown.name, grown.Base, grown.Change], ['fill_cache', [300000], [300000]]);
    /** Red less blue, near the top of a box on the third layer. */
    const warmth = (across) =>
        page.$eval(
            '#graph canvas',
            (canvas, part) => {
                const [red, , blue] = canvas
                    .getContext('2d')
                    .getImageData(part * canvas.width, canvas.height - 54, 1, 1).data;
                return red - blue;
            },
            across,
        );
    assert.ok((await warmth(0.5)) > 40);
    assert.ok(Math.abs(await warmth(0.95)) < 5);
    await page.click('#diff-forward');
    assert.ok((await warmth(0.98)) < -40);
    assert.deepEqual((await reader.point(2, 0.98)).Change, [-20000]);
    await reader.chooseTime(0.5);
    assert.doesNotMatch(await reader.text('#equivalent'), /--base/);
    await reader.agrees();
});

reading("a sampled diff's interval equals JSON", 'sampled-diff.html', async (reader, page) => {
    await reader.agrees();
    const change = (name) => page.getAttribute(`#functions tr:has([title=${name}]) td`, 'class');
    assert.deepEqual([await change('fill_cache'), await change('descend')], ['grew', 'dim']);
});

reading('options set the first view', 'chosen.html', async (reader) => {
    assert.deepEqual(await reader.texts('nav [aria-pressed=true]'), ['Butterfly', 'Blocks', 'Raw']);
    assert.deepEqual(await reader.crumbs(), ['fill_cache']);
    assert.match(await reader.text('#equivalent'), /--ignore 'open_log\|x' --metric allocated/);
    await reader.agrees();
});

reading('lifetimes and CPU time', 'timed.html', async (reader, page) => {
    await page.click('#metric-cpu');
    await reader.agrees();
    await reader.open('timed.html', '#metric=peak&view=butterfly&fn=burst');
    assert.match(await reader.text('#histogram-lifetime'), /^Lifetime of 1 block freed[^;]* ms/);
});

reading("the page's times combine with the command line's", 'early.html', async (reader) => {
    assert.match(await reader.text('#equivalent'), /--since 30ms --at 100ms/);
    await reader.agrees();
    await reader.chooseTime(0.03, 0.9);
    assert.match(await reader.text('#equivalent'), /--since \S+ --until \S+ exact.bin/);
    await reader.agrees();
});

reading('one process of several', 'two.html', async (reader, page) => {
    assert.match(await reader.text('#details'), /processes/);
    await reader.agrees();
    const labels = await reader.texts('#pid option');
    await page.selectOption(
        '#pid',
        labels.findLast((label) => /^\d+ \S+html_phases later$/.test(label)),
    );
    assert.ok((await reader.agrees()).total.bytes >= 747000);
    assert.equal(
        numbers(await reader.text('#equivalent')).includes(numbers(await reader.text('#details'))[0]),
        true,
    );
});

reading('an empty profile says why', 'empty.html', async (reader) => {
    assert.match(await reader.text('#empty'), /^No allocations were recorded.*paused=1/);
    await reader.press('2', '3', 'm', 'ArrowUp');
    await reader.chooseTime(0.2, 0.8);
    assert.deepEqual(await reader.exact('#total'), [0]);
});

reading('an empty view offers the others', 'freed.html', async (reader, page) => {
    assert.match(await reader.text('#empty'), /^Nothing is retained/);
    await page.click('#empty button:has-text("Peak")');
    assert.equal((await reader.point(2, 0.5)).name, 'burst');
});
