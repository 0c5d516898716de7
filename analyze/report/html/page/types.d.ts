// The types that the page's files share.

type Metric = 'retained' | 'peak' | 'allocated' | 'temporary' | 'leaked' | 'cpu';
type StackStyle = 'simplified' | 'raw';
type View = 'flames' | 'icicles' | 'butterfly' | 'leaks';

/** As struct mt_amount. */
interface Amount {
    bytes: number;
    blocks: number;
    seen: number;
    variance: number;
    samples: number;
}
type AmountColumns = Record<keyof Amount, Float64Array>;

interface Heap {
    name: string;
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

interface Process {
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
    heaps: Heap[];
}

/** What ../html_facts.c writes. Times are ns since the run's start. */
interface Facts {
    name: string;
    /** The words of a command line: what chose the data. A time that was not given is ''. */
    words: { traces: string[]; filters: string[]; times: Record<string, string>; base: string[] };
    durationNs: number;
    /** The window that the command line chose. */
    sinceNs: number;
    untilNs: number;
    hasTiming: boolean;
    hasVerdicts: boolean;
    warnings: string[];
    /** By heap. */
    caveats: Record<Metric, string[]>[];
    processes: Process[];
    heaps: Heap[];
    /** The heap that the timeline shows. */
    heap: number;
    marks: { name: string; ns: number }[];
    moments: Moment[];
    timeline: { ns: number; heap: number; heapMax: number; rss: number }[];
    base: { name: string; heaps: Heap[] } | null;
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
}

/** Changes the view. `replace` leaves no step in the browser's history. */
type Update = (changes: Partial<State>, replace?: boolean) => void;
