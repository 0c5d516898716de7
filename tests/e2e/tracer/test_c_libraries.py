"""Releases of glibc, versions of its functions, and the programs that use another C library."""
import collections
import platform
import re
import shutil

from checking import ACTOR, CheckCase
from harness import LIBRARY, MEMTRACE, ROOT, Case, program
from reporting import needs

SPAWN = r'''#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
__asm__(".symver " NAME ", " NAME "@" VERSION);
int spawn() __asm__(NAME);
int main(int count, char **words, char **variables) {
    int child, status = -1, rc = ((int (*)(int *, char *, void *, void *, char **, char **))spawn)(
        &child, words[1], 0, 0, words + 1, variables);
    wait(&status);
    printf("%d %d\n", rc, status);
}'''
QUICK_EXIT = r'''#include <stdlib.h>
#include <unistd.h>
__asm__(".symver quick_exit, quick_exit@" VERSION);
extern void *__dso_handle;
int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
static void destroy(void *text) { _exit(write(1, text, 9)); }
int main(void) { __cxa_thread_atexit_impl(destroy, "destroyed", &__dso_handle); quick_exit(3); }'''
LARGE = '''#include <memtrace/memtrace.h>
#include <stdlib.h>
void *volatile kept;
int main(void) { for (int i = 0; i < 5; i++) kept = malloc(1 << 30); memtrace_snapshot("large"); }'''
USABLE = "#include <malloc.h>\nint main(void) { return malloc_usable_size(malloc(9)); }"
# Freestanding, since the headers for 32 bits conflict with cross compilers.
ECHO = r'''int getchar(void), printf(const char *, ...), system(const char *);
void *malloc(__SIZE_TYPE__), exit(int);
int main(int count, char **words) {
    printf("%c %d\n", getchar(), malloc(9) != 0);
    exit(count > 1 ? system(words[1]) >> 8 : 5);
}
#ifdef __i386__
__asm__(".globl _start; _start: mov (%esp), %eax; lea 4(%esp), %ecx; sub $8, %esp;"
        "push %ecx; push %eax; call main");
#endif'''


class Glibc(Case):
    def versions(self, library):
        """Name to version to address, for its functions."""
        found = collections.defaultdict(dict)
        listing = self.execute("readelf", "-W", "--dyn-syms", library).stdout
        for address, name, version in re.findall(r"(?m): (\w+) +\w+ FUNC .* \d+ (\w+)@*(\S*)$", listing):
            found[name][version] = address
        return found

    def libc(self, name="libc.so.6"):
        return self.execute("cc", f"-print-file-name={name}").stdout.strip()

    def behaviours(self, source, name, *arguments):
        """Of each version of the function. The tracer must change none."""
        seen = set()
        for version in self.versions(self.libc())[name]:
            self.execute("cc", "-w", f'-DNAME="{name}"', f'-DVERSION="{version}"', "-o", "app",
                         "-x", "c", "-", stdin_text=source)
            plain, traced = (run("./app", *arguments, status=None) for run in (self.execute, self.trace))
            self.assertEqual((traced.returncode, traced.stdout), (plain.returncode, plain.stdout), version)
            seen.add(plain.stdout)
        return seen

    def test_versions_that_differ_each_have_a_hook(self):
        hooks, libc = self.versions(LIBRARY), self.versions(self.libc())
        differing = {name: set(libc[name]) for name in hooks if len(set(libc[name].values())) > 1}
        self.assertIn("quick_exit", differing)
        self.assertEqual({name: set(hooks[name]) for name in hooks if set(hooks[name]) != {""}}, differing)

    def test_only_the_old_posix_spawn_gives_a_script_to_the_shell(self):
        script = self.folder / "script"
        script.write_text("exit 7\n")
        script.chmod(0o755)
        for name in "posix_spawn", "posix_spawnp":
            with self.subTest(name):
                seen = self.behaviours(SPAWN, name, script)
                self.assertIn("8 -1\n", seen)
                self.assertEqual(f"0 {7 << 8}\n" in seen, platform.machine() == "x86_64")

    def test_only_the_old_quick_exit_destroys_thread_local_objects(self):
        self.assertEqual(self.behaviours(QUICK_EXIT, "quick_exit"), {"", "destroyed"})

    def test_a_program_that_is_started_through_the_loader(self):
        leaker = program("tracer/leak_100")
        loader = re.search(r"interpreter: (.*)]", self.execute("readelf", "-l", leaker).stdout)[1]
        for flags in [], ["--library-path", "/nowhere"]:
            self.trace(loader, *flags, leaker, "word")
            self.assertEqual(self.json()["processes"][0]["command"], [str(leaker), "word"])

    def test_a_program_that_probes_for_new_functions(self):
        self.assertEqual(self.trace(program("libc/probes")).stdout,
                         "dlerror: clear\n_Fork: works\nexecveat: works\nstdin: libc's\n")
        self.assertEqual(len(self.json()["processes"]), 4)

    def test_the_allocators_totals_pass_32_bits(self):
        self.execute("cc", f"-I{ROOT}/include", "-o", "app", "-x", "c", "-", "-ldl", stdin_text=LARGE)
        self.trace("./app")
        self.assertAlmostEqual(self.json()["snapshot"]["allocator_used_bytes"], 5 << 30, delta=1 << 20)

    def test_glibcs_checking_malloc_gets_the_calls(self):
        """Its functions have libc's versions, and none is a default one."""
        checker = self.libc("libc_malloc_debug.so.0")
        if "/" not in checker:
            self.skipTest("the checks are part of libc before 2.34")
        self.execute("cc", "-fno-builtin", "-o", "app", "-x", "c", "-", stdin_text=USABLE)
        self.trace("./app", allocator=checker, env={"MALLOC_CHECK_": "3"}, status=9)

    def test_the_stand_in_for_dl_find_object(self):
        plugins = [shutil.copy(program("libc/libplugin.so"), self.folder / f"{name}.so") for name in "abc"]
        self.assertEqual(self.execute(program("libc/module_list"), *plugins).stdout, "ok\n")


