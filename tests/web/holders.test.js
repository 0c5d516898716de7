// Pages of traces that have a snapshot. tests/programs/holders/server.cpp has the scene: three containers
// own sessions, each with a buffer of 1,000 bytes from make_buffer().
import assert from 'node:assert/strict';
import { runAsJson } from './command.js';
import { reading, sumOf } from './reader.js';

const held = () => runAsJson('memtrace-report --metric held server.bin');
const stacks = () => runAsJson('memtrace-report --at exit server.bin');

/** The boxes of a layer that are wide enough to find, with their bytes. */
const layerOf = async (page, graph, layer) =>
    new Map(
        await page.$eval(
            `${graph} .scroller`,
            (scroller, distance) => {
                const { left, top, bottom } = scroller.getBoundingClientRect(),
                    clientY = scroller.matches('.upward') ? bottom - distance : top + distance;
                const tooltip = document.getElementById('tooltip'),
                    boxes = [];
                for (let x = 1; x < scroller.clientWidth; x += 16) {
                    scroller.dispatchEvent(new PointerEvent('pointermove', { clientX: left + x, clientY }));
                    const bytes = tooltip.querySelector('.line')?.lastChild.textContent.replace(/\D/g, '');
                    if (!tooltip.hidden) boxes.push([tooltip.firstChild.textContent, Number(bytes)]);
                }
                scroller.dispatchEvent(new PointerEvent('pointerleave'));
                return boxes;
            },
            (layer + 0.5) * 19,
        ),
    );

