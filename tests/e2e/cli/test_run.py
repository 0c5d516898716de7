"""memtrace run, start, stop and mark."""
import os
import pty
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import LIBRARY, MEMTRACE, PROGRAMS, ROOT, TIME_LIMIT_S, Case, program, retained_by

OBEY = program("run/obey")
SIGNALS = program("run/signals")


class RunCase(Case):
    def memtrace(self, *words, **rest):
        return self.execute(MEMTRACE, *words, **rest)

    def assert_refused(self, status, pattern, *words):
        done = self.memtrace(*words, status=status)
        self.assertRegex(done.stderr, rf"\Amemtrace: .*{pattern}.*\n\Z")
        self.assertEqual(done.stdout, "")

    def start_obeying(self, *flags):
        child = self.start(MEMTRACE, "run", *flags, OBEY)
        self.keep(child, 0)
        return child

    def keep(self, child, size):
        print(size, file=child.stdin, flush=True)
        self.assertEqual(child.stdout.readline(), "ok\n")

    def wait_until(self, condition):
        deadline = time.monotonic() + TIME_LIMIT_S
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)


class Launching(RunCase):
    def test_streams_pass_through_and_the_summary_follows(self):
        done = self.memtrace("run", "--", OBEY, stdin_text="100000\n")
        self.assertEqual(done.stdout, "ok\n")
        self.assertIn("keep obey.c", done.stderr)
        self.assertEqual(done.stderr.splitlines()[-1], "trace.bin")
        self.assertEqual(retained_by(self.json(), "keep"), (100000, 1))
        self.assertEqual(os.listdir(self.folder), ["trace.bin"])

    def test_exit_status_and_death_pass_through(self):
        self.memtrace("run", "sh", "-c", "exit 42", status=42)
        self.memtrace("run", "sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)

    def test_a_program_killed_while_idle_lasts_until_then(self):
        child = self.start_obeying()
        time.sleep(0.3)
        os.kill(self.json()["processes"][0]["pid"], signal.SIGKILL)
        self.assertEqual(child.wait(), -signal.SIGKILL)
        number, unit = re.search(r"pid \d+  ([\d.]+) (m?s)  killed", child.stderr.read()).groups()
        self.assertGreaterEqual(float(number) * {"s": 1000, "ms": 1}[unit], 300)

    def test_status_survives_a_closed_stderr(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        self.memtrace("run", "sh", "-c", "exit 42", status=42, stderr=writing)

    def test_the_name_holds_the_programs_pid(self):
        done = self.memtrace("run", "-o", "%e,%p.bin", "sh", "-c", "echo $$")
        self.assertEqual(os.listdir(self.folder), [f"sh,{done.stdout.strip()}.bin"])

    def test_a_command_that_cannot_run_leaves_the_last_trace(self):
        (self.folder / "trace.bin").write_text("earlier")
        self.assert_refused(127, "command not found", "run", "no-such-command")
        self.assert_refused(126, "Permission denied", "run", "./trace.bin")
        self.assert_refused(126, "directory", "run", "./")
        self.assertEqual(os.listdir(self.folder), ["trace.bin"])

    def test_scripts(self):
        script = self.folder / "script"
        script.touch(0o755)
        script.write_text("#!/no/such/shell\n")
        self.assert_refused(127, "interpreter", "run", script)
        script.write_text("exit 7\n")
        self.memtrace("run", script, status=7)

    def test_an_unwritable_trace_does_not_stop_the_program(self):
        done = self.memtrace("run", "--out", "/dev/null/trace.bin", "sh", "-c", "exit 5", status=5)
        self.assertRegex(done.stderr, r"\Amemtrace: cannot create /dev/null/trace.bin.*untraced\n\Z")

    def test_a_static_program_is_explained(self):
        self.execute("cc", "-static-pie", "-o", "app", PROGRAMS / "run/obey.c")
        self.assertRegex(self.memtrace("run", "./app").stderr, "statically linked")
        said = self.report(status=None)
        self.assertIn("static", said.stdout + said.stderr)

    @unittest.skipUnless(os.getuid() == 0, "only root can give a file away")
    def test_a_setuid_program_is_explained(self):
        app = shutil.copy(shutil.which("id"), self.folder)
        os.chown(app, 65534, -1)
        os.chmod(app, 0o4755)
        done = self.memtrace("run", app, "-u")
        self.assertEqual("is setuid" in done.stderr, done.stdout == "65534\n", done.stderr)

    def test_the_tracer_goes_first_and_once(self):
        done = self.memtrace("run", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
        self.assertEqual(done.stdout, f"{LIBRARY.resolve()}:libm.so.6\n")
        done = self.memtrace("run", MEMTRACE, "run", "--out", "inner.bin", "printenv", "LD_PRELOAD")
        self.assertEqual(done.stdout, f"{LIBRARY.resolve()}\n")

    def test_a_folder_that_ld_preload_cannot_name(self):
        home, temporary = self.folder / "my tools:1", self.folder / "tmp"
        home.mkdir()
        temporary.mkdir()
        shutil.copy(MEMTRACE, home)
        command = [home / "memtrace", "run", "sh", "-c", 'cd / && echo 77 | "$0"', OBEY]
        self.assertIn("cannot find libmemtrace.so", self.execute(*command, status=1).stderr)
        shutil.copy(LIBRARY, home)
        self.execute(*command, env={"TMPDIR": str(temporary)})
        self.assertEqual(retained_by(self.json(), "keep"), (77, 1))
        self.assertEqual(os.listdir(temporary), [])


class Flags(RunCase):
    def options_from(self, *flags, inherited=""):
        done = self.memtrace("run", *flags, "printenv", "MEMTRACE_OPTS", env={"MEMTRACE_OPTS": inherited})
        return done.stdout

    def test_flags_follow_inherited_options(self):
        self.assertEqual(self.options_from("--max-size", "32M", "--depth=9", inherited="depth=5"),
                         "depth=5,max-size=32M,depth=9\n")

    def test_booleans_take_a_value_or_none(self):
        self.assertEqual(self.options_from("--timing", "--mmap", "off", "--paused=no"),
                         "timing=on,mmap=off,paused=no\n")
        self.assertEqual(self.options_from("--timing", "true", "--"), "timing=true\n")
        self.memtrace("run", "--timing", "false", "ignored", status=1)

    def test_values_cannot_smuggle_items(self):
        self.assertEqual(self.options_from("--meta.a", "x,depth=1\\", "--meta.b=y"),
                         "meta.a=x\\,depth=1\\ ,meta.b=y\n")

    def test_bad_usage(self):
        self.assert_refused(2, "--mode takes auto, exact", "run", "--mode", "fast", "true")
        self.assert_refused(2, "unknown option --deep", "run", "--deep=1", "true")
        self.assert_refused(2, "--out needs a value", "run", "--out", "--", "true")
        self.assert_refused(2, "nothing to run", "run", "--timing")
        self.assert_refused(2, "is not a command", "./app\n")
        self.assert_refused(2, "no command")
        self.assert_refused(2, "mark TRACE NAME", "mark", "trace.bin")
        self.assertEqual(os.listdir(self.folder), [])

    def test_version(self):
        self.assertRegex(self.memtrace("--version").stdout, r"\Amemtrace \d+\.\d+\.\d+\n\Z")

    def complete(self, *words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _memtrace; echo "${COMPREPLY[@]}"'
        done = self.execute("bash", "-c", script, ROOT / "scripts/completion/memtrace", MEMTRACE, *words)
        return done.stdout.split()

    def test_manual_and_completion_cover_the_help(self):
        text = self.memtrace("--help").stdout
        manual = (ROOT / "docs/man/memtrace.1").read_text().replace("\\-", "-")
        commands = re.findall(r"(?m)^(?:Usage:)? +memtrace (\w+)", text)
        offered = self.complete("") + [word for command in commands for word in self.complete(command, "-")]
        flags = re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+\.?)", text)
        self.assertLessEqual({"run", "mark", "--max-size", "--meta.", "--version"}, {*commands, *flags})
        for word in commands + flags:
            self.assertIn(word, manual)
            self.assertIn(word, offered)

    def test_completion_of_values(self):
        (self.folder / "my.bin").touch()
        self.assertEqual(self.complete("run", "--mode", "e"), ["exact"])
        self.assertEqual(self.complete("run", "--mode", "=", "b"), ["bytes"])
        self.assertEqual(self.complete("stop", "m"), ["my.bin"])
        self.assertIn("printenv", self.complete("run", "--depth", "9", "--", "printe"))


class Signals(RunCase):
    def count_deliveries(self, send, *arguments):
        """Real-time signals queue and keep their order, so a second copy cannot hide."""
        child = self.start(MEMTRACE, "run", SIGNALS, *arguments)
        self.assertEqual(child.stdout.readline(), "ready\n")
        send(child.pid, signal.SIGRTMIN)
        child.send_signal(signal.SIGRTMAX)
        return child.stdout.read().split().count(str(signal.SIGRTMIN.value))

    def test_each_signal_arrives_once(self):
        self.assertEqual(self.count_deliveries(os.kill), 1)
        self.assertEqual(self.count_deliveries(os.killpg), 1)
        self.assertEqual(self.count_deliveries(os.killpg, "own group"), 1)

    def test_ctrl_c_at_a_terminal_still_gives_the_summary(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)

        def take_terminal():
            os.close(os.open(os.ttyname(terminal), os.O_RDWR))
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        child = self.start(MEMTRACE, "run", OBEY, preexec_fn=take_terminal)
        self.keep(child, 100000)
        os.write(keyboard, b"\x03")
        self.assertEqual(child.wait(TIME_LIMIT_S), -signal.SIGINT)
        self.assertRegex(child.stderr.read(), r"(?s)keep obey\.c.*\ntrace\.bin\n\Z")

    def test_the_program_inherits_what_it_would_untraced(self):
        def prepare():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
            self.assertEqual(self.memtrace("run", *command, preexec_fn=prepare).stdout,
                             self.execute(*command, preexec_fn=prepare).stdout)

    def test_the_job_stops_and_goes_on_as_one(self):
        # A group with no parent in its session ignores SIGTSTP, so this one gets no session of its own.
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([MEMTRACE, "run", OBEY], cwd=self.folder, preexec_fn=os.setpgrp, text=True,
                              **pipes) as child:
            try:
                self.keep(child, 1)
                os.killpg(child.pid, signal.SIGTSTP)
                self.wait_until(lambda: "T (stopped)" in Path(f"/proc/{child.pid}/status").read_text())
                os.killpg(child.pid, signal.SIGCONT)
                self.keep(child, 1)
                child.stdin.close()
                self.assertEqual(child.wait(TIME_LIMIT_S), 0)
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)


class Control(RunCase):
    def test_start_and_stop(self):
        child = self.start_obeying("--paused")
        for command, size in (("stop", 1), ("start", 20), ("start", 300), ("stop", 4000), ("start", 50000)):
            self.memtrace(command, "trace.bin")
            self.keep(child, size)
        self.assertEqual(retained_by(self.json(), "keep"), (50320, 3))

    def test_marks_divide_an_idle_program_exactly(self):
        child = self.start_obeying()
        for name, size in (("warm", 1), (" loaded\r", 20), ("done", 300)):
            self.memtrace("mark", "trace.bin", name)
            self.keep(child, size)
        self.assertEqual(retained_by(self.json("--since", "loaded", "--until", "done"), "keep"), (20, 1))

    def test_refusals(self):
        self.memtrace("run", "true")
        (self.folder / "notes").write_text("text\n" * 1000)
        os.mkfifo(self.folder / "fifo")
        self.assert_refused(1, "has ended", "stop", "trace.bin")
        self.assert_refused(1, "has ended", "mark", "trace.bin", "late")
        self.assert_refused(1, "No such file", "start", "missing")
        self.assert_refused(1, "not a memtrace trace", "start", "notes")
        self.assert_refused(1, "fifo", "start", "fifo")
        for name in ("1.5s", "200 MS", "peak", "End"):
            self.assert_refused(2, "as a time", "mark", "trace.bin", name)
        self.assert_refused(2, "needs a name", "mark", "trace.bin", "")
        self.assert_refused(2, "255", "mark", "trace.bin", "x" * 256)
