"""What the tests of memtrace-report share: the known program, and reading text views."""
import shutil
import unittest
from pathlib import Path

from harness import MEMTRACE, PROGRAMS, ROOT, Case, program, traced_environment

SHAPES = program("report/shapes")
SHAPES_SOURCE = PROGRAMS / "report/shapes.c"
# Worked out from shapes.c: each function's total and self, in retained bytes.
RETAINED = 3825
FUNCTIONS = {"main": (3825, 0), "leaf": (3564, 3564), "left": (3000, 0), "right": (700, 200),
             "descend": (104, 40), "ping": (21, 21), "pong": (14, 0)}
ALLOCATED = RETAINED + 30 * 32 + 10 * 255 + 2 ** 20 + 1
PEAK = 3000 + 2 ** 20 + 1
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
PROFILER_CLI = ROOT / "tests/e2e/node/node_modules/.bin/profiler-cli"


def needs(tool):
    return unittest.skipUnless(shutil.which(tool) or Path(tool).is_file(), f"{tool} is not installed")


def squeezed(text):
    """The lines, each with single spaces."""
    return [" ".join(line.split()) for line in text.splitlines()]


def line_of(code):
    return next(number for number,
                line in enumerate(SHAPES_SOURCE.read_text().splitlines(), 1) if code in line)


class ReportCase(Case):
    def record(self, name="trace.bin", extra=0, options="mode=exact", executable=SHAPES):
        self.trace(executable, extra, options=f"out={name},{options}")

    def record_phases(self):
        child = self.start(program("report/phases"), env=traced_environment("mode=exact"))
        for name in "loaded", "served":
            child.stdout.readline()
            self.execute(MEMTRACE, "mark", "trace.bin", name)
            child.stdin.write("\n")
            child.stdin.flush()
        self.assertEqual(child.wait(), 0)

    def lines(self, *arguments, **rest):
        return squeezed(self.report(*arguments, **rest).stdout)

    def table(self, *arguments):
        """A view's lines after its heading."""
        lines = self.lines(*arguments)
        return lines[lines.index("") + 1:]

    def folded(self, *arguments):
        return self.lines("--format", "folded", "--stacks", "simplified", *arguments)

    def refused(self, status, words, *arguments):
        done = self.report(*arguments, status=status)
        self.assertIn(words, done.stderr)
        self.assertEqual((done.stderr.count("\n"), done.stdout), (1, ""), done.stderr)

    def build(self, folder, source, *flags):
        (self.folder / folder).mkdir()
        (self.folder / folder / "shapes.c").write_text(source)
        self.execute("cc", "-O0", *flags, "-o", f"{folder}/shapes", f"{folder}/shapes.c")
        return self.folder / folder / "shapes"
