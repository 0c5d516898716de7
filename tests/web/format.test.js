// The page and the command line round alike. Standard input has what `fixture figures` prints.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import {
    formatBytes,
    formatCount,
    formatDuration,
    formatShare,
} from '../../analyze/report/html/page/format.js';

test('sizes, counts, times and shares have the same text', () => {
    const lines = readFileSync(0, 'utf8').trimEnd().split('\n');
    assert.ok(lines.length > 10000);
    for (const line of lines) {
        const [number, ...texts] = line.split('\t'),
            value = Number(number);
        const own = [formatBytes(value), formatCount(value), formatDuration(value), formatShare(value, 4000)];
        assert.deepEqual(own, texts, number);
    }
});
