"""Runs workloads under memtrace and its peers, interleaved, and formats ratios."""
import os
import re
import resource
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("MEMTRACE_BUILD", "build")
SOURCES = ROOT / "tests/bench/workloads"
REPORT = BUILD / "memtrace-report"
HEAD_START_S = 0.1
MIB = 1 << 20


def churn(pairs, threads=1):
    return [BUILD / "bench/churn", pairs, threads]


WORKLOADS = {
    "churn": churn(5_000_000),
    "churn, 2 threads": churn(5_000_000, 2),
    "sqlite3": ["sqlite3", ":memory:", f'.read "{SOURCES}/orders.sql"'],
    "python3": ["/usr/bin/python3", SOURCES / "parse.py"],
    "clang++": ["clang++", "-std=c++17", "-O1", "-c", SOURCES / "templates.cpp", "-o", "/dev/null"],
    "bc": ["bc", "-lq", SOURCES / "digits.bc"],
    "perl": ["perl", SOURCES / "words.pl"],
    "jq": ["jq", "-nf", SOURCES / "orders.jq"],
    "lua": ["lua5.4", SOURCES / "trees.lua"],
    # One thread allocates the buffers, and another frees them.
    "gstreamer": ["gst-launch-1.0", "-q", "fakesrc", "num-buffers=400000", "sizetype=random", "sizemax=2000",
                  "!", "queue", "!", "fakesink"],
    "make": ["make", "-f", SOURCES / "files.mk"],
}


class Cost(NamedTuple):
    wall: float
    cpu: float


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Tool:
    """A way to run a command, and the file that it leaves in the current folder."""
    environment: dict = field(default_factory=dict)
    prefix: tuple = ()
    output: str = ""
    flags: tuple = ()  # for an interpreter, before its script

    def variables(self):
        return {**os.environ, "PYTHONMALLOC": "malloc", "G_SLICE": "always-malloc", "MAKEFLAGS": "",
                **self.environment}

    def trace(self):
        return next(Path().glob(self.output))

    def prepare(self, command):
        """Removes the last run's file, and returns the words to run."""
        for old in Path().glob(self.output) if self.output else ():
            old.unlink()
        return [str(word) for word in (*self.prefix, command[0], *self.flags, *command[1:])]

    def run(self, command):
        """Returns the wall time in seconds and what was printed."""
        words, variables = self.prepare(command), self.variables()
        start = time.perf_counter()
        done = subprocess.run(words, env=variables, capture_output=True, check=True)
        return time.perf_counter() - start, done

    def cost(self, command):
        before = children_cpu_seconds()
        return Cost(self.run(command)[0], children_cpu_seconds() - before)


def memtrace(mode):
    options = f"mode={mode},out={mode}.bin" + (",interval=1000" if mode == "object" else "")
    return Tool({"LD_PRELOAD": str(BUILD / "libmemtrace.so"), "MEMTRACE_OPTS": options}, output=f"{mode}.bin")


TOOLS = {
    "untraced": Tool(),
    "untraced again": Tool(),
    **{mode: memtrace(mode) for mode in ("auto", "bytes", "object", "exact")},
    "heaptrack": Tool(prefix=("heaptrack", "-o", "heaptrack"), output="heaptrack.*"),
    "jemalloc": Tool({"LD_PRELOAD": "libjemalloc.so.2"}),
    "jemalloc prof": Tool({"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": "prof:true"}),
}
PLAIN = TOOLS["untraced"]


def summary(trace):
    return PLAIN, [REPORT, "--format", "text", trace]


def peak_bytes(tool, command):
    settings = [f"{name}={value}" for name, value in tool.environment.items()]
    Tool(output=tool.output).run(["/usr/bin/time", "-f", "%M", "-o", "peak.txt", "env", *settings, *command])
    return 1024 * int(Path("peak.txt").read_text())


def proportional_bytes(pid):
    """Of a process and its children, with each shared page counted once. 0 if one has just ended."""
    try:
        own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return (1024 * int(own[1]) if own else 0) + sum(map(proportional_bytes, children))


def joint_peak_bytes(command):
    """For a command that works in several processes at once."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, proportional_bytes(process.pid))
            time.sleep(0.005)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def interleaved_costs(jobs, runs):
    """Costs by name, for jobs of (tool, command). Each round runs them all, starting one further on."""
    costs = {name: [] for name in jobs}
    names = list(jobs)
    for turn in range(runs):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            tool, command = jobs[name]
            costs[name].append(tool.cost(command))
    return costs


def interleaved(jobs, runs):
    """Wall times alone."""
    return {name: [cost.wall for cost in costs] for name, costs in interleaved_costs(jobs, runs).items()}


def under(names, command, runs):
    return interleaved({name: (TOOLS[name], command) for name in names}, runs)


def cpu_seconds(process):
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_utime + usage.ru_stime


def paired(tool, base, command, runs):
    """CPU time under `tool` over that under `base`, for each run.

    The two run at once on one core, so the kernel interleaves them every few ms and the machine's drift
    meets both alike. One starts late, in turn: in lockstep they would warm the caches for each other.
    """
    core, ratios = {min(os.sched_getaffinity(0))}, []
    for turn in range(runs):
        processes = []
        for each in (tool, base)[::-1 if turn % 2 else 1]:
            processes.append(subprocess.Popen(each.prepare(command), env=each.variables(),
                                              stdout=subprocess.DEVNULL,
                                              preexec_fn=lambda: os.sched_setaffinity(0, core)))
            time.sleep(HEAD_START_S)
        first, second = map(cpu_seconds, processes)
        ratios.append(second / first if turn % 2 else first / second)
    return ratios


def spread(values, digits=2):
    """The median, and half the distance between the quartiles."""
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    low, median, high = statistics.quantiles(values, method="inclusive")
    return f"{median:.{digits}f} ±{(high - low) / 2:.{digits}f}"


def ratio(seconds, base):
    return spread([a / b for a, b in zip(seconds, base)])


def table(title, columns, rows):
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
