"""What a trace that began by attaching holds, and what is said about it."""
import os
import re
import signal
import time

from attaching import ALLOCATORS, AttachCase
from harness import LIBRARY, MEMTRACE, TIME_LIMIT_S, program, retained_by


class Seeing(AttachCase):
    def test_everything_from_then_on(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                self.serve("obedient", allocator=self.allocator(allocator))
                self.tell("all")
                self.attach("--mode", "exact")
                self.tell("all", "plugin", "plugin", "deep plugin")
                self.send("fork")
                child = int(self.child.stdout.readline())
                self.expect("done")
                self.detach()
                self.tell("all")
                report = self.json()
                self.assert_sound(report)
                self.assert_retains(report, by_malloc=(100, 1), by_new=(200, 1), in_thread=(300, 1),
                                    in_child=(400, 1), plugin_leak=(2100, 3))
                self.assert_retains(self.json("--heap", "mmap"), by_mmap=(1 << 20, 1))
                self.assertEqual({process["pid"]: process["ending"] for process in report["processes"]},
                                 {self.child.pid: "detached", child: "detached"})
                self.assertNotIn("trace.bin", self.maps() + self.maps(child))
                self.finish(7)

    def test_frees_of_older_blocks_change_nothing(self):
        self.serve("obedient")
        self.attach("--mode", "exact")
        self.tell("malloc", "free old")
        report = self.json()
        self.assert_sound(report)
        self.assertEqual((report["total"]["bytes"], retained_by(report, "grow_old")), (10100, (10000, 1)))

    def test_whatever_called_main(self):
        obedient = program("attach/obedient")
        loader = re.search(r"interpreter: (.*)]", self.execute("readelf", "-l", obedient).stdout)[1]
        self.execute("objcopy", "--remove-section=.eh_frame*", obedient, "bare")
        for command in [loader, obedient], ["./bare"]:
            with self.subTest(command):
                self.launch(*command)
                self.attach("--mode", "exact")
                self.tell("all")
                self.detach()
                self.assert_retains(self.json(), by_malloc=(100, 1))

    def test_new_still_throws(self):
        self.serve("obedient")
        self.attach("--mode", "exact")
        self.tell("throw")
        self.detach()
        self.tell("throw")

    def test_an_exit_is_recorded(self):
        self.serve("obedient")
        self.attach()
        self.tell("malloc")
        self.finish(7)
        process, = self.json()["processes"]
        self.assertEqual((process["ending"], process["exit_status"]), ("exit", 7))
        self.assertIn("has ended", self.detach(status=1).stderr)

    def test_so_is_an_abrupt_one(self):
        for function in "_exit", "_Exit", "quick_exit":
            with self.subTest(function):
                self.serve("obedient")
                self.attach()
                self.send(function)
                self.finish(5)
                self.assertEqual(self.json()["processes"][0]["exit_status"], 5)

    def test_no_other_hook_can_call_itself_through_its_gate(self):
        rows = [line.split() for line in self.execute("readelf", "-rW", LIBRARY).stdout.splitlines()]
        called = {row[4].partition("@")[0] for row in rows if len(row) == 7 and row[2].startswith("R_")
                  and int(row[3], 16)}
        self.assertEqual({name for name in called if not name.startswith(("memtrace_", "posix_spawn"))},
                         {"malloc", "calloc", "realloc", "free"})

    def test_a_program_that_it_becomes_is_said_to_be_missing(self):
        self.serve("obedient")
        self.attach()
        self.tell("exec")
        self.assertRegex(self.json()["warnings"][0], "sh was started but .* does not follow exec")


class SavedPointers(AttachCase):
    def test_those_in_global_variables_are_caught(self):
        self.serve("obedient")
        self.tell("save in global")
        self.attach("--mode", "exact")
        self.tell("free by globals")
        report = self.json()
        self.assert_sound(report)
        self.assertEqual(report["total"]["bytes"], 0)
        self.assertEqual(self.json("--metric", "allocated")["total"]["blocks"], 200)

    def test_one_in_the_heap_is_found_before_it_is_used(self):
        for mode in "exact", "bytes":
            with self.subTest(mode):
                self.serve("obedient")
                self.tell("save in heap")
                self.attach("--mode", mode, "-o", mode)
                self.tell("free by heap at once")
                self.assertRegex(self.json(mode)["warnings"][0], "1 pointer to malloc or free .* retained")

    def test_one_on_a_busy_threads_stack_counts_unless_a_plt_has_left_it(self):
        for how, warnings in ("save", 1), ("leave", 0):
            with self.subTest(how):
                self.serve("obedient")
                self.tell(f"{how} on stack")
                self.attach("-o", how)
                self.assertEqual(len(self.json(how)["warnings"]), warnings)

    def test_so_is_one_to_malloc(self):
        self.serve("obedient")
        self.tell("save malloc in heap")
        self.attach()
        self.assertRegex(self.json()["warnings"][0], "1 pointer to malloc or free .* are missing")

    def test_its_use_is_noticed_and_is_no_growth(self):
        self.serve("obedient")
        self.tell("save in heap")
        self.attach("--mode", "exact")
        self.tell("free by heap")
        report = self.json()
        self.assertEqual((report["complete"], report["total"]["blocks"]), (False, 1))
        self.assertIn("frees blocks through a pointer", " ".join(report["warnings"]))

    def test_one_that_is_saved_later_works_in_each_session_and_between(self):
        self.serve("obedient")
        self.attach()
        self.tell("save in heap")
        self.detach()
        self.tell("free by heap")
        self.attach("--mode", "exact")
        self.tell("free by heap at once")
        report = self.json()
        self.assert_sound(report)
        self.assertEqual(report["total"]["bytes"], 0)


class Reports(AttachCase):
    def setUp(self):
        super().setUp()
        self.serve("obedient")

    def test_they_say_when_recording_began(self):
        time.sleep(0.3)
        before_ns = time.time_ns()
        self.attach()
        self.tell("malloc")
        self.detach()
        attached = self.json()["attached"]
        self.assertTrue(before_ns <= attached["unix_ns"] <= time.time_ns())
        self.assertTrue(0.3e9 <= attached["age_ns"] <= TIME_LIMIT_S * 1e9)
        date = time.strftime("%F %T UTC", time.gmtime(attached["unix_ns"] // 10**9))
        for view in (), ("--top",), ("--tree",), ("--format", "json"), ("--format", "svg", "-o", "-"):
            with self.subTest(view):
                text = " ".join(self.report(*view).stdout.split())
                self.assertRegex(text, f"Recording began at {date}, .* after .* Older blocks are unknown")

    def test_marks_and_suspects(self):
        self.attach()
        self.tell("malloc")
        self.execute(MEMTRACE, "mark", "trace.bin", "warm")
        self.tell("grow")
        self.detach()
        self.assert_retains(self.json("--since", "warm"), by_malloc=(0, 0), steadily=(120 << 14, 120))
        self.assertRegex(self.report("--format", "text").stdout, r"SUSPECTS\n.*steadily")

    def test_max_size(self):
        self.attach("--mode", "exact", "--max-size", "1M")
        self.tell("malloc", "churn", "churn")
        self.detach()
        self.assertLess((self.folder / "trace.bin").stat().st_size, 1.1 * (1 << 20))
        self.assert_retains(self.json(), by_malloc=(100, 1))
        self.assertEqual(self.json("--metric", "allocated")["total"]["blocks"], 4000001)

    def test_what_needs_every_block_refuses(self):
        for flag in "--leaks", "--snapshot=on":
            self.assertIn("every block", self.attach(flag, status=2).stderr)
        self.attach()
        self.tell("malloc")
        self.assertIn("older blocks", self.execute(MEMTRACE, "snapshot", "trace.bin").stderr)
        self.detach()
        for view in ("--holders",), ("--metric", "leaked"), ("--why", "main"):
            with self.subTest(view):
                done = self.report(*view, status=None)
                self.assertNotEqual(done.returncode, 0)
                self.assertIn("does not know its older blocks", done.stderr)
        verdict = self.execute(MEMTRACE, "verdict", status=1)
        self.assertIn("older blocks", " ".join((verdict.stdout + verdict.stderr).split()))


class Sessions(AttachCase):
    def setUp(self):
        super().setUp()
        self.serve("obedient")

    def test_detaching_gives_everything_back(self):
        def others():
            return [line for line in self.maps().splitlines() if "[heap]" not in line]

        self.attach()
        self.detach()
        before = others()
        for flags in ("--mode", "exact", "--max-size", "1M"), ("--timing",), ("--interval", "1k"):
            self.attach(*flags)
            self.tell("churn")
            self.detach()
            self.assertEqual(others(), before)
        contents = (self.folder / "trace.bin").read_bytes()
        self.tell("churn")
        self.assertEqual((self.folder / "trace.bin").read_bytes(), contents)

    def test_attaching_again_takes_other_options(self):
        self.attach("--interval", "1G", "-o", "first.bin", "--meta.round=1")
        self.tell("malloc")
        self.detach("first.bin")
        self.attach("--mode", "exact", "--depth", "1")
        self.tell("malloc")
        first, second = self.json("first.bin"), self.json()
        self.assertEqual([(report["exact"], report["processes"][0]["meta"]) for report in (first, second)],
                         [(False, {"round": "1"}), (True, {})])
        self.assert_retains(second, by_malloc=(100, 1))

    def test_a_traced_process_names_its_trace(self):
        self.attach("-o", "first.bin")
        self.assertIn(f"already being traced into {self.folder}/first.bin", self.refusal())
        (self.folder / "first.bin").unlink()
        self.assertIn(f"memtrace detach --pid {self.child.pid}", self.refusal())
        self.execute(MEMTRACE, "detach", "--pid", self.child.pid)
        self.attach()

    def test_a_stopped_process_stops_recording_and_is_released_later(self):
        self.attach("--mode", "exact")
        self.child.send_signal(signal.SIGSTOP)
        os.waitpid(self.child.pid, os.WUNTRACED)
        self.assertRegex(self.detach(status=1).stderr, "recording has ended, but .* is stopped")
        self.child.send_signal(signal.SIGCONT)
        self.tell("malloc")
        report = self.json()
        self.assertEqual((report["processes"][0]["ending"], report["total"]["bytes"]), ("detached", 0))
        self.detach()
        self.assertNotIn("trace.bin", self.maps())


class Foreground(AttachCase):
    def setUp(self):
        super().setUp()
        self.serve("obedient")

    def record(self, *flags):
        command = self.start(MEMTRACE, "attach", self.child.pid, *flags)
        self.assertIn("recording process", command.stderr.readline())
        self.tell("malloc")
        return command

    def assert_summary(self, command, ending):
        summary = command.stderr.read()
        self.assertEqual(command.wait(), 0, summary)
        self.assertRegex(summary, re.compile(f"{ending}; trace complete.*by_malloc.*trace.bin", re.DOTALL))

    def test_until_a_signal(self):
        for number in signal.SIGINT, signal.SIGTERM:
            command = self.record()
            command.send_signal(number)
            self.assert_summary(command, "detached")
            self.assertNotIn("trace.bin", self.maps())

    def test_for_a_duration(self):
        self.execute(MEMTRACE, "attach", "--Duration", " 200 MS", self.child.pid, "--timing", "off")
        report = self.json()
        self.assertGreaterEqual(report["duration_ns"], 2e8)
        self.assertEqual(report["processes"][0]["ending"], "detached")

    def test_until_the_process_ends(self):
        command = self.record()
        self.finish(7)
        self.assert_summary(command, "exit status 7")

    def test_until_another_command_detaches(self):
        command = self.record()
        self.detach()
        self.assert_summary(command, "detached")

    def test_bad_words_are_named(self):
        pid = self.child.pid
        for words, message in (((), "usage"), (("redis",), "'redis' is not the id"),
                               ((pid, pid), "not an option"), ((pid, "--duration", "soon"), "takes a time"),
                               ((pid, "--mode", "x"), "takes auto"),
                               ((pid, "--background", "--duration", "1s"), "no --duration"),
                               ((pid, "--jit"), "as they start")):
            with self.subTest(words):
                self.assertIn(message, self.execute(MEMTRACE, "attach", *words, status=2).stderr)
        self.assertIn("cannot create", self.refusal("-o", "no/folder/trace.bin"))
        self.assertIn(f"--pid {pid}", self.detach(pid, status=1).stderr)
        self.trace("true", options="out=old.bin")
        self.assertIn("was started under memtrace", self.detach("old.bin", status=1).stderr)
        self.assertNotIn("memtrace.so", self.maps())
