"""Every workload beside heaptrack and jemalloc's profiler: time, the traces' size, and reading them."""
from measure import (MIB, PLAIN, REPORT, TOOLS, WORKLOADS, churn, interleaved_costs, joint_peak_bytes,
                     paired, ratio, spread, summary, table)

# heaptrack follows no child, so it has no figure to compare with here.
OF_MANY_PROCESSES = {"make"}
PROGRAMS = {name: command for name, command in WORKLOADS.items() if not name.startswith("churn")}
OVER_BASE = "over the untraced (jemalloc prof: over jemalloc's)"


def added_ratio(ours, theirs, base):
    return spread([(a - plain) / (b - plain) for a, b, plain in zip(ours, theirs, base)])


def time_cells(seconds):
    base = seconds["untraced"]
    cells = {"untraced, s": spread(base)}
    for name in seconds:
        if name not in ("untraced", "jemalloc"):
            cells[name] = ratio(seconds[name], seconds["jemalloc"] if name == "jemalloc prof" else base)
    if "heaptrack" in seconds:
        cells["added, exact / heaptrack"] = added_ratio(seconds["exact"], seconds["heaptrack"], base)
    return cells


def trace_cells(has_peer, runs):
    ours = TOOLS["exact"].trace()
    jobs = {"summary": summary(ours), "with the page": (PLAIN, [REPORT, ours])}
    cells = {"exact, MB": f"{ours.stat().st_size / 1e6:.1f}"}
    if has_peer:
        theirs = TOOLS["heaptrack"].trace()
        jobs["heaptrack_print"] = PLAIN, ["heaptrack_print", theirs]
        cells["heaptrack, MB"] = f"{theirs.stat().st_size / 1e6:.1f}"
    wall = {name: [cost.wall for cost in costs] for name, costs in interleaved_costs(jobs, runs).items()}
    cells.update({f"{name}, s": spread(seconds) for name, seconds in wall.items()})
    if has_peer:
        cells["with the page / heaptrack_print"] = ratio(wall["with the page"], wall["heaptrack_print"])
    cells["with the page, MiB"] = f"{joint_peak_bytes([REPORT, ours]) / MIB:.0f}"
    return cells


def by_workload(title, rows):
    columns = max(rows.values(), key=len)
    table(title, columns, {name: [cells.get(each, "") for each in columns] for name, cells in rows.items()})


def compare(tools, runs):
    wall, processor, traces = {}, {}, {}
    for workload, command in WORKLOADS.items():
        has_peer = workload not in OF_MANY_PROCESSES
        jobs = {name: (TOOLS[name], command) for name in tools if has_peer or name != "heaptrack"}
        costs = interleaved_costs(jobs, runs)
        wall[workload] = time_cells({name: [cost.wall for cost in costs[name]] for name in jobs})
        processor[workload] = time_cells({name: [cost.cpu for cost in costs[name]] for name in jobs})
        traces[workload] = trace_cells(has_peer, min(runs, 3))
    by_workload(f"Wall time, {OVER_BASE}", wall)
    by_workload(f"CPU time of all processes and threads, {OVER_BASE}", processor)
    by_workload("Traces, and reading them", traces)


def peers(runs):
    compare(TOOLS, runs)


def on_one_core(workloads, bases, runs):
    by_workload(f"CPU time of two runs that share one core, {OVER_BASE}", {
        workload: {name: spread(paired(TOOLS[name], TOOLS[base], command, runs), 3)
                   for name, base in bases.items()}
        for workload, command in workloads.items()})


def cpu(runs):
    """Settles the overheads that are smaller than the drift of wall times."""
    bases = {**dict.fromkeys(("untraced again", "auto", "bytes"), "untraced"), "jemalloc prof": "jemalloc"}
    on_one_core({"churn, 100M pairs": churn(100_000_000), **PROGRAMS}, bases, runs + runs % 2)


def quick(_runs):
    """In a single round, only runs that share a core can be trusted to a few percent."""
    compare(("untraced", "exact", "heaptrack"), 1)
    on_one_core(PROGRAMS, {"auto": "untraced", "exact": "untraced"}, 1)
