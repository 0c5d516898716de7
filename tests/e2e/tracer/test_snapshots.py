"""Taking snapshots: on each occasion, of processes in every state, and without harm."""
import os
import random
import re
import resource
import signal
import time
from pathlib import Path

from harness import LIBRARY, MEMTRACE, Case, program, retained_by, traced_environment
from scanning import ALLOCATORS, FORBID_PTRACE, Scan

WAITER, SCENES = program("snapshots/waiter"), program("snapshots/scenes")
KEPT = (100000, 1000)
MIB, PAGE = 1 << 20, os.sysconf("SC_PAGESIZE")
THREAD_LOCAL = """#include <pthread.h>
#include <string.h>
_Thread_local char data[2 << 20];
void *fill(void *unused) { return memset(data, 1, sizeof data); }
int main(void) { pthread_t t; pthread_create(&t, 0, fill, 0); pthread_join(t, 0); return !fill(0); }"""


def under(report, name):
    """Bytes and blocks of the stacks or paths that have this name in a frame."""
    stacks = [stack for stack in report["stacks"]
              if any(re.search(rf"\b{name}\b", frame["function"] or "") for frame in stack["frames"])]
    return sum(stack["bytes"] for stack in stacks), sum(stack["blocks"] for stack in stacks)


class SnapshotCase(Case):
    def waiting(self, *command, options="snapshot=on", allocator="", **popen):
        child = self.start(*command, env=traced_environment(options, allocator), **popen)
        self.assertEqual(child.stdout.readline(), "ready\n")
        return child

    def snapshot(self, *words, **rest):
        return self.execute(MEMTRACE, "snapshot", "trace.bin", *words, **rest)

    def release(self, child):
        self.assertEqual((child.communicate("\n\n")[1], child.returncode), ("", 0))

    def held(self, *arguments):
        return self.json("--metric", "held", *arguments)

    def need_ptrace(self):
        if self.execute("strace", "-o", "/dev/null", "true", status=None).returncode:
            self.skipTest("ptrace is forbidden here")
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if os.geteuid() and scope.exists() and int(scope.read_text()):
            self.skipTest("Yama allows ptrace only for descendants")


class FromOutside(SnapshotCase):
    def test_the_process_cannot_tell(self):
        self.need_ptrace()
        for how in "read", "sleep", "epoll", "ppoll", "deaf", "compute", "vectors", "churn", "reaper", \
                "headless":
            with self.subTest(how):
                child = self.waiting(WAITER, how)
                for name in "one", "two":
                    self.assertIn("blocks, paused for", self.snapshot(name).stdout)
                self.release(child)
                for name in "one", "two":
                    report = self.held("--at", name)
                    self.assertEqual((report["snapshot"]["name"], under(report, "table")), (name, KEPT))
                    self.assertEqual(self.json("--metric", "leaked", "--at", name)["stacks"], [])
                self.assertTrue(self.json()["complete"])

    def test_a_sleep_goes_on_where_it_was(self):
        self.need_ptrace()
        child = self.waiting(WAITER, "long_sleep")
        call = Path(f"/proc/{child.pid}/syscall")
        numbers = {"x86_64": ("219", "230"), "aarch64": ("128", "115")}
        restart_syscall, clock_nanosleep = numbers[os.uname().machine]
        while call.read_text().split()[0] != clock_nanosleep:
            time.sleep(0.01)
        for name in "one", "two":
            self.snapshot(name)
            while (number := call.read_text().split()[0]) not in (restart_syscall, clock_nanosleep):
                time.sleep(0.01)
            self.assertEqual(number, restart_syscall)

    def test_without_ptrace(self):
        for how in "read", "churn":
            child = self.waiting(FORBID_PTRACE, WAITER, how)
            self.execute(FORBID_PTRACE, MEMTRACE, "snapshot", "trace.bin")
            self.release(child)
            self.assertEqual(under(self.held(), "table"), KEPT)

    def test_each_process_or_one(self):
        child = self.waiting(WAITER, "fork")
        child.stdout.readline()
        self.assertEqual(self.snapshot("both").stdout.count("Process"), 2)
        self.assertIn(f"Process {child.pid}:", self.snapshot("parent", "--pid", child.pid).stdout)
        self.assertIn("no running process 1", self.snapshot("--pid=1", status=1).stderr)
        self.release(child)
        self.assertEqual(under(self.held("--at", "both"), "table"), tuple(2 * part for part in KEPT))
        self.assertEqual(under(self.held("--at", "parent"), "table"), KEPT)

    def test_a_containers_process_is_not_mistaken_for_one_with_its_number_outside(self):
        """Both are process 1, in namespaces made here. The reader cannot see the outer one's mappings."""
        self.need_ptrace()
        own_pids, powerless = "unshare --pid --fork --mount-proc", "setpriv --bounding-set=-all"
        outer = *own_pids.split(), "--map-root-user", "bash", "-ec"
        if self.execute(*outer, f"{own_pids} {powerless} true", status=None).returncode:
            self.skipTest("cannot nest pid namespaces here")
        for inner, outcome in (powerless, "blocks, paused for"), ("", "out of sight"):
            done = self.execute(*outer, f"""
                trap 'echo signalled' URG; rm -f trace.bin input output; mkfifo input output
                {own_pids} {inner} env MEMTRACE_OPTS=snapshot=on LD_PRELOAD={LIBRARY} {WAITER} read \\
                    <input >output &
                exec 3>input 4<output; read ready <&4
                {powerless} {MEMTRACE} snapshot trace.bin 2>&1 || :
                echo >&3; wait""")
            self.assertIn(outcome, done.stdout)
            self.assertNotIn("signalled", done.stdout)

    def test_what_cannot_be_done_is_explained(self):
        self.need_ptrace()
        child = self.waiting(WAITER, "read")
        for words in ["end"], ["a", "b"], ["--pid", "x"], ["--all"]:
            self.snapshot(*words, status=2)
        child.send_signal(signal.SIGSTOP)
        self.assertIn("is stopped", self.snapshot(status=1).stderr)
        child.send_signal(signal.SIGCONT)
        self.release(child)
        self.assertIn("snapshot=exit", self.snapshot(status=1).stderr)


