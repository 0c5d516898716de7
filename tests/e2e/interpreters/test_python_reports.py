"""Comparisons, exports and verdicts of Python programs."""
import test_python
from harness import MEMTRACE
from test_python import PYTHON, qualified


class Comparisons(test_python.Case):
    def record(self, root, sizes, padding=""):
        """Each module has a function `load`, which keeps its size."""
        for name, size in sizes.items():
            path = self.folder / root / (name.replace(".", "/") + ".py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{padding}import probe\ndef load():\n    probe.keep({size})\nload()\n")
        (self.folder / root / "app.py").write_text(f"import {', '.join(sizes)}\n")
        self.trace(PYTHON, f"{root}/app.py", options="mode=exact", env=self.env)
        (self.folder / "trace.bin").rename(self.folder / f"{root}.bin")
        self.report(f"{root}.bin", "-o", f"{root}.json")

    def changes(self, now, base, *arguments):
        stacks = self.json(now, "--base", base, "--stacks", "simplified", *arguments)["stacks"]
        return sorted((stack["base_bytes"], stack["bytes"]) for stack in stacks if stack["bytes"])

    def test_a_trace_equals_its_own_json(self):
        self.record("one", {"a.util": 1000, "b.a.util": 2000})
        self.assertEqual(self.changes("one.bin", "one.json"), [])

    def test_namesakes_stay_apart_and_match_across_folders(self):
        self.record("old", {"util": 1000, "a.util": 2000})
        self.record("new", {"util": 1100, "a.util": 1800, "b.util": 4000}, padding="\n\n")
        for base in ("old.bin", "old.json"):
            self.assertEqual(self.changes("new.bin", base, "--focus", "^keep_block"),
                             [(0, 4000), (1000, 100), (2000, -200)])
        text = self.report("new.bin", "--base", "old.bin", "--format", "text", "--focus", "^keep_block")
        self.assertIn("load (b/util.py)", text.stdout)

    def test_a_lone_function_may_move_to_another_file(self):
        self.record("old", {"first": 1000})
        self.record("new", {"second": 1500})
        top = self.report("new.bin", "--base", "old.bin", "--top", "--focus", "^keep_block").stdout
        self.assertRegex(top, r"\+500 B .* load\n")


class Exports(test_python.Case):
    def test_exports_say_that_they_leave_objects_out(self):
        self.run_script("kept = [str(number) for number in range(1000)]\n")
        note = "Python's small objects are not in the heap malloc"
        for name in ("folded", "pprof", "firefox", "callgrind", "dot"):
            self.assertIn(note, self.report("trace.bin", "--format", name, "-o", "out").stderr)
        self.assertIn(note, self.report("trace.bin", "--bundle", "bundle").stderr)
        for arguments in (["folded", "--heap", "all"], ["json"], ["svg"]):
            self.assertEqual(self.report("trace.bin", "--format", *arguments).stderr, "")

    def test_the_jit_compilers_code_is_hidden(self):
        self.run_script("import os\nkept = []\ndef hot():\n    for number in range(20000):\n"
                        "        kept.append(str(number) * 20)\nhot()\nos._exit(0)\n",
                        env={"PYTHON_JIT": "1"})
        folded = ("trace.bin", "--heap", "all", "--format", "folded", "--stacks")
        if "[unknown]+" not in self.report(*folded, "raw").stdout:
            self.skipTest("this Python has no JIT compiler")
        self.assertNotIn("[unknown]+", self.report(*folded, "simplified").stdout)


class Verdicts(test_python.Case):
    def check(self, suite, status, command=(PYTHON, "-m", "unittest", "test_it")):
        (self.folder / "test_it.py").write_text("import multiprocessing, probe, subprocess, sys, unittest\n"
                                                + suite)
        done = self.execute(MEMTRACE, "check", "--out", "trace.bin", "--", *command, status=status,
                            env=self.env)
        return done.stdout + done.stderr

    def leaks(self):
        stacks = self.json("trace.bin", "--metric", "leaked", "--unsuppressed")["stacks"]
        return {stack["bytes"]: stack["test"] for stack in stacks}

    def test_wrappers_and_cleanups(self):
        text = self.check("""
def decorate(test):
    def test_wrapper(self): test(self)
    return test_wrapper
def tidy(size): probe.leak_block(size)
class T(unittest.TestCase):
    @decorate
    def test_decorated(self): probe.leak_block(101)
    def test_cleanup(self): self.addCleanup(tidy, 102)
    def test_class_cleanup(self): self.addClassCleanup(tidy, 103)
    def test_calls_cleanups(self):
        self.addCleanup(probe.leak_block, 104)
        self.doCleanups()
    def test_foreign_cleanup(self): self.addCleanup(probe.leak_block, 105)
    def test_plain(self): probe.leak_block(106)
""", 23)
        leaks = self.leaks()
        if qualified("a.b") == "a.b":  # only a qualified name shows that a function is local
            self.assertEqual(leaks[101], "test_it.T.test_decorated")
        self.assertEqual([leaks[102], leaks[103], leaks[104]],
                         ["test_it.tidy", "test_it.tidy", "test_it." + qualified("T.test_calls_cleanups")])
        self.assertIn("FAIL 4 tests and 1 program:", text)

    def test_the_interpreter_started_again_is_judged(self):
        self.check("""
class T(unittest.TestCase):
    def test_children(self):
        worker = multiprocessing.get_context("spawn").Process(target=probe.leak_block, args=(201,))
        worker.start()
        worker.join()
        subprocess.run(f"{sys.executable} -c 'import probe; probe.leak_block(202)'; true", shell=True)
""", 23, ["sh", "-c", f"{PYTHON} -m unittest test_it; true"])
        self.assertEqual(set(self.leaks()), {201, 202})

    def test_clean_workers_pass(self):
        self.check("""
class T(unittest.TestCase):
    def test_pools(self):
        for method in ("spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(2) as pool:
                pool.map(abs, range(4))
    def test_manager(self):
        with multiprocessing.get_context("spawn").Manager() as manager:
            manager.dict()["key"] = 1
""", 0)

    def test_an_extensions_leak_in_a_manager_fails(self):
        self.check("""
from multiprocessing.managers import BaseManager
class Manager(BaseManager): pass
Manager.register("leak", probe.leak_block)
class T(unittest.TestCase):
    def test_manager(self):
        with Manager(ctx=multiprocessing.get_context("spawn")) as manager:
            manager.leak(301)
""", 23)
        self.assertIn(301, self.leaks())

    def test_an_installed_interpreter_beside_the_tests_is_not_judged(self):
        if not PYTHON.startswith("/usr/"):
            self.skipTest("this Python is not installed")
        script = f"{PYTHON} -m unittest test_it; {PYTHON} -c 'import probe; probe.leak_block(9)'"
        self.check("class T(unittest.TestCase):\n    def test_nothing(self): pass\n", 0, ["sh", "-c", script])
