// Figures as people read them, in the same forms as the command line's.

/** @param {number} count */
export const formatCount = (count) => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${formatCount(count)} ${Math.round(count) === 1 ? noun : `${noun}s`}`;

/** @param {number} bytes */
export function formatBytes(bytes) {
    const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
    let unit = 0;
    for (; Math.abs(bytes) >= 1023.5 && unit + 1 < units.length; unit++) bytes /= 1024;
    return `${unit > 0 && Math.abs(bytes) < 99.95 ? bytes.toFixed(1) : Math.round(bytes)} ${units[unit]}`;
}

/** @param {number} ns @returns {string} */
export function formatDuration(ns) {
    if (ns < 0) return `-${formatDuration(-ns)}`;
    if (ns < 999.5) return `${ns.toFixed(0)} ns`;
    if (ns < 999.5e3) return `${(ns / 1e3).toFixed(ns < 9.95e3 ? 1 : 0)} µs`;
    if (ns < 999.5e6) return `${(ns / 1e6).toFixed(ns < 9.95e6 ? 1 : 0)} ms`;
    if (ns < 119.95e9) return `${(ns / 1e9).toFixed(1)} s`;
    const seconds = Math.round(ns / 1e9);
    if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

/** With enough digits to tell neighbouring moments apart. @param {number} ns */
export const formatTime = (ns) =>
    ns >= 1e9 && ns < 100e9 ? `${Number((ns / 1e9).toFixed(3))} s` : ns ? formatDuration(ns) : '0 s';

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    if (percent && Math.abs(percent) < 0.05) return '<0.1%';
    return `${percent.toFixed(Math.abs(percent) >= 99.95 || !percent ? 0 : 1)}%`;
}

/** @param {number} change @param {(value: number) => string} format */
export const formatChange = (change, format) => (change >= 0.5 ? '+' : '') + format(change);

/** For an amount's `bytes`, which are ns in the metric cpu. @param {Metric} metric */
export const sizeFormat = (metric) => (metric === 'cpu' ? formatDuration : formatBytes);

/** To the last digit. @param {Metric} metric @param {number} value */
export const formatExact = (metric, value) => `${formatCount(value)} ${metric === 'cpu' ? 'ns' : 'B'}`;

/** For what gives boxes their widths. @param {{metric: Metric, count: boolean}} choice */
export const widthFormat = ({ metric, count }) => (count ? formatCount : sizeFormat(metric));

/** @param {string} word */
export const shellWord = (word) =>
    /^[\w./:=@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