class Failures(SnapshotCase):
    def test_the_command_is_killed_at_any_moment(self):
        self.need_ptrace()
        moments = random.Random(1)
        child = self.waiting(WAITER, "compute")
        for _ in range(30):
            command = self.start(MEMTRACE, "snapshot", "trace.bin")
            time.sleep(moments.uniform(0.05, 0.08))
            self.stop(command)
        self.snapshot("last")
        self.release(child)
        self.assertEqual(under(self.held("--at", "last"), "table"), KEPT)

    def copy_of(self, child):
        """The copy is an orphan, but stays in the session that the test made."""
        while True:
            for folder in Path("/proc").glob("[0-9]*"):
                try:
                    if os.getsid(int(folder.name)) == child.pid and "-copy" in (folder / "comm").read_text():
                        return int(folder.name)
                except OSError:
                    pass

    def test_the_copy_is_killed(self):
        child = self.waiting(SCENES, "large")
        command = self.start(MEMTRACE, "snapshot", "trace.bin", "first")
        os.kill(self.copy_of(child), signal.SIGKILL)
        self.assertIn("was killed", command.communicate()[1])
        self.snapshot("second")
        self.release(child)
        self.assertEqual((self.json()["complete"], self.held()["snapshot"]["name"]), (True, "second"))

    def test_there_is_no_room(self):
        child = self.waiting(SCENES, "large")
        with open(self.folder / "trace.bin", "rb") as trace:
            room = int.from_bytes(os.pread(trace.fileno(), 6, 64), "little") + 3 * PAGE
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        self.assertIn("could not grow", self.snapshot(status=1).stderr)
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.release(child)
        report = self.json()
        self.assertEqual((report["complete"], retained_by(report, "keep")[1]), (True, 1500000))


