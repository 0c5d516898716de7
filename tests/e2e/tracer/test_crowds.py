"""Many stacks, marks, threads or loads of a plugin stay within max_size, and the figures stay right."""
import bisect
import collections
import json
import os
import re
import shutil
import signal
import time

import harness

CROWDS = harness.program("bounded/crowds")
MIB = 1 << 20
BYTES = 64


class Growth(harness.Case):
    def assert_within(self, cap):
        self.assertLessEqual((self.folder / "trace.bin").stat().st_size, cap)

    def test_more_nodes_than_the_tree_holds_are_defined_once(self):
        sizes = [int(line) for line in self.trace(CROWDS, "stacks", options="interval=64").stdout.split()]
        self.assertLess(sizes[-1] - sizes[0], sizes[0])
        folded = self.report("--format", "folded", "--metric", "allocated", "--stacks", "raw")
        lines = folded.stdout.splitlines()
        depths = {line.count("descend") for line in lines if "scratch" in line}
        self.assertEqual(depths, {101})
        self.assertEqual(sum(int(line.split()[-1]) for line in lines if "scratch" in line), 4 * 10000 * 4000)

    def test_a_plugin_is_defined_once_however_often_it_is_loaded(self):
        plugins = [shutil.copy(harness.program("bounded/libplugin.so"), self.folder / name)
                   for name in ("one.so", "two.so")]
        self.trace(CROWDS, "reload", *plugins, options="mode=exact")
        held = collections.Counter()
        for stack in self.json()["stacks"]:
            if harness.caller(stack) == "plugin_keep":
                held[os.path.basename(stack["frames"][0]["module"])] += stack["bytes"]
        self.assertEqual(held, {"one.so": 500 * BYTES, "two.so": 1000 * BYTES})
        self.assertEqual((self.folder / "trace.bin").read_bytes().count(bytes(plugins[0])), 2,
                         "once in the command line, and once as a module")

    def test_old_marks_are_thinned_and_the_report_says_so(self):
        self.trace(CROWDS, "marks", options="mode=exact,max_size=1M")
        self.assert_within(MIB)
        self.assertEqual(harness.retained_by(self.json("--metric", "allocated"), "scratch")[1], 600 * 500)
        self.assertRegex(self.report("--top").stderr, r"\d+ of the 600 marks were thinned")
        exact = []
        for number in (2, 60, 61, 600):
            result = self.report("--format", "json", "--at", f"tick#{number}")
            blocks = harness.retained_by(json.loads(result.stdout), "keep")[1]
            if "--at is taken as" not in result.stderr:
                self.assertEqual(blocks, number - 1)
                exact.append(number)
        self.assertEqual((exact[0], exact[-1]), (2, 600))
        self.assertLess(len(exact), 4)

    def test_marks_on_both_sides_of_the_cut_are_exact(self):
        self.trace(CROWDS, "marks", options="mode=exact,max_size=1M")
        times = [mark["time_ns"] for mark in self.json()["marks"]]
        warnings = "".join(self.report("--top", "--at", f"tick#{number}").stderr for number in (60, 61))
        number, unit = re.search(r"condensed up to ([\d.]+) (m?s)", warnings).groups()
        # The text is rounded, so every mark that it may stand for is tried.
        step, cut = (10 ** -len(number.partition(".")[2]), float(number))
        low, high = ((cut + side * step / 2) * (1e6 if unit == "ms" else 1e9) for side in (-1, 1))
        first, last = bisect.bisect(times, low) - 2, min(bisect.bisect(times, high) + 2, len(times))
        for index in range(first, last):
            result = self.report("--format", "json", "--metric", "allocated", "--at", f"tick#{index + 1}")
            if "--at is taken as" in result.stderr:
                self.assertLess(index, last - 2)
            else:
                self.assertEqual(harness.retained_by(json.loads(result.stdout), "scratch")[1], index * 500)

    def test_marks_with_fresh_names_are_dropped_and_never_mistaken(self):
        self.trace(CROWDS, "requests", options="mode=exact,max_size=1M")
        self.assert_within(MIB)
        result = self.report("--format", "json")
        names = [mark["name"] for mark in json.loads(result.stdout)["marks"]]
        self.assertIn(f"{60000 - len(names):,} marks were dropped", result.stderr)
        self.assertRegex(f"{names[1]} {names[-1]}", r"request-1-\w+ request-59999-")
        for name, blocks in (("tick#1", 0), (names[1], 1), ("tick", 5990), (names[-1], 6000)):
            self.assertEqual(harness.retained_by(self.json("--at", name), "keep")[1], blocks)
        refusal = self.report("--at", f"tick#{names.count('tick')}", status=2)
        self.assertIn("marks were dropped", refusal.stderr)

    def test_merging_counts_every_dropped_mark(self):
        self.trace("sh", "-c", f"for i in $(seq 20); do {CROWDS} requests; done", options="max_size=1M")
        result = self.report("--format", "json")
        self.assertIn("marks of merged processes were dropped", result.stderr)
        counts = re.findall(r"(\d[\d,]*) (?:old marks|marks were dropped)", result.stderr)
        dropped = sum(int(count.replace(",", "")) for count in counts)
        self.assertEqual(dropped + len(json.loads(result.stdout)["marks"]), 20 * 60000)

    def test_sums_of_many_stacks_stay_right_and_out_of_memory(self):
        whole_kib = int(self.trace(CROWDS, "wide", options="mode=exact,out=whole.bin").stdout)
        capped_kib = int(self.trace(CROWDS, "wide", options="mode=exact,max_size=3M").stdout)
        self.assertGreater((self.folder / "whole.bin").stat().st_size, 3 * MIB)
        self.assert_within(3 * MIB)
        self.assertLess(capped_kib - whole_kib, 16 << 10)
        for query in (("--metric", "allocated", "--since", "pass#1"), ("--at", "pass#1")):
            condensed, whole = (self.report("--format", "folded", "--stacks", "raw", *query, name).stdout
                                for name in ("trace.bin", "whole.bin"))
            self.assertTrue(condensed == whole, query)

    def test_hundreds_of_threads_stay_within_the_cap(self):
        self.trace(CROWDS, "throng", options="mode=exact,max_size=4M")
        self.assert_within(4 * MIB)
        self.assertEqual(harness.retained_by(self.json("--metric", "allocated"), "scratch")[1], 300 * 8000)

    def test_a_pool_of_threads_is_summed_by_name(self):
        self.trace(CROWDS, "pool", options="mode=exact,max_size=1M")
        self.assertEqual(harness.retained_by(self.json("--metric", "allocated"), "scratch")[1], 24 * 15000)
        result = self.report("--format", "json", "--thread", "reader-*")
        self.assertIn("by name only, with * in place of each number", result.stderr)
        self.assertEqual(harness.retained_by(json.loads(result.stdout), "keep"), (120 * BYTES, 120))


class OneMoment(harness.Case):
    def assert_all_slots(self, report):
        """Each of the four threads may hold one block more."""
        self.assertTrue(report["complete"])
        self.assertIn(harness.retained_by(report, "replace")[1], range(4096, 4101))

    def stuttering_report(self):
        """The reader is held up as it starts, as on a busy machine."""
        reader = self.start(harness.REPORT, "--format", "json")
        for _ in range(40):
            time.sleep(0.0002)
            reader.send_signal(signal.SIGSTOP)
            time.sleep(0.003)
            reader.send_signal(signal.SIGCONT)
        return json.loads(reader.communicate()[0])

    def test_threads_that_free_each_others_blocks(self):
        child = self.start(CROWDS, "handover", env=harness.traced_environment("mode=exact,max_size=2M"))
        child.stdout.readline()
        for _ in range(12):
            self.assert_all_slots(self.stuttering_report())
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        stopped = self.json("--metric", "allocated")["total"]
        self.assert_all_slots(self.json())
        child.kill()
        child.wait()
        self.assertEqual(self.json("--metric", "allocated")["total"], stopped)
