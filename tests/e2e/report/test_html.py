"""The interactive report. This makes the traces and pages; tests/web/ reads them in headless Chromium."""
import os
import shutil
import unittest

from harness import BUILD, REPORT, ROOT, Case, program

PHASES = program("html_phases")
SAMPLED = "mode=bytes,interval=8k,seed=1"


class DefaultPage(Case):
    def test_is_written_beside_the_trace(self):
        self.trace(PHASES)
        self.assertEqual(self.report().stdout.splitlines()[-1], "trace.html")
        self.assertEqual((self.folder / "trace.html").read_text(), self.report("--format", "html").stdout)

    def test_refuses_an_unknown_function(self):
        self.trace(PHASES)
        self.assertIn("absent", self.report("--butterfly", "absent", "-o", "page.html", status=2).stderr)
        self.assertFalse((self.folder / "page.html").exists())


@unittest.skipUnless(shutil.which("node"), "needs Node")
class InNode(Case):
    def test_arithmetic(self):
        result = self.execute("node", ROOT / "tests/web/interval.test.js", status=None)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)


@unittest.skipUnless(shutil.which("node") and (ROOT / "node_modules/playwright-core").exists(),
                     "needs Node and `make web-tools`")
class InBrowser(Case):
    def browse(self, tests):
        path = f"{REPORT.parent}{os.pathsep}{os.environ['PATH']}"
        result = self.execute("node", "--test-reporter=spec", ROOT / "tests/web" / tests, env={"PATH": path},
                              status=None)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_traced_programs(self):
        for name, options, *command in [
                ("exact", "mode=exact", PHASES),
                ("later", "mode=exact", PHASES, "later"),
                ("sampled", SAMPLED, PHASES),
                ("timed", f"{SAMPLED},timing=1", PHASES),
                ("empty", "paused=1", PHASES),
                ("two", "mode=exact", "sh", "-c", '"$0" & "$0" later; wait', PHASES)]:
            self.trace(*command, options=f"{options},out={name}.bin")
            self.report(f"{name}.bin", "-o", f"{name}.html")
        self.report("later.bin", "--base", "exact.bin", "-o", "diff.html")
        self.report("later.bin", "--base", "sampled.bin", "-o", "sampled-diff.html")
        self.report("exact.bin", "--since", "30ms", "--at", "100ms", "-o", "early.html")
        self.report("exact.bin", "--focus", "burst", "-o", "freed.html")
        self.report("exact.bin", "--butterfly", "fill_c", "--metric", "allocated", "--count", "--stacks",
                    "raw", "--ignore", "open_log|x", "--format", "html", "-o", "chosen.html")
        self.browse("traced.test.js")

    def test_made_up_profiles(self):
        for name, *words in [
                ("hostile.html", "hostile", "html"), ("leaks.html", "leaks", "html"),
                ("leaks.json", "leaks", "json"), ("wide.html", "wide", "html"), ("wide.json", "wide", "json"),
                ("merged.html", "wide", 10**6, 20000), ("merged-diff.html", "wide-diff", 4000, 10**6)]:
            (self.folder / name).write_text(self.execute(BUILD / "web/fixture", *words).stdout)
        self.browse("made_up.test.js")
