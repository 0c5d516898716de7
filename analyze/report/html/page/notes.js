// What a reader must know before trusting the view: the command line's caveats, and what is missing.
import { byId, fill, span } from './dom.js';
import { formatCount, formatShare } from './format.js';
import { chosenEndNs } from './moments.js';
import { whyNotCompared } from './scope.js';
import { chosenSnapshots } from './snapshot.js';

/** @import { Selection } from './selection.js' */

const BUILD_ID_DIGITS = 8,
    URGENT_SHARE = 0.1;

/** In the summary's words. @param {Selection} selection */
function symbolsAdvice({ data, tree, first }) {
    const { frames, facts, paths } = data,
        seen = new Uint8Array(frames.name.length);
    const counts = new Float64Array(paths.length);
    for (let node = 1; facts.stripped.length && node < tree.count; node++) {
        const frame = tree.frame[node];
        if (!frames.stripped[frame] || seen[frame] || first[node] === first[tree.end[node]]) continue;
        seen[frame] = 1;
        counts[frames.module[frame]]++;
    }
    const total = counts.reduce((sum, count) => sum + count, 0),
        most = counts.reduce((largest, count) => Math.max(largest, count), 0);
    if (!total) return '';
    const module = paths[counts.indexOf(most)],
        buildId = facts.stripped.find(([name]) => name === module)?.[1];
    return (
        `${formatCount(total)} ${total === 1 ? 'frame has' : 'frames have'} no name: ` +
        `${most < total ? `for ${formatCount(most)} of them, ` : ''}${module} is stripped` +
        `${buildId ? ` (build-id ${buildId.slice(0, BUILD_ID_DIGITS)}…)` : ''}; install its debug symbols.`
    );
}

/** Whether frames with no name allocate much of what is shown. @param {Selection} selection */
function isMuchUnnamed({ data, tree, rows, sums: [sum], total }) {
    let unnamed = 0;
    for (let i = 0; i < rows.length; i++)
        if (data.frames.stripped[tree.frame[tree.rowNode[rows[i]]]]) unnamed += sum[i + 1] - sum[i];
    return unnamed > total * URGENT_SHARE;
}

/** Among all heaps, a mapping that was never touched could pass for the largest user of memory.
 * @param {Selection} selection */
function mappingsNote({ data, rows, sums: [sum], total, compared }) {
    const isMapped = data.rows('mapped');
    let mapped = 0;
    for (let i = 0; i < rows.length; i++) if (isMapped[rows[i]]) mapped += sum[i + 1] - sum[i];
    return !compared && mapped > total * URGENT_SHARE
        ? `Of all heaps together, ${formatShare(mapped, total)} is mappings; the menu has each heap alone.`
        : '';
}

/** @param {State} state @param {Selection} selection */
function baseNote(state, { data: { facts }, baseHeap }) {
    const reason = whyNotCompared(facts, state);
    if (reason) return `${reason}, so this run is shown alone.`;
    if (facts.base?.onlyMetric)
        return baseHeap && state.view === 'holders'
            ? 'The base has no allocation stacks, so only the holders are compared.'
            : '';
    if (baseHeap && !baseHeap.used) return 'The base has no allocation recorded in this heap and selection.';
    const differs = baseHeap && state.metric === 'leaked' && facts.base?.fromCheck !== facts.fromCheck;
    return differs ? 'Only one of the runs comes from memtrace check, and has suppressions applied.' : '';
}

/** @param {Facts} facts @param {State} state */
function suppressionsNote(facts, state) {
    if (state.metric !== 'leaked') return '';
    if (chosenSnapshots(facts, state).length) return 'Suppressions do not apply to a snapshot.';
    return facts.fromCheck ? '' : 'These are leaks before suppressions; memtrace verdict applies them.';
}

/** @param {State} state @param {Selection} selection @param {Selection} stacks the same rows, by stack */
export function showNotes(state, selection, stacks) {
    const { facts } = selection.data,
        { sets, byPid } = facts.caveats;
    const hasEnded =
        state.pid > 0 &&
        state.at < facts.moments.length - 1 &&
        facts.moments[state.at]?.ns > chosenEndNs(facts, state);
    const caveats = sets[byPid[state.pid] ?? 0][state.heap][state.metric];
    const advice = symbolsAdvice(stacks),
        needsSymbols = isMuchUnnamed(stacks);
    const urgent = [baseNote(state, selection), needsSymbols ? advice : '', mappingsNote(selection)];
    const others = [
        // A moment on the page may reach past the command line's --at, up to which nothing was allocated.
        ...caveats.filter((text) => !selection.total || !text.startsWith('No allocation')),
        hasEnded ? 'The process had ended by then; this is what it held at its end.' : '',
        suppressionsNote(facts, state),
        selection.ofHolders && state.view !== 'holders' ? 'Each stack here is a path of holders.' : '',
        state.metric === 'pinned'
            ? "A page's unused bytes are shared equally among the stacks of its live blocks."
            : '',
        needsSymbols ? '' : advice,
    ];
    fill(
        byId('notes'),
        ...urgent.filter(Boolean).map((text) => span('urgent', text)),
        ...others.filter(Boolean).map((text) => span('dim', text)),
    );
}
