"""Suppressions between memtrace and the real Valgrind and LeakSanitizer, in both directions."""
import re
import shutil
import unittest

from checking import PROJECTS, CheckCase
from harness import MEMTRACE

SOURCES = PROJECTS / "suppressions"
ENTRY = re.compile(r"^\{$.*?^\}\n", re.MULTILINE | re.DOTALL)
# A frame of LeakSanitizer's: its function, then its file or its module.
FRAME = re.compile(r"^ +#\d+ 0x\w+ (?:in (.*) )?(?:([^ (]\S*?):\d+(?::\d+)?| ?\(([^()]*?)(?:\+0x\w+)?\))"
                   r"(?: \(BuildId: \w+\))?$", re.MULTILINE)
needs_valgrind = unittest.skipUnless(shutil.which("valgrind"), "Valgrind is not installed")


class RoundTrip(CheckCase):
    def build_c(self, *flags):
        library = ["cc", "-O2", "-shared", "-fPIC", SOURCES / "library.c"]
        self.execute(*library, "-s", "-DBYTES=120", "-Wl,-soname,libfoo.so.1", "-o", "libfoo.so.1.2")
        self.execute(*library, "-g", "-DBYTES=122", "-o", "plugin.so")
        self.execute("ln", "-s", "libfoo.so.1.2", "libfoo.so.1")
        self.execute("cc", "-pthread", *flags, SOURCES / "forms.c", "libfoo.so.1", "-Wl,-rpath,$ORIGIN", "-o", "app")

    def build_cxx(self, *flags):
        self.execute("c++", "-std=c++17", "-pthread", *flags, SOURCES / "names.cpp", "-o", "app")

    def build_rust(self):
        if not shutil.which("rustc"):
            self.skipTest("rustc is not installed")
        self.execute("rustc", "-g", "-O", SOURCES / "crate.rs", "-o", "app")

    def record(self):
        """Returns what we generate. The verdicts that follow use the names in the trace."""
        self.check("--out", "trace.bin", "./app", status=23)
        return {dialect: self.verdict("", f"--gen-suppressions={dialect}").stdout for dialect in ("lsan", "valgrind")}

    def verdict(self, suppressions, *flags):
        (self.folder / "s.supp").write_text(suppressions)
        return self.execute(MEMTRACE, "verdict", "--suppressions", "s.supp", *flags, "trace.bin", status=None)

    def unused(self, suppressions):
        verdict = self.verdict(suppressions).stderr
        return re.findall(r"^(?:Unused suppression|and \d+ more unused).*", verdict, re.MULTILINE)

    def left_as_entries(self, suppressions):
        """One for each direct leak that remains."""
        entries = ENTRY.findall(self.verdict(suppressions, "--gen-suppressions=valgrind").stdout)
        return [entry for entry in entries if "kinds: definite" in entry]

    def valgrind(self, suppressions, *flags):
        """Its entries for the leaks that remain."""
        (self.folder / "v.supp").write_text(suppressions)
        report = self.execute("valgrind", "-q", "--leak-check=full", "--show-leak-kinds=definite",
                              "--gen-suppressions=all", "--suppressions=v.supp", *flags, "./app").stderr
        return list(dict.fromkeys(entry for entry in ENTRY.findall(report) if "Memcheck:Leak" in entry))

    def with_valgrind(self, ours):
        theirs = self.valgrind("")
        self.assertGreater(len(theirs), 2)
        self.assertEqual(self.verdict("".join(theirs)).returncode, 0, self.verdict("".join(theirs)).stderr)
        self.assertEqual(self.unused("".join(theirs)), [])
        self.assertEqual(self.verdict(ours).returncode, 0)
        self.assertEqual(self.valgrind(ours, "--show-leak-kinds=definite,indirect"), [])
        # Half of the entries hide the same leaks in both: what one still needs completes the other's file.
        half = "".join(theirs[::2])
        self.assertEqual(self.valgrind(half + "".join(self.left_as_entries(half))), [])
        self.assertEqual(self.unused("".join(self.left_as_entries(half))), [])

    def sanitizer(self, suppressions):
        (self.folder / "l.supp").write_text(suppressions)
        options = "suppressions=l.supp:fast_unwind_on_malloc=0:malloc_context_size=200"
        return self.execute("./app", env={"LSAN_OPTIONS": options, "LD_PRELOAD": "liblsan.so.0"}, status=None)

    def with_sanitizer(self, ours):
        report = self.sanitizer("").stderr
        if "SUMMARY" not in report:
            self.skipTest("LeakSanitizer does not work here")
        self.assertEqual(self.verdict(ours).returncode, 0)
        self.assertEqual(self.sanitizer(ours).returncode, 0, ours)
        # It prints a path without its leading "./", and matches it with.
        names = {start + name for frame in FRAME.findall(report) for start, name in zip(("^", "", "^"), frame)
                 if name and "lsan" not in name}
        self.assertGreater(len(names), 10)
        patterns = "".join(f"leak:{name.replace('$', '*')}$\n" for name in names)
        self.assertEqual(self.unused(patterns), [])

    def both_ways(self):
        ours = self.record()
        with self.subTest("LeakSanitizer"):
            self.with_sanitizer(ours["lsan"])
        self.with_valgrind(ours["valgrind"])

    @needs_valgrind
    def test_c(self):
        self.build_c("-O2", "-g")
        self.both_ways()

    @needs_valgrind
    def test_cxx(self):
        self.build_cxx("-O2", "-g")
        self.both_ways()

    @needs_valgrind
    def test_rust(self):
        self.build_rust()
        self.both_ways()
