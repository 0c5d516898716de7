"""The main job: exact figures, and the options as users type them."""
import re
import shutil
import unittest

from harness import WORKLOADS, Case, program, retained_by

LEAK_100 = program("tracer/leak_100")


class Exact(Case):
    def test_a_small_leak_is_exact_with_no_options(self):
        done = self.trace(LEAK_100)
        self.assertEqual((done.stdout, done.stderr), ("", ""))
        report = self.json()
        self.assertTrue(report["exact"] and report["complete"])
        self.assertEqual(report["total"], {"bytes": 100, "blocks": 1, "bytes_low": 100, "bytes_high": 100})
        self.assertEqual([frame["function"] for frame in report["stacks"][0]["frames"][:2]], ["leak", "main"])

    @unittest.skipUnless(shutil.which("valgrind") and shutil.which("sqlite3"), "needs valgrind and sqlite3")
    def test_totals_equal_valgrinds(self):
        script = (WORKLOADS / "orders.sql").read_text().replace("200000", "2000")
        command = ["sqlite3", ":memory:", script[script.index("\n"):]]
        said = self.execute("valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no", *command).stderr
        said = said.replace(",", "")
        in_use = re.search(r"in use at exit: (\d+) bytes in (\d+) blocks", said)
        usage = re.search(r"total heap usage: (\d+) allocs \d+ frees (\d+) bytes", said)
        self.trace(*command, options="mode=exact")
        retained, allocated = self.json()["total"], self.json("--metric", "allocated")["total"]
        self.assertEqual((retained["bytes"], retained["blocks"]), (int(in_use[1]), int(in_use[2])))
        self.assertEqual((allocated["blocks"], allocated["bytes"]), (int(usage[1]), int(usage[2])))

    def test_a_deep_stack_keeps_its_innermost_frames_and_is_marked(self):
        self.trace(program("hazards/deep_recursion"), options="depth=20")
        stack = next(s for s in self.json()["stacks"] if s["frames"][0]["function"] == "keep_at_the_bottom")
        self.assertEqual([frame["function"] for frame in stack["frames"]],
                         ["keep_at_the_bottom"] + 19 * ["descend"] + ["[cut]"])

    def test_a_program_goes_by_the_link_that_was_run(self):
        shutil.copy(LEAK_100, self.folder / "multi-call")
        (self.folder / "server").symlink_to("multi-call")
        self.trace("./server")
        self.assertEqual(retained_by(self.json("--exe", "server"), "leak"), (100, 1))


class Options(Case):
    def test_case_spaces_and_empty_items_do_not_matter(self):
        done = self.trace(LEAK_100, options=" ,, MODE : Exact ,Out= my\\,trace.bin\r\n, Max_Size = 1.5 MiB ,")
        self.assertEqual(done.stderr, "")
        self.assertEqual(retained_by(self.json("my,trace.bin"), "leak"), (100, 1))

    def test_a_bad_item_gets_one_line_for_the_whole_run(self):
        done = self.trace("sh", "-c", f"{LEAK_100}; {LEAK_100}", options="mode=exakt,out=kept.bin")
        self.assertRegex(done.stderr, r"\Amemtrace: .*'mode=exakt'.*auto, exact, bytes, object or custom\n\Z")
        self.assertEqual(retained_by(self.json("kept.bin"), "leak"), (200, 2))
