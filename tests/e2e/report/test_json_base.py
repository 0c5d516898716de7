"""--base takes a JSON report, and gives what the report's trace would."""
import json

from reporting import RETAINED, SHAPES, SHAPES_SOURCE, ReportCase


class JsonBase(ReportCase):
    def write_base(self, *arguments, trace="old.bin"):
        self.report(trace, "-o", "old.json", *arguments)
        return json.loads((self.folder / "old.json").read_text())

    def assert_as_from_the_trace(self, *arguments):
        for output in ["--format", "folded"], ["--format", "folded", "--stacks", "simplified"], ["--top"]:
            from_trace, from_json = (self.report("--base", base, *output, *arguments)
                                     for base in ("old.bin", "old.json"))
            self.assertEqual((from_json.stdout, from_json.stderr), (from_trace.stdout, ""), output)

    def test_the_same_build(self):
        self.record("old.bin")
        self.record(extra=3)
        for metric in "retained", "peak", "allocated":
            self.write_base("--metric", metric)
            self.assert_as_from_the_trace("--metric", metric)
        for narrowing in ["--focus", "right"], ["--ignore", "left"], ["--alloc-fn", "leaf"]:
            self.assert_as_from_the_trace("--metric", "allocated", *narrowing)

    def test_another_build_with_or_without_symbols(self):
        for flag in "-g", "-s":
            with self.subTest(flag):
                self.record("old.bin", executable=self.build(f"a{flag}", SHAPES_SOURCE.read_text(), flag))
                self.write_base()
                source = "int padding(void) { return 1; }\n" + SHAPES_SOURCE.read_text()
                self.record(extra=3, executable=self.build(f"b{flag}", source, flag))
                self.assert_as_from_the_trace()

    def test_sampling_errors_carry_over(self):
        self.record("old.bin", options="interval=256,seed=1")
        self.record(extra=3, options="interval=256,seed=2")
        self.write_base("--metric", "allocated")
        totals = [self.json("--metric", "allocated", "--base", base)["total"]
                  for base in ("old.bin", "old.json")]
        self.assertLess(totals[0]["bytes_low"], totals[0]["bytes"] - 100)
        self.assertIn("most_bytes", self.write_base())
        for key in "bytes", "bytes_low", "bytes_high":
            self.assertAlmostEqual(totals[0][key], totals[1][key], delta=3)

    def test_a_gate_on_a_file_as_an_editor_left_it_or_on_a_pipe(self):
        self.record("old.bin")
        self.record(extra=3)
        text = json.dumps(self.write_base(), indent=2)
        (self.folder / "BASELINE").write_bytes(("\ufeff\n" + text).replace("\n", "\r\n").encode())
        self.report("--base", "BASELINE", "--max-growth", "0", status=23)
        self.report("--base", "/dev/stdin", "--max-growth", "0", "--format", "text", stdin_text=text,
                    status=23)
        passed = self.report("old.bin", "--base", "BASELINE", "--metric", "retained", "--max-growth", "0")
        self.assertEqual(passed.stderr, "")

    def test_what_the_report_leaves_out_is_said(self):
        self.record("old.bin")
        self.record()
        self.write_base("--limit", "1")
        self.assertEqual(self.json("--base", "old.json")["total"]["base_bytes"], RETAINED)
        self.assertIn("lists only some stacks", self.report("--base", "old.json", "--top").stderr)
        self.write_base("--at", "peak")
        self.assertIn("written with --at peak", self.report("--base", "old.json", "--top").stderr)
        self.assertEqual(self.report("--base", "old.json", "--top", "--at", "peak").stderr, "")

    def test_reports_that_cannot_serve(self):
        self.record("old.bin")
        self.record()
        for words, arguments in (("add --metric peak", ["--metric", "peak"]),
                                 ("itself a comparison", ["--base", "old.bin"]),
                                 ("without --stacks", ["--stacks", "simplified"])):
            self.write_base(*arguments)
            self.refused(2, words, "--base", "old.json")
        report = self.write_base()
        self.refused(1, "must be the only --base", "--base", "old.json", "--base", "old.bin")
        report["stacks"][1]["frames"][0] = 7
        for words, text in (("stack 2 is malformed", json.dumps(report)), ("old.json:2: ", "{\n,"),
                            ("is not a report", '{"name": "shop"}')):
            (self.folder / "old.json").write_text(text)
            self.refused(1, words, "--base", "old.json")


class NothingToCompare(ReportCase):
    def test_max_growth_warns(self):
        leftovers = SHAPES.with_name("leftovers")
        self.trace(leftovers, 6, 30, options="mode=exact")
        gate = "--base", "trace.bin", "--max-growth", "5%", "--format", "text"
        self.assertRegex(self.report(*gate).stderr, "warning: .*nothing with nothing.*--metric peak")
        self.assertIn("nothing with nothing", self.report(*gate, "--metric", "peak", "--focus", "x_").stderr)
        self.assertEqual(self.report(*gate, "--metric", "peak").stderr, "")
        self.trace(leftovers, 6, 30, "wait", options="mode=exact")
        self.assertIn("only leftovers", self.report(*gate).stderr)
