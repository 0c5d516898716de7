"""The summary: its short cut through many stacks, and the moment of its RSS line."""
import re

from harness import program
from reporting import ReportCase


class AbridgedStacks(ReportCase):
    def assert_same_as_from_whole_stacks(self, *arguments):
        """A filter that drops nothing still needs every frame."""
        def tables(*more):
            return [line for line in self.lines("--format", "text", "--limit", "999", *arguments, *more)
                    if re.match(r"\d", line)]
        self.assertGreater(len(tables()), 1)
        self.assertCountEqual(tables(), tables("--ignore", "^nothing$"))

    def test_many_stacks_that_end_alike(self):
        self.record(executable=program("report/labyrinth"))
        self.assertIn(f"in {len(range(0, 65536, 3)):,} blocks", self.report("--format", "text").stdout)
        for metric in "retained", "peak", "temporary":
            with self.subTest(metric):
                self.assert_same_as_from_whole_stacks("--metric", metric)

    def test_stacks_that_are_cut(self):
        self.record(executable=program("report/labyrinth"), options="mode=exact,depth=5")
        self.assert_same_as_from_whole_stacks()

    def test_a_frame_with_no_name_far_out(self):
        self.execute("objcopy", "--strip-debug", "--strip-symbol=main", program("report/labyrinth"), "app")
        self.record(executable="./app")
        self.assert_same_as_from_whole_stacks()


class Rss(ReportCase):
    def split(self, *arguments):
        """The words about the moment, and the MiB from malloc."""
        line = next(line for line in self.lines("--format", "text", *arguments) if line.startswith("RSS"))
        found = re.match(r"RSS [\d.]+ MiB(.*) = malloc ([\d.]+)", line)
        return found[1], float(found[2])

    def test_the_split_follows_the_peaks_stacks(self):
        # On a busy machine the tracer puts its next sample off, perhaps until the plateau is over.
        for _ in range(10):
            self.record(executable=program("report/plateau"))
            if self.split()[1]:
                break
        for arguments in [], ["--metric", "peak"], ["--at", "peak"]:
            with self.subTest(arguments):
                moment, malloc = self.split(*arguments)
                self.assertRegex(moment, r"^ at [\d.]+ m?s \(near the peak\)$")
                self.assertEqual(malloc, 32)
        self.assertEqual(self.split("--metric", "allocated"), ("", 0))
