"""memtrace-report as a command: usage, exit statuses, files, terminals, and its documents."""
import fcntl
import os
import pty
import re
import resource
import struct
import termios

from harness import REPORT, ROOT
from reporting import RETAINED, SHAPES_SOURCE, ReportCase


class Command(ReportCase):
    def setUp(self):
        super().setUp()
        self.record()

    def test_bad_usage_gets_one_line(self):
        for words, arguments in {
            "unknown or ambiguous option '--nope'": "--nope", "--metric needs a value": "--metric",
            "retained, peak": "--metric live", "--top takes no value": "--top=3", "whole number": "--limit 0",
            "one at a time": "--top --tree", "names no format": "-o out.xyz",
            "is text": "--top --format json",
            "--icicle is for": "--icicle --top", "--bundle writes": "--bundle b --top",
            "--focus": "--focus (",
            "lines move": "--source main --base trace.bin", "no such folder": "--sysroot nowhere",
        }.items():
            self.refused(2, words, *arguments.split())

    def test_words_as_people_type_them(self):
        self.assertEqual(self.json("--metric", " Peak ")["metric"], "peak")
        self.report("-o", "OUT.SVG")
        self.assertIn("<svg", (self.folder / "OUT.SVG").read_text())
        self.assertEqual(self.lines("--butterfly", " RIGHT"), self.lines("--butterfly", "right"))

    def test_unreadable_traces(self):
        (self.folder / "notes.txt").write_text("not a trace\n" * 500)
        self.refused(1, "missing.bin", "missing.bin")
        self.refused(1, "notes.txt", "--base", "notes.txt")

    def test_the_picture_goes_beside_the_trace(self):
        (self.folder / "runs").mkdir()
        self.record("runs/monday.bin")
        self.assertEqual(self.lines("runs/monday.bin")[-1], "runs/monday.html")
        self.assertCountEqual(os.listdir(self.folder / "runs"), ["monday.bin", "monday.html"])

    def test_a_trace_is_never_written_over(self):
        (self.folder / "link.json").symlink_to("trace.bin")
        for path in "trace.bin", "link.json":
            self.refused(1, "it is a trace", "--format", "json", "-o", path)
        self.assertEqual(self.json()["total"]["bytes"], RETAINED)

    def test_a_file_is_replaced_only_when_whole(self):
        for name in "out.svg", "out.pb.gz":
            (self.folder / name).write_text("old")
            done = self.report("-o", name, status=1,
                               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
            self.assertIn("File too large", done.stderr)
            self.assertEqual((self.folder / name).read_text(), "old")
        self.refused(2, "no function", "--butterfly", "nobody", "-o", "out.txt")
        self.refused(1, "No such file", "-o", "nowhere/out.svg")
        self.assertCountEqual(os.listdir(self.folder), ["trace.bin", "out.svg", "out.pb.gz"])

    def test_a_reader_may_leave_but_a_disk_may_not_fill(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as closed, open("/dev/full", "w") as full:
            for form in "text", "json", "pprof":
                self.assertEqual(self.report("--format", form, stdout=closed).stderr, "")
                self.assertIn("No space left", self.report("--format", form, stdout=full, status=1).stderr)

    def test_embedded_symbols_outlive_the_program(self):
        executable = self.build("app", SHAPES_SOURCE.read_text(), "-g")
        self.record(executable=executable)
        before = self.folded()
        moved = self.folder / "root" / executable.relative_to("/")
        moved.parent.mkdir(parents=True)
        executable.rename(moved)
        self.assertIn("is missing", self.report("--top").stderr)
        self.assertEqual(self.report("--embed-symbols", "--sysroot", "root").stdout, "")
        moved.unlink()
        self.assertEqual(self.folded(), before)

    def on_terminal(self, *arguments, **env):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 44, 0, 0))
        with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
            self.execute(REPORT, *arguments, stdout=terminal,
                         env={"TERM": "xterm", "COLUMNS": "", "NO_COLOR": "", **env})
            os.write(theirs, b"\0")
            text = b""
            while not text.endswith(b"\0"):
                text += screen.read(4096)
        return text[:-1].decode()

    def test_width_and_colour(self):
        for view in "--format=text", "--top", "--tree", "--timeline", "--source=right":
            coloured, plain = self.on_terminal(view), self.on_terminal(view, NO_COLOR="1")
            self.assertIn("\x1b[1m", coloured)
            self.assertEqual(re.sub(r"\x1b\[\d+m", "", coloured).split(), plain.split())
            self.assertLessEqual(max(map(len, plain.splitlines())), 44, view)
            self.assertNotIn("\x1b", self.report(view).stdout)


class Documents(ReportCase):
    def complete(self, *words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _memtrace_report; echo "${COMPREPLY[@]}" """
        return self.execute("bash", "-c", script, ROOT / "scripts/completion/memtrace-report",
                            REPORT, *words).stdout.split()

    def test_every_option_of_the_help_is_documented_and_completed(self):
        options = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", self.report("--help").stdout)
        self.assertIn("--max-growth", options)
        self.assertCountEqual(self.complete("--"), options)
        for name in "docs/man/memtrace-report.1", "docs/reference/reports.md":
            listed = re.findall(r"--[\w-]+", (ROOT / name).read_text().replace("\\-", "-"))
            self.assertLessEqual(set(options), set(listed), name)
        self.assertRegex(self.report("--version").stdout, r"^memtrace-report \d")

    def test_every_value_is_completed(self):
        for option in "--format", "--metric", "--histogram", "--stacks", "--sort":
            valid = re.search("one of (.*);", self.report(option, "?", status=2).stderr)[1].split(", ")
            self.assertEqual(self.complete(option, ""), valid)
        self.assertEqual(self.complete("--format", "=", "fo"), ["folded"])
