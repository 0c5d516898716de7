"""Times snapshots of large heaps, and their holders: make bench-snapshots. Run it alone."""
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from measure import BUILD, REPORT, table

HEAPS = (("list", 1_000_000, 32), ("list", 10_000_000, 32), ("tree", 1_000_000, 32),
         ("tree", 10_000_000, 32), ("table", 1_000_000, 32), ("table", 10_000_000, 32),
         ("tree", 1 << 20, 1024), ("tree", 10_000_000, 104))


def timed(*command):
    """Seconds, and peak RSS in bytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def measure(shape, blocks, size):
    environment = {**os.environ, "LD_PRELOAD": str(BUILD / "libmemtrace.so"), "MEMTRACE_OPTS": "snapshot=on"}
    with subprocess.Popen([BUILD / "bench/graph", shape, str(blocks), str(size)], env=environment,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        before = Path("trace.bin").stat().st_size
        taking, _ = timed(BUILD / "memtrace", "snapshot", "trace.bin")
    reading, peak = timed(REPORT, "--holders")
    report = json.loads(subprocess.check_output([REPORT, "--metric", "held", "--format", "json"]))
    held = sum(stack["blocks"] for stack in report["stacks"]
               if stack["frames"][-1]["function"] in ("first", "buckets"))
    if held < blocks:
        raise SystemExit(f"wrong holders for {shape}: {held} blocks")
    return [f"{report['snapshot']['pause_ns'] / 1e6:.0f}", f"{taking:.2f}", f"{reading:.2f}",
            f"{taking + reading:.2f}", f"{peak / blocks:.0f}",
            f"{(Path('trace.bin').stat().st_size - before) / blocks:.1f}"]


with tempfile.TemporaryDirectory(prefix="memtrace-bench-") as folder:
    os.chdir(folder)
    table("Snapshots of shuffled heaps",
          ["pause, ms", "snapshot, s", "--holders, s", "both, s", "--holders, bytes a block",
           "trace, bytes a block"],
          {f"{shape} of {blocks:,} x {size} B": measure(shape, blocks, size)
           for shape, blocks, size in HEAPS})
