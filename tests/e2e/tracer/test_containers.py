"""A running trace on the file systems, and across the namespaces, of containers."""
import json

from harness import LIBRARY, MEMTRACE, REPORT, Case, program

MOUNTS = {
    "overlayfs": "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged",
    "tmpfs": "mount -t tmpfs none merged",
}
OWN_PIDS = "unshare --pid --fork --mount-proc"
OWN_DEV = "unshare --mount sh -c 'mount -t tmpfs none /dev && exec \"$@\"' -"


class Containers(Case):
    def inside(self, system, script, **rest):
        for folder in "lower", "upper", "work", "merged":
            (self.folder / folder).mkdir(exist_ok=True)
        self.addCleanup(self.execute, "chmod", "-R", "u+rwx", "work")
        unshare = "unshare", "--map-root-user", "--mount", "bash", "-ec"
        if self.execute(*unshare, f"{MOUNTS[system]}; {OWN_PIDS} true", status=None).returncode:
            self.skipTest(f"cannot mount {system} and make a pid namespace here")
        return self.execute(*unshare, f"{MOUNTS[system]}; cd merged; export TMPDIR=$PWD; {script}", **rest)

    def test_a_late_childs_leak_fails_the_check(self):
        for system in MOUNTS:
            with self.subTest(system):
                done = self.inside(system, f"{MEMTRACE} check -- {program('check/children')} leaks",
                                   status=23)
                self.assertIn("77 B leaked", done.stderr)

    def test_a_running_trace_is_seen_as_running_and_a_killed_one_is_not(self):
        for system in MOUNTS:
            for writer, reader in ("", ""), (OWN_PIDS, ""), ("", OWN_PIDS), (OWN_PIDS, OWN_DEV):
                with self.subTest(system=system, writer=writer, reader=reader):
                    script = f"""
                        rm -f trace* input ready; mkfifo input ready
                        {writer} sh -c 'LD_PRELOAD={LIBRARY} \
                            sh -c "echo >ready; read x; kill -9 \\$\\$"; :' <input &
                        exec 3>input; read x <ready
                        {reader} {MEMTRACE} mark trace.bin warm
                        LD_PRELOAD={LIBRARY} /bin/true
                        {reader} {REPORT} --format json >../running.json
                        cp trace.bin copy.bin; {REPORT} --format json copy.bin >../copy.json
                        exec 3>&-; wait
                        {reader} {REPORT} --format json >../killed.json"""
                    self.inside(system, script)
                    running, copy, killed = (json.loads((self.folder / f"{name}.json").read_text())
                                             for name in ("running", "copy", "killed"))
                    self.assertEqual([report["processes"][0]["ending"] for report in (running, copy, killed)],
                                     ["running", "unknown", "unknown"])
                    self.assertEqual([mark["name"] for mark in killed["marks"]], ["warm"])
