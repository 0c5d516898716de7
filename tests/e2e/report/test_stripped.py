"""Code that lacks something: its symbols, its unwind tables, or a path to its file."""
import lzma
import re
import shutil

from harness import MEMTRACE, PROGRAMS, program
from naming import SymbolsCase

BOUNDS = PROGRAMS / "symbols/bounds.c"
MARKER = "[no unwind tables]"


class StrippedFunctions(SymbolsCase):
    def strip(self, *flags):
        """Returns the simplified stacks' innermost frames, as they should be, with their bytes."""
        self.build(*flags, source=BOUNDS)
        starts = {name: int(address, 16)
                  for address, name in re.findall(r"(\w+) t (\w+)", self.execute("nm", "app").stdout)}
        self.execute("strip", "app")
        sizes = {"first": 3, "second": 12, "coroutine": 16}
        return {f"app+{starts[name]:#x}": size for name, size in sizes.items()}

    def innermost(self, style="simplified"):
        folded = self.report("--format", "folded", "--stacks", style).stdout
        return {name: int(size) for name, size in re.findall(r"(app\+\w+) (\d+)\n", folded)}

    def test_one_function_is_one_frame(self):
        linkers = [f"-fuse-ld={linker}" for linker in ("gold", "lld") if shutil.which(f"ld.{linker}")]
        for flags in ("-pie", "-no-pie -fno-pic -mcmodel=large -fno-dwarf2-cfi-asm", *linkers):
            with self.subTest(flags):
                expected = self.strip(*flags.split())
                self.trace("./app", options="mode=exact")
                self.assertEqual(self.innermost(), expected)
        self.assertEqual(sorted(self.innermost("raw").values()), [1, 2, 4, 8, 16])

    def test_the_bounds_are_embedded(self):
        expected = self.strip()
        self.execute(MEMTRACE, "run", "--mode", "exact", "./app")
        (self.folder / "app").unlink()
        self.assertEqual(self.innermost(), expected)

    def test_mini_debug_info_joins_the_exported_names(self):
        self.build("-rdynamic")
        self.execute("objcopy", "--only-keep-debug", "app", "mini")
        self.execute("objcopy", "--strip-all", "--keep-symbol=outer", "mini")
        self.execute("strip", "-o", "bare", "app")
        packed = lzma.compress((self.folder / "mini").read_bytes())
        for contents, names, warnings in ((packed, ["outer", "main"], 0), (packed[:-40], [None, "main"], 1)):
            (self.folder / "mini.xz").write_bytes(contents)
            self.execute("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "bare", "app")
            self.trace("./app")
            self.assertEqual([frame["function"] for frame in self.frames(101)[:2]], names)
            self.assertEqual(["MiniDebugInfo" in line for line in self.json()["warnings"]], [True] * warnings)


class UnwindTables(SymbolsCase):
    def build_without_tables(self):
        source = self.write("app.c", "#include <stdlib.h>\nvoid *volatile kept;\n"
                            "__attribute__((noinline)) void bare(void) { kept = malloc(7); kept = 0; }\n"
                            "int main(void) { bare(); return 0; }")
        self.build("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", source=source)

    def test_a_stack_that_ends_early_is_marked(self):
        self.build_without_tables()
        self.trace("./app", options="mode=exact")
        self.assertEqual([frame["function"] for frame in self.frames(7)], ["bare", MARKER])
        self.assertEqual(self.simplified(7), ["bare", MARKER])
        self.assertEqual(self.places(7, "--alloc-fn", "bare")[0], ("bare", 3))

    def test_suppressions_do_not_see_the_marker(self):
        self.build_without_tables()
        self.write("rules", "leak:unwind\n")
        verdict = self.execute(MEMTRACE, "check", "--suppressions", "rules", "--", "./app", status=23).stderr
        self.assertIn(f"bare app.c:3 < {MARKER}", verdict)

    def test_constructors_and_coroutines_have_whole_stacks(self):
        source = self.write("early.c", "#include <stdlib.h>\nvoid *volatile early;\n"
                            "__attribute__((constructor)) void start(void) { early = malloc(32); }")
        self.build("-shared", "-fPIC", source=source, name="early.so")
        self.trace(program("symbols/bounds"), options="mode=exact", allocator="./early.so")
        folded = self.report("--format", "folded").stdout
        self.assertRegex(folded, "coroutine 16\n")
        self.assertRegex(folded, "start 32\n")
        self.assertNotIn(MARKER, folded)


class Descriptors(SymbolsCase):
    def run_with(self, how, *flags):
        self.build("-shared", "-fPIC", *flags)
        self.execute(MEMTRACE, "run", "--mode", "exact", program("symbols/by_descriptor"), how, "app",
                     env={"TMPDIR": str(self.folder)})
        self.assertEqual(list(self.folder.glob("memtrace-*")), [])

    def test_a_file_is_known_by_its_own_path(self):
        self.build("-shared", "-fPIC")
        for how in ("proc", "dev reused"):
            with self.subTest(how):
                self.trace(program("symbols/by_descriptor"), how, "app", options="mode=exact")
                self.assert_fully_named()

    def test_a_file_with_no_path_is_copied_for_the_run(self):
        for how, build_id in (("memfd", "sha1"), ("memfd dev", "none"), ("deleted", "0x" + "5a" * 99)):
            with self.subTest(how):
                self.run_with(how, f"-Wl,--build-id={build_id}")
                self.assert_fully_named()

    def test_a_program_in_a_memfd(self):
        self.execute(MEMTRACE, "run", "--mode", "exact", program("symbols/by_descriptor"), "memfd exec",
                     program("symbols/inlined"))
        self.assertEqual(self.simplified(101), ["inner", "middle", "outer", "main"])

    def test_another_file_under_the_same_number_gives_no_names(self):
        self.run_with("memfd reused", "-Wl,--build-id=none")
        frame = self.frames(101)[0]
        self.assertIn(frame["function"], ["inner", None])  # a privileged process can still open its own
        self.assertEqual(frame["function"] is None, bool(self.json()["warnings"]))

    def test_otherwise_a_debug_folder_has_the_names(self):
        self.build("-shared", "-fPIC")
        self.trace(program("symbols/by_descriptor"), "memfd", "app", options="mode=exact")
        self.assertRegex(self.json()["warnings"][0], "/memfd:plugin is missing.*--debug-dir")
        self.assert_fully_named("--debug-dir", ".")
