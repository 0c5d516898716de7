"""Ended processes are merged under max_size: the file stays flat, and totals by stack stay right."""
import os
import signal
import struct
import time

import harness
from harness import program, retained_by, traced_environment

MIB = 1 << 20
WORKERS = program("bounded/workers")
CAPPED = "mode=exact,max_size=1M"
PER_WORKER = {"allocated": {"scratch": (640, 10), "spike": (5000, 1), "kept": (100, 1)},
              "temporary": {"scratch": (640, 10), "spike": (0, 0), "kept": (0, 0)},
              "peak": {"scratch": (0, 0), "spike": (5000, 1), "kept": (100, 1)},
              "retained": {"scratch": (0, 0), "spike": (0, 0), "kept": (100, 1)}}


def merged(report, key="processes"):
    return sum(process["merged"][key] for process in report["processes"] if process["ending"] == "merged")


def by_stack(report):
    sums = {}
    for stack in report["stacks"]:
        key = tuple((frame["module"], frame["offset"]) for frame in stack["frames"])
        sums[key] = tuple(map(sum, zip(sums.get(key, (0, 0)), (stack["bytes"], stack["blocks"]))))
    return sums


class MergingCase(harness.Case):
    def claimed_bytes(self):
        with open(self.folder / "trace.bin", "rb") as trace:
            return struct.unpack("<64xQ", trace.read(72))[0] % (1 << 48)

    def assert_workers(self, count, *arguments):
        for metric, expected in PER_WORKER.items():
            report = self.json("--metric", metric, *arguments)
            self.assertEqual((report["complete"], report["exact"], report["warnings"]), (True, True, []))
            for function, (size, blocks) in expected.items():
                self.assertEqual(retained_by(report, function), (count * size, count * blocks), metric)
        return report

    def assert_as_without_merging(self, *arguments, most_bytes=1.5 * MIB):
        self.trace(WORKERS, *arguments, options="mode=exact,out=whole.bin")
        self.trace(WORKERS, *arguments, options=CAPPED)
        self.assertLess(self.claimed_bytes(), most_bytes)
        for metric in PER_WORKER:
            whole, report = (self.json("--metric", metric, name) for name in ("whole.bin", "trace.bin"))
            self.assertEqual((by_stack(report), report["complete"]), (by_stack(whole), True), metric)
        self.assertGreater(merged(report), 0)
        groups = sum(process["ending"] == "merged" for process in report["processes"])
        self.assertEqual(len(report["processes"]) - groups + merged(report), len(whole["processes"]))
        return report


class Totals(MergingCase):
    def test_short_workers_leave_the_file_flat(self):
        self.trace(WORKERS, 600, "plain", options=CAPPED)
        self.assertLess(self.claimed_bytes(), 1.25 * MIB)
        report = self.assert_workers(600)
        *kept, group = report["processes"]
        self.assertEqual(len(kept) + merged(report), 601)
        self.assertEqual((group["pid"], group["executable"]), (0, str(WORKERS)))
        self.assertLess(group["merged"]["end_ns"], report["duration_ns"])
        summary = " ".join(self.report().stdout.split())
        self.assertIn(f"{merged(report)} ended processes were merged", summary)
        self.assertIn("600 other processes", summary)

    def test_nothing_is_merged_below_the_limit(self):
        self.trace(WORKERS, 60, "plain", options=CAPPED)
        self.assertEqual(len(self.assert_workers(60)["processes"]), 61)

    def test_killed_and_failed_workers_are_counted(self):
        for kind in ("killed", "failed"):
            self.trace(WORKERS, 300, kind, options=CAPPED)
            report = self.assert_workers(300)
            self.assertEqual(merged(report, kind), merged(report))
            self.assertGreater(merged(report), 150)

    def test_programs_loaded_at_other_addresses_share_their_stacks(self):
        report = self.assert_as_without_merging(200, "exec")
        self.assertGreater(merged(report, "exec"), 50)

    def test_children_of_ended_parents_keep_their_stacks(self):
        self.assert_as_without_merging(200, "orphans", most_bytes=2 * MIB)

    def test_threads(self):
        self.assert_as_without_merging(150, "threads")
        helper = self.json("--metric", "allocated", "--thread", "helper")
        self.assertEqual(retained_by(helper, "spike"), (150 * 5000, 150))

    def test_workers_that_had_condensed(self):
        self.assert_as_without_merging(8, "long", most_bytes=8 * MIB)

    def test_sampled_totals_keep_their_weights_and_errors(self):
        self.trace(WORKERS, 600, "plain", options="interval=16k,max_size=1M")
        report = self.json("--metric", "allocated")
        total, truth = report["total"], 600 * 5740
        self.assertGreater(merged(report), 400)
        self.assertFalse(report["exact"])
        # One standard error is 6.4% of the truth.
        self.assertAlmostEqual(total["bytes"] / truth, 1, delta=0.35)
        self.assertAlmostEqual((total["bytes_high"] - total["bytes_low"]) / truth, 0.25, delta=0.08)

    def test_a_script_whose_commands_do_the_merging(self):
        script = f"import os\nfor _ in range(300): os.waitpid(os.posix_spawn('{WORKERS}', "
        self.trace("python3", "-Ic", script + "['w', '0', 'served'], os.environ), 0)", options=CAPPED)
        self.assertGreater(merged(self.assert_workers(300, "--exe", "workers")), 150)

    def test_an_untraced_program_is_named_after_any_number_of_starts(self):
        script = ("import os\n"
                  "def start(path, variables):\n"
                  "    os.waitpid(os.posix_spawn(path, ['w', '0', 'served'], variables), 0)\n"
                  f"for _ in range(1100): start('{WORKERS}', os.environ)\n"
                  "start('/bin/true', {})")
        self.trace("python3", "-Ic", script, options="max_size=1M")
        report = self.json()
        self.assertGreater(merged(report), 0)
        self.assertFalse(report["complete"])
        untraced = [line.split()[0] for line in report["warnings"] if "was started" in line]
        self.assertEqual(untraced, ["/bin/true"])

    def test_symbols_are_embedded_and_every_format_is_written(self):
        copy = self.folder / "server"
        copy.write_bytes(WORKERS.read_bytes())
        copy.chmod(0o755)
        self.execute(harness.MEMTRACE, "run", "--mode", "exact", "--max-size", "1M", "--", copy, 300, "plain")
        copy.unlink()
        self.assert_workers(300)
        for name in ("t.html", "t.svg", "t.pb.gz"):
            self.report("-o", name)
            self.assertGreater((self.folder / name).stat().st_size, 100)


