"""How the verdict reads: its stacks, its grouping by cause and its closing line."""
import re
from xml.etree import ElementTree

from checking import ACTOR, CheckCase, closing_line, failures
from harness import MEMTRACE, ROOT

LIBRARY = """#include <stdlib.h>
void *volatile slot;
void *lib_malloc(size_t size) { return malloc(size); }
void **new_pair(void) { void **pair = lib_malloc(16); *pair = lib_malloc(100); return pair; }
void parse(void) { slot = new_pair(); slot = 0; }
void parse_file(void) { parse(); }
"""


class VerdictText(CheckCase):
    def build(self, source):
        (self.folder / "lib.c").write_text(LIBRARY)
        (self.folder / "app.c").write_text(source)
        self.execute("cc", "-g", "-w", "-I", ROOT / "include", "app.c", "lib.c", "-o", "app", "-ldl")

    def build_chain(self):
        steps = "".join(f"void step{n}(void) {{ step{n - 1}(); }}\n" for n in range(1, 12))
        self.build("void parse(void);\nvoid step0(void) { parse(); }\n" + steps +
                   "void ping(int n);\nvoid pong(int n) { ping(n); }\n"
                   "void ping(int n) { if (n) pong(n - 1); else step11(); }\n"
                   "void forgets(void) { ping(9); }\nvoid one(void) { forgets(); }\n"
                   "void all(void) { one(); }\nint main(void) { all(); }\n")

    def test_without_a_framework_every_function_is_shown_once(self):
        self.build_chain()
        line = self.check("./app", status=23).stderr.splitlines()[1]
        self.assertEqual([part.split()[0] for part in line.split(" < ")],
                         ["lib_malloc", "new_pair", "parse", *(f"step{n}" for n in range(12)), "ping", "pong",
                          "…", "forgets", "one", "all", "main"])

    def test_show_stacks_has_a_line_for_each_frame(self):
        self.build_chain()
        verdict = self.check("--show-stacks", "./app", status=23).stderr
        self.assertRegex(verdict,
                         r"\n  16 B in 1 block:\n    lib_malloc \S*lib.c:3\n    new_pair \S*lib.c:4\n")
        self.assertIn("\n  100 B in 1 block, indirect:\n", verdict)
        self.assertEqual(len(re.findall(r"^    pong \S+$", verdict, re.MULTILINE)), 2 * 9)

    def test_alloc_fn_charges_a_wrapper_to_its_caller(self):
        self.build_chain()
        verdict = self.check("--alloc-fn", "^lib_", "--alloc-fn=pair$", "./app", status=23).stderr
        self.assertIn("\n  parse lib.c:5 < step0 ", verdict)
        done = self.check("--alloc-fn", "(", "echo", "ran", status=2)
        self.assertEqual((done.stdout, done.stderr),
                         ("", "memtrace: --alloc-fn takes a regular expression, not '('\n"))

    def test_one_cause_is_said_once_with_its_tests(self):
        names = [f"case_{n}" for n in range(171)]
        source = "#include <memtrace/memtrace.h>\n#include <stdlib.h>\nextern void *volatile slot;\n"
        source += "void parse(void), parse_file(void);\nvoid own(void) { slot = malloc(7); slot = 0; }\n"
        source += "".join(f"void {name}(void) {{ parse{'_file' * (n % 2)}(); {'own();' * (n == 5)} }}\n"
                          for n, name in enumerate(names))
        source += "int main(void) {\n" + "".join(
            f'memtrace_scope_begin("{name}"); {name}(); memtrace_scope_end();\n' for name in names) + "}"
        self.build(source)
        verdict = self.check("--junit", "out.xml", "./app", status=23).stderr
        self.assertEqual(failures(verdict),
                         {"171 tests": "19.4 KiB leaked in 342 blocks", "case_5": "7 B leaked in 1 block"})
        self.assertIn("\n  and what those blocks point to (16.7 KiB in 171 blocks, indirect)\n", verdict)
        listed = re.search(r"\n  Tests: (.*?)\nFAIL", verdict, re.DOTALL)[1]
        self.assertCountEqual(listed.replace(",", "").split(), names)
        self.assertLess(len(verdict), 3000)
        cases = ElementTree.parse(self.folder / "out.xml").iter("testcase")
        self.assertCountEqual([case.get("name") for case in cases if len(case)], names)
        self.assertCountEqual(failures(self.check("--show-stacks", "./app", status=23).stderr), names)

    def test_the_closing_line_counts_processes_and_suppressed_leaks(self):
        (self.folder / "known.supp").write_text("leak:*")
        script = '"$0" lose=5 lose=6; "$0"'
        self.assertEqual(self.shell(script, "--suppressions", "known.supp", "--out", "t.bin"),
                         closing_line(2, 2))
        self.assertEqual(self.execute(MEMTRACE, "verdict", "t.bin", "--suppressions", "known.supp").stderr,
                         "memtrace: 2 processes judged, 2 leaks suppressed\n")
        self.assertEqual(self.shell(script, "--suppressions", "known.supp", "--quiet"), "")
        self.assertTrue(self.shell(script, "--quiet", status=23).endswith(closing_line(2)))
        self.assertEqual(self.trace(ACTOR, "keep=5", options="leaks=1").stderr, "")
