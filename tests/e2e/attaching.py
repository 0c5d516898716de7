"""What the tests of `memtrace attach` share. They attach only to processes that they have started."""
import ctypes
import os
import time
from pathlib import Path

from harness import MEMTRACE, TIME_LIMIT_S, Case, program, retained_by
from scanning import JEMALLOC, MIMALLOC, TCMALLOC

ALLOCATORS = {"glibc": "", "jemalloc": JEMALLOC, "mimalloc": MIMALLOC, "tcmalloc": TCMALLOC}
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
PR_SET_PTRACER = 0x59616D61


def yama_scope():
    return int(YAMA.read_text()) if YAMA.exists() else 0


def allow_any_tracer():
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class AttachCase(Case):
    def setUp(self):
        super().setUp()
        if yama_scope() > (2 if os.geteuid() == 0 else 1):
            self.skipTest("Yama forbids ptrace here")

    def need_root(self):
        if os.geteuid() != 0:
            self.skipTest("only root can do this")

    def need_ptrace_of_grandchildren(self):
        if yama_scope() > 0:
            self.need_root()

    def allocator(self, name):
        probe = self.execute(program("hazards/odd_sizes"), env={"LD_PRELOAD": ALLOCATORS[name]}, status=None)
        if probe.stderr:
            self.skipTest(f"{name} cannot be loaded: {probe.stderr.splitlines()[0]}")
        return ALLOCATORS[name]

    def wait_until(self, condition):
        deadline = time.monotonic() + TIME_LIMIT_S
        while not (found := condition()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
        return found

    def launch(self, *command, **rest):
        """Starts a command that is not traced, and waits for its first line."""
        self.child = self.start(*command, preexec_fn=allow_any_tracer, **rest)
        self.expect("ready")
        return self.child

    def serve(self, name, *arguments, allocator="", **rest):
        env = {"LD_PRELOAD": allocator, **rest.pop("env", {})}
        return self.launch(program(f"attach/{name}"), *arguments, env=env, **rest)

    def expect(self, line):
        heard = self.child.stdout.readline()
        self.assertEqual(heard, line + "\n", heard or self.child.stderr.read())

    def send(self, line):
        self.child.stdin.write(line + "\n")
        self.child.stdin.flush()

    def tell(self, *lines):
        for line in lines:
            self.send(line)
            self.expect("done")

    def finish(self, status):
        out, err = self.child.communicate(timeout=TIME_LIMIT_S)
        self.assertEqual((self.child.returncode, err), (status, ""))
        return out

    def attach(self, *flags, pid=None, **rest):
        return self.execute(MEMTRACE, "attach", pid or self.child.pid, "--background", *flags, **rest)

    def detach(self, trace="trace.bin", **rest):
        return self.execute(MEMTRACE, "detach", trace, **rest)

    def refusal(self, *flags, **rest):
        message = self.attach(*flags, status=1, **rest).stderr
        self.assertFalse(list(self.folder.glob("trace*")))
        return message

    def maps(self, pid=None):
        return Path(f"/proc/{pid or self.child.pid}/maps").read_text()

    def assert_retains(self, report, **bytes_and_blocks):
        self.assertEqual({name: retained_by(report, name) for name in bytes_and_blocks}, bytes_and_blocks)

    def assert_sound(self, report):
        self.assertEqual((report["complete"], report["warnings"]), (True, []))