class Marks(MergingCase):
    def test_a_mark_divides_the_totals(self):
        self.trace(WORKERS, 600, "plain", "half", options=CAPPED)
        self.assert_workers(300, "--since", "half")
        self.assert_workers(300, "--until", "half")
        allocated = self.json("--at", "half", "--metric", "allocated")
        self.assertEqual(retained_by(allocated, "kept"), (30000, 300))
        self.assertEqual(retained_by(self.json("--at", "half"), "kept"), (0, 0))

    def test_another_time_is_flagged(self):
        self.trace(WORKERS, 300, "plain", options=CAPPED)
        group = self.json()["processes"][-1]["merged"]
        report = self.json("--since", f"{(group['start_ns'] + group['end_ns']) // 2}ns")
        self.assertFalse(report["complete"])
        self.assertIn("known only at a few marks", report["warnings"][0])

    def test_the_workers_marks_are_kept_or_counted(self):
        self.trace(WORKERS, 600, "plain", "marks", options=CAPPED)
        report = self.json()
        self.assertEqual(report["warnings"], [f"{600 - len(report['marks'])} old marks of merged processes "
                                              "were dropped"])
        self.assertGreater(len(report["marks"]), 256)


class Safety(MergingCase):
    def test_a_confined_server_reuses_its_pages(self):
        if os.geteuid() != 0:
            self.skipTest("only root can change its user or its root folder")
        for how, kind in (("setuid", "plain"), ("chroot", "killed")):
            self.assertEqual(self.trace(WORKERS, 600, kind, how, options=CAPPED).stderr, "")
            self.assertLess(self.claimed_bytes(), 1.25 * MIB)
            self.assert_workers(600)

    def test_a_leak_check_merges_nothing(self):
        self.trace(WORKERS, 200, "killed", options=CAPPED + ",leaks=1", status=None)
        self.assertEqual(len(self.json()["processes"]), 201)

    def test_the_process_that_merges_may_be_stopped_or_killed(self):
        self.trace(WORKERS, 800, "supervised", options=CAPPED)
        self.assertGreater(merged(self.assert_workers(800), "killed"), 0)

    def assert_consistent(self):
        report = self.json("--metric", "allocated")
        self.assertEqual((report["complete"], report["warnings"]), (True, []))
        workers = sum(process["ending"] != "merged" for process in report["processes"]) + merged(report) - 1
        self.assertIn(workers - retained_by(report, "kept")[1], range(6))
        return merged(report)

    def test_a_reader_or_a_kill_may_come_at_any_time(self):
        for _ in range(2):
            server = self.start(WORKERS, 20000, "plain", env=traced_environment(CAPPED))
            while not (self.folder / "trace.bin").exists() or self.claimed_bytes() < MIB / 2:
                time.sleep(0.01)
            while self.assert_consistent() < 200:
                self.assertIsNone(server.poll())
            os.killpg(server.pid, signal.SIGKILL)
            server.communicate()
            self.assert_consistent()
            (self.folder / "trace.bin").unlink()
