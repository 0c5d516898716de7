"""Each text view, and each way to select, against figures worked out from a known program."""
import re

from harness import program, retained_by
from reporting import ALLOCATED, PEAK, RETAINED, SHAPES_SOURCE, ReportCase, line_of


class Views(ReportCase):
    def setUp(self):
        super().setUp()
        self.record(options="mode=exact,meta.release=v7")

    def test_summary(self):
        lines = self.lines()
        self.assertRegex(lines[0], r"^shapes pid \d+ .* exit status 0; trace complete, 0 events lost$")
        self.assertEqual(lines[1], "release=v7")
        self.assertRegex(lines[2], r"^Retained 3.7 KiB in 13 blocks Peak 1.0 MiB at .* Allocated 1.0 MiB$")
        self.assertIn(f"2.9 KiB 78% 3 leaf shapes.c:{line_of('malloc(bytes)')} < left < main", lines)
        self.assertIn(f"1.0 MiB 99.7% 1 spike shapes.c:{line_of('1 << 20')} < main", lines)
        self.assertIn("Figures are exact.", lines)
        self.assertLessEqual(len(lines), 30)
        self.assertEqual(lines[-1], "trace.html")
        self.assertTrue((self.folder / "trace.html").exists())

    def test_json(self):
        report = self.json()
        self.assertEqual(report["total"],
                         {"bytes": RETAINED, "blocks": 13, "bytes_low": RETAINED, "bytes_high": RETAINED})
        self.assertEqual([stack["bytes"] for stack in report["stacks"]],
                         [3000, 500, 200, 64, 10, 10, 10, 10, 7, 7, 7])
        self.assertEqual([frame["function"] for frame in report["stacks"][0]["frames"][:3]],
                         ["leaf", "left", "main"])
        self.assertEqual(report["processes"][0]["meta"], {"release": "v7"})
        for metric, total in ("peak", PEAK), ("allocated", ALLOCATED), ("temporary", 30 * 32 + 10 * 255 + 1):
            self.assertEqual(self.json("--metric", metric)["total"]["bytes"], total, metric)

    def test_top_counts_a_stack_once_however_it_recurs(self):
        expected = ["3.7 KiB 100% 0 B 0% main", "3.5 KiB 93% 3.5 KiB 93% leaf", "2.9 KiB 78% 0 B 0% left",
                    "700 B 18% 200 B 5.2% right", "104 B 2.7% 40 B 1.0% descend", "21 B 0.5% 21 B 0.5% ping",
                    "14 B 0.4% 0 B 0% pong"]
        self.assertEqual(self.table("--top"), ["TOTAL SHARE SELF SHARE FRAME"] + expected)
        self.assertLessEqual(set(expected), set(self.table("--top", "--stacks", "raw")))
        self.assertIn("Figures are exact, 13 samples (mode exact), 0 events lost", self.lines("--top"))

    def test_sort_count_and_limit(self):
        rows = self.table("--top", "--sort", "self", "--limit", "2")[1:]
        self.assertEqual([row.split()[-1] for row in rows[:2]], ["leaf", "right"])
        self.assertEqual(rows[2:], ["5 more; --limit N shows them."])
        self.assertIn("5 38% 4 31% descend", self.table("--top", "--count"))

    def test_tree(self):
        self.assertEqual(self.table("--tree")[1:], [
            "3.7 KiB 100% 0 B 0% main",
            "2.9 KiB 78% 0 B 0% ├ left",
            "2.9 KiB 78% 2.9 KiB 78% │ leaf",
            "700 B 18% 200 B 5.2% ├ right",
            "500 B 13% 500 B 13% │ leaf",
            "104 B 2.7% 40 B 1.0% ├ descend",
            "64 B 1.7% 64 B 1.7% │ leaf",
            "21 B 0.5% 7 B 0.2% └ ping",
            "14 B 0.4% 0 B 0% pong",
            "14 B 0.4% 7 B 0.2% ping",
            "7 B 0.2% 0 B 0% pong",
            "7 B 0.2% 7 B 0.2% ping"])
        self.assertEqual(self.table("--tree", "--limit", "3")[-1], "825 B 22% └ …")

    def test_butterfly_shows_what_a_caller_passes_and_its_own_total(self):
        self.assertEqual(self.table("--butterfly", "leaf")[1:8], [
            "3.5 KiB 100% 3.5 KiB 93% leaf",
            "2.9 KiB 84% 2.9 KiB 78% ├ left",
            "2.9 KiB 84% 3.7 KiB 100% │ main",
            "500 B 14% 700 B 18% ├ right",
            "500 B 14% 3.7 KiB 100% │ main",
            "64 B 1.8% 104 B 2.7% └ descend",
            "64 B 1.8% 3.7 KiB 100% main"])

    def test_butterfly_is_rooted_at_the_outermost_occurrence(self):
        self.assertEqual(self.table("--butterfly", "pong"), [
            "PASSED SHARE OWN TOTAL SHARE CALLERS",
            "14 B 100% 14 B 0.4% pong", "14 B 100% 21 B 0.5% ping", "14 B 100% 3.7 KiB 100% main", "",
            "TOTAL SHARE SELF SHARE CALLEES",
            "14 B 100% 0 B 0% pong", "14 B 100% 7 B 50% ping", "7 B 50% 0 B 0% pong", "7 B 50% 7 B 50% ping"])
        self.refused(2, "ping | pong", "--butterfly", "ng")
        self.refused(2, "no function 'spike'", "--butterfly", "spike")

    def test_source_counts_a_line_once_however_it_recurs(self):
        for stacks in "simplified", "raw":
            lines = self.table("--source", "descend", "--stacks", stacks)
            for figures, code in (("40 B 1.0% 40 B 1.0%", "kept = malloc(10);"),
                                  ("94 B 2.5% 0 B 0%", "descend(depth - 1);"),
                                  ("64 B 1.7% 0 B 0%", "leaf(64);")):
                self.assertIn(f"{figures} {line_of(code)} {code}", lines)

    def test_source_that_is_gone_still_has_figures(self):
        executable = self.build("gone", SHAPES_SOURCE.read_text(), "-g")
        self.record(executable=executable)
        (self.folder / "gone/shapes.c").unlink()
        lines = self.table("--source", "right")
        self.assertIn("cannot be read", lines[0])
        self.assertEqual(lines[-1], f"200 B 5.2% 200 B 5.2% {line_of('malloc(200)')}")

    def test_files(self):
        self.assertRegex(self.table("--files")[1], r"^3.7 KiB 100% 3.7 KiB 100% .*shapes.c$")

    def test_lines_are_ranked_by_what_they_allocate_themselves(self):
        rows = [(row.split()[-2:], row.split()[3:5]) for row in self.table("--lines")[1:4]]
        self.assertEqual(rows, [([f"shapes.c:{line_of('malloc(bytes)')}", "leaf"], ["3.5", "KiB"]),
                                ([f"shapes.c:{line_of('malloc(200)')}", "right"], ["200", "B"]),
                                ([f"shapes.c:{line_of('malloc(10)')}", "descend"], ["40", "B"])])
        self.assertIn(f"2.9 KiB 78% 0 B 0% shapes.c:{line_of('leaf(1000)')} left", self.table("--lines"))
        self.assertRegex(self.table("--lines", "--sort", "total", "--limit", "2")[2], r"^2.9 KiB 78% 0 B")
        self.refused(2, "lines move between builds", "--lines", "--base", "trace.bin")

    def test_size_histogram(self):
        lines = self.table("--histogram", "size")
        self.assertEqual(lines[0], "Total, size in bytes: 55 blocks, 1.0 MiB")
        titles = [line.split(":")[0] for line in lines[1:] if ":" in line]
        self.assertEqual(titles, ["ping", "descend", "right", "churn", "leaf", "spike"])
        at = lines.index("churn: 40 blocks, 3.4 KiB")
        self.assertEqual(lines[at + 1:at + 8], [
            "value ------------- Distribution ------------- count",
            "16 | 0", f"32 |{'@' * 30} 30", "64 | 0", f"128 |{'@' * 10} 10", "256 | 0", ""])

    def test_timings(self):
        for arguments in ("--histogram", "lifetime"), ("--histogram", "cpu"), ("--metric", "cpu"):
            self.refused(2, "timing=1", *arguments)
        self.refused(2, "leaks=1", "--metric", "leaked")
        self.record(options="mode=exact,timing=1")
        lines = self.table("--histogram", "lifetime")
        self.assertEqual(lines[0], "Total, lifetime in ns: 42 freed, 13 still alive")
        self.assertIn("leaf: 0 freed, 5 still alive", lines)
        self.assertRegex(self.table("--histogram", "cpu")[0],
                         r"^Total, CPU time .*: 55 blocks, [\d.]+ [nµm]s$")
        self.assertRegex(self.table("--top", "--metric", "cpu")[1], r"^[\d.]+ [nµm]s 100% 0 ns 0% main$")

    def test_frames_and_several_traces(self):
        self.assertEqual(self.folded("--focus", "^right$"), ["main;right 200", "main;right;leaf 500"])
        self.assertEqual(self.json("--ignore", "leaf")["total"]["bytes"], RETAINED - 3564)
        self.assertIn("main;right 700", self.folded("--alloc-fn", "^leaf$"))
        self.record("more.bin", extra=2)
        both = self.json("trace.bin", "more.bin")
        self.assertEqual((both["total"]["bytes"], len(both["processes"])), (2 * RETAINED + 2000, 2))
        pid = both["processes"][1]["pid"]
        self.assertEqual(self.json("trace.bin", "more.bin", "--pid", pid)["total"]["bytes"], RETAINED + 2000)
        self.assertIn("each at its own peak",
                      self.report("trace.bin", "more.bin", "--top", "--metric=peak").stdout)

    def test_a_sampled_trace_says_so_everywhere(self):
        self.record(extra=20000, options="interval=64k,seed=1")
        for view in (["--format=text"], ["--top"], ["--tree"], ["--butterfly=extra"], ["--source=extra"],
                     ["--files"], ["--histogram=size"], ["--timeline"], ["--format=svg"], ["--format=dot"],
                     ["--format=callgrind"], ["--format=firefox"]):
            self.assertIn("estimated from", self.report(*view).stdout, view)
        self.assertIn("biased upward", self.report("--top", "--metric", "peak").stdout)
        report = self.json()
        self.assertFalse(report["exact"])
        self.assertEqual(sum(stack["bytes"] for stack in report["stacks"]), report["total"]["bytes"])
        self.assertLess(report["total"]["bytes_low"], report["total"]["bytes"])

    def test_custom_samples(self):
        self.record(options="mode=custom", executable=program("report/custom"))
        self.assertEqual(self.folded(), ["main 5", "main;tick 300"])
        self.assertIn("heap custom", self.lines("--top")[0])

    def test_nothing_recorded_does_not_look_clean(self):
        self.record(options="paused=1")
        for view in "--format=text", "--top", "--format=svg":
            self.assertIn("No allocation was recorded", self.report(view).stdout)


