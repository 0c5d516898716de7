"""Measures memtrace beside heaptrack and jemalloc's profiler, and prints Markdown tables. Run it alone."""
import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from measure import (BUILD, MIB, PLAIN, REPORT, ROOT, SOURCES, TOOLS, WORKLOADS, Tool, churn, interleaved,
                     joint_peak_bytes, memtrace, paired, peak_bytes, ratio, spread, summary, table, under)
from peers import cpu, peers, quick

REAL = ["sqlite3", "python3", "clang++"]


def never_sampling():
    return Tool({**TOOLS["bytes"].environment, "MEMTRACE_OPTS": "interval=1T,out=no.bin"}, output="no.bin")


def forks(runs):
    """A forking server's workers share the exact allocations and the pace."""
    counts, rows = (50, 500), {}
    tools = {**TOOLS, "not sampled": never_sampling()}
    for name in ("untraced again", "auto", "bytes", "not sampled"):
        for count in counts:
            command = [BUILD / "bench/workers", count, 100_000]
            ratios = paired(tools[name], PLAIN, command, 2 * runs)
            rows.setdefault(f"{name} / untraced", []).append(spread(ratios))
    table("CPU time of workers forked in turn, with 100,000 pairs each", [*map(str, counts)], rows)


def python(runs):
    """With Python's own allocator. Every tool runs the interpreter that memray is installed in."""
    memray = shutil.which("memray")
    interpreter = Path(memray).resolve().with_name("python3") if memray else "/usr/bin/python3"
    tools = {name: TOOLS[name] for name in ("untraced", "untraced again", "auto", "exact")}
    if memray:
        run = ("-m", "memray", "run", "-q", "-o", "memray.bin")
        tools["memray"] = Tool(output="memray.bin", flags=run)
        tools["memray, native and small objects"] = Tool(
            output="memray.bin", flags=(*run, "--native", "--trace-python-allocators"))
    else:
        print("\nmemray is not in PATH, so it is left out")
    tools = {name: replace(tool, environment={**tool.environment, "PYTHONMALLOC": ""})
             for name, tool in tools.items()}
    scripts, rows = ("parse.py", "objects.py"), {}
    for script in scripts:
        command = [interpreter, SOURCES / script]
        seconds = interleaved({name: (tool, command) for name, tool in tools.items()}, runs)
        for name in list(tools)[1:]:
            rows.setdefault(f"{name}, wall time", []).append(ratio(seconds[name], seconds["untraced"]))
        rows.setdefault("auto, CPU time on a shared core", []).append(
            spread(paired(tools["auto"], tools["untraced"], command, runs + runs % 2), 3))
    table(f"Python, as a multiple of the untraced time of {interpreter}", scripts, rows)


def ruby(runs):
    """stackprof's object mode counts allocations only. Ours also follows each object to its end."""
    script = SOURCES / "objects.rb"
    rows = {"auto": [spread(paired(TOOLS["auto"], PLAIN, ["ruby", script], 2 * runs), 3)]}
    table("Ruby's CPU time over untraced, of two runs that share one core", ["objects.rb"], rows)
    tools, intervals = {"untraced": PLAIN}, (1, 100, 1000)
    for interval in intervals:
        ours = memtrace("exact")
        ours.environment["MEMTRACE_OPTS"] += f",ruby_objects=1,mode=object,interval={interval}"
        start = (f"StackProf.run(mode: :object, interval: {interval}, out: 'stackprof.dump') "
                 "{ load ARGV[0] }")
        tools.update({("ours", interval): ours, ("peer", interval): Tool(flags=("-rstackprof", "-e", start))})
    seconds = interleaved({name: (tool, ["ruby", script]) for name, tool in tools.items()}, runs)
    rows = {}
    for interval in intervals:
        ours, peer, base = seconds["ours", interval], seconds["peer", interval], seconds["untraced"]
        rows[f"interval {interval}"] = [ratio(ours, base), ratio(peer, base), ratio(ours, peer)]
    table("Recording Ruby's objects, wall time", ["ours / untraced", "stackprof / untraced", "ours / its"],
          rows)


def instruction_count(tool, command):
    valgrind = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null", "--trace-children=yes"]
    settings = [f"{name}={value}" for name, value in tool.environment.items()]
    done = Tool(output=tool.output).run([*valgrind, "env", *settings, *command])[1]
    return int(re.findall(rb"Collected : (\d+)", done.stderr)[-1])


