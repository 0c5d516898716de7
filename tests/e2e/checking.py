"""What the tests of the leak gate share."""
import os
import re

from harness import MEMTRACE, ROOT, Case, program

ACTOR = program("check/actor")
PROJECTS = ROOT / "tests/projects"

os.environ.pop("LSAN_OPTIONS", None)


def failures(verdict):
    """Name to headline, for each FAIL line."""
    return dict(re.findall(r"^FAIL (.*): (.*)$", verdict, re.MULTILINE))


def closing_line(judged=1, suppressed=0):
    return (f"memtrace: {judged} process{'es' * (judged != 1)} judged, "
            f"{suppressed} leak{'s' * (suppressed != 1)} suppressed\n")


class CheckCase(Case):
    def check(self, *words, env=None, **rest):
        """Its temporary files go in the scratch folder, where a test can see what is left."""
        return self.execute(MEMTRACE, "check", *words, env={"TMPDIR": str(self.folder), **(env or {})},
                            **rest)

    def shell(self, script, *flags, **rest):
        """The verdict on a script in which $0 is the actor."""
        return self.check(*flags, "--", "sh", "-c", script, ACTOR, **rest).stderr
