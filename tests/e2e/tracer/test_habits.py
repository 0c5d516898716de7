"""Rare habits of servers neither harm them nor spoil the figures."""
import errno
import os
import resource
import shutil

from harness import Case, program, retained_by

CURRENT, FUTURE, ONFAULT = 1, 2, 4
USUAL_LIMIT = 8 << 20


class LockedMemory(Case):
    def compare(self, prefix, *words, options="mode=exact"):
        """Returns the error, which must be the same traced and untraced, as must what is locked."""
        def limit():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (USUAL_LIMIT, USUAL_LIMIT))

        if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < USUAL_LIMIT:
            self.skipTest("the limit on locked memory is under 8 MiB")
        command = [*prefix, program("safety/locked"), *words]
        run = {"env": {"MALLOC_ARENA_MAX": "1"}, "preexec_fn": limit}
        *plain, plain_locked, plain_rss = map(int, self.execute(*command, **run).stdout.split())
        done = self.trace(*command, options=options, **run)
        *traced, locked, rss = map(int, done.stdout.split())
        self.assertEqual((traced, done.stderr), (plain, ""))
        self.assertAlmostEqual(locked, plain_locked, delta=1024)
        self.assertLess(rss, plain_rss + 6144)
        report = self.json()
        self.assertEqual((report["complete"], retained_by(report, "keep_before")[0]), (True, 77))
        if report["exact"]:
            self.assertEqual(retained_by(report, "keep_after"), (48000, 2000))
        return plain[0]

    def unprivileged(self):
        if os.geteuid() != 0:
            return []
        if not shutil.which("setpriv"):
            self.skipTest("needs setpriv")
        return ["setpriv", "--bounding-set", "-ipc_lock", "--inh-caps", "-ipc_lock"]

    def test_under_the_usual_limit(self):
        for flags in (CURRENT, FUTURE, CURRENT | FUTURE, CURRENT | FUTURE | ONFAULT):
            for options in ("", "mode=exact"):
                with self.subTest(flags=flags, options=options):
                    self.assertEqual(self.compare(self.unprivileged(), flags, options=options), 0)

    def test_failures_stay_failures(self):
        self.assertEqual(self.compare(self.unprivileged(), CURRENT | FUTURE, 16), errno.ENOMEM)
        self.assertEqual(self.compare(self.unprivileged(), CURRENT | 64), errno.EINVAL)

    def test_with_privilege_the_reservations_stay_untouched(self):
        if self.compare([], CURRENT | FUTURE, 16):
            self.skipTest("needs CAP_IPC_LOCK")


class Habits(Case):
    def test_a_handler_on_a_stack_inside_the_threads_own(self):
        for kind in ("disarmed", "coroutine"):
            with self.subTest(kind):
                landings = int(self.trace(program("safety/other_stack"), kind, options="mode=exact").stdout)
                report = self.json()
                self.assertGreater(landings, 50)
                self.assertTrue(report["complete"])
                self.assertEqual(retained_by(report, "keep_per_landing"), (112 * landings, landings))
                self.assertEqual(retained_by(report, "keep_interrupted"), (400, 10))

    def test_a_free_past_the_hooks_is_noticed_when_its_address_returns(self):
        for options in ("", "mode=exact", "interval=1"):
            with self.subTest(options):
                self.trace(program("safety/unseen_free"), options=options)
                self.assertEqual(self.json()["total"]["bytes"], 77)

    def test_after_a_fork_inside_a_fork_no_thread_waits(self):
        self.assertLess(int(self.trace(program("safety/fork_in_fork")).stdout), 500)

    def test_one_pool_too_many_is_named_as_the_cause(self):
        self.assertIn("only 254 pools", self.trace(program("services/many_pools")).stderr)
        self.assertIn("only 254 pools", self.report("--format", "text", status=None).stderr)
