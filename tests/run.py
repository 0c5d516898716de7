"""Runs the unit programs and tests/e2e side by side, and ends with "N passed, N failed, N skipped"."""
import argparse
import os
import re
import subprocess
import sys
import time
import unittest
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path.insert(0, str(TESTS / "e2e"))
import harness  # noqa: E402

CUNIT_TOTALS = re.compile(r"^\s*tests\s+\d+\s+\d+\s+(\d+)\s+(\d+)", re.MULTILINE)


@dataclass
class Outcome:
    passed: int = 0
    failed: int = 0
    skips: list = field(default_factory=list)
    details: str = ""


def run_unit_program(command):
    try:
        done = subprocess.run(command, cwd=harness.ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, errors="replace", timeout=harness.TIME_LIMIT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Outcome(failed=1, details=str(error))
    totals = CUNIT_TOTALS.search(done.stdout)
    passed, failed = map(int, totals.groups()) if totals else (0, 0)
    if done.returncode == 0 and passed and not failed:
        return Outcome(passed)
    return Outcome(passed, max(failed, 1), details=f"{done.stdout}\nexit status {done.returncode}")


class CountingResult(unittest.TestResult):
    passed = 0

    def addSuccess(self, test):
        self.passed += 1


def run_class(tests):
    result = CountingResult()
    unittest.TestSuite(tests).run(result)
    faults = result.failures + result.errors + [(test, "passed") for test in result.unexpectedSuccesses]
    # A test counts once, however many of its subtests fail.
    failed = {getattr(test, "test_case", test).id() for test, _ in faults}
    skips = [f"{test.id()}: {reason}" for test, reason in result.skipped]
    skips += [f"{test.id()}: expected to fail" for test, _ in result.expectedFailures]
    return Outcome(result.passed, len(failed), skips, "\n".join(f"{test}\n{text}" for test, text in faults))


def flattened(suite):
    for item in suite:
        yield from flattened(item) if isinstance(item, unittest.TestSuite) else [item]


def find_jobs(words, unit_folder):
    """Name to (function, argument). A class is one job, since its tests may share their set-up."""
    def is_wanted(name):
        return not words or any(word in f".{name}." for word in words)

    jobs = {}
    folders = sorted({source.parent for source in TESTS.glob("e2e/*/test_*.py")})
    for test in flattened(unittest.TestLoader().discover(str(folder)) for folder in folders):
        if is_wanted(test.id()):
            jobs.setdefault(test.id().rpartition(".")[0], (run_class, []))[1].append(test)
    # A sanitized build has a malloc, and a leak check, of its own.
    gate = [harness.MEMTRACE, "check", "--"] if unit_folder == (harness.BUILD / "unit").resolve() else []
    for source in sorted(TESTS.glob("unit/*/*_test.c")):
        if is_wanted(f"unit.{source.stem}"):
            # It has its own stand-in for _dl_find_object, and a process can have only one.
            launcher = [] if source.stem == "eh_frame_test" and harness.GLIBC < (2, 35) else gate
            jobs[f"unit.{source.stem}"] = (run_unit_program, [*launcher, unit_folder / source.stem])
    return jobs


JOBS = {}  # filled before the workers fork, since tests cannot be pickled


def run_job(name):
    started = time.monotonic()
    function, argument = JOBS[name]
    return name, function(argument), time.monotonic() - started


def show_details(outcome):
    if outcome.details:
        print("-" * 80, outcome.details.encode(errors="backslashreplace").decode(), sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only tests whose .dotted.name. holds one of these")
    parser.add_argument("--unit-folder", type=Path, default=harness.BUILD / "unit")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    arguments = parser.parse_args()
    for variable in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS"):  # tests run make too, and not as part of this one
        os.environ.pop(variable, None)
    JOBS.update(find_jobs(arguments.words, arguments.unit_folder.resolve()))

    outcomes = []
    with ProcessPoolExecutor(arguments.jobs, mp_context=get_context("fork")) as pool:
        for future in as_completed([pool.submit(run_job, name) for name in JOBS]):
            name, outcome, seconds = future.result()
            outcomes.append(outcome)
            print(f"{'FAIL' if outcome.failed else 'ok':4} {seconds:5.1f} s  {name}", flush=True)
            if harness.IS_EMULATED:  # the end is far off
                show_details(outcome)
    for outcome in outcomes:
        show_details(outcome)
    skips = sorted(skip for outcome in outcomes for skip in outcome.skips)
    for skip in skips:
        print("skipped", skip)
    passed, failed = sum(o.passed for o in outcomes), sum(o.failed for o in outcomes)
    print(f"{passed} passed, {failed} failed, {len(skips)} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
