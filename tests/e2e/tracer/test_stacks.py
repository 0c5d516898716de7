"""Stacks, against libunwind's local mode at the same calls."""
import collections
import json
import shutil
import unittest

from harness import IS_EMULATED, WORKLOADS, Case, program


def offsets(stack):
    return tuple(frame["offset"] for frame in stack["frames"] if not frame["inlined"] and frame["module"])


class Oracle(Case):
    def both_stacks(self, *command, every=1, env=None):
        """How often each stack allocated, by libunwind and by the tracer."""
        if not shutil.which(command[0]):
            raise unittest.SkipTest(f"{command[0]} is not installed")
        self.trace(*command, options="mode=exact", allocator=program("tracer/liboracle.so"),
                   env={"ORACLE_EVERY": str(every), **(env or {})})
        lines = (self.folder / "oracle.txt").read_text().splitlines()
        expected = collections.Counter(tuple(map(int, line.split())) for line in lines)
        found = collections.Counter()
        for stack in json.loads(self.report("--format", "json", "--metric", "allocated").stdout)["stacks"]:
            found[offsets(stack)] += stack["blocks"]
        return expected, found

    def assert_agree(self, *command, **rest):
        expected, found = self.both_stacks(*command, **rest)
        self.assertGreater(sum(expected.values()), 2000)
        self.assertGreater(len(expected), 100)
        self.assertEqual(list((expected - found).items())[:3], [])


class EveryKindOfFrame(Oracle):
    def test_each_stack_is_counted_as_often(self):
        self.assert_agree(program("tracer/frames"), every=8 if IS_EMULATED else 1)

    def test_each_stack_is_whole(self):
        """This needs no oracle, which on AArch64 cannot read signed addresses before libunwind 1.7."""
        self.trace(program("tracer/frames"), options="mode=exact")
        stacks = self.report("--format", "folded", "--metric", "allocated").stdout.splitlines()
        self.assertGreater(len(stacks), 10000)
        self.assertEqual([stack for stack in stacks if stack.startswith("[")][:3], [])


class RealPrograms(Oracle):
    def test_sqlite(self):
        script = (WORKLOADS / "orders.sql").read_text().replace("200000", "2000")
        self.assert_agree("sqlite3", ":memory:", script[script.index("\n"):])

    def test_python(self):
        self.assert_agree("/usr/bin/python3", "-S", "-c", "import keyword", every=4,
                          env={"PYTHONMALLOC": "malloc"})

    def test_clang(self):
        (self.folder / "small.cpp").write_text("template <class T> T twice(T x) { return x + x; }\n"
                                               "int f(int n) { return twice(n) * twice(2.0); }\n")
        self.assert_agree("clang++", "-O1", "-c", "small.cpp", every=2)
