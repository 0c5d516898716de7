"""Python's frames and objects. MEMTRACE_PYTHON names another interpreter than the system's."""
import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import harness
from harness import MEMTRACE, ROOT
from runtimes import PYTHON, SUPPORTED_PYTHONS, python_setting, python_version

SOURCES = ROOT / "tests/python"


def qualified(name):
    return name if python_version() not in ("3.9", "3.10") else name.rpartition(".")[2]


def python_frames(stack):
    return [(frame["function"], Path(frame["file"]).name, frame["line"])
            for frame in stack["frames"] if frame["language"] == "python" and frame["file"]]


def languages(report):
    return {frame["language"] for stack in report["stacks"] for frame in stack["frames"]}


class Case(harness.Case):
    @classmethod
    def setUpClass(cls):
        if python_version() not in SUPPORTED_PYTHONS:
            raise unittest.SkipTest(f"the frames of Python {python_version()} are not read")
        if not Path(python_setting("INCLUDEPY"), "Python.h").exists():
            raise unittest.SkipTest("Python's headers are not installed")
        scratch = tempfile.TemporaryDirectory(prefix="memtrace-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.built = Path(scratch.name)
        cls.compile("probe.c", "probe.so", "-shared", "-fPIC")
        cls.env = {"PYTHONPATH": str(cls.built), "PYTHONDONTWRITEBYTECODE": "1"}

    @classmethod
    def compile(cls, source, output, *flags):
        headers = [f"-isystem{python_setting('INCLUDEPY')}/{folder}"
                   for folder in ("", "internal", "internal/mimalloc")]
        subprocess.run(["cc", "-O2", "-g", *headers, SOURCES / source, *flags, "-o", cls.built / output],
                       check=True)
        return cls.built / output

    def run_script(self, text, options="mode=exact", flags=(), env=None, **rest):
        (self.folder / "app.py").write_text(text)
        return self.trace(PYTHON, *flags, "app.py", options=options, env={**self.env, **(env or {})}, **rest)

    def by_line(self, *arguments, file="app.py"):
        """Bytes by the innermost Python frame, if that is in the file."""
        lines = Counter()
        for stack in self.json("trace.bin", *arguments)["stacks"]:
            frames = python_frames(stack)
            if frames and frames[0][1] == file:
                lines[frames[0][2]] += stack["bytes"]
        return lines


class Frames(Case):
    def test_the_layout_is_that_of_the_headers(self):
        row = self.execute(self.compile("print_layout.c", "print_layout")).stdout.strip()
        table = (ROOT / "src/tracer/interpreters/python_layout.c").read_text()
        gil = 16 if os.uname().machine == "aarch64" else 0
        table = re.sub(r"(\d+) \+ GIL", lambda found: str(int(found[1]) + gil), table)
        # The tracer looks for 3.14's free lists, which its patch releases have moved.
        start, floats, keys, end = re.fullmatch(r"(.*\{)(\d+), (\d+)(,.*)", row).groups()
        shifts = range(-64, 65, 8) if python_version().startswith("3.14") else [0]
        rows = [f"{start}{int(floats) + shift}, {int(keys) + shift}{end}" for shift in shifts]
        self.assertTrue(any(row in " ".join(table.split()) for row in rows), row)

    def test_stacks_equal_pythons_own(self):
        done = self.trace(PYTHON, SOURCES / "stacks.py", options="mode=exact", env=self.env)
        noted = json.loads(done.stdout)
        self.assertGreater(len(noted), 3000)
        expected = Counter()
        for size, frames in noted:
            expected[json.dumps(frames)] += size
        found = Counter()
        for stack in self.json("trace.bin", "--stacks", "raw", "--focus", "^keep_block")["stacks"]:
            frames = [[frame["function"], frame["file"], frame["line"]] if frame["language"]
                      else ["call_back"] for frame in stack["frames"]
                      if frame["language"] or frame["function"] == "call_back"]
            found[json.dumps(frames)] += stack["bytes"]
        self.assertEqual((list(expected - found)[:1], list(found - expected)[:1]), ([], []))

    def test_deep_recursion_keeps_the_innermost_frames(self):
        self.run_script("import probe, sys\nsys.setrecursionlimit(5000)\n"
                        "def down(n):\n    return down(n - 1) if n else last()\n"
                        "def last():\n    probe.keep(777)\ndown(1500)\n")
        stack, = self.json("trace.bin", "--stacks", "raw", "--focus", "^keep_block")["stacks"]
        self.assertEqual(python_frames(stack)[:2], [("last", "app.py", 6), ("down", "app.py", 4)])
        self.assertEqual(stack["frames"][-1]["function"], "[cut]")

    def test_names_survive_condensing_and_a_kill(self):
        self.run_script("import os, probe, random\ndef early():\n    probe.keep(4321)\nearly()\n"
                        "for size in random.randbytes(1500000):\n    bytes(size)\nos.kill(os.getpid(), 9)\n",
                        options="mode=exact,max_size=2M", status=-signal.SIGKILL)
        duration = self.json("trace.bin")["duration_ns"]
        self.assertTrue(any(self.json("trace.bin", "--at", f"{duration * share // 100}ns")["times_rounded"]
                            for share in range(3, 100, 4)))
        stack, = self.json("trace.bin", "--focus", "^keep_block")["stacks"]
        self.assertEqual(python_frames(stack), [("early", "app.py", 3), ("<module>", "app.py", 4)])

    def test_interpreters_off(self):
        self.run_script("kept = [str(number) for number in range(100000)]\n", options="interpreters=off")
        report = self.json("trace.bin", "--metric", "allocated")
        self.assertEqual(languages(report), {None})
        self.assertEqual(report["notes"], [])
        self.assertIn("no such heap", self.report("trace.bin", "--heap", "python", status=2).stderr)

    def test_arenas_are_in_the_heap_mmap_either_way(self):
        for options in ("interpreters=off", ""):
            self.run_script("kept = [str(number) for number in range(100000)]\n", options=options)
            report = self.json("trace.bin", "--heap", "mmap", "--metric", "peak")
            self.assertGreater(report["total"]["bytes"], 4 << 20)


class OtherVersions(harness.Case):
    def test_an_unknown_version_gets_native_stacks_and_a_note(self):
        command = [PYTHON, "-c", "print([0] * 100000 and 'fine')"]
        said = f"Python {python_version().rstrip('t')}"
        if python_version() in SUPPORTED_PYTHONS:
            command, said = [harness.program("tracer/future_interpreters")], "Python 3.99.0"
        self.assertEqual(self.trace(*command).stdout, "fine\n")
        report = self.json("trace.bin", "--metric", "allocated")
        self.assertEqual(languages(report), {None})
        self.assertRegex(" ".join(report["notes"]), f"{said}.* has only native stacks")


class Objects(Case):
    def test_retained_bytes_by_line_agree_with_tracemalloc(self):
        script = SOURCES / "by_line.py"
        expected = json.loads(self.execute(PYTHON, script, "tracemalloc").stdout)
        self.trace(PYTHON, script, options="mode=exact")
        found = self.by_line("--heap", "all", file=script.name)
        self.assertGreater(sum(size > 100000 for size in expected.values()), 7)
        for line, size in expected.items():
            # tracemalloc also moves an object that comes back from one of Python's short free lists.
            self.assertAlmostEqual(found[int(line)], size, delta=8192, msg=f"line {line}")

    def test_no_byte_counts_twice_under_any_allocator(self):
        script = ("import os\nkept = [None] * 40000\nfor number in range(40000):\n"
                  "    kept[number] = bytes(400 + number % 200)\nos._exit(0)\n")
        header = 49 if python_version().endswith("t") else 33
        settings = [{}, {"PYTHONDEVMODE": "1"}]
        if not python_version().endswith("t"):
            settings += [{"PYTHONMALLOC": name} for name in ("malloc", "pymalloc")]
        for env in settings:
            with self.subTest(env=env):
                self.run_script(script, env=env)
                wanted = sum(header + 400 + number % 200 for number in range(40000))
                found = self.by_line("--heap", "all")[4]
                if "PYTHONDEVMODE" in env:  # malloc is asked for the debug hooks' bytes too
                    self.assertTrue(wanted <= found <= wanted + 48 * 40000, found)
                else:
                    self.assertAlmostEqual(found, wanted, delta=4096)  # the table of arenas grows too

    def test_a_recycled_object_is_not_shown_at_the_line_of_a_temporary(self):
        record = "{'key': i}" if python_version() != "3.9" else "{}"  # it keeps their keys out of reach
        self.run_script(f"""import gc, os
def temporary(i):
    made = ({record}, [], (i, i), i * 0.5 * 3.0 > 1.0, i + i + i > 1)
def lasting(i):
    kept[i] = ({record}, [], (i, i), i * 1.5, i + 1000)
kept = [None] * 20000
for i in range(20000):
    temporary(i)
    lasting(i)
    i % 5000 or gc.collect()
os._exit(0)
""", flags=("-X", "dev"))
        lines = self.by_line("--heap", "all")
        self.assertGreater(lines[5], 20000 * 200)
        self.assertLess(self.by_line("--heap", "python")[3], 2000)  # the table of arenas may grow there

    def test_deeply_nested_containers_are_freed_without_recursion(self):
        self.run_script("for wrap in (lambda x: [x], lambda x: (x,), lambda x: {1: x}):\n    nest = None\n"
                        "    for _ in range(300000):\n        nest = wrap(nest)\n", options="")

    def test_small_objects_are_sampled(self):
        self.run_script("import os\nkept = [bytes(200) for _ in range(200000)]\nos._exit(0)\n",
                        options="interval=16k,seed=1")
        report = self.json("trace.bin", "--heap", "python")
        self.assertLess(report["total"]["samples"], 5000)
        self.assertAlmostEqual(self.by_line("--heap", "python")[2] / 200000, 241, delta=30)


class Reports(Case):
    APP = """import json, os, probe, helper
kept = []
def handle(number):
    probe.keep(3000)
    kept.append(json.loads('["%0100d"]' % number))
def main():
    for number in range(3000):
        handle(number)
    helper.main()
main()
os._exit(0)
"""

    def setUp(self):
        super().setUp()
        (self.folder / "helper.py").write_text("def main():\n    global table\n    table = bytes(200000)\n")
        self.run_script(self.APP)

    def test_the_summary_leads_with_the_users_lines(self):
        summary = self.execute(MEMTRACE, "run", "--", PYTHON, "app.py", env=self.env).stderr
        self.assertRegex(summary, r"WHERE\n.* keep_block probe.c:\d+ < handle app.py:4 < main")
        self.assertRegex(summary, r"raw_decode decoder.py:\d+ < handle app.py:5 < main")
        self.assertNotIn("_PyEval", summary)

    def test_simplified_stacks_hide_the_machinery(self):
        stacks = self.json("trace.bin", "--heap", "all", "--stacks", "simplified")["stacks"]
        self.assertEqual([frame["function"] for frame in stacks[0]["frames"]],
                         ["keep_block", "keep", "handle", "main", "<module>"])
        frames = [frame for stack in stacks for frame in stack["frames"]]
        self.assertFalse([frame for frame in frames if "importlib._bootstrap" in (frame["file"] or "")])
        modules = {frame["module"] or "" for frame in frames}
        self.assertFalse([module for module in modules if re.search(r"/(lib)?python3[^/]*$", module)])

    def test_namesakes_in_two_files_are_not_added_up(self):
        top = self.report("trace.bin", "--top", "--limit", "100").stdout
        self.assertRegex(top, r"\n +195 KiB .* main \(.*helper.py\)")
        self.assertRegex(top, r"MiB .* main \(.*app.py\)")

    def test_views_and_exports(self):
        self.assertRegex(self.report("trace.bin", "--source", "handle").stdout,
                         r"8\.6 MiB .* 4 +probe.keep\(3000\)")
        self.assertIn("app.py:5", self.report("trace.bin", "--lines", "--sort", "total").stdout)
        for arguments in (["--tree"], ["--butterfly", "handle"], *(["--format", name] for name in (
                "folded", "svg", "callgrind", "dot", "firefox"))):
            with self.subTest(arguments):
                self.assertIn("handle", self.report("trace.bin", *arguments).stdout)

    def test_a_comparison_matches_functions_that_moved(self):
        self.report("trace.bin", "--stacks", "raw", "-o", "old.json")
        (self.folder / "trace.bin").rename(self.folder / "old.bin")
        self.run_script("\n\n" + self.APP.replace("keep(3000)", "keep(4000)"))
        for base in ("old.bin", "old.json"):
            stack = self.json("trace.bin", "--base", base, "--stacks", "simplified")["stacks"][0]
            self.assertEqual((stack["bytes"], stack["base_bytes"]), (3000000, 9000000))
            self.assertEqual(python_frames(stack)[0][0], "handle")


class Servers(Case):
    def test_workers_have_their_own_lines(self):
        self.run_script("""import multiprocessing, probe
def work(size):
    probe.keep(size)
if __name__ == "__main__":
    work(1)
    for method in ("fork", "spawn", "forkserver"):
        worker = multiprocessing.get_context(method).Process(target=work, args=(1000,))
        worker.start()
        worker.join()
""")
        stacks = self.json("trace.bin", "--focus", "^keep_block")["stacks"]
        self.assertEqual({python_frames(stack)[0] for stack in stacks}, {("work", "app.py", 3)})
        self.assertEqual(sum(stack["bytes"] for stack in stacks), 3001)

    def test_code_compiled_without_end_has_a_limit(self):
        self.run_script("""import probe
for number in range(9000):
    exec(compile(f"def made_{number}(): probe.keep(10)\\nmade_{number}()", f"<made {number}>", "exec"))
probe.keep(12345)
""")
        stacks = self.json("trace.bin", "--focus", "^keep_block")["stacks"]
        self.assertLess(len(stacks), 4096)
        self.assertIn("[too many names]", [frame["function"] for frame in stacks[0]["frames"]])
        self.assertEqual([python_frames(stack) for stack in stacks if stack["bytes"] == 12345],
                         [[("<module>", "app.py", 4)]])

    def test_made_up_file_names_do_not_cost_real_files_their_names(self):
        (self.folder / "late.py").write_text("import probe\nprobe.keep(12345)\n")
        self.run_script("import probe\nfor number in range(17000):\n"
                        "    exec(compile('probe.keep(10)', f'made/{number}.html', 'exec'))\nimport late\n")
        self.assertEqual(self.by_line("--focus", "^keep_block", file="late.py"), {2: 12345})

    def test_a_subinterpreter_has_its_lines(self):
        module = "_interpreters" if "3.13" <= python_version() != "3.9" else "_xxsubinterpreters"
        if self.execute(PYTHON, "-c", f"import {module}", status=None).returncode:
            self.skipTest(f"there is no module {module}")
        self.run_script(f"import os, {module} as sub; inner = sub.create()\n"
                        "sub.run_string(inner, '\\n\\nkept = bytes(1 << 22)')\nos._exit(0)")
        largest = self.json("trace.bin", "--heap", "all")["stacks"][0]
        self.assertEqual(python_frames(largest)[0][::2], ("<module>", 3))

    def test_daemon_threads_allocate_while_python_ends(self):
        for _ in range(5):
            self.run_script("import probe, threading\ndef churn():\n    probe.churn_without_gil(1 << 60)\n"
                            "for _ in range(3):\n    threading.Thread(target=churn, daemon=True).start()\n")

    def test_reference_counts_and_blocks_are_as_untraced(self):
        script = """import sys, probe
def added(call):
    before = sys.getallocatedblocks()
    call(1)
    return sys.getallocatedblocks() - before
counts = [added(call) for call in (abs, abs, probe.keep, abs)]
print(counts[2] - counts[3], sys.getrefcount(added.__code__), sys.getrefcount(added.__code__.co_name))
"""
        self.assertEqual(self.run_script(script).stdout, self.execute(PYTHON, "app.py", env=self.env).stdout)


class Embedded(Case):
    def embed(self, way, code):
        library = Path(python_setting("LIBDIR"), f"libpython{python_version()}.so.1.0")
        library = library if library.exists() else library.parent / python_setting("MULTIARCH") / library.name
        if not library.exists():
            self.skipTest(f"there is no {library.name}")
        self.trace(self.compile("embed.c", "embed", "-pthread", "-ldl"), library, way, code,
                   options="mode=exact", env={**self.env, "PYTHONHOME": python_setting("prefix")})

    def test_a_library_that_is_loaded_late_and_again(self):
        self.embed("twice", "def fill(n=300):\n    return [b'x' * n for _ in b'x' * 1000]\nfill()")
        stack = self.json("trace.bin", "--heap", "python", "--metric", "allocated", "--focus", "^fill$",
                          "--stacks", "simplified")["stacks"][0]
        self.assertEqual(stack["blocks"] // 100, 20)  # with the list's first arrays
        self.assertEqual([frame["function"] for frame in stack["frames"]][-4:],
                         ["fill", "<module>", "run_script", "main"])

    def test_a_thread_state_that_another_thread_runs_is_left_alone(self):
        self.embed("lent", "def down(n):\n    return n and sum(down(n - 1) for _ in 'ab')\ndown(17)")
        stacks = self.json("trace.bin", "--metric", "allocated", "--focus", "^own_work$")["stacks"]
        self.assertTrue(stacks)
        self.assertFalse([stack for stack in stacks if python_frames(stack)])


class Extensions(Case):
    def check(self, *command, status):
        done = self.execute(MEMTRACE, "check", "--out", "trace.bin", "--", *command, status=status,
                            env={**self.env, "PYTHONPATH": f"{self.built}:{SOURCES / 'suite'}"})
        return done.stdout + done.stderr

    def pytest(self, name):
        if self.execute(PYTHON, "-c", "import pytest", status=None).returncode:
            self.skipTest("pytest is not installed")
        return [PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", SOURCES / "suite" / name]

    def assert_leaks(self, spell):
        header = 49 if python_version().endswith("t") else 33
        sizes = {"test_block": 101, "test_small_object": 300 + header, "test_large_object": 3000 + header,
                 "test_reference": 400 + header, "test_wrapper": 505, "test_container": 500 + header}
        stacks = self.json("trace.bin", "--metric", "leaked", "--heap", "all", "--unsuppressed")["stacks"]
        self.assertEqual({stack["test"]: stack["bytes"] for stack in reversed(stacks)},
                         {spell(qualified(f"Leaky.{name}")): size for name, size in sizes.items()})

    def test_unittest(self):
        self.check(PYTHON, "-m", "unittest", "test_clean", status=0)
        text = self.check("sh", "-c", f"{PYTHON} -m unittest test_leaky; true", status=23)
        self.assert_leaks(lambda name: f"test_leaky.{name}")
        self.assertRegex(text, r"leak_block probe.c:\d+ < helper test_leaky.py:8 < "
                               r"(Leaky.)?test_block test_leaky.py:14")

    def test_cycles_that_were_never_collected_are_no_leaks(self):
        if python_version().endswith("t"):
            self.skipTest("a free-threaded Python has no lists that tell its containers from other blocks")
        script = ("import gc, probe\ndef make():\n    ring = [bytes(99)]\n    ring.append({1: ring})\n"
                  "    return ring\nmake(); gc.freeze()")
        self.check(PYTHON, "-c", script, status=0)
        rings = 10 if python_version() in ("3.9", "3.10") else 1  # there, leftover pointers hide some
        self.check(PYTHON, "-c", script + "; probe.leak_reference(make())" * rings, status=23)

    def test_pytest(self):
        self.check(*self.pytest("test_clean.py"), status=0)
        self.check(*self.pytest("test_leaky.py"), status=23)
        self.assert_leaks(lambda name: "test_leaky.py::" + name.replace(".", "::"))

    def test_generated_suppressions_work(self):
        for style in ("lsan", "valgrind"):
            command = ["--", PYTHON, "-m", "unittest", "test_leaky"]
            env = {**self.env, "PYTHONPATH": f"{self.built}:{SOURCES / 'suite'}"}
            made = self.execute(MEMTRACE, "check", f"--gen-suppressions={style}", *command, env=env,
                                status=23)
            (self.folder / "known.supp").write_text(made.stdout)
            self.execute(MEMTRACE, "check", "--suppressions", "known.supp", *command, env=env)
