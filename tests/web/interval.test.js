// The page's arithmetic, which needs no browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cleanAmounts } from '../../analyze/report/html/page/interval.js';

const FIELDS = ['bytes', 'blocks', 'seen', 'variance', 'samples'];

function cleaned(...values) {
    const columns = Object.fromEntries(FIELDS.map((field, i) => [field, Float64Array.of(values[i])]));
    cleanAmounts(columns);
    return FIELDS.map((field) => columns[field][0]);
}

// The unit test of mt_amount_cleaned() has the same cases.
test('cleaning removes rounding errors as mt_amount_cleaned() does', () => {
    assert.deepEqual(cleaned(0.5, 1e-3, 0, 7, 0), [0, 0, 0, 0, 0]);
    assert.deepEqual(cleaned(64.00001, 2.000000001, 64, 1e-3, 2), [64, 2, 64, 0, 2]);
    assert.deepEqual(cleaned(63.99999, 1.999999999, 64, -1e-3, 2), [64, 2, 64, 0, 2]);
    assert.deepEqual(cleaned(64.5, 2.01, 64, -1e-3, 2), [64.5, 2.01, 64, 0, 2]);
    assert.deepEqual(cleaned(0, 512.5, 0, 0, 1), [0, 512.5, 0, 0, 1]);
    assert.deepEqual(cleaned(4000, 62.5, 128, 9e6, 2), [4000, 62.5, 128, 9e6, 2]);
});