def instructions(_runs):
    """From the difference between a long and a short run, which leaves out start-up."""
    short, long = 200_000, 1_200_000
    tools = {"untraced": PLAIN, "not sampled": never_sampling(), "bytes": TOOLS["bytes"],
             "exact": TOOLS["exact"]}
    counts = {name: instruction_count(tool, churn(long)) - instruction_count(tool, churn(short))
              for name, tool in tools.items()}
    base = counts.pop("untraced")
    table("Instructions added to a malloc and free on churn, by callgrind", counts,
          {"instructions": [f"{(count - base) / (long - short):.1f}" for count in counts.values()]})


def threads(runs):
    counts, rows = (1, 2, 64), {}
    for mode, pairs in (("exact", 10_000_000), ("auto", 60_000_000)):
        jobs = {(name, count): (TOOLS[name], churn(pairs // count, count))
                for count in counts for name in ("untraced", mode)}
        cores = len(os.sched_getaffinity(0))
        ns = {(name, count): [each * min(count, cores) / pairs * 1e9 for each in seconds]
              for (name, count), seconds in interleaved(jobs, 2 * runs).items()}
        for name in ("untraced", mode):
            rows[name] = [*(spread(ns[name, count], 1) for count in counts), ratio(ns[name, 2], ns[name, 1])]
    table("Nanoseconds of one processor per malloc and free on churn, by threads",
          [*map(str, counts), "2 / 1"], rows)


def startup(runs):
    seconds = under(["untraced", "auto", "exact", "jemalloc prof", "heaptrack"], ["/bin/echo", "hello"],
                    40 * runs)
    base = seconds.pop("untraced")
    table(f"Milliseconds added to /bin/echo, which takes {median(base) * 1e3:.2f}", seconds,
          {"ms": [spread([(a - b) * 1e3 for a, b in zip(times, base)]) for times in seconds.values()]})


def per_block(added, blocks):
    return f"{max(added - 16 * MIB, 0) / blocks:.1f}"


def memory(_runs):
    rows = {}
    for mode, blocks, size, count in (("auto", 50_000_000, 24, 1), ("auto", 1_000_000, 24, 256),
                                      ("exact", 50_000_000, 24, 1), ("exact", 10_000_000, 120, 1),
                                      ("exact", 3_000_000, 480, 1), ("exact", 2_000_000, 1000, 1),
                                      ("exact", 10_000_000, 24, 64)):
        command = [BUILD / "bench/hold", blocks, size, count]
        added = 1024 * (int(TOOLS[mode].run(command)[1].stdout) - int(PLAIN.run(command)[1].stdout))
        rows[f"{mode}, {blocks:,} live blocks of {size} B, {count} threads"] = [
            f"{added / MIB:.1f}", "", per_block(added, blocks) if mode == "exact" else ""]
    for name in REAL:
        peaks = {mode: peak_bytes(TOOLS[mode], WORKLOADS[name]) for mode in ("untraced", "auto", "exact")}
        auto, exact = (peaks[mode] - peaks["untraced"] for mode in ("auto", "exact"))
        blocks = int(reported(r"at the peak.*? in ([\d,]+) blocks", "exact", "--metric", "peak"))
        for mode, added in (("auto", auto), ("exact", exact)):
            own = reported(r"tracer ([\d.]+)", mode) * MIB
            rows[f"{mode}, {name}, {blocks:,} live blocks"] = [
                f"{added / MIB:.1f}", f"{own / MIB:.1f}", per_block(own, blocks) if mode == "exact" else ""]
    table("Peak RSS added by the tracer, MiB",
          ["all", "without mapped files", "bytes a live block, beyond 16 MiB"], rows)


def limit(runs):
    def measure(command, cap):
        tool = memtrace("exact")
        tool.environment["MEMTRACE_OPTS"] += f",max_size={cap}"
        seconds, done = tool.run(command)
        return (*map(int, done.stdout.split()), seconds, tool.trace().stat().st_size / cap)

    rows = {}
    for count, stacks, calls, cap in ((1, 500_000, 8_000_000, 16), (200, 5000, 20_000, 8),
                                      (1000, 5000, 10_000, 16)):
        command = [BUILD / "bench/crowd", count, stacks, calls]
        pairs = [(measure(command, cap * MIB), measure(command, 1024 * MIB)) for _ in range(runs)]
        rows[f"{count:,} threads, {stacks:,} stacks, {cap}M"] = [
            *(spread([capped[i] / whole[i] for capped, whole in pairs]) for i in range(3)),
            f"{max(capped[3] for capped, _ in pairs):.2f}"]
    table("Exact mode under max_size, over the same run with no limit reached",
          ["peak RSS", "longest pause", "wall time", "largest file / max_size"], rows)


def reported(pattern, mode, *options):
    """A number in the summary of this mode's last trace."""
    text = PLAIN.run([REPORT, *options, "--format", "text", TOOLS[mode].trace()])[1].stdout.decode()
    return float(re.search(pattern, text)[1].replace(",", ""))


def analyzer(runs):
    jobs = {}
    for pairs in (5_000_000, 50_000_000):
        TOOLS["exact"].run(churn(pairs))
        jobs[f"summary of {pairs:,} churn pairs"] = summary(TOOLS["exact"].trace().rename(f"{pairs}.bin"))
    seconds = interleaved(jobs, 2 * runs)
    rows = {name: [spread(seconds[name]), f"{peak_bytes(*job) / MIB:.0f}"] for name, job in jobs.items()}
    few, many = seconds.values()
    rows["the second / the first"] = [ratio(many, few), ""]
    TOOLS["exact"].run(WORKLOADS["clang++"])
    bundle = PLAIN, [REPORT, "--bundle", "bundle", TOOLS["exact"].trace()]
    rows["--bundle of clang++"] = [spread(interleaved({0: bundle}, min(runs, 3))[0]),
                                   f"{peak_bytes(*bundle) / MIB:.0f}"]
    table("Analyzer", ["seconds", "peak RSS, MiB"], rows)


def stacks(_runs):
    """15.3 million draws from 4^12 paths hit about 10 million."""
    seconds, done = TOOLS["exact"].run([BUILD / "bench/crowd", 1, 4 ** 12, 15_300_000])
    trace = TOOLS["exact"].trace()
    rows = {"the traced program": [f"{seconds:.1f}", f"{int(done.stdout.split()[0]) / 1024:.0f}"]}
    for name, command in ("summary", summary(trace)[1]), ("with the page", [REPORT, trace]):
        rows[name] = [f"{PLAIN.run(command)[0]:.1f}", f"{joint_peak_bytes(command) / MIB:.0f}"]
    table("10 million distinct stacks", ["seconds", "peak MiB"], rows)


def html(_runs):
    TOOLS["exact"].run(WORKLOADS["clang++"])
    PLAIN.run([REPORT, "-o", "clang.html", TOOLS["exact"].trace()])
    print("\nThe HTML report of clang++\n", flush=True)
    subprocess.run(["node", ROOT / "tests/bench/html_report.js", "clang.html"], check=True)


@contextlib.contextmanager
def redis_server(tool):
    socket = Path("redis.sock")
    command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    with subprocess.Popen(command, env=tool.variables(), stdout=subprocess.DEVNULL) as server:
        try:
            while not socket.exists() and server.poll() is None:
                time.sleep(0.01)
            yield socket
        finally:
            server.terminate()


def redis(runs):
    rates = {"untraced": [], "auto": [], "exact": []}
    for _ in range(3 * runs):
        for name, results in rates.items():
            with redis_server(TOOLS[name]) as socket:
                load = ["redis-benchmark", "-s", socket, "-t", "set,lpush,get", "-n", 300_000, "-P", 16,
                        "-r", 100_000, "-q"]
                results.append(1 / PLAIN.run(load)[0])
    base = rates.pop("untraced")
    table(f"redis-server's throughput, as a multiple of the untraced {900_000 * median(base):,.0f} a second",
          rates, {"SET, LPUSH and GET": [ratio(results, base) for results in rates.values()]})


PARTS = {part.__name__: part
         for part in (peers, cpu, forks, python, ruby, instructions, threads, startup, memory, limit,
                      analyzer, stacks, html, redis, quick)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="rounds of each measurement")
    parser.add_argument("parts", nargs="*", help=f"of: {', '.join(PARTS)} (default: all but quick)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    needed = ["heaptrack", "valgrind", "redis-server", "/usr/bin/time", "node",
              *(command[0] for command in WORKLOADS.values())]
    if missing := [str(name) for name in needed if not shutil.which(name)]:
        sys.exit(f"the benchmark needs {', '.join(missing)}: run scripts/setup bench")
    with tempfile.TemporaryDirectory(prefix="memtrace-bench-") as folder:
        os.chdir(folder)
        for name in arguments.parts or [name for name in PARTS if name != "quick"]:
            PARTS[name](arguments.runs)


if __name__ == "__main__":
    main()
