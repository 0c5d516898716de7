"""memtrace top, driven in a tmux of its own."""
import os
import re
import shlex
import shutil
import time

from harness import MEMTRACE, Case, program, traced_environment
from reporting import needs

FAMILY = program("services/family")
PATIENCE_S = 30


class TopCase(Case):
    def serve(self, executable=FAMILY, options=""):
        self.child = self.start(executable, env=traced_environment(options))
        self.tell("")

    def tell(self, letter):
        self.child.stdin.write(letter + "\n")
        self.child.stdin.flush()
        self.assertEqual(self.child.stdout.readline(), "ok\n")

    def tmux(self, *words, **rest):
        return self.execute("tmux", "-u", "-S", "tmux.sock", "-f", os.devnull, *words, **rest).stdout

    def open_top(self, settings=""):
        command = f"{settings} {shlex.quote(str(MEMTRACE))} top trace.bin; echo status $?; read line"
        self.tmux("new-session", "-d", "-x", 100, "-y", 20, "sh", "-c", command)
        self.addCleanup(self.tmux, "kill-session", status=None)

    def await_screen(self, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p"), re.DOTALL):
            self.assertLess(time.monotonic(), deadline, f"no {pattern!r} in:\n{screen}")
            time.sleep(0.05)
        return screen


@needs("tmux")
class Screen(TopCase):
    def test_follows_a_run_to_its_end_and_into_the_next(self):
        self.serve()
        self.open_top()
        self.await_screen(r"running.*LARGEST\n> +8\.0 MiB +\S+ +load_table family.c:\d+ < main")
        self.tell("g")
        screen = self.await_screen(r"GROWING[^\n]*\n +1\.0 MiB +11% +\+[\d.]+ MiB/min +add_entry")
        self.assertEqual(screen.count("load_table"), 1)
        self.tell("f")
        self.await_screen(r"2 processes.*LARGEST\n> +20\.0 MiB[^\n]*start_worker")
        self.tell("k")
        self.assertNotIn("start_worker", self.await_screen(rf"pid {self.child.pid}  .*malloc: 9\.0 MiB"))
        self.stop(self.child)
        self.await_screen("the run has ended.*load_table")
        self.serve()
        self.await_screen(rf"pid {self.child.pid} [^\n]*running.*malloc: 8\.0 MiB")
        self.tmux("send-keys", "q")
        self.await_screen("^status 0")

    def test_goes_on_when_the_condenser_overtakes_it(self):
        child = self.start(program("safety/steps"), *"hold wait keep release churn=1500000 wait".split(),
                           env=traced_environment("mode=exact,max_size=1M"))
        child.stdout.readline()
        self.open_top()
        self.await_screen(r"LARGEST\n> +1\.1 MiB[^\n]*keep_held")
        child.stdin.write("\n")
        child.stdin.flush()
        child.stdout.readline()
        self.assertNotIn("damage", self.await_screen(r"LARGEST\n> +9\.8 KiB[^\n]*keep_step"))

    @needs("/usr/bin/python3")
    def test_opens_on_all_heaps_for_python(self):
        script = ("import mmap; m = mmap.mmap(-1, 64 << 20); k = [b'x' * n for n in [400] * 20000];"
                  "print(flush=True); input()")
        child = self.start("/usr/bin/python3", "-ISc", script, env=traced_environment("mode=exact"))
        child.stdout.readline()
        self.open_top()
        self.await_screen(r"Heap all: 7[34]\.\d MiB[^\n]*\(64\.0 MiB mapped\)")
        self.tmux("send-keys", "Tab")
        self.await_screen(r"Heap malloc: ")

    def test_an_idle_process_shows_its_present_rss(self):
        child = self.start(program("bounded/crowds"), "touch", env=traced_environment())
        child.stdout.readline()
        self.open_top()
        self.await_screen(r"RSS [\d.]{1,4} MiB")
        child.stdin.write("\n")
        child.stdin.flush()
        self.await_screen(r"RSS 2\d\d MiB")

    def test_a_handful_of_samples_is_a_range(self):
        child = self.start(program("safety/steps"), "hold", "wait",
                           env=traced_environment("interval=512k,seed=2"))
        child.stdout.readline()
        self.open_top()
        self.await_screen(r"malloc: [\d.]+ KiB to [\d.]+ MiB in.*keep_held[^\n]*\([\d.]+ KiB to ")

    def test_keys_sizes_and_hostile_names(self):
        self.serve(shutil.copy(FAMILY, self.folder / "\033[31m%n\n"))
        self.open_top("LC_ALL=C")
        self.await_screen(r"^\\x1b\[31m%n\\x0a  pid")
        self.tmux("send-keys", "Enter")
        self.await_screen(r"largest stack holds 8\.0 MiB[^\n]*\n  load_table family.c:\d+\n  main ")
        self.tmux("send-keys", "Enter", "Down")
        self.await_screen(r"\n +8\.0 MiB[^\n]*\n> ")
        self.tmux("send-keys", "Tab")
        self.await_screen(r"Heap mmap: 3\.0 MiB.*map_arena")
        self.tmux("send-keys", "Tab")
        self.await_screen(r"Heap \\x1b\[2J%s\\x0a\\xff池: 64 B")
        for columns, lines, pattern in ((1, 1, ""), (36, 10, r"LA?…\n.*\nq quit"),
                                        (120, 30, r"^([^\n]*\n){29}q quit")):
            self.tmux("resize-window", "-x", columns, "-y", lines)
            self.await_screen(pattern)

    def test_history_that_is_condensed_meanwhile(self):
        child = self.start(program("bounded/service"), "steps=256000", "keep_every=1000", "marks=2",
                           env=traced_environment("mode=exact,max_size=1M"))
        child.stdout.readline()
        self.open_top()
        for kib in 500, 1000:
            screen = self.await_screen(rf"LARGEST.* {kib} KiB[^\n]*keep_for_ever")
            self.assertNotIn("damaged", screen)
            child.stdin.write("\n")
            child.stdin.flush()
            child.stdout.readline()
        # A time before the first event is still known exactly, and a busy machine delays that event.
        warnings = (self.report("--format", "text", "--at", f"{2 ** power}ms").stderr for power in range(12))
        self.assertTrue(any("condensed" in warning for warning in warnings))

    def test_a_terminal_that_cannot_be_drawn_on(self):
        self.serve()
        self.open_top("TERM=dumb")
        self.await_screen("cannot draw on a terminal of type 'dumb'.*status 1")


class Refusals(TopCase):
    def test_no_trace_and_no_terminal(self):
        self.assertIn("No such file", self.execute(MEMTRACE, "top", "trace.bin", status=1).stderr)
        self.serve()
        done = self.execute(MEMTRACE, "top", "trace.bin", status=1)
        self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1))
        self.assertIn("needs a terminal", done.stderr)
