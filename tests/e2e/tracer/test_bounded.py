"""max_size: a condensed trace gives the figures of a whole one, however it is read or ends."""
import json
import os
import random
import shutil
import signal
import time

import harness
from stepping import STEPS, StepsCase, kept

SERVICE = harness.program("bounded/service")
MIB = 1 << 20
KEPT_BYTES = 1000
CHURN = "churn=800000"
END_OFFSET, FILE_BYTES_OFFSET, RECYCLED_OFFSET = 64, 112, 160  # in the header
KEYS = ("bytes", "blocks", "bytes_low", "bytes_high")
WINDOWS = ([], ["--at", "phase0"], ["--at", "peak"], ["--since", "phase0", "--until", "phase2"],
           ["--since", "peak", "--at", "phase2"], ["--until", "peak", "--thread", "worker-1"])


def figures(report, keys=KEYS):
    return {tuple(frame["offset"] for frame in stack["frames"]): [stack[key] for key in keys]
            for stack in report["stacks"]}


class BoundedCase(StepsCase):
    def size(self, name="trace.bin"):
        return (self.folder / name).stat().st_size

    def trace_twice(self, *words, options="mode=exact"):
        self.trace(SERVICE, *words, options=f"{options},seed=1,out=whole.bin")
        self.trace(SERVICE, *words, options=f"{options},seed=1,max_size=1M")
        self.assertGreater(self.size("whole.bin"), MIB)
        self.assertLessEqual(self.size(), MIB)

    def assert_same(self, *arguments, keys=KEYS):
        """Returns whether there were any figures."""
        result = self.report("--format", "json", *arguments)
        condensed, whole = json.loads(result.stdout), self.json("whole.bin", *arguments)
        self.assertTrue(condensed["complete"])
        self.assertEqual((condensed["exact"], result.stderr), (whole["exact"], ""))
        self.assertEqual(figures(condensed, keys), figures(whole, keys), arguments)
        return bool(whole["stacks"])

    def assert_holds(self, report, holdings):
        slots = [harness.retained_by(report, name) for name in ("cache_entry", "grow_buffer")]
        self.assertEqual(tuple(map(sum, zip(*slots))), (holdings["slot_bytes"], holdings["slot_blocks"]))
        self.assertEqual(harness.retained_by(report, "keep_for_ever"),
                         (holdings["kept"] * KEPT_BYTES, holdings["kept"]))


class Figures(BoundedCase):
    def test_every_metric_is_right_at_marks_and_at_the_peak(self):
        self.trace_twice("steps=60000")
        for window in WINDOWS:
            for metric in ("retained", "peak", "allocated", "temporary"):
                self.assertTrue(self.assert_same("--metric", metric, *window) or metric == "peak")
        for heap in ("mmap", "pool"):
            for window in ([], ["--at", "phase1"], ["--metric", "peak"], WINDOWS[3]):
                self.assertTrue(self.assert_same("--heap", heap, *window))
        sizes = [self.report("--histogram", "size", "--until", "phase1", name).stdout.partition("value")[2]
                 for name in ("whole.bin", "trace.bin")]
        self.assertEqual(*sizes)
        self.assertIn("@", sizes[0])

    def test_sampled_figures_and_their_intervals_are_kept(self):
        for options in ("mode=bytes,interval=100", "mode=object,interval=2"):
            self.trace_twice("threads=1", "steps=200000", options=options)
            for window in WINDOWS[:4]:
                for metric in ("retained", "allocated"):
                    self.assertTrue(self.assert_same("--metric", metric, *window))
            self.assertTrue(self.assert_same("--metric", "peak"))

    def test_marks_from_outside_are_kept(self):
        for name, cap in (("whole.bin", "1G"), ("trace.bin", "1M")):
            child = self.start(SERVICE, "steps=60000", "marks=2",
                               env=harness.traced_environment(f"mode=exact,out={name},max_size={cap}"))
            for _ in range(4):
                self.execute(harness.MEMTRACE, "mark", name, child.stdout.readline().strip())
                child.stdin.write("\n")
                child.stdin.flush()
            self.assertEqual(child.wait(), 0)
        self.assertLessEqual(self.size(), MIB)
        self.assertTrue(self.assert_same("--since", "phase0", "--at", "phase1"))

    def test_threads_that_come_and_go_do_not_add_up(self):
        self.trace_twice("respawn=1", "phases=1200", "steps=200", "marks=0", "slots=100")
        arguments = ("--format", "json", "--metric", "allocated", "--thread", "worker-1")
        result = self.report(*arguments)
        self.assertEqual(figures(json.loads(result.stdout)), figures(self.json("whole.bin", *arguments[2:])))
        self.assertIn("match by name only", result.stderr)

    def test_thinning_is_kept(self):
        child = self.start(harness.program("tracer/mixed_sizes"), "bury",
                           env={**harness.traced_environment("max_size=8M"), **harness.leaping_clock()})
        self.reach_wait(child)
        shutil.copy(self.folder / "trace.bin", self.folder / "whole.bin")
        self.assertNotIn("condensed", self.report("--at", "1s", "--top").stderr)
        child.communicate("\n")
        # A time in a quiet spell that has a kept moment is still answered exactly.
        merged = next((when for when in (f"{second}s" for second in range(1, 41))
                       if "condensed" in self.report("--at", when, "--top").stderr), None)
        self.assertIsNotNone(merged)
        self.assertNotIn("condensed", self.report("--at", merged, "--top", "whole.bin").stderr)
        self.assertNotEqual(harness.retained_by(self.json(), "keep_early")[1], 10000)
        for window in (["--at", "half"], ["--since", "half", "--at", "kept"], ["--metric", "peak"],
                       ["--metric", "allocated"], []):
            # The upper bound follows the coarsest interval, which has risen since.
            self.assertTrue(self.assert_same(*window, keys=KEYS[:-1]))

    def test_leaks_are_found_among_condensed_blocks(self):
        for script, status in ((f"keep {CHURN}", 23), (f"keep churn=1 scan {CHURN} die=9", -signal.SIGKILL)):
            self.trace(STEPS, *script.split(), options="leaks=1,max_size=1M", status=status)
            self.assertLessEqual(self.size(), MIB)
            self.assertEqual(harness.retained_by(self.json("--metric", "leaked"), "keep_step"), kept(1))


