// The page agrees with the command line: after each of many random clicks, the footer's command is run
// and the figures are compared. MEMTRACE_SEED and MEMTRACE_CLICKS give another or a longer walk.
import assert from 'node:assert/strict';
import { isFirefox } from './browser.js';
import { run, runAsJson } from './command.js';
import { checkTotals, numbers, reading } from './reader.js';
import { readView } from './view_reader.js';

const SEED = Number(process.env.MEMTRACE_SEED ?? (isFirefox ? 2 : 1)),
    CLICKS = Number(process.env.MEMTRACE_CLICKS ?? (isFirefox ? 10 : 20));
const LEAST_COMMANDS = 6;
const PAGES = ['family', 'mixed', 'family-diff', 'json-diff', 'suppressed', 'early', 'held'];
const SEARCHES = ['', '', 'caller_0', 'keep', 'two_lines', 'lose'];

/** A text view leaves rows out only when it has this many. */
const FULL_TEXT_ROWS = 40;

/** Numbers from 0 to under 1, by a Lehmer generator. */
function seeded(seed) {
    let state = (seed * 2654435761) % 2147483647 || 1;
    return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

/** Does one thing that a reader might, and says what. */
async function act(reader, random) {
    const { page } = reader,
        pick = (list) => list[Math.floor(random() * list.length)];
    const kind = pick([
        'metric',
        'switch',
        'switch',
        'menu',
        'menu',
        'time',
        'time',
        'box',
        'row',
        'search',
        'back',
    ]);
    if (kind === 'time' && (await page.isVisible('#timeline'))) {
        await reader.chooseTime(...(random() < 0.6 ? [random()] : [random(), random()]));
    } else if (kind === 'box' && (await page.isVisible('#graph'))) {
        await reader.click(pick([1, 2, 3]), random(), pick(['left', 'right']));
    } else if (kind === 'search') {
        await page.fill('#search', pick(SEARCHES));
        await reader.press('Enter');
    } else if (kind === 'back' && (await page.evaluate(() => location.hash.length > 1))) {
        await reader.back();
    } else if (kind === 'menu' && (await page.locator('select').count())) {
        const menu = pick(await page.locator('select').all());
        await menu.selectOption({ index: Math.floor(random() * (await menu.locator('option').count())) });
    } else {
        const selector = { metric: '#tiles button, .labels button', row: 'td button, #empty button' }[kind];
        const spots = await page.$$eval(selector ?? '.switch button', (buttons) =>
            buttons
                .map((button) => button.getBoundingClientRect())
                .filter(({ width, bottom }) => width && bottom < innerHeight - 100)
                .map(({ x, y, width }) => [x + width / 2, y + 6]),
        );
        if (spots.length) await page.mouse.click(...pick(spots));
    }
    return kind;
}

/** JSON has no name for a frame that has only an offset. */
const isNamed = (name) => !/\+0x|^\[/.test(name);

/** Checks a figure against the sum over the stacks that pass. JSON rounds each estimate, and the page
 * only their sum. The test gets the frames, innermost first. */
function checkSum(report, field, figure, passes, what) {
    const stacks = report.stacks.filter(({ frames }) => passes(frames));
    const sum = stacks.reduce((total, stack) => total + stack[field], 0);
    const slack = report.exact ? 0 : 2 * stacks.length + 1;
    assert.ok(Math.abs(figure - sum) <= slack, `${what}: ${figure} on the page, ${sum} in JSON`);
}

function checkTables(view, report) {
    const field = view.count ? 'blocks' : 'bytes';
    for (const [name, total, self] of view.functions.filter(([each]) => isNamed(each))) {
        checkSum(
            report,
            field,
            numbers(total)[0],
            (frames) => frames.some((each) => each.function === name),
            name,
        );
        checkSum(report, field, numbers(self)[0], ([frame]) => frame?.function === name, `self of ${name}`);
    }
    for (const [place, name, bytes, blocks] of view.lines.filter(([each, fn]) => each && isNamed(fn))) {
        const passes = ([frame]) => `${frame?.file}:${frame?.line}` === place && frame.function === name;
        checkSum(report, 'bytes', numbers(bytes)[0], passes, place);
        checkSum(report, 'blocks', numbers(blocks)[0], passes, place);
    }
}

/** A stack's names in the order in which a graph lays them out from its root. */
function namesFromRoot(frames, graph, root) {
    const inward = frames.map((frame) => frame.function).reverse(),
        outermost = inward.indexOf(root);
    if (graph === 'flames') return ['all', ...inward];
    if (graph === 'icicles') return ['all', ...inward.reverse()];
    if (outermost < 0) return [];
    return graph === 'callees'
        ? [...inward.slice(outermost), 'self']
        : inward.slice(0, outermost + 1).reverse();
}

function checkBoxes(view, report, text) {
    const rows = text.split('\n');
    for (const { graph, path, figures } of view.boxes) {
        if (!path.every((name) => isNamed(name) && !/^other \(|^\d+ more$/.test(name))) continue;
        const [rounded, exact] = figures.Change ?? figures.Bytes ?? figures.Time;
        const passes = (frames) => {
            const names = namesFromRoot(frames, graph, path[0]);
            return path.every((name, i) => names[i] === name);
        };
        checkSum(report, 'bytes', numbers(exact)[0], passes, `${graph} ${path}`);
        const name = path.at(-1),
            figure = view.count ? (figures['Change in blocks'] ?? figures.Blocks)[0] : rounded;
        if (rows.length >= FULL_TEXT_ROWS || ['all', 'self'].includes(name) || /^0\b/.test(figure)) continue;
        const isPrinted = rows.some(
            (row) => row.trimStart().startsWith(`${figure} `) && row.includes(` ${name}`),
        );
        assert.ok(isPrinted, `${figure} for ${path} in\n${text}`);
    }
}

/** Checks what does not depend on names, and returns the JSON report. */
function checkWhole(view) {
    const report = runAsJson(view.command);
    checkTotals(view, report);
    assert.equal(view.badges.includes('exact'), report.exact && report.complete);
    // Of a chosen time the page knows only what was retained, not whether anything was allocated.
    const isTimed = /\b(at|since|until)=/.test(view.hash);
    for (const note of report.notes.filter((each) => !isTimed || !each.startsWith('No allocation')))
        assert.ok(view.notes.includes(note), `${note} in ${view.notes}`);
    return report;
}

function checkView(view) {
    if (view.isNarrowed) return assert.equal(view.command, '');
    if (!view.command) return assert.match(view.caption, /no figures/);
    const report = checkWhole(view);
    checkTables(view, report);
    const text = run(view.command),
        figure = view.change?.text ?? view.total.text;
    assert.match(text.split('\n').slice(0, 3).join(' '), new RegExp(`(^| )${figure.replace('+', '\\+')} `));
    checkBoxes(view, report, text);
}

for (const [index, name] of PAGES.entries())
    reading(`random clicks in ${name}.html, seed ${SEED}`, `${name}.html`, async (reader, page) => {
        const random = seeded(SEED * PAGES.length + index),
            commands = new Set();
        for (let click = 0; click < CLICKS || commands.size < LEAST_COMMANDS; click++) {
            assert.ok(click < CLICKS + 100, 'clicks change the view');
            const kind = await act(reader, random),
                view = await page.evaluate(readView, random());
            commands.add(view.command);
            try {
                checkView(view);
            } catch (error) {
                throw new Error(`after click ${click} (${kind}), at ${view.hash}: ${view.command}`, {
                    cause: error,
                });
            }
        }
    });

reading('Python opens on all heaps; each has its own peak', 'python.html', async (reader, page) => {
    assert.equal(await page.locator('#heap option:checked').textContent(), 'Heap: all');
    for (const heap of ['all', 'malloc', 'python']) {
        await page.selectOption('#heap', { label: `Heap: ${heap}` });
        const view = await page.evaluate(readView, 0.5);
        assert.match(view.command, new RegExp(`--metric peak --heap ${heap} `));
        checkWhole(view);
        assert.equal(/% is mappings/.test(view.notes), heap === 'all', view.notes);
    }
});