class Moments(ReportCase):
    def setUp(self):
        super().setUp()
        self.record_phases()

    def held(self, *arguments):
        report = self.json(*arguments)
        return [retained_by(report, function)[0] for function in ("load", "serve", "work")]

    def test_selection_by_marks_time_and_thread(self):
        self.assertEqual(self.held(), [1000, 200, 30])
        self.assertEqual(self.held("--at", "loaded"), [51000, 0, 0])
        self.assertEqual(self.held("--at", "peak"), [51000, 0, 0])
        self.assertEqual(self.held("--since", "loaded", "--until", "served"), [0, 200, 0])
        served = self.json()["marks"][1]
        self.assertEqual(self.held("--since", f"{served['time_ns'] / 1e6:.6f}ms"), [0, 0, 30])
        self.assertEqual(self.held("--thread", "worker-*"), [0, 0, 30])
        self.assertEqual(self.held("--exe", "pha*"), [1000, 200, 30])
        for option in "--metric", "--at":
            self.assertIn("merged by time", self.report("--top", option, "peak").stdout)
        self.assertIn("thread worker-*", self.lines("--top", "--thread", "worker-*")[0])

    def test_timeline(self):
        rows = self.table("--timeline")[1:]
        marks = [at for at, row in enumerate(rows) if " mark " in row]
        self.assertEqual([rows[at].split()[-1] for at in marks], ["loaded", "served"])
        self.assertRegex(rows[marks[0] + 1], r"^\S+ \S+ KiB 49.8 KiB ")
        self.assertEqual(re.findall(r"[\d.]+ KiB", rows[-1])[0],
                         f"{self.json()['total']['bytes'] / 1024:.1f} KiB")
