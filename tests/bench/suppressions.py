"""Times the verdict on 10,000 leaking stacks with 10,000 suppressions: make bench-suppressions."""
import resource
import subprocess
import tempfile

from measure import BUILD, spread, table

COUNT, RUNS, MOST_SECONDS = 10_000, 3, 2
MEMTRACE = BUILD / "memtrace"


def valgrind_entry(*lines):
    return "{\n  leak\n  Memcheck:Leak\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def path_to(number):
    return [f"fun:digit_{digit}" for digit in f"{number:04}"]


ENTRIES = {
    "None": lambda number: "",
    "LeakSanitizer, whole names": lambda number: f"leak:^leak_{number:04}$\n",
    "LeakSanitizer, with `*`": lambda number: f"leak:le*k_{number:04}\n",
    "Valgrind, whole stacks": lambda number:
        valgrind_entry("fun:malloc", f"fun:leak_{number:04}", *path_to(number)),
    "Valgrind, with `*` and `...`": lambda number:
        valgrind_entry("fun:*alloc", "...", f"fun:*_{number:04}*", "...", "fun:main"),
}


def source():
    """Each leak is in a function of its own, which is reached through one function for each of its digits."""
    lines = ["#include <stdlib.h>", "void *volatile slot;"]
    lines += [f"void leak_{number:04}(void) {{ slot = malloc(16); slot = 0; }}" for number in range(COUNT)]
    lines += ["void (*leaks[])(void) = {" + ", ".join(f"leak_{number:04}" for number in range(COUNT)) + "};",
              "extern void (*digits[])(int, int, int);"]
    lines += [f"void digit_{digit}(int n, int rest, int left) "
              "{ if (left) digits[rest % 10](n, rest / 10, left - 1); else leaks[n](); }"
              for digit in range(10)]
    digits = ", ".join(f"digit_{digit}" for digit in range(10))
    lines += ["void (*digits[])(int, int, int) = {" + digits + "};",
              f"int main(void) {{ for (int n = 0; n < {COUNT}; n++) digits[n % 10](n, n / 10, 3); }}"]
    return "\n".join(lines)


def cpu_seconds(folder, text):
    with open(f"{folder}/all.supp", "w") as file:
        file.write(text)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([MEMTRACE, "verdict", "--suppressions", "all.supp"], cwd=folder,
                          capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != (0 if text else 23):
        raise SystemExit(f"wrong verdict: {done.stderr.decode()}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


with tempfile.TemporaryDirectory(prefix="memtrace-bench-") as scratch:
    subprocess.run(["cc", "-g", "-xc", "-", "-o", "app"], input=source(), text=True, cwd=scratch, check=True)
    subprocess.run([MEMTRACE, "check", "--out", "trace.bin", "./app"], cwd=scratch, capture_output=True)
    seconds = {name: [cpu_seconds(scratch, "".join(map(entry, range(COUNT)))) for _ in range(RUNS)]
               for name, entry in ENTRIES.items()}
table(f"The verdict on {COUNT:,} stacks with {COUNT:,} suppressions, seconds", ["CPU time"],
      {name: [spread(times)] for name, times in seconds.items()})
if max(map(max, seconds.values())) >= MOST_SECONDS:
    raise SystemExit(f"over the target of {MOST_SECONDS} s")
