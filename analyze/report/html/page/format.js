// Figures as people read them, in the same forms as the command line's. A test compares the two.

/** As printf's "%.0f" and "%.1f", which round an exact half to the even digit. toFixed() rounds it up.
 * @param {number} value @param {boolean} withTenths */
function fixed(value, withTenths) {
    const isHalf = Math.abs(value * (withTenths ? 4 : 2)) % 2 === 1,
        scale = withTenths ? 10 : 1;
    return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(Number(withTenths));
}

/** @param {number} count */
export const formatCount = (count) =>
    (count < -0.5 ? '-' : '') + fixed(Math.abs(count), false).replace(/\B(?=(\d{3})+$)/g, ',');

/** @param {number} count @param {string} noun */
export const plural = (count, noun) =>
    `${formatCount(count)} ${formatCount(count) === '1' ? noun : `${noun}s`}`;

/** @param {number} bytes */
export function formatBytes(bytes) {
    const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
    let unit = 0;
    for (; Math.abs(bytes) >= 1023.5 && unit + 1 < units.length; unit++) bytes /= 1024;
    const digits = fixed(bytes, unit > 0 && Math.abs(bytes) < 99.95);
    return `${digits === '-0' ? '0' : digits} ${units[unit]}`;
}

/** @param {number} ns @returns {string} */
export function formatDuration(ns) {
    if (ns < 0) return `-${formatDuration(-ns)}`;
    if (ns < 999.5) return `${fixed(ns, false)} ns`;
    if (ns < 999.5e3) return `${fixed(ns / 1e3, ns < 9.95e3)} µs`;
    if (ns < 999.5e6) return `${fixed(ns / 1e6, ns < 9.95e6)} ms`;
    if (ns < 119.95e9) return `${fixed(ns / 1e9, true)} s`;
    const seconds = Math.round(ns / 1e9);
    if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

/** With enough digits to tell neighbouring moments apart. @param {number} ns */
export const formatTime = (ns) =>
    ns >= 1e9 && ns < 100e9 ? `${Number((ns / 1e9).toFixed(3))} s` : ns ? formatDuration(ns) : '0 s';

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
    const percent = whole ? 100 * Math.abs(part / whole) : 0;
    if (percent > 0 && percent < 0.05) return '<0.1%';
    return `${fixed(percent, (percent > 0 && percent < 9.95) || (percent >= 99.5 && percent < 99.95))}%`;
}

/** @param {number} margin @param {number} value */
export const formatMargin = (margin, value) =>
    `±${fixed(Math.max((100 * margin) / value, 0.1), margin < value / 100)}%`;

/** @param {number} change @param {(value: number) => string} format */
export const formatChange = (change, format) =>
    (change >= 0.5 ? '+' : change <= -0.5 ? '-' : '') + format(Math.abs(change));

/** For an amount's `bytes`, which are ns in the metric cpu. @param {Metric} metric */
export const sizeFormat = (metric) => (metric === 'cpu' ? formatDuration : formatBytes);

/** To the last digit. @param {Metric} metric @param {number} value */
export const formatExact = (metric, value) => `${formatCount(value)} ${metric === 'cpu' ? 'ns' : 'B'}`;

/** For what gives boxes their widths. @param {{metric: Metric, count: boolean}} choice */
export const widthFormat = ({ metric, count }) => (count ? formatCount : sizeFormat(metric));

/** @param {string} path */
export const fileName = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @param {string} text @param {number} most characters */
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