class Size(BoundedCase):
    def leave_room_ahead(self, room_bytes):
        with open(self.folder / "trace.bin", "r+b") as trace:
            end = int.from_bytes(os.pread(trace.fileno(), 6, END_OFFSET), "little")
            trace.truncate(end + room_bytes)
            os.pwrite(trace.fileno(), (end + room_bytes).to_bytes(8, "little"), FILE_BYTES_OFFSET)

    def test_many_writers_at_once_stay_within_the_cap(self):
        result = self.trace(SERVICE, "threads=12", "turns=0", "steps=30000", options="mode=exact,max_size=2M")
        self.assertLessEqual(self.size(), 2 * MIB)
        self.assert_holds(self.json(), json.loads(result.stdout))

    def test_lost_detail_is_named(self):
        self.trace(SERVICE, "steps=20000", options="mode=exact,timing=1,max_size=1M")
        self.assertLessEqual(self.size(), MIB)
        warnings = (self.report("--top", "--at", f"{2 ** power}ms").stderr for power in range(2, 10))
        self.assertRegex("".join(warnings), r"condensed .*--at is taken as .*resolution left there is \d")
        self.assertIn("lifetimes leave out older blocks", self.report("--histogram", "lifetime").stderr)
        self.assertEqual(self.json("--metric", "cpu")["total"]["blocks"],
                         self.json("--metric", "allocated")["total"]["blocks"])

    def test_a_live_set_above_the_cap_is_kept_whole(self):
        result = self.trace(SERVICE, "slots=200000", "steps=150000", options="mode=exact,max_size=1M")
        self.assertGreater(self.size(), MIB)
        report = self.report("--format", "json")
        self.assertIn("outgrew max_size (1.0 MiB)", report.stderr)
        self.assertTrue(json.loads(report.stdout)["complete"])
        self.assert_holds(json.loads(report.stdout), json.loads(result.stdout))

    def test_a_forked_child_starts_afresh(self):
        self.steps(f"keep hold {CHURN} fork keep release {CHURN}", "mode=exact,max_size=1M")
        self.assertLessEqual(self.size(), 2 * MIB)
        self.assertEqual(harness.retained_by(self.assert_whole(2), "keep_held")[1], 50000)

    def test_a_worker_that_cannot_reopen_the_trace_lives_on_its_share(self):
        if os.getuid():
            self.skipTest("only root can drop privileges")
        child = self.start_steps(f"keep setuid wait {CHURN} {CHURN} keep")
        self.reach_wait(child)
        # Siblings have taken all but 2 MiB of the room that was made ahead.
        self.leave_room_ahead(2 * MIB)
        self.assertEqual(self.finish(child), "")
        self.assert_whole(2)

    def test_a_passing_lack_of_room_is_forgotten(self):
        child = self.start_steps(f"keep wait {CHURN} wait {CHURN} keep")
        self.reach_wait(child)
        trace, moved = self.folder / "trace.bin", self.folder / "moved.bin"
        self.leave_room_ahead(MIB)
        trace.rename(moved)
        child.stdin.write("\n")
        child.stdin.flush()
        self.reach_wait(child)
        self.assertLessEqual(self.size("moved.bin"), MIB + 65536)
        moved.rename(trace)
        self.assertEqual(self.finish(child), "")
        self.assertGreater(self.size(), MIB + 65536)
        self.assert_whole(2)


class Running(BoundedCase):
    def assert_consistent(self, threads, slots):
        """At any instant each thread has all its slots full, but for the one that it is refilling."""
        report = self.json()
        self.assertTrue(report["complete"])
        blocks = sum(harness.retained_by(report, name)[1] for name in ("cache_entry", "grow_buffer"))
        self.assertIn(blocks, range(threads * (slots - 1), threads * slots + 1))
        return harness.retained_by(report, "keep_for_ever")[1]

    def has_reused_pages(self):
        trace = self.folder / "trace.bin"
        return trace.exists() and any(trace.read_bytes()[RECYCLED_OFFSET:RECYCLED_OFFSET + 8])

    def start_endless(self, threads, slots):
        child = self.start(SERVICE, f"threads={threads}", f"slots={slots}", "turns=0", "steps=1000000000",
                           env=harness.traced_environment("mode=exact,max_size=1M"))
        while not self.has_reused_pages():
            self.assertIsNone(child.poll())
            time.sleep(0.01)
        return child

    def test_a_kill_at_any_moment_loses_nothing(self):
        moments = random.Random(1)
        for _ in range(8):
            child = self.start_endless(3, 50)
            before = self.assert_consistent(3, 50)
            time.sleep(moments.uniform(0, 0.05))
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            self.assertGreaterEqual(self.assert_consistent(3, 50), before)
            (self.folder / "trace.bin").unlink()

    def test_a_reader_meanwhile_sees_a_consistent_trace(self):
        self.start_endless(3, 50)
        counts = [self.assert_consistent(3, 50) for _ in range(20)]
        self.assertEqual(counts, sorted(counts))
        self.assertLess(counts[0], counts[-1])
