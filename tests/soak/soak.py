"""Checks that a long exact trace under a cap keeps its file and memory flat and its figures exact."""
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

MIB = 1 << 20
CAP = 32 * MIB
THREADS, PHASES, SLOTS, KEEP_EVERY, KEPT_BYTES = 2, 10, 10000, 1000000, 1000
MEMORY_DRIFT = 2 * MIB  # the program itself keeps half of one
Sample = collections.namedtuple("Sample", "file_bytes resident_bytes")
Run = collections.namedtuple("Run", "holdings samples cpu_ns_per_event")


def resident_bytes(pid):
    found = re.search(r"^VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return 1024 * int(found[1]) if found else 0


def serve(trace, allocations, cap):
    steps = -(-allocations // (THREADS * PHASES))
    command = [harness.program("bounded/service"), f"threads={THREADS}", f"phases={PHASES}", f"steps={steps}",
               f"slots={SLOTS}", f"keep_every={KEEP_EVERY}", "turns=0"]
    environment = {**os.environ, **harness.traced_environment(f"mode=exact,max_size={cap},out={trace}")}
    samples, cpu_before = [], sum(os.times()[2:4])
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as child:
        while child.poll() is None:
            samples.append(Sample(trace.stat().st_size if trace.exists() else 0, resident_bytes(child.pid)))
            time.sleep(0.05)
        holdings = json.load(child.stdout)
    return Run(holdings, samples, (sum(os.times()[2:4]) - cpu_before) * 1e9 / (2 * holdings["steps"]))


def report(trace, *arguments):
    return json.loads(subprocess.check_output([harness.REPORT, "--format", "json", trace, *arguments]))


def total(figures, *functions):
    return tuple(map(sum, zip(*(harness.retained_by(figures, function) for function in functions))))


def check(what, passed):
    print("ok    " if passed else "FAILED", what)
    return passed


def check_flatness(samples):
    """The program has its peak in the second tenth of the run."""
    fifths = [samples[len(samples) * i // 5:len(samples) * (i + 1) // 5] for i in range(5)]
    files, memories = zip(*(map(max, zip(*fifth)) for fifth in fifths))
    for name, sizes in (("file", files), ("RSS ", memories)):
        print(f"largest {name} in each fifth of the run, MiB:", *(f"{size / MIB:5.1f}" for size in sizes))
    return [check("the file stays within the cap", max(files) <= CAP),
            check("memory stays flat", memories[-1] <= max(memories[1:3]) + MEMORY_DRIFT)]


def check_figures(trace, holdings):
    retained, allocated = report(trace), report(trace, "--metric", "allocated")
    kept, per_thread = holdings["kept"], holdings["steps"] // THREADS // PHASES
    slots = holdings["slot_bytes"], holdings["slot_blocks"]
    return [
        check("the trace is exact and complete", retained["exact"] and retained["complete"]),
        check(f"retained: {holdings['slot_bytes']:,} bytes in slots and {kept:,} kept blocks",
              total(retained, "cache_entry", "grow_buffer") == slots
              and total(retained, "keep_for_ever") == (kept * KEPT_BYTES, kept)),
        check(f"allocated: {holdings['steps']:,} blocks",
              total(allocated, "cache_entry", "grow_buffer", "scratch")[1] == holdings["steps"]),
        check("retained at a mark half-way",
              total(report(trace, "--at", "phase4"), "keep_for_ever")[1]
              == THREADS * (5 * per_thread // KEEP_EVERY)),
        check("the peak's stack", total(report(trace, "--metric", "peak"), "spike")[1] == 3000),
    ]


def main(allocations):
    with tempfile.TemporaryDirectory(prefix="memtrace-soak-") as folder:
        capped = serve(Path(folder, "capped.bin"), allocations, CAP)
        results = check_flatness(capped.samples) + check_figures(Path(folder, "capped.bin"), capped.holdings)
        whole = serve(Path(folder, "whole.bin"), allocations // 10, "1T")
    print(f"CPU per event: {capped.cpu_ns_per_event:.1f} ns, "
          f"against {whole.cpu_ns_per_event:.1f} ns in a tenth of the run with no cap")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
