// What the page says of tests/programs/html_cases.c, where a figure could mislead.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { run } from './command.js';
import { reading } from './reader.js';

const MIB = 1 << 20;

reading('each line of a function has its own bytes', 'lines.html', async (reader, page) => {
    const { name, places, Bytes } = await reader.point(2, 0.5);
    assert.deepEqual([name, Bytes], ['two_lines', [10 * MIB]]);
    const line = Number(/^6\.0 MiB at .*html_cases\.c:(\d+)$/.exec(places[0])[1]);
    assert.match(places[1], new RegExp(`^4\\.0 MiB at .*:${line + 1}$`));
    await page.click('#view-lines');
    assert.deepEqual(await reader.texts('#lines td'), [
        ...['6.0 MiB', '60%', '2', `html_cases.c:${line}two_lines`],
        ...['4.0 MiB', '40%', '1', `html_cases.c:${line + 1}two_lines`],
    ]);
    assert.equal(await reader.text('#equivalent'), 'memtrace-report lines.bin --lines');
    assert.match(
        run(await reader.text('#equivalent')),
        /6\.0 MiB +60% +html_cases\.c:\d+ +two_lines\n.* 4\.0 MiB +40%/,
    );
    await page.fill('#search', `cases.c:${line + 1}`);
    assert.deepEqual(await reader.texts('#lines td:first-child'), ['4.0 MiB']);
    await page.click('#lines td button');
    assert.deepEqual(await reader.crumbs(), ['two_lines']);
});

reading("the footer's command prints the view, and writes no file", 'exact.html', async (reader, page) => {
    assert.match(run(await reader.text('#equivalent')), /293 KiB +65% .* fill_cache\n/);
    await page.click('#functions button[title=keep]');
    assert.match(
        run(await reader.text('#equivalent')),
        /CALLERS\n +410 KiB +100% .* keep\n +293 KiB +71% .* fill_cache/,
    );
});

reading("the program's text stays text in the command", 'family.html', async (reader, page) => {
    await page.click('.labels button[title*=oops]');
    assert.match(await reader.text('#equivalent'), /--at 'it'\\''s \$\(touch oops\)'/);
    await reader.agrees();
    await page.click('#clear-time');
    await page.selectOption('#heap', { label: "Heap: a\\x09'pool' $(touch oops)" });
    assert.equal((await reader.agrees()).total.bytes, 4096);
});

reading('a mark and the word "peak" give that instant', 'marks.html', async (reader, page) => {
    const [peak, mark] = await Promise.all(
        ['#mark-peak', '#mark-0'].map((id) => page.locator(id).boundingBox()),
    );
    assert.ok(Math.abs(peak.x - mark.x) < 60 && mark.y >= peak.y + peak.height, 'near, and both readable');
    await page.mouse.click(mark.x + mark.width - 2, mark.y + 5);
    assert.match(await reader.text('#caption'), /^Retained at loaded \(.*\): 59\.0 MiB/);
    await reader.agrees();
    await page.mouse.click(peak.x + peak.width - 2, peak.y + 5);
    assert.match(await reader.text('#caption'), /^Peak, at .*: 60\.0 MiB/);
    // Beside the mark's line, low in the chart.
    await page.mouse.click(mark.x + mark.width / 2 + 4, mark.y + 60);
    assert.match(await reader.text('#caption'), /^Retained at loaded/);
    assert.match(await reader.text('#readings'), /^At loaded, .*malloc 59\.0 MiB/);
});

reading('a process after its exit is as --pid --at has it', 'family.html', async (reader, page) => {
    await reader.choosePid(/html_cases lines$/);
    await reader.chooseTime(0.9);
    assert.match(await reader.text('#equivalent'), /--pid \d+ --at \d/);
    assert.ok((await reader.agrees()).total.bytes >= 10 * MIB);
    assert.match(await reader.text('#notes'), /had ended by then/);
    const [late, last] = await reader.partHeights(0.9, 0.995);
    assert.ok(late > 3 && Math.abs(last - late) <= 1, `${late} and ${last}`);

    await page.selectOption('#pid', '0');
    await page.fill('#search', 'two_lines');
    assert.ok(Math.max(...(await reader.partHeights(0.9, 0.995))) <= 2, 'it is gone from the sum');
});

reading('the page opens on the moment that the summary leads with', 'marks.html', async (reader) => {
    assert.match(await reader.text('#caption'), /^Peak, at .*: 60\.0 MiB/);
});

reading('the header says that a child was killed', 'killed.html', async (reader) => {
    const [urgent] = await reader.texts('#details .urgent');
    assert.match(urgent, /^html_cases \(pid \d+, the largest\): killed or crashed$/);
    assert.match(await reader.text('#details'), /sh: exit status 0/);
});

reading('a base with no scan, timing or mmap is not compared', 'poor-base.html', async (reader) => {
    await reader.exact('#change');
    for (const [fragment, lack] of [
        ['#metric=leaked', 'no leak scan'],
        ['#metric=cpu', 'no timings'],
        ['#heap=mmap', 'no heap mmap'],
    ]) {
        await reader.open('poor-base.html', fragment);
        assert.deepEqual(await reader.texts('#notes .urgent'), [
            `The base has ${lack}, so this run is shown alone.`,
        ]);
        assert.doesNotMatch(await reader.text('#caption'), /\+/);
        await reader.agrees();
    }
    await reader.open('json-diff.html');
    assert.equal((await reader.agrees()).total.bytes, 287000);
    await reader.press('m');
    assert.match(await reader.text('#notes'), /^The base has only the metric retained/);
});

reading("stripped code gets the summary's advice", 'stripped.html', async (reader) => {
    const [advice] = await reader.texts('#notes .urgent');
    assert.match(advice, /stripped is stripped.*install its debug symbols/);
    const summary = run('memtrace-report stripped.bin --format text');
    assert.ok(summary.replace(/\s+/g, ' ').includes(advice), summary);
});

reading('caveats and the badge follow the process', 'mixed.html', async (reader, page) => {
    await page.click('#metric-peak');
    assert.deepEqual(await reader.texts('#details .badge'), ['estimated']);
    assert.match(await reader.text('#notes'), /sum of several processes.*biased upward/);
    await reader.choosePid(/html_phases$/);
    assert.deepEqual(await reader.texts('#details .badge'), ['exact']);
    assert.doesNotMatch(await reader.text('#notes'), /biased/);
    await reader.choosePid(/; wait/);
    assert.doesNotMatch(await reader.text('#notes'), /peak/);
});

reading('a damaged or incomplete trace is not exact', 'cut.html', async (reader) => {
    assert.deepEqual(await reader.texts('#details .badge'), ['damaged']);
    await reader.open('untraced.html');
    assert.deepEqual(await reader.texts('#details .badge'), ['incomplete']);
    await reader.choosePid(/html_cases lines$/);
    assert.deepEqual(await reader.texts('#details .badge'), ['exact']);
    assert.equal((await reader.agrees()).complete, true);
});

reading('an empty heap points to those with data', 'heaps.html', async (reader, page) => {
    assert.equal(await reader.text('#empty h2'), 'No allocations were recorded in the heap malloc.');
    await page.click('#empty button:has-text("Heap mmap: 2.0 MiB")');
    assert.equal((await reader.agrees()).total.bytes, 2 * MIB);
});

reading(
    "a Ruby object's line is that of its maker",
    'ruby.html',
    async (reader, page) => {
        await page.click('#view-lines');
        assert.match((await reader.texts('#lines td'))[3], /^-e:1/);
    },
    { skip: !existsSync('ruby.html') && 'Ruby is not installed' },
);
