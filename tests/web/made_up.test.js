// Pages of the profiles in fixture.c.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { readJson, reading, sumOf } from './reader.js';

const HOSTILE = '</script><img src=x onerror=alert(1)>"\'&amp;@SCRIPT@\\x0a\\xff';

reading('hostile names stay text', 'hostile.html', async (reader, page) => {
    const tip = await reader.point(2, 0.5);
    assert.deepEqual([tip.name, ...tip.places], [HOSTILE, `${HOSTILE}:2`, HOSTILE]);
    await reader.click(2, 0.5, 'right');
    await page.reload();
    await reader.ready();
    assert.deepEqual(await reader.crumbs(), [HOSTILE]);
    await page.fill('#search', HOSTILE);
    assert.match(await reader.text('#matched'), /^100%/);
    await page.click('#view-leaks');
    await page.click('.leak summary');
    for (const selector of [
        '#command',
        '#details',
        '#warnings',
        '#functions',
        '#legend',
        '#leaks h2',
        '.leak li',
    ])
        assert.ok((await reader.text(selector)).includes(HOSTILE), selector);
    assert.equal(await page.locator('img').count(), 0);
    assert.match(await page.getAttribute('meta[http-equiv]', 'content'), /^default-src 'none';/);
});

reading('leaks are listed by test', 'leaks.html', async (reader, page) => {
    assert.deepEqual(await reader.exact('#total'), [readJson('leaks.json').total.bytes]);
    assert.deepEqual(await reader.texts('#leaks h2'), [
        'Cache.Evicts 4.0 KiB from 1 stack',
        'Parser.Empty 748 B from 2 stacks',
        'Outside any test 16 B from 1 stack',
    ]);
    assert.deepEqual(await reader.texts('#leaks section:nth-child(2) summary > *'), [
        '48 B',
        '1 block',
        'direct',
        'new_token demo.c:4 < test_parse < main',
        '700 B',
        '1 block',
        'indirect',
        'copy_name demo.c:3 < test_parse < main',
    ]);
    await page.fill('#search', 'token');
    await page.click('.leak summary');
    await page.click('.leak li button:text("test_parse")');
    assert.deepEqual((await reader.point(0, 0.5)).Bytes, [748]);
});

reading('merging keeps totals', 'merged.html', async (reader, page) => {
    const report = readJson('wide.json');
    const dataBytes = (file) => atob(/id="columns".*?>(.*?)</.exec(readFileSync(file, 'utf8'))[1]).length;
    assert.ok(dataBytes('merged.html') <= 20000 && dataBytes('wide.html') > 20000);
    assert.deepEqual(await reader.exact('#total'), [report.total.bytes]);
    assert.match(await reader.text('#legend'), /small stacks, cut at \[other\]/);
    assert.ok((await reader.texts('#functions td')).some((text) => text.startsWith('≥')));
    const path = [];
    for (await reader.press('ArrowUp'); path.at(-1) !== '[other]'; await reader.press('ArrowUp')) {
        const { name, Bytes } = await reader.tooltip();
        path.push(name);
        if (name === '[other]') break;
        assert.deepEqual(
            Bytes,
            [sumOf(report, (names) => path.every((each, i) => names[i] === each))],
            `${path}`,
        );
    }
    assert.ok(path.length > 3);
    const windowAndSizes = async (file) => {
        await reader.open(file, '#view=butterfly&fn=main&since=1ms&until=2ms');
        return [
            await reader.exact('#total'),
            await page.$$eval('.bars > div', (bars) => bars.map((bar) => bar.title)),
        ];
    };
    assert.deepEqual(await windowAndSizes('merged.html'), await windowAndSizes('wide.html'));
    assert.doesNotMatch(await reader.text('#legend'), /other/);
});

reading('merging invents no change', 'merged-diff.html', async (reader) => {
    const table = await reader.table();
    assert.ok(table.has('[other]'));
    assert.deepEqual(
        [...table].filter(([, figures]) => figures.some(Boolean)),
        [['grower', [9000000, 9000000]]],
    );
});

reading('narrow boxes are gathered, and can be spread out', 'wide.html', async (reader) => {
    let tip;
    await reader.press(...Array(5).fill('ArrowUp'));
    for (let steps = 0; !(tip = await reader.tooltip()).name.startsWith('other'); steps++) {
        assert.ok(steps < 200);
        await reader.press('ArrowRight');
    }
    await reader.press('Enter');
    assert.equal((await reader.crumbs()).at(-1), tip.name);
    assert.deepEqual((await reader.point(2, 0.5)).Bytes, tip.Bytes);
    assert.match((await reader.point(3, 0.01)).name, /^[a-f]$/);
});

reading('a damaged file says so', 'leaks.html', async (reader, page) => {
    writeFileSync(
        'damaged.html',
        readFileSync('leaks.html', 'utf8').replace(/(id="columns".{40}).{8}/, '$1'),
    );
    await page.goto(page.url().replace('leaks.html', 'damaged.html'));
    await page.waitForSelector('#loading:has-text("damaged")');
});
