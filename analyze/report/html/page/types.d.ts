// The types that the page's files share.

type Metric = 'retained' | 'peak' | 'allocated' | 'temporary' | 'leaked' | 'cpu' | 'held' | 'pinned';
type StackStyle = 'simplified' | 'raw';
type View = 'flames' | 'icicles' | 'butterfly' | 'leaks' | 'lines' | 'holders';

/** As struct mt_amount. */
interface Amount {
    bytes: number;
    blocks: number;
    seen: number;
    variance: number;
    samples: number;
}
type AmountColumns = Record<keyof Amount, Float64Array>;

type RowField = 'side' | 'heap' | 'process' | 'leak' | 'mapped' | 'suppressed' | 'test';

interface Heap {
    name: string;
    /** An allocation was recorded in it. */
    used: boolean;
    exact: boolean;
    unseenBytes: number;
    unseenNs: number;
    mostBytes: number;
    peakNs: number;
}
interface Moment {
    ns: number;
    when: string;
}

/** Bytes at each moment. The last moment is each process's end; `lastBytes` is the run's last instant. */
interface Curve {
    bytes: Float64Array;
    lastBytes: number;
}

interface Snapshot {
    name: string;
    ns: number;
    /** Those that were read from it. */
    metrics: Metric[];
}

/** What was recorded of a run or a process. */
interface Recording {
    hasTiming: boolean;
    hasVerdicts: boolean;
    /** Of a run: the last of its processes' snapshots, with the metrics of any. */
    snapshot?: Snapshot;
    /** Of a base that is a JSON report. */
    onlyMetric?: Metric;
    /** As enum mt_integrity. */
    integrity: number;
    heaps: Heap[];
}

interface Run extends Recording {
    name: string;
    fromCheck: boolean;
    hasSuppressed: boolean;
}

/** A time as an option's value, and for reading. Both are '' if it was not given. */
interface TimeWords {
    word: string;
    text: string;
}

/** The parts of the command line that chose the data, quoted for a shell. */
interface Words extends Record<'at' | 'since' | 'until', TimeWords> {
    traces: string[];
    filters: string[];
    base: string[];
    heaps: string[];
}

/** A set has them by heap. The first is for all processes together. */
interface Caveats {
    sets: Record<Metric, string[]>[][];
    byPid: Record<number, number>;
}

interface Process extends Recording {
    /** 0 for a group of merged processes. */
    pid: number;
    /** How many processes a group stands for. */
    merged: number;
    name: string;
    command: string;
    ending: string;
    allocator: string;
    rssBytes: number;
    meta: string[];
    endNs: number;
    /** How many of the processes that it stands for were killed, or crashed. */
    killed: number;
    running: boolean;
    /** It recorded no end, so it may have held its memory long after `endNs`. */
    mayHold: boolean;
    lacksScan: boolean;
    /** It ran with mode=custom, which makes `custom` the default heap. */
    custom: boolean;
}

/** What ../html_facts.c writes. Times are ns since the run's start. */
interface Facts extends Run {
    words: Words;
    durationNs: number;
    /** The window that the command line chose. */
    sinceNs: number;
    untilNs: number;
    warnings: string[];
    caveats: Caveats;
    processes: Process[];
    /** The index of the process with the largest peak, or -1. */
    largest: number;
    /** Names and build-ids of modules. */
    stripped: [string, string][];
    /** An interpreter's, which makes `all` the default heap of a text view. */
    hasObjects: boolean;
    /** The indexes of the heaps that a snapshot covers. */
    snapshotHeaps: number[];
    /** The heap that the timeline shows. */
    heap: number;
    marks: { name: string; ns: number }[];
    moments: Moment[];
    timeline: { ns: number; heap: number; heapMax: number; rss: number }[];
    base: Run | null;
    first: {
        metric: Metric;
        stacks: StackStyle;
        count: boolean;
        icicle: boolean;
        forward: boolean;
        butterfly: string;
    };
}

/** All that the reader has chosen. It is kept in the URL's fragment. */
interface State {
    view: View;
    metric: Metric;
    count: boolean;
    stacks: StackStyle;
    heap: number;
    /** 0 for all. */
    pid: number;
    diff: 'backward' | 'forward' | 'off';
    /** Indexes of moments, or -1 where none is chosen. */
    at: number;
    since: number;
    until: number;
    /** The butterfly's function, or '' for the heaviest. */
    fn: string;
    search: string;
    sort: 'total' | 'self' | 'name';
    /** Paths of box keys: in the only graph or the butterfly's callees, and in its callers. */
    zoom: number[];
    zoomCallers: number[];
    /** In the Holders view, where `zoom` is the chosen holder: the chosen allocation stack, and a function
     * that the stacks must pass through, or ''. */
    zoomStacks: number[];
    under: string;
}

/** Changes the view. Changes in a row that give the same `step` are one step in the browser's history. */
type Update = (changes: Partial<State>, step?: object) => void;
