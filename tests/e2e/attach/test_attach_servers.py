"""Attaching to real servers names what grows, while their clients see no error."""
import http.client
import os
import shutil
import socket
import threading
from pathlib import Path

from attaching import AttachCase, allow_any_tracer, children_of
from harness import TIME_LIMIT_S
from runtimes import PYTHON, RUBY, SUPPORTED_PYTHONS, SUPPORTED_RUBIES, python_version, ruby_version

ET_EXEC = 2
PYTHON_SERVER = """
import http.server, sys
visits = []
def remember(path):
    visits.append({"path": path * 30})
def scratch(path):
    return {"path": path * 31}
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        scratch(self.path)
        remember(self.path)
        nested = None
        for _ in range(200000 if self.path == "/deep" else 0):
            nested = (nested,)
        del nested
        self.send_response(200)
        self.end_headers()
    def log_message(self, *words):
        pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready", flush=True)
server.serve_forever()
"""

RUBY_SERVER = """
$stdout.sync = true
$kept = []
def remember() 100.times { $kept << "x" * 1000 } end
puts "ready"
while gets
  remember
  GC.start
  puts "done"
end
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def bytes_under(report, function):
    return sum(stack["bytes"] for stack in report["stacks"]
               if any((frame["function"] or "").endswith(function) for frame in stack["frames"]))


class ServerCase(AttachCase):
    def need(self, name):
        found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        return found or self.skipTest(f"{name} is missing")

    def get(self, port, path="/page"):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIME_LIMIT_S)
        self.addCleanup(connection.close)
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        self.assertEqual(response.status, 200)


class Redis(ServerCase):
    def test_under_load(self):
        def ask(*words):
            return self.execute(self.need("redis-cli"), "-s", "socket", *words).stdout.strip()

        def load(*words):
            return self.start(self.need("redis-benchmark"), "-s", "socket", "-q", "-c", 4, *words)

        self.child = self.start(self.need("redis-server"), "--port", 0, "--unixsocket", "socket",
                                "--save", "", "--logfile", "log", preexec_fn=allow_any_tracer)
        self.wait_until((self.folder / "socket").exists)
        steady = load("-l", "-t", "set,get", "-r", 100)
        self.wait_until(lambda: ask("dbsize") == "100")
        self.attach("--mode", "exact")
        growing = load("-n", 5000, "-d", 500, "-t", "lpush")
        self.assertEqual((growing.communicate(timeout=TIME_LIMIT_S)[1], growing.returncode), ("", 0))
        ask("bgsave")
        self.wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"))
        self.assertIn("rdb_last_bgsave_status:ok", ask("info", "persistence"))
        self.detach()
        self.assertIsNone(steady.poll())
        self.assertEqual(ask("llen", "mylist"), "5000")
        self.assertIn(ask("info", "errorstats"), ("# Errorstats", ""))  # redis 6.0 has no such section
        report = self.json()
        self.assert_sound(report)
        self.assertAlmostEqual(bytes_under(report, "quicklistPushHead"), 5000 * 500, delta=5000 * 50)


class Nginx(ServerCase):
    def test_an_idle_worker(self):
        self.need_ptrace_of_grandchildren()
        port = free_port()
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        temporary = "".join(f"{kind}_temp_path tmp;" for kind in kinds)
        (self.folder / "nginx.conf").write_text(f"""daemon off; worker_processes 1; pid pid;
            error_log stderr warn; events {{}} http {{ access_log off; {temporary}
            server {{ listen 127.0.0.1:{port}; return 200; }} }}""")
        first_log = ["-e", "stderr"] if "-e filename" in self.execute(self.need("nginx"), "-h").stderr else []
        master = self.start(self.need("nginx"), "-p", self.folder, "-c", "nginx.conf", *first_log)
        worker, = self.wait_until(lambda: children_of(master.pid))
        self.get(port)
        self.attach(pid=worker)
        for _ in range(200):
            self.get(port)
        self.detach()
        self.get(port)
        self.assertEqual(children_of(master.pid), [worker])
        report = self.json()
        self.assert_sound(report)
        self.assertEqual(bytes_under(report, "ngx_event_accept"), 200 * 512)  # each connection's pool
        master.terminate()
        self.assertEqual(master.communicate(timeout=TIME_LIMIT_S)[1], "")


class Python(ServerCase):
    def test_a_threaded_server(self):
        port = free_port()
        self.launch(self.need(PYTHON), "-c", PYTHON_SERVER, port)
        is_done, errors = threading.Event(), []

        def keep_asking():
            try:
                while not is_done.wait(0.005):
                    self.get(port)
            except (OSError, http.client.HTTPException, AssertionError) as error:
                errors.append(error)

        client = threading.Thread(target=keep_asking)
        client.start()
        self.addCleanup(client.join)
        self.addCleanup(is_done.set)
        for _ in range(2):
            self.attach("--mode", "exact")
            for path in ["/page"] * 200 + ["/deep"]:
                self.get(port, path)
            self.detach()
            self.get(port, "/deep")
            report = self.json("--heap", "all")
            if python_version() not in SUPPORTED_PYTHONS:
                self.assertRegex(" ".join(report["notes"]), "Python .* has only native stacks")
                continue
            # Its own hash tables keep malloc and free. At a fixed address, those are entries of its PLT.
            is_fixed = Path(f"/proc/{self.child.pid}/exe").read_bytes()[16] == ET_EXEC
            if "3.12" <= python_version() != "3.9" and not is_fixed:
                self.assertRegex(report["warnings"].pop(), r"has \d+ pointers to malloc or free")
            self.assert_sound(report)
            self.assertGreater(bytes_under(report, "remember"), 200 * (150 + 49 + 64))
            self.assertLess(bytes_under(report, "scratch"), 1000)
        self.assertEqual(errors, [])


class Ruby(ServerCase):
    def test_frames_and_objects(self):
        self.launch(self.need(RUBY), "-e", RUBY_SERVER)
        for flags in (), ("--ruby-objects",), ("--ruby-objects",):
            self.attach("--mode", "exact", *flags)
            self.tell("", "")
            self.detach()
            self.tell("")
            report = self.json("--heap", "malloc")
            if ruby_version() not in SUPPORTED_RUBIES:
                self.assertRegex(" ".join(report["notes"]), "Ruby .* has only native stacks")
                continue
            self.assert_sound(report)
            self.assertAlmostEqual(bytes_under(report, "remember"), 200 * 1001, delta=10000)
            if flags:
                objects = self.json("--heap", "ruby", "--focus", "remember")
                self.assertAlmostEqual(objects["total"]["blocks"], 200, delta=10)
        self.finish(0)
