// Runs the command in a page's footer.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';

const outputs = new Map();

const files = () => readdirSync('.').map((name) => `${name} ${statSync(name).mtimeMs}`);

/** What a command prints. It must succeed, and leave every file as it was. */
export function run(command) {
    if (outputs.has(command)) return outputs.get(command);
    const before = files();
    const done = spawnSync('bash', ['-c', command], { encoding: 'utf8', maxBuffer: Infinity });
    assert.equal(done.status, 0, `${command}\n${done.stderr}`);
    assert.deepEqual(files(), before, command);
    outputs.set(command, done.stdout);
    return done.stdout;
}

/** The same query as JSON. The view is last, after the trace. */
export function runAsJson(command) {
    const query = command.replace(/(\.bin'?) --(tree|top|lines|butterfly)\b.*$/, '$1');
    return JSON.parse(
        run(`${query} ${query.includes('--stacks') ? '' : '--stacks simplified'} --format json`),
    );
}