class Untraceable:
    """Subclasses build ./app from ECHO, and give the reason and what the loader says."""

    def test_plain_preloading_does_no_harm(self):
        done = self.trace("./app", stdin_text="x", status=5)
        self.assertEqual(done.stdout, "x 1\n")
        self.assertRegex(done.stderr, self.loader_says)
        self.assertIn("32-bit or musl program writes no trace", self.report(status=1).stderr)

    def test_run_says_why(self):
        done = self.execute(MEMTRACE, "run", "./app", stdin_text="x", status=5)
        self.assertEqual(done.stdout, "x 1\n")
        self.assertIn(f"memtrace: ./app {self.reason}", done.stderr)
        said = self.report(status=None)
        self.assertIn(self.reason, said.stdout + said.stderr)

    def test_the_report_says_why_a_child_is_missing(self):
        self.assertEqual(self.trace("sh", "-c", "./app; echo $?", stdin_text="x").stdout, "x 1\n5\n")
        said = self.report()
        self.assertIn(f"./app was started but is not in this trace: it {self.reason}",
                      " ".join((said.stdout + said.stderr).split()))

    def test_check_never_passes_it(self):
        for command in ["./app", "true"], ["sh", "-c", '"$0"; ./app true', ACTOR], ["./app", ACTOR]:
            with self.subTest(command):
                verdict = self.check("--", *command, stdin_text="x", status=1).stderr
                self.assertRegex(" ".join(verdict.split()), f"ERROR app: .*{self.reason}")

    def test_attach_says_why(self):
        child = self.start("./app")
        said = self.execute(MEMTRACE, "attach", child.pid, status=1).stderr
        self.assertIn(self.reason, " ".join(said.split()))
        self.assertEqual((child.communicate("x")[0], child.returncode), ("x 1\n", 5))

    def test_its_children_are_traced(self):
        self.execute(MEMTRACE, "run", "./app", ACTOR, stdin_text="x")
        self.assertIn(str(ACTOR), [process["command"][0] for process in self.json()["processes"]])


@needs("musl-gcc")
class Musl(Untraceable, CheckCase):
    reason = "uses the musl C library, so it cannot be traced"
    loader_says = r"\A\Z"

    def setUp(self):
        super().setUp()
        self.execute("musl-gcc", "-w", "-o", "app", "-x", "c", "-", stdin_text=ECHO)


class ThirtyTwoBits(Untraceable, CheckCase):
    reason = "is a 32-bit program"
    loader_says = r"\AERROR: ld.so: .*libmemtrace.so.*wrong ELF class.*ignored.\n\Z"

    def setUp(self):
        super().setUp()
        if self.execute("cc", "-m32", "-w", "-nostdlib", "-no-pie", "-fno-pie", "-o", "app", "-x", "c", "-",
                        "-x", "none", "/lib32/libc.so.6", stdin_text=ECHO, status=None).returncode:
            self.skipTest("libc6-i386 is not installed")
        if self.execute("sh", "-c", "./app", stdin_text="x", status=None).returncode != 5:
            self.skipTest("this kernel runs no 32-bit programs")
