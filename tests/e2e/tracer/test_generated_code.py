"""Stacks through generated code, and its names from perf maps and jitdump files."""
import os
import random
import signal
import unittest
from pathlib import Path

from harness import MEMTRACE, Case, program, retained_by, traced_environment

TOY = program("tracer/toy_jit")
MARKER = "[no unwind tables]"


class ToyCase(Case):
    def map_of(self, pid):
        path = Path(f"/tmp/perf-{int(pid)}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        return path

    def play(self, script, options=""):
        """Traces the toy runtime. Returns the path of its map."""
        return self.map_of(self.trace(TOY, "pid", *script.split(), options=f"mode=exact,{options}").stdout)

    def stacks(self, *arguments):
        """The functions of each stack that ends in keep(), by its bytes. Blocks with equal stacks add up."""
        found = {}
        for stack in self.json(*arguments)["stacks"]:
            names = [frame["function"] for frame in stack["frames"]]
            if names[0] == "keep":
                found[stack["bytes"]] = names
        return found

    def callers(self, *arguments):
        return {size: names[1] for size, names in self.stacks(*arguments).items()}


class Walking(ToyCase):
    def test_frame_pointers_lead_to_the_start(self):
        self.play("open map load 0 outer load 1 inner 1000 nest 0 1 2000 nest 1 0 3000 signal 0 4000 call 5")
        stacks = self.stacks()
        self.assertEqual(stacks[1000][:6], ["keep", "inner", "outer", "run_code", "obey", "main"])
        self.assertEqual(stacks[2000][:6], ["keep", "outer", "inner", "run_code", "obey", "main"])
        self.assertEqual(stacks[3000][stacks[3000].index("keep_in_handler") + 1:], stacks[1000][2:])
        self.assertEqual(stacks[4000], ["keep", None, *stacks[1000][3:]])
        self.assertEqual(stacks[1000][-1], "_start")

    def test_no_frame_is_invented_or_skipped(self):
        self.play("1000 frameless 2000 forge data 3000 forge heap 4000 forge return 5000 forge loop")
        self.assertEqual(self.stacks(), {size: ["keep", None, MARKER] for size in range(1000, 6000, 1000)})

    def test_a_coroutine_is_not_hung_under_its_maker(self):
        self.play("1000 coroutine")
        self.assertEqual([name for name in self.stacks()[1000] if name and not name.startswith("__")],
                         ["keep", "keep_now"])


class Naming(ToyCase):
    REUSE = "load 0 first load 1 steady 1000 call 0 load 0 second 2500 call 0 3000 call 1 load 0 third"

    def test_a_map_that_grows_tells_the_time(self):
        self.play(f"open map {self.REUSE}")
        self.assertEqual(self.callers(), {1000: "first", 2500: "second", 3000: "steady"})

    def test_a_map_that_is_written_at_exit_does_not(self):
        self.play(f"open late-map {self.REUSE}")
        self.assertEqual(self.callers(), {1000 + 2500: None, 3000: "steady"})

    def test_jitdump_has_times_and_moves(self):
        self.play(f"open dump {self.REUSE} move 1 0 4000 call 0")
        self.assertEqual(self.callers(), {1000: "first", 2500: "second", 3000 + 4000: "steady"})

    def test_one_stack_is_divided_among_the_functions_at_its_address(self):
        self.play("open dump" + "".join(f" load 0 f{n} {1000 + n} call 0" for n in range(200)))
        self.assertEqual(self.callers(), {1000 + n: f"f{n}" for n in range(200)})

    def test_condensed_history_has_no_times(self):
        self.play("open map load 0 first load 1 steady 1000 call 0 3000 call 1 load 0 second churn 2 1000000 "
                  "2000 call 0", "max_size=1M")
        self.assertEqual(self.callers(), {1000: None, 2000: "second", 3000: "steady"})

    def test_a_child_has_names_of_its_own(self):
        self.trace(TOY, *"open map load 0 parent 1000 call 0 fork open map load 0 child 2000 call 0".split(),
                   options="mode=exact")
        for process in self.json()["processes"]:
            self.map_of(process["pid"])
        self.assertEqual(self.callers(), {1000: "parent", 2000: "child"})

    def test_names_are_embedded_and_a_programs_own_map_stays(self):
        run = self.execute(MEMTRACE, "run", "--jit", "--", TOY, "pid", "open", "map", *self.REUSE.split())
        self.map_of(run.stdout).unlink()
        self.assertEqual(self.callers(), {1000: "first", 2500: "second", 3000: "steady"})

    def test_names_embedded_in_a_running_trace_do_not_cover_later_code(self):
        script = "open map load 0 first 1000 call 0 pid pause load 0 second 2000 call 0"
        toy = self.start(TOY, *script.split(), env=traced_environment("mode=exact"))
        path = self.map_of(toy.stdout.readline())
        self.assertEqual(self.callers("--embed-symbols"), {1000: "first"})
        toy.communicate("\n")
        self.assertEqual(self.callers(), {1000: "first", 2000: "second"})
        path.unlink()
        self.assertEqual(self.callers(), {1000: "first", 2000: None})

    def test_a_killed_process_has_lost_the_end_of_its_jitdump(self):
        later = f"load 1 {'x' * 3000} 2000 call 0 load 2 {'y' * 3000} load 0 second 3000 call 0 pid pause"
        toy = self.start(TOY, *f"open dump load 0 first 1000 call 0 {later}".split(),
                         env=traced_environment("mode=exact"))
        toy.stdout.readline()
        toy.send_signal(signal.SIGKILL)
        toy.wait()
        self.assertEqual(self.callers(), {1000: "first", 2000 + 3000: None})

    def test_v8s_names_give_a_file_and_a_line(self):
        names = {"JS:*'get size /my app/a.js:12:3": ("get size", "/my app/a.js", 12),
                 "LazyCompile:~f file:///srv/b.mjs:7": ("f", "/srv/b.mjs", 7),
                 "JS:^ node:fs:9:1": ("<anonymous:9>", "node:fs", 9),
                 "Eval:~ [eval]:1:1": ("<anonymous:1>", "[eval]", 1),
                 "py::f:/srv/c.py": ("py::f:/srv/c.py", None, None)}
        script = [word for n, name in enumerate(names) for word in ("load", n, name, 1000 + n, "call", n)]
        self.map_of(self.trace(TOY, "pid", "open", "map", *script, options="mode=exact").stdout)
        frames = {stack["bytes"]: stack["frames"][1] for stack in self.json()["stacks"]}
        for n, expected in enumerate(names.values()):
            self.assertEqual([frames[1000 + n][key] for key in ("function", "file", "line", "language")],
                             [*expected, "jit"])


class UntrustedFiles(ToyCase):
    def assert_refused_after(self, kind, change):
        path = self.play(f"open {kind} load 0 first 1000 call 0")
        self.assertEqual(self.callers(), {1000: "first"})
        change(path)
        self.assertEqual(self.callers(), {1000: None})

    def test_a_later_process_has_written_the_map(self):
        self.assert_refused_after("map",
                                  lambda path: path.write_text(path.read_text().replace("first", "other")))

    def test_a_map_from_another_time(self):
        for offset_s in (-60, 60):
            self.assert_refused_after("late-map",
                                      lambda path: os.utime(path, (0, path.stat().st_mtime + offset_s)))

    def test_a_symlink_or_a_pipe(self):
        def link(path):
            (self.folder / "map").write_text(path.read_text())
            path.unlink()
            path.symlink_to(self.folder / "map")
        self.assert_refused_after("map", link)
        self.assert_refused_after("map", lambda path: (path.unlink(), os.mkfifo(path)))

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_a_map_of_another_user(self):
        self.assert_refused_after("map", lambda path: os.chown(path, 54321, 54321))

    def test_a_map_from_another_pid_namespace(self):
        if self.execute("unshare", "--pid", "true", status=None).returncode:
            self.skipTest("pid namespaces are not allowed")
        self.play("open late-map load 0 first 1000 call 0")
        self.assertEqual(self.callers(), {1000: "first"})
        inside = self.execute("unshare", "--pid", "--fork", MEMTRACE.with_name("memtrace-report"), "--format",
                              "folded").stdout
        self.assertIn("keep", inside)
        self.assertNotIn("first", inside)

    def test_bad_lines_are_passed_over(self):
        path = self.play("open late-map load 0 first 1000 call 0")
        line, written = path.read_bytes(), path.stat().st_mtime
        path.write_bytes(b"\n\0\xff\nzz 1 a\n1\n-1 -1 b\n" + b"f" * 100000 + b"\n" +
                         line.replace(b"first", b"\x1b[2Jfirst") + b"0 ffffffffffffffff cut")
        os.utime(path, (written, written))
        self.assertEqual(self.callers(), {1000: "\x1b[2Jfirst"})
        self.assertNotIn("\x1b", self.report().stdout)

    def test_a_damaged_jitdump_changes_no_figure(self):
        self.play(f"open dump {Naming.REUSE} move 1 0 4000 call 0")
        [path] = self.folder.glob("jit-*.dump")
        whole, choose = path.read_bytes(), random.Random(1)
        for _ in range(10):
            damaged = bytearray(whole[:choose.randrange(len(whole) // 2, len(whole))])
            for _ in range(4):
                damaged[choose.randrange(24, len(damaged))] = choose.choice((0, 1, 255))
            path.write_bytes(damaged)
            self.assertEqual(retained_by(self.json(), "keep"), (10500, 4))
