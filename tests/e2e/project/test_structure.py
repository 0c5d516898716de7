"""scripts/structure.py, on a copy of the source with one breach added."""
import shutil
import sys

from harness import BUILD, ROOT, Case


class Structure(Case):
    def setUp(self):
        super().setUp()
        for folder in ("analyze", "include", "preload", "scripts", "src"):
            shutil.copytree(ROOT / folder, self.folder / folder)

    def breaches(self, status=1):
        return self.execute(sys.executable, "scripts/structure.py", BUILD / "tracer", status=status).stderr

    def breaches_with(self, name, old, new):
        path = self.folder / name
        original = path.read_text() if path.exists() else ""
        self.assertIn(old, original)
        path.parent.mkdir(exist_ok=True)
        path.write_text(original.replace(old, new, 1))
        try:
            return self.breaches()
        finally:
            path.write_text(original)

    def test_the_source_has_none(self):
        self.assertEqual(self.breaches(status=0), "")

    def test_an_include_that_points_up_or_across(self):
        for name, header in (("src/tracer/os/memory.c", "tracer/live/live.h"),
                             ("src/common/line.c", "tracer/os/memory.h"),
                             ("analyze/base/error.c", "tracer/os/memory.h"),
                             ("analyze/base/error.c", "trace/trace.h")):
            with self.subTest(name):
                self.assertRegex(self.breaches_with(name, "", f'#include "{header}"\n'),
                                 f"{name}: includes .*{header}, against the order")

    def test_a_folder_with_no_place_in_the_order(self):
        self.assertIn("not in scripts/layers.txt", self.breaches_with("analyze/new/new.c", "", "\n"))

    def test_a_cycle_within_a_folder(self):
        said = self.breaches_with("src/tracer/os/memory.c", "", '#include "tracer/os/private_stack.h"\n')
        self.assertIn("modules include one another", said)

    def test_a_name_with_two_meanings(self):
        said = self.breaches_with("analyze/base/memory.h", "", "struct mt_stream {};\n")
        self.assertIn("memory.h has two meanings", said)
        self.assertIn("mt_stream has two meanings", said)

    def test_a_way_round_a_seam(self):
        for word in ("_dl_find_object", "_mm_pause", "_SC_PAGESIZE"):
            self.assertIn(f"{word} belongs in", self.breaches_with("src/common/line.c", "", f"{word}\n"))

    def test_state_that_a_fork_forgets(self):
        self.assertIn("stream.c: large_chunks: say what becomes",
                      self.breaches_with("src/tracer/output/stream.c", "large_chunks = 0;", ""))
        self.assertIn("thread.h: added: say what becomes",
                      self.breaches_with("src/tracer/state/thread.h", "in_allocator", "added, in_allocator"))