class FromInside(SnapshotCase):
    def test_at_exit_before_any_handler(self):
        for scene in "return", "exit", "errx":
            self.trace(SCENES, scene, options="snapshot=exit")
            report = self.held()
            self.assertEqual((report["snapshot"]["name"], under(report, "table")), ("exit", (1000, 1)))

    def test_as_retained_bytes_pass_a_size(self):
        for scene, expected in ("grow", (1049000, 1049)), ("resize", (1100000, 1)):
            self.trace(SCENES, scene, options="snapshot = 1 MiB")
            report = self.held()
            self.assertEqual(report["snapshot"]["name"], "limit")
            self.assertEqual((sum(stack["bytes"] for stack in report["stacks"]),
                              sum(stack["blocks"] for stack in report["stacks"])), expected)
            self.assertEqual(self.json("--metric", "leaked")["stacks"], [])

    def test_the_copy_outlives_a_killed_process(self):
        self.trace(SCENES, "kill", options="snapshot=on", status=-signal.SIGKILL)
        self.assertEqual(under(self.held(), "chain"), (8000000, 500000))
        self.assertEqual(self.json()["processes"][0]["ending"], "unknown")
        done = self.execute(MEMTRACE, "run", "--snapshot", "on", "--", SCENES, "kill", status=-signal.SIGKILL)
        self.assertRegex(done.stderr, r"(?s)Retained 7.6 MiB.*7.6 MiB +100% +500,000  chain")

    def test_the_copy_keeps_no_descriptor(self):
        self.trace(SCENES, "lock", options="snapshot=on")

    def test_threads_take_turns(self):
        self.trace(SCENES, "threads", options="snapshot=on")
        self.assertEqual(self.held("--at", "each#6")["snapshot"]["name"], "each")

    def test_while_a_thread_unloads_a_library(self):
        for prefix in [], [FORBID_PTRACE]:
            self.trace(*prefix, SCENES, "unload", options="leaks=1")
            self.trace(*prefix, SCENES, "unload", options="snapshot=on")
            self.assertEqual([mark["name"] for mark in self.json()["marks"]].count("each"), 150)

    def test_the_lack_of_one_is_explained(self):
        self.trace(SCENES, "return", options="snapshot=1G")
        self.assertIn("none was taken", self.report("--holders", status=2).stderr)

    def test_pointers_that_a_child_would_lack(self):
        self.trace(SCENES, "hide", options="snapshot=on")
        self.assertEqual([stack["bytes"] for stack in self.json("--metric", "leaked")["stacks"]], [77])

    def test_a_shared_block_goes_by_the_variable_that_points_to_it(self):
        self.trace(SCENES, "share", options="snapshot=exit")
        self.assertRegex(self.report("--format", "text").stdout, r"4.9 KiB .* \[shared\] > keep at table\n")

    def test_no_data_is_written(self):
        self.trace(SCENES, "noise", options="snapshot=on")
        self.assertEqual(under(self.held(), "table"), (8 * MIB, 1))
        self.assertLess((self.folder / "trace.bin").stat().st_size, MIB // 4)


class Fragmentation(SnapshotCase, Scan):
    def test_pinned_and_empty_pages(self):
        for allocator in self.loadable(ALLOCATORS):
            with self.subTest(allocator):
                self.trace(SCENES, "fragment", options="snapshot=on", allocator=allocator)
                report = self.json("--metric", "pinned")
                pinned, empty = report["snapshot"]["pinned_bytes"], report["snapshot"]["empty_bytes"]
                own = retained_by(report, "survivor")[0]
                self.assertAlmostEqual(own / (2000 * (PAGE - 64)), 1, delta=0.05)
                self.assertEqual(sum(stack["bytes"] for stack in report["stacks"]), pinned)
                # jemalloc gives some of the empty pages back by itself.
                self.assertLess(empty, 1.1 * 2000 * 7 * PAGE)
                self.assertGreater(empty, 0 if "jemalloc" in allocator else 0.95 * 2000 * 7 * PAGE)

    def test_pages_that_were_only_read_are_not_resident(self):
        self.trace(SCENES, "read", options="snapshot=on")
        snapshot = self.json("--metric", "pinned")["snapshot"]
        self.assertTrue(3000 * PAGE / 2 < snapshot["empty_bytes"] < 3000 * PAGE * 3 / 2, snapshot)

    def test_thread_local_data_is_not_the_allocators(self):
        self.execute("cc", "-o", "app", "-x", "c", "-", "-pthread", stdin_text=THREAD_LOCAL)
        self.trace("./app", options="snapshot=exit")
        self.assertLess(self.json("--metric", "pinned")["snapshot"]["empty_bytes"], MIB)

    def test_the_default_mode_has_the_allocators_totals(self):
        self.need_ptrace()
        for allocator in self.loadable(ALLOCATORS):
            for how in "read", "churn":
                with self.subTest(allocator=allocator, how=how):
                    child = self.waiting(WAITER, how, options="", allocator=allocator)
                    done = self.snapshot()
                    self.release(child)
                    number, unit = re.search(r"([\d.]+) (.iB) used and .* free", done.stdout).groups()
                    used = float(number) * {"KiB": 1024, "MiB": MIB}[unit]
                    self.assertTrue(KEPT[0] <= used < (400000 if how == "read" else 20 * MIB), done.stdout)
                    self.assertIn("snapshot=on", done.stderr)
                    self.assertIn("snapshot=on", self.report("--holders", status=2).stderr)
