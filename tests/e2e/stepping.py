"""What the tests that trace programs/safety/steps.c share."""
from harness import Case, program, retained_by, traced_environment

STEPS = program("safety/steps")


def kept(times):
    """What so many `keep` steps retain."""
    return 10000 * times, 10 * times


class StepsCase(Case):
    def steps(self, script, options="mode=exact", **rest):
        """Takes the steps to their end, and returns stderr."""
        done = self.trace(STEPS, *script.split(), options=options, **rest)
        self.assertEqual(done.stdout, "ok\n")
        return done.stderr

    def start_steps(self, script, options="mode=exact"):
        return self.start(STEPS, *script.split(), env=traced_environment(options))

    def reach_wait(self, child):
        self.assertEqual(child.stdout.readline(), "waiting\n")

    def finish(self, child):
        """Lets it past its `wait` step, and returns stderr."""
        out, err = child.communicate("\n", timeout=60)
        self.assertEqual((child.returncode, out), (0, "ok\n"), err)
        return err

    def assert_one_line(self, stderr, pattern):
        self.assertRegex(stderr, rf"\Amemtrace: [^\n]*{pattern}[^\n]*\n\Z")

    def assert_whole(self, times_kept, *arguments):
        report = self.json(*arguments)
        self.assertEqual((report["complete"], retained_by(report, "keep_step")), (True, kept(times_kept)))
        return report