reading('a click on a holder shows the stacks of its blocks', 'server.html', async (reader, page) => {
    await page.click('#view-holders');
    assert.match(await reader.text('#caption'), /^Held at the snapshot exit \(/);
    assert.match(await reader.text('#holder-key'), /\[shared\]: several roots.*\[leaked\]: no root/);
    assert.equal(await page.isVisible('#timeline'), false);
    await reader.agrees();
    const roots = await layerOf(page, '#graph', 1);
    for (const name of ['bus.listeners', 'cache', 'by_id', '[shared]'])
        assert.equal(
            roots.get(name),
            sumOf(held(), ([root]) => root === name),
        );

    await reader.click(1, 0.3);
    assert.deepEqual(await reader.crumbs(), ['all', 'bus.listeners']);
    // listen() allocates all that the listeners hold, and nothing else.
    const allocators = await layerOf(page, '#stacks', 1),
        table = await reader.table();
    assert.deepEqual([...allocators.keys()], ['listen', 'make_buffer', 'open_session']);
    for (const [name, bytes] of allocators) {
        assert.equal(
            bytes,
            sumOf(stacks(), (names) => names.includes('listen') && names.at(-1) === name),
        );
        assert.equal(table.get(name)[1], bytes);
    }
    assert.equal(allocators.get('make_buffer'), 700000);
    await page.click('#clear-holder');
    assert.equal((await layerOf(page, '#stacks', 1)).get('make_buffer'), 1150000);
});

reading('a click on a stack shows the holders of its blocks', 'held.html', async (reader, page) => {
    await reader.click(3, 0.9, 'left', '#stacks');
    assert.equal(await reader.text('#clear-stack'), 'of blocks from make_buffer < open_session < main');
    const buffersOf = (root) => sumOf(held(), (names) => names[0] === root && names.at(-1) === 'make_buffer');
    const expected = new Map(['[shared]', 'by_id', 'cache'].map((root) => [root, buffersOf(root)]));
    assert.deepEqual([...expected.values()], [50000, 100000, 300000]);
    assert.deepEqual(await layerOf(page, '#graph', 1), expected);
    assert.equal(await reader.text('#equivalent'), '', 'no command has these figures');

    // Both choices at once, and from the address alone.
    await reader.click(1, 0.9);
    await reader.open('held.html', await page.evaluate(() => location.hash));
    assert.deepEqual(await reader.crumbs(), ['all', 'cache']);
    assert.deepEqual(await layerOf(page, '#stacks', 2), new Map([['main', 300000]]));
    await reader.press('Escape', 'Escape');
    assert.equal(await page.evaluate(() => location.hash), '');

    await page.click('#functions button[title=listen]');
    const { total } = runAsJson('memtrace-report --why listen server.bin');
    assert.deepEqual(await layerOf(page, '#graph', 1), new Map([['bus.listeners', total.bytes]]));
});

reading('keys and the search reach both graphs', 'server.html', async (reader, page) => {
    await page.fill('#search', 'by_id');
    assert.equal(await reader.text('#matched'), 'only in Held');
    await reader.press('Enter');
    assert.deepEqual(await reader.crumbs(), ['all', 'by_id']);
    await reader.press('ArrowDown', 'ArrowDown', 'Enter');
    assert.equal(await reader.text('#clear-stack'), 'of blocks from make_buffer');
    assert.deepEqual((await reader.point(1, 0.5)).Bytes, [100000]);

    await page.fill('#search', '^main$');
    assert.match(await reader.text('#matched'), / in allocation stacks$/);
    await reader.press('Enter');
    assert.equal(
        await reader.text('#clear-stack'),
        'of blocks from make_buffer < open_session < listen < main',
    );

    await reader.press('1');
    assert.match(await reader.text('#caption'), /^Retained at exit /);
    assert.equal((await reader.agrees()).total.bytes, held().total.bytes);
    await reader.press('h');
    assert.equal(await page.isVisible('#stacks'), true);
});

reading(
    'a diff of holders has their changes, and those of their stacks',
    'held-diff.html',
    async (reader) => {
        const { total } = await reader.agrees();
        assert.deepEqual((await reader.point(1, 0.5)).Change, [total.bytes]);
        await reader.click(1, 0.5);
        assert.deepEqual(await reader.crumbs(), ['all', 'bus.listeners']);
        assert.deepEqual((await reader.point(1, 0.5, '#stacks')).Change, [100000]);
    },
);

reading('a JSON base has no stacks to compare', 'held-json-diff.html', async (reader) => {
    const { total } = await reader.agrees();
    assert.deepEqual((await reader.point(1, 0.5)).Change, [total.bytes]);
    assert.equal((await reader.point(1, 0.5, '#stacks')).Change, undefined);
    await reader.click(1, 0.5, 'left', '#stacks');
    assert.match(
        await reader.text('#notes'),
        /The base has no allocation stacks, so this run is shown alone/,
    );
    assert.equal((await reader.point(1, 0.5)).Change, undefined);
});

reading("leaked and pinned are the snapshot's", 'lost.html', async (reader, page) => {
    assert.match(await reader.text('#caption'), /^Leaked at the snapshot /);
    const { total } = await reader.agrees();
    assert.ok(total.bytes > 0 && (await reader.texts('#leaks .leak')).length > 0);
    await page.click('#metric-held');
    await page.fill('#search', '^\\[leaked\\]$');
    await reader.press('Enter');
    assert.deepEqual((await reader.point(0, 0.5, '#stacks')).Bytes, [total.bytes]);
    await page.click('#metric-pinned');
    assert.match(await reader.text('#caption'), /^Pinned at the snapshot /);
    assert.ok((await reader.agrees()).total.bytes > 0);
    await page.selectOption('#heap', { label: 'Heap: mmap' });
    assert.equal(await reader.text('#empty h2'), 'A snapshot has only the heaps malloc and python.');
});

reading(
    'merging keeps the large stacks of holders, and names stay text',
    'merged-held.html',
    async (reader) => {
        assert.match(await reader.text('#legend'), /in small stacks/);
        assert.match(await reader.text('#caption'), /^Held at the snapshot <\/script><img/);
        await reader.click(1, 0.01);
        assert.match(await reader.text('#clear-holder'), /held by <\/script><img/);
        assert.deepEqual(await layerOf(reader.page, '#stacks', 1), new Map([['grower', 100000]]));
    },
);

reading('a trace with no snapshot has no Holders', 'exact.html', async (reader, page) => {
    await page.evaluate(() => (location.hash = '#view=holders&metric=held&under=main'));
    await reader.press('h');
    assert.match(await reader.text('#caption'), /^Retained at the end/);
    assert.equal(await page.locator('#view-holders, #metric-held, #metric-pinned').count(), 0);
});
