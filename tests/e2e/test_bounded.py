"""max_size: a condensed trace gives the figures of a whole one, whenever it is read or its writer is killed."""
import json
import os
import random
import signal
import time

import harness

SERVICE = harness.program("bounded/service")
MIB = 1 << 20
KEPT_BYTES = 1000
WINDOWS = ([], ["--at", "phase0"], ["--at", "peak"], ["--since", "phase0", "--until", "phase2"],
           ["--since", "peak", "--at", "phase2"], ["--until", "peak", "--thread", "worker-1"])


def figures(report):
    return {tuple(frame["offset"] for frame in stack["frames"]):
            (stack["bytes"], stack["blocks"], stack["bytes_low"], stack["bytes_high"])
            for stack in report["stacks"]}


class Bounded(harness.Case):
    def size(self, name="trace.bin"):
        return (self.folder / name).stat().st_size

    def trace_twice(self, *words, options="mode=exact", program=SERVICE):
        self.trace(program, *words, options=f"{options},seed=1,out=whole.bin")
        self.trace(program, *words, options=f"{options},seed=1,max_size=1M")
        self.assertGreater(self.size("whole.bin"), MIB)
        self.assertLessEqual(self.size(), MIB)

    def assert_same(self, *arguments):
        """Returns whether there were any figures."""
        result = self.report("--format", "json", *arguments)
        condensed, whole = json.loads(result.stdout), self.json("whole.bin", *arguments)
        self.assertEqual((condensed["complete"], condensed["exact"], result.stderr), (True, whole["exact"], ""))
        self.assertEqual(figures(condensed), figures(whole), arguments)
        return bool(whole["stacks"])

    def assert_holds(self, report, holdings):
        slots = [harness.retained_by(report, name) for name in ("cache_entry", "grow_buffer")]
        self.assertEqual(tuple(map(sum, zip(*slots))), (holdings["slot_bytes"], holdings["slot_blocks"]))
        self.assertEqual(harness.retained_by(report, "keep_for_ever"),
                         (holdings["kept"] * KEPT_BYTES, holdings["kept"]))

    def assert_consistent(self, threads, slots):
        """At any instant each thread has all its slots full, but for the one that it is refilling."""
        report = self.json()
        self.assertTrue(report["complete"])
        blocks = sum(harness.retained_by(report, name)[1] for name in ("cache_entry", "grow_buffer"))
        self.assertIn(blocks, range(threads * (slots - 1), threads * slots + 1))
        return harness.retained_by(report, "keep_for_ever")[1]

    def start_endless(self, threads, slots):
        child = self.start(SERVICE, f"threads={threads}", f"slots={slots}", "turns=0", "steps=1000000000",
                           env=harness.traced_environment("mode=exact,max_size=1M"))
        while not (self.folder / "trace.bin").exists() or "condensed" not in self.report(
                "--at", "15ms", "--format", "json").stderr + self.report("--at", "60ms", "--top").stderr:
            self.assertIsNone(child.poll())
        return child

    def test_every_metric_is_right_at_marks_and_at_the_peak(self):
        self.trace_twice("steps=60000")
        for window in WINDOWS:
            for metric in ("retained", "peak", "allocated", "temporary"):
                self.assertTrue(self.assert_same("--metric", metric, *window) or metric == "peak")
        for heap in ("mmap", "pool"):
            for window in ([], ["--at", "phase1"], ["--metric", "peak"], ["--since", "phase0", "--at", "phase2"]):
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
        for options in ("out=whole.bin", "out=trace.bin,max_size=1M"):
            child = self.start(SERVICE, "steps=60000", "marks=2",
                               env=harness.traced_environment(f"mode=exact,{options}"))
            for _ in range(4):
                self.execute(harness.MEMTRACE, "mark", options[4:13], child.stdout.readline().strip())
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

    def test_many_writers_at_once_stay_within_the_cap(self):
        result = self.trace(SERVICE, "threads=12", "turns=0", "steps=30000", options="mode=exact,max_size=2M")
        self.assertLessEqual(self.size(), 2 * MIB)
        self.assert_holds(self.json(), json.loads(result.stdout))

    def test_lost_detail_is_named(self):
        self.trace(SERVICE, "steps=20000", options="mode=exact,timing=1,max_size=1M")
        self.assertLessEqual(self.size(), MIB)
        warnings = [self.report("--top", "--at", f"{time_us}us").stderr for time_us in (20000, 30000, 40000)]
        self.assertRegex("".join(warnings), r"condensed up to .*--at is taken as .*resolution left there is \d")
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

    def test_a_kill_at_any_moment_loses_nothing(self):
        moments = random.Random(1)
        for _ in range(8):
            child = self.start_endless(3, 50)
            kept = self.assert_consistent(3, 50)
            time.sleep(moments.uniform(0, 0.05))
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            self.assertGreaterEqual(self.assert_consistent(3, 50), kept)
            (self.folder / "trace.bin").unlink()

    def test_a_reader_meanwhile_sees_a_consistent_trace(self):
        self.start_endless(3, 50)
        kept = [self.assert_consistent(3, 50) for _ in range(20)]
        self.assertEqual(kept, sorted(kept))
        self.assertLess(kept[0], kept[-1])
