"""Each process's own LSAN_OPTIONS are obeyed, or named as ignored."""
import shutil

from checking import ACTOR, CheckCase, failures

ASKING = """
#include <stdlib.h>
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));
void *volatile slot;
void lose(void) { slot = malloc(7); slot = 0; }
int main(int argc, char **argv)
{
    clearenv();
    if (argc > 1)
        lose();
    return __lsan_do_recoverable_leak_check();
}
"""


class LsanOptions(CheckCase):
    def setUp(self):
        super().setUp()
        (self.folder / "known.supp").write_text("leak:^lose$\n")

    def alone(self, lsan_options, *command, **rest):
        return self.trace(*command, options="leaks=1", env={"LSAN_OPTIONS": lsan_options}, **rest).stderr

    def test_a_file_holds_for_the_process_that_names_it(self):
        verdict = self.shell('LSAN_OPTIONS=suppressions=known.supp "$0" lose=5; "$0" lose=6', status=23)
        self.assertEqual(list(failures(verdict).values()), ["6 B leaked in 1 block"])

    def test_a_process_can_drop_the_file_that_it_inherits(self):
        for change in ("LSAN_OPTIONS=", "LSAN_OPTIONS=$LSAN_OPTIONS:suppressions=/dev/null"):
            done = self.check("sh", "-c", f'"$0" lose=5; {change} "$0" lose=6', ACTOR, status=23,
                              env={"LSAN_OPTIONS": "suppressions=known.supp"})
            self.assertEqual(list(failures(done.stderr).values()), ["6 B leaked in 1 block"])
            self.assertNotIn("Unused", done.stderr)

    def test_an_inherited_pipe_is_read_once(self):
        self.check(ACTOR, "lose=5", env={"LSAN_OPTIONS": "suppressions=/dev/stdin"}, stdin_text="leak:lose\n")

    def test_where_a_relative_path_leads(self):
        (self.folder / "sub").mkdir()
        (self.folder / "sub/own.supp").write_text("leak:^lose$\n")
        shutil.copy(ACTOR, self.folder / "sub/app")
        self.shell('export LSAN_OPTIONS=suppressions=own.supp; sub/app lose=5; cd sub; "$0" lose=5; '
                   'LSAN_OPTIONS=suppressions=known.supp "$0" lose=5; rm own.supp')
        self.assertEqual(self.alone("suppressions=known.supp", "sub/app", "lose=5"), "")

    def test_a_file_that_is_missing_or_bad_is_an_error(self):
        (self.folder / "bad.supp").write_text("\nlose\n")
        for name, reason in (("gone.supp", "gone.supp: No such file"), ("bad.supp", "bad.supp:2: expected")):
            self.assertRegex(self.shell(f'LSAN_OPTIONS=suppressions={name} "$0"', status=1),
                             f"ERROR .*{reason}")
            self.assertIn(reason, self.alone(f"suppressions={name}", ACTOR, status=1))

    def test_turning_the_scan_off(self):
        for option in ("detect_leaks=0", "leak_check_at_exit=0"):
            self.assertEqual(self.alone(option, ACTOR, "lose=5"), "")
            self.assertIn(f"Not scanned: actor ({option})",
                          self.shell(f'"$0"; LSAN_OPTIONS={option} "$0" lose=5'))
        self.alone("detect_leaks=0 detect_leaks=true", ACTOR, "lose=5", status=23)

    def test_exit_code(self):
        self.assertIn("FAIL", self.alone("exitcode=0", ACTOR, "lose=5"))
        self.alone("exitcode=7:exitcode=9", ACTOR, "lose=5", status=9)
        self.assertIn("Ignored in LSAN_OPTIONS: exitcode",
                      self.shell('LSAN_OPTIONS=exitcode=0 "$0" lose=5', status=23))

    def test_the_rest_is_named(self):
        options = "max_leaks=3,print_suppressions=0:oops:detect_leaks=perhaps"
        line = "Ignored in LSAN_OPTIONS: max_leaks, oops, detect_leaks\n"
        self.assertIn(line, self.shell(f'LSAN_OPTIONS={options} "$0"'))
        self.assertIn(line, self.alone(options, ACTOR, "lose=5", status=23))
        self.assertEqual(self.alone(options, ACTOR), "")
        self.assertIn("use_globals", self.alone("use_globals=0", ACTOR))

    def test_a_check_on_request_speaks_only_of_leaks(self):
        self.execute("cc", "-g", "-xc", "-", "-o", "app", stdin_text=ASKING)
        self.assertEqual(self.alone("", "./app"), "")
        self.assertEqual(self.alone("suppressions=known.supp", "./app", "lose"), "")
        verdict = self.alone("exitcode=0", "./app", "lose", status=1)
        self.assertIn("7 B leaked", verdict)
        self.assertNotIn("ERROR", verdict)
