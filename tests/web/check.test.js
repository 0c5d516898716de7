// Pages of the traces that `memtrace check` keeps.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { runAsJson } from './command.js';
import { reading } from './reader.js';

reading('suppressed leaks are set apart, and out of the total', 'suppressed.html', async (reader, page) => {
    assert.deepEqual(await reader.texts('nav [aria-pressed=true]'), ['Leaks', 'Bytes', 'Simplified']);
    assert.equal((await reader.agrees()).total.bytes, 5);
    assert.match(await reader.text('#metric-leaked'), /^Leaked5 B/);
    assert.deepEqual(await reader.texts('#leaks > div .leak b'), ['5 B']);
    // The suppression names only the owner, whose block holds the other.
    assert.equal(
        await reader.text('#suppressed > summary'),
        'Suppressed: 48 B in 2 blocks, not in the total',
    );
    assert.deepEqual(await reader.texts('#suppressed .leak b'), ['16 B', '32 B']);
    await page.click('#view-flames');
    assert.deepEqual((await reader.point(0, 0.5)).Bytes, [5]);
    assert.equal(runAsJson('memtrace-report --metric leaked suppressed.bin').total.bytes, 53);
});

reading('a closed leak shows its file and line', 'suppressed.html', async (reader) => {
    assert.match(await reader.text('.leak:not([open]) summary .name'), /^make_item actor\.c:\d+ < lose < /);
});

reading('a chosen metric comes before the leaks', 'suppressed-peak.html', async (reader) => {
    assert.match(await reader.text('#caption'), /^Peak, at /);
    assert.equal((await reader.point(0, 0.5)).name, 'all');
    await reader.agrees();
});

reading('a process that crashed before its scan is named', 'crashed.html', async (reader, page) => {
    const warning =
        /the leaks of actor \(pid (\d+)\) in the test actor lose=9 raise=9 are unknown: it crashed/;
    const [, pid] = warning.exec(await reader.text('#warnings'));
    assert.equal((await reader.text('#warnings')).match(/are unknown/g).length, 1, 'a fork needs no scan');
    assert.match(await reader.text('#leaks'), /^1 process was not scanned, and may have leaked/);
    await page.selectOption('#pid', pid);
    assert.equal(await reader.text('#leaks'), 'This process has no leak scan.');
    assert.match(await reader.text('#metric-leaked'), /not recorded/);
    assert.equal(await page.locator('#total').count(), 0);
});

reading(
    "tests have CTest's names, and can be searched for",
    'ctest.html',
    async (reader, page) => {
        assert.deepEqual(await reader.texts('#leaks h2'), [
            'close 200 B from 1 stack',
            'open 100 B from 1 stack',
        ]);
        await page.fill('#search', '^open$');
        assert.deepEqual(await reader.texts('#leaks h2'), ['open 100 B from 1 stack']);
        assert.equal(await reader.text('#matched'), '33% · 100 B');
    },
    { skip: !existsSync('ctest.html') && 'CMake is not installed' },
);
