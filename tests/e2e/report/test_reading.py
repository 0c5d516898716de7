"""Reading real traces while they are written, after a kill, and after damage."""
import json
import random

import harness


class Reading(harness.Case):
    def start_rings(self):
        child = self.start(harness.program("busy_rings"), env=harness.traced_environment("mode=exact"))
        self.assertEqual([child.stdout.readline(), child.stdout.readline()], ["full\n"] * 2)
        return child

    def check_rings(self, ending):
        report = self.json()
        self.assertTrue(report["complete"])
        self.assertEqual(report["processes"][0]["ending"], ending)
        self.assertIn(harness.retained_by(report, "refill")[1], (198, 199, 200))

    def test_every_snapshot_of_a_busy_program_is_consistent(self):
        child = self.start_rings()
        for _ in range(8):
            self.check_rings("running")
        self.stop(child)
        self.check_rings("unknown")

    def test_a_cut_trace_gives_its_valid_part_and_says_so(self):
        child = self.start_rings()
        self.check_rings("running")
        self.stop(child)
        whole = (self.folder / "trace.bin").read_bytes()
        for length in random.Random(1).sample(range(4096, len(whole.rstrip(b"\0"))), 10):
            with self.subTest(length=length):
                (self.folder / "cut.bin").write_bytes(whole[:length])
                result = self.report("--format", "json", "cut.bin")
                report = json.loads(result.stdout)
                self.assertIn("cut short", result.stderr)
                self.assertFalse(report["complete"])
                self.assertLessEqual(harness.retained_by(report, "refill")[1], 200)
