"""What the tests of symbols share: a program with known lines, built in many ways."""
import re
import shutil
import unittest

from harness import PROGRAMS, Case

SOURCE = PROGRAMS / "symbols/inlined.c"
CHAIN = ["inner", "middle", "outer", "main"]


def needs(tool):
    return unittest.skipUnless(shutil.which(tool), f"{tool} is not installed")


def line_of(function):
    text = SOURCE.read_text()
    return text.count("\n", 0, text.index(f"/* in {function} */")) + 1


class SymbolsCase(Case):
    def build(self, *flags, compiler="cc", source=SOURCE, name="app"):
        self.execute(compiler, "-O2", "-g", *flags, "-o", name, source)

    def build_and_split(self, *flags):
        """Leaves a stripped app, hidden/app.debug and, unless app is a library, its trace."""
        self.build(*flags)
        (self.folder / "hidden").mkdir()
        self.execute("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "hidden/app.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=hidden/app.debug", "app")
        if "-shared" not in flags:
            self.trace("./app")

    def build_id(self):
        return re.search(r"\b[0-9a-f]{40}\b", self.execute("readelf", "-n", "app").stdout)[0]

    def move(self, source, target):
        (self.folder / target).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / source).rename(self.folder / target)

    def frames(self, size, *arguments):
        (stack,) = [stack for stack in self.json(*arguments)["stacks"] if stack["bytes"] == size]
        return stack["frames"]

    def simplified(self, size):
        return [frame["function"] for frame in self.frames(size, "--stacks", "simplified")]

    def assert_fully_named(self, *arguments):
        frames = self.frames(101, *arguments)[:4]
        self.assertEqual([(f["function"], f["file"], f["line"], f["inlined"]) for f in frames],
                         [(name, str(SOURCE), line_of(name), name in CHAIN[:2]) for name in CHAIN])

    def assert_unnamed(self, *arguments):
        frames = self.frames(101, *arguments)[:2]
        self.assertEqual([(f["function"], f["file"], f["line"]) for f in frames], [(None, None, None)] * 2)

    def places(self, size, *arguments):
        return [(frame["function"], frame["line"]) for frame in self.frames(size, *arguments)]

    def assert_warned(self, words, *arguments):
        """The symbols still give names, but no line is shown: it could be an inlined call's."""
        self.assertEqual(self.places(101, *arguments)[:2], [("outer", None), ("main", None)])
        (warning,) = self.json(*arguments)["warnings"]
        self.assertRegex(warning, f"app lack debug information that cannot be read: .*{words}")

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def require(self, *command):
        """Skips the test if this version of a tool cannot do what it needs."""
        done = self.execute(*command, status=None)
        if done.returncode:
            self.skipTest(f"{command[0]} fails here: {done.stderr.strip()}")
