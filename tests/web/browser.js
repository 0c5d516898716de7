// Starts the Chromium on PATH, for the tests and the benchmark.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export function launch() {
    const folders = process.env.PATH.split(':');
    const executablePath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(
        existsSync,
    );
    if (!executablePath) throw new Error(`none of ${NAMES.join(', ')} is on PATH`);
    return chromium.launch({
        executablePath,
        args: ['--disable-background-networking', '--disable-gpu'],
        ignoreDefaultArgs: ['--hide-scrollbars'],
    });
}
