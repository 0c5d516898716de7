"""Comparisons, the growth gate and bundles."""
import os

from reporting import RETAINED, SHAPES_SOURCE, ReportCase

PADDING = "\n" * 17 + "int padding(int n)\n{\n    return n * n + 3;\n}\n"


class Diff(ReportCase):
    def changes(self, *arguments):
        report = self.json("--base", "old.bin", *arguments)
        return [(stack["frames"][0]["function"], stack["bytes"], stack["blocks"], stack["base_bytes"])
                for stack in report["stacks"]]

    def record_rebuilt(self, *flags):
        source = SHAPES_SOURCE.read_text()
        self.record("old.bin", extra=1, executable=self.build("old", source, *flags))
        self.record(extra=5, executable=self.build("new", PADDING + source, *flags))

    def test_two_exact_runs_differ_by_nothing(self):
        self.record("old.bin")
        self.record()
        for metric in "retained", "peak", "allocated":
            self.assertEqual(self.changes("--metric", metric), [])
        self.assertEqual(self.json("--base", "old.bin")["total"]["base_bytes"], RETAINED)
        self.assertEqual(self.table("--top", "--base", "old.bin")[1:], [])
        self.report("--base", "old.bin", "--max-growth", "0")

    def test_moved_lines_make_no_rows(self):
        self.record_rebuilt("-g")
        self.assertEqual(self.changes(), [("extra", 4000, 4, 1000)])
        self.assertIn("+3.9 KiB +400% +4 extra < main", self.lines("--base", "old.bin"))
        rows = ["+3.9 KiB +83% 0 B main", "+3.9 KiB +400% +3.9 KiB +400% extra"]
        self.assertEqual(self.table("--tree", "--base", "old.bin")[1:], rows)
        self.assertCountEqual(self.table("--top", "--base", "old.bin")[1:], rows)
        self.assertEqual(self.table("--files", "--base", "old.bin")[1:],
                         ["+3.9 KiB +83% +3.9 KiB +83% shapes.c"])
        self.assertIn("main;extra 1000 5000", self.folded("--base", "old.bin"))
        self.assertIn("main;extra 5000 1000", self.folded("--base", "old.bin", "--forward"))

    def test_unnamed_frames_of_a_rebuilt_module_match_without_their_offsets(self):
        self.record_rebuilt("-s")
        self.assertEqual([change[1:3] for change in self.changes()], [(4000, 4)])
        self.assertNotIn("shapes+0x", self.report("--tree", "--base", "old.bin").stdout)

    def test_unnamed_frames_of_the_same_build_keep_their_offsets(self):
        executable = self.build("same", SHAPES_SOURCE.read_text(), "-s")
        self.record("old.bin", extra=1, executable=executable)
        self.record(extra=5, executable=executable)
        self.assertEqual(self.changes(), [(None, 4000, 4, 1000)])

    def test_max_growth(self):
        self.record("old.bin")
        self.record(extra=1)
        for limit, status in ("1000", 0), ("999", 23), (" 1 KiB ", 0), ("27%", 0), ("26 %", 23):
            done = self.report("--base", "old.bin", "--max-growth", limit, "--format", "json", status=status)
            self.assertEqual("grew by more than" in done.stderr, status == 23, limit)
        self.report("old.bin", "--base", "trace.bin", "--max-growth", "0")
        self.assertEqual(self.json("old.bin", "--base", "trace.bin")["stacks"][0]["bytes"], -1000)
        self.refused(2, "needs --base", "--max-growth", "5%")
        self.refused(2, "takes a size", "--base", "old.bin", "--max-growth", "-5%")

    def test_sampled_changes_are_told_from_noise(self):
        self.record("old.bin", extra=20000, options="interval=64k,seed=1")
        self.record("same.bin", extra=20200, options="interval=64k,seed=1")
        self.record("more.bin", extra=40000, options="interval=64k,seed=2")
        for name, noise in ("same.bin", True), ("more.bin", False):
            self.assertEqual(self.json(name, "--base", "old.bin")["stacks"][0]["within_noise"], noise)
            done = self.report(name, "--top", "--base", "old.bin", "--max-growth", "0",
                               status=0 if noise else 23)
            self.assertEqual("noise" in done.stdout.splitlines()[-1], noise)
            self.assertEqual("within noise" in done.stderr, noise)

    def test_bundle(self):
        self.record("old.bin")
        self.record("new.bin", extra=2)
        self.report("new.bin", "--base", "old.bin", "--bundle", "out/all")
        folder = self.folder / "out/all"
        events, parts = ("retained", "peak", "allocation"), ("flames.svg", "icicles.svg", "stacks.txt")
        self.assertCountEqual(os.listdir(folder), ["diffs"] + [
            f"new-{event}-{style}-{part}" for event in events for style in ("raw",
                                                                            "simplified") for part in parts])
        self.assertCountEqual(os.listdir(folder / "diffs"), [
            f"new-vs-old-{event}-simplified-{way}-diff-{part}"
            for event in events for way in ("backward", "forward") for part in parts])
        for name, arguments in {
            "new-allocation-raw-stacks.txt": "--metric allocated --format folded",
            "new-peak-simplified-icicles.svg": "--metric peak --format svg --icicle",
            "diffs/new-vs-old-retained-simplified-forward-diff-flames.svg":
                "--base old.bin --forward --format svg",
        }.items():
            self.assertEqual((folder / name).read_text(), self.report("new.bin", *arguments.split()).stdout,
                             name)
