// Getting about: the butterfly's function, the search, the history and the keyboard.
import assert from 'node:assert/strict';
import { reading } from './reader.js';

reading(
    'Butterfly opens the function that was searched for or zoomed to',
    'exact.html',
    async (reader, page) => {
        await page.fill('#search', 'open_l');
        await page.click('#view-butterfly');
        assert.deepEqual(await reader.crumbs(), ['open_log']);
        await page.click('#view-flames');
        await reader.click(2, 0.85);
        await page.click('#view-butterfly');
        assert.deepEqual(await reader.crumbs(), ['load_config']);
    },
);

reading('a function that holds nothing is not replaced', 'exact.html', async (reader, page) => {
    await page.click('#metric-peak');
    await page.click('#view-butterfly');
    assert.deepEqual(await reader.crumbs(), ['burst']);
    await page.click('#metric-retained');
    assert.equal(await page.innerText('#empty h2'), 'burst holds nothing here.');
    assert.equal(await page.isVisible('#graph'), false);
    await page.click('#empty button:has-text("Peak: 1.0 MiB")');
    assert.deepEqual(await reader.crumbs(), ['burst']);
    await page.click('#view-flames');
    await reader.click(2, 0.1);
    await page.click('#metric-retained');
    assert.equal(await reader.text('#crumbs .urgent'), 'burst holds nothing here');

    await reader.open('diff.html');
    await page.click('#functions button[title=open_log]');
    assert.equal(await page.innerText('#empty h2'), 'open_log holds nothing here.');
    await page.click('#empty button:has-text("In the base: 19.5 KiB")');
    assert.deepEqual((await reader.point(0, 0.5)).Change, [-20000]);
});

reading(
    'a butterfly keeps its function in the other style of stacks',
    'strings.html',
    async (reader, page) => {
        await page.click('#functions button[title=copy_text]');
        await page.click('#stacks-raw');
        assert.match((await reader.crumbs())[0], /^copy_text.*\(char\*, char\*\)$/);
        await page.click('#stacks-simplified');
        assert.deepEqual(await reader.crumbs(), ['copy_text']);
    },
);

reading('Back undoes one step', 'exact.html', async (reader, page) => {
    await page.click('#metric-peak');
    await page.click('#search');
    await page.keyboard.type('fill');
    await page.click('#sort-name');
    await page.focus('#timeline');
    await reader.press('ArrowLeft', 'ArrowLeft');
    for (const hash of [
        '#metric=peak&search=fill&sort=name',
        '#metric=peak&search=fill',
        '#metric=peak',
        '',
    ]) {
        assert.equal(await reader.back(), hash);
    }
    assert.equal(await page.inputValue('#search'), '');
});

reading('a template that simplified stacks fold away is found', 'strings.html', async (reader, page) => {
    await page.fill('#search', '_M_construct<char*>');
    assert.match(await reader.text('#matched'), /4\.9 KiB in raw stacks$/);
    assert.ok((await reader.matchPixels()) > 0);
    await reader.press('Enter');
    assert.match((await reader.tooltip()).name, /::_M_construct<char\*>\(/);
});

reading("a test's name is found", 'callers.html', async (reader, page) => {
    await page.fill('#search', 'Parser.Empty');
    assert.equal(await reader.text('#matched'), '0.1% · 4.9 KiB');
    await reader.press('Enter');
    assert.equal((await reader.tooltip()).name, 'in_scope');
});

reading('a function in a narrow box is lit, and keys go to it', 'callers.html', async (reader, page) => {
    assert.equal(await reader.matchPixels(), 0);
    await page.fill('#search', 'caller_3[12]');
    assert.ok((await reader.matchPixels()) > 0);
    const visited = [];
    for (const key of ['Enter', 'n', 'n', 'N']) {
        await reader.press(key);
        visited.push((await reader.tooltip()).name);
    }
    const [first, second] = visited;
    assert.deepEqual([first, second].sort(), ['caller_31', 'caller_32']);
    assert.deepEqual(visited, [first, second, first, second]);
});

reading('a match in another metric is offered', 'exact.html', async (reader, page) => {
    await page.fill('#search', 'burst');
    assert.equal(await reader.text('#matched'), 'only in Peak');
    await reader.press('Enter');
    assert.deepEqual((await reader.tooltip()).Bytes, [1 << 20]);
});

/** Runs in the page: the names from the keyboard's box to the end of its layer. */
function walkRight() {
    const names = [];
    for (let name; (name = document.querySelector('#tooltip .name').textContent) !== names.at(-1); ) {
        names.push(name);
        document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowRight' }));
    }
    return names;
}

reading('all 29 callers are reachable, and self has a box', 'callers.html', async (reader, page) => {
    await page.click('#functions button[title=popular]');
    const self = await reader.point(1, 0.99);
    assert.deepEqual([self.name, self.Bytes], ['self', [29]]);
    assert.equal((await reader.point(1, 0.99, '#callers')).name, 'other (25)');
    const names = new Set();
    const readLayer = async () => {
        await reader.press('ArrowUp');
        for (const name of await page.evaluate(walkRight)) names.add(name);
    };
    await reader.click(0, 0.5, 'left', '#callers');
    await readLayer();
    await reader.press('Enter');
    await readLayer();
    assert.equal([...names].filter((name) => /^caller_\d\d$/.test(name)).length, 29);
});

reading('arrows cross between the wings', 'exact.html', async (reader, page) => {
    await reader.open('exact.html', '#view=butterfly&fn=fill_cache');
    const names = [];
    for (const key of ['ArrowDown', 'ArrowUp', 'ArrowUp', 'ArrowDown', 'ArrowDown']) {
        await reader.press(key);
        names.push((await reader.tooltip()).name);
    }
    assert.deepEqual(names, ['keep', 'fill_cache', 'main', 'fill_cache', 'keep']);
    assert.ok(await page.$eval('#graph .scroller', (graph) => graph === document.activeElement));
});

reading('the focus survives every key', 'suppressed.html', async (reader, page) => {
    await reader.press('1', 'ArrowUp', 'ArrowUp');
    const { name } = await reader.tooltip();
    await reader.press('c');
    assert.equal((await reader.tooltip()).name, name, 'and so does the place in the graph');
    // Within the page, since a round trip for each key would take seconds.
    const lost = await page.evaluate(async () => {
        const starts = {
            '#view=flames': [
                '#graph .scroller',
                '#functions button',
                '#crumbs button',
                '#mark-peak',
                '#view-flames',
            ],
            '#view=butterfly': ['#callers .scroller', '#functions button'],
            '#view=flames&metric=retained&at=end': ['#clear-time', '#timeline'],
            '#view=lines': ['#lines td button'],
            '#view=leaks': ['.leak summary'],
            '#view=butterfly&fn=lose&metric=temporary': ['#empty button'],
        };
        const failures = [];
        for (const [hash, selectors] of Object.entries(starts))
            for (const selector of selectors)
                for (const key of [...'2345mcstb', 'Escape', 'Backspace']) {
                    if (location.hash !== hash) {
                        history.replaceState(null, '', hash);
                        dispatchEvent(new PopStateEvent('popstate'));
                    }
                    document.querySelector(selector).focus();
                    document.activeElement.dispatchEvent(
                        new KeyboardEvent('keydown', { key, bubbles: true }),
                    );
                    const focused = document.activeElement;
                    if (focused === document.body || !focused.checkVisibility())
                        failures.push(`${selector} ${key}`);
                }
        return failures;
    });
    assert.deepEqual(lost, []);
});
