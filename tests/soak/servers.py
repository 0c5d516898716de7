"""Runs PostgreSQL, nginx and redis side by side under load, in the default mode with a cap and a planted
leak. Checks that the file and the memory stay flat, and that the leak is the first suspect."""
import argparse
import collections
import glob
import json
import os
import pwd
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from soak import MIB, check, resident_bytes

CAP = 16 * MIB
MEMORY_DRIFT = 2 * MIB
FILE_DRIFT = CAP // 8
START_LIMIT_S = 60
FIRST_ROUND_LIMIT_S = 900
END, RECYCLED = 64, 160  # in the trace's header
Sample = collections.namedtuple("Sample", "file_bytes memory_bytes")
Result = collections.namedtuple("Result", "server samples report summary report_s messages")


def find(tool):
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    found = shutil.which(tool, path=":".join(folders))
    return found or sys.exit(f"{tool} is missing: run scripts/setup soak")


class Server:
    """Listens on the Unix socket `address` only. `step` is about a second's work."""
    socket_name = "socket"
    stop_signal = signal.SIGTERM
    user = None

    def __init__(self, folder):
        self.folder, self.address, self.served = folder, folder / self.socket_name, 0

    def tool(self, name, *arguments):
        return subprocess.run([find(name), *map(str, arguments)], check=True, capture_output=True, text=True,
                              cwd=self.folder, user=self.user, timeout=START_LIMIT_S).stdout

    def warm_up(self):
        pass


class Postgres(Server):
    name, unit = "postgres", "connections"
    socket_name = ".s.PGSQL.5432"
    stop_signal = signal.SIGINT
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def prepare(self):
        if self.user:
            os.chown(self.folder, pwd.getpwnam(self.user).pw_uid, -1)
        self.tool("initdb", "--no-sync", "--auth=trust", "--username=soak", "--locale=C", "data")
        return [find("postgres"), "-D", "data", "-k", self.folder, "-p", "5432", "-c", "listen_addresses=",
                "-c", "fsync=off", "-c", "log_min_messages=fatal"]

    def pgbench(self, *arguments):
        return self.tool("pgbench", "-h", self.folder, "-p", 5432, "-U", "soak", *arguments, "postgres")

    def warm_up(self):
        for _ in range(START_LIMIT_S):
            try:
                return self.pgbench("--initialize")
            except subprocess.CalledProcessError:
                time.sleep(1)

    def step(self, _process):
        self.pgbench("--connect", "--no-vacuum", "--client=2", "--transactions=30")
        self.served += 60


class Nginx(Server):
    name, unit = "nginx", "requests, with a reload after every 500"
    stop_signal = signal.SIGQUIT

    def prepare(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path tmp;" for kind in kinds)
        (self.folder / "nginx.conf").write_text(f"""daemon off; worker_processes 4; pid pid;
            error_log stderr crit; events {{}} http {{ access_log off; {temporary}
            server {{ listen unix:{self.address}; return 200 "$pid $uri"; }} }}""")
        return [find("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def step(self, process):
        process.send_signal(signal.SIGHUP)
        for _ in range(500):
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(START_LIMIT_S)
                client.connect(str(self.address))
                try:
                    client.sendall(b"GET /page HTTP/1.0\r\n\r\n")
                    self.served += client.recv(1000).startswith(b"HTTP/1.1 200")
                except ConnectionError:
                    pass  # a worker that is being replaced drops its idle connections


class Redis(Server):
    name, unit = "redis", "commands"

    def prepare(self):
        return [find("redis-server"), "--port", "0", "--unixsocket", self.address, "--save", "",
                "--loglevel", "warning"]

    def warm_up(self):
        self.tool("redis-benchmark", "-s", self.address, "-q", "-t", "set", "-n", 50000, "-r", 5000, "-P", 50)
        # The first round of condensing takes its working memory, once. The other two servers reach their cap
        # within a minute, but one process needs several, so what is measured here starts after that.
        deadline = time.monotonic() + FIRST_ROUND_LIMIT_S
        while not header_word(self.folder / "trace.bin", RECYCLED) and time.monotonic() < deadline:
            self.step(None)
            time.sleep(0.5)
        self.served = 0

    def step(self, _process):
        self.tool("redis-benchmark", "-s", self.address, "-q", "-t", "set,get,lpush,lpop", "-n", 5000,
                  "-r", 5000, "-c", 4, "-P", 10)
        self.served += 20000


def header_word(trace, offset):
    with trace.open("rb") as file:
        return struct.unpack_from("<Q", file.read(offset + 8), offset)[0]


def claimed_bytes(trace):
    """After a setuid the file is longer than this, but the rest takes no disk."""
    return header_word(trace, END) % (1 << 48)


def put_under_load(server, process, seconds, leak_bytes_per_s):
    born = time.monotonic()
    while not server.address.exists():
        if process.poll() is not None or time.monotonic() > born + START_LIMIT_S:
            raise RuntimeError(f"{server.name} did not start: {(server.folder / 'log').read_text()}")
        time.sleep(0.1)
    server.warm_up()
    samples, start = [], time.monotonic()
    for second in range(1, seconds + 1):
        server.step(process)
        memory_bytes = resident_bytes(process.pid) - leak_bytes_per_s * (time.monotonic() - born)
        samples.append(Sample(claimed_bytes(server.folder / "trace.bin"), memory_bytes))
        if time.monotonic() > start + seconds:
            break
        time.sleep(max(start + second - time.monotonic(), 0))
    return samples


def soak(server, libraries, seconds, leak_bytes_per_s):
    server.folder.mkdir()
    trace, log = server.folder / "trace.bin", server.folder / "log"
    environment = {**os.environ, "LD_PRELOAD": libraries, "MEMTRACE_OPTS": f"max_size={CAP},out={trace}",
                   "SLOW_LEAK": str(leak_bytes_per_s)}
    with log.open("w") as output, subprocess.Popen(server.prepare(), env=environment, cwd=server.folder,
                                                   user=server.user, stdout=output, stderr=output) as process:
        try:
            samples = put_under_load(server, process, seconds, leak_bytes_per_s)
            start = time.monotonic()
            summary = subprocess.check_output([harness.REPORT, "--format", "text", trace], text=True)
            report_s = time.monotonic() - start
            report = json.loads(subprocess.check_output([harness.REPORT, "--format", "json", trace]))
        finally:
            process.send_signal(server.stop_signal)
    messages = re.findall("^memtrace:.*", log.read_text(), re.MULTILINE)
    return Result(server, samples, report, summary, report_s, messages)


def judge(result, leak_bytes_per_s):
    server, samples, report = result.server, result.samples, result.report
    merged = sum(process["merged"]["processes"] for process in report["processes"] if "merged" in process)
    kept = sum("merged" not in process for process in report["processes"])
    print(f"\n== {server.name}: {server.served:,} {server.unit}; processes: {kept:,} kept and "
          f"{merged:,} merged; the live report took {result.report_s:.2f} s\n{result.summary}")
    fifths = [samples[len(samples) * i // 5:len(samples) * (i + 1) // 5] for i in range(5)]
    files, memories = zip(*(map(max, zip(*fifth)) for fifth in fifths))
    for name, sizes in (("file             ", files), ("RSS less the leak", memories)):
        print(f"largest {name} in each fifth of the run, MiB:", *(f"{size / MIB:5.1f}" for size in sizes))
    first = next(iter(report["suspects"]), {"frames": [], "bytes_per_minute": 0})
    return [
        check("the trace is complete", report["complete"] and not result.messages),
        check("the file stays flat", files[-1] <= max(CAP, files[2] + FILE_DRIFT) and files[-1] <= 2 * CAP),
        check("memory stays flat", memories[-1] <= max(memories[1:3]) + MEMORY_DRIFT),
        check(f"the planted leak of {60 * leak_bytes_per_s / 1024:.0f} KiB/min is the first suspect, "
              f"at {first['bytes_per_minute'] / 1024:.0f} KiB/min", harness.caller(first) == "planted_leak"),
    ]


def main():
    servers = {server.name: server for server in (Postgres, Nginx, Redis)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, choices=range(10, 1 << 20), metavar="SECONDS")
    parser.add_argument("leak", type=int, metavar="LEAKED_BYTES_A_SECOND")
    parser.add_argument("names", nargs="+", choices=servers)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="memtrace-soak-") as name, ThreadPoolExecutor() as pool:
        # The servers change their user, and must still be able to load these.
        folder = Path(name)
        folder.chmod(0o755)
        libraries = " ".join(shutil.copy(library, folder)
                             for library in (harness.LIBRARY, harness.program("bounded/libslow_leak.so")))
        results = list(pool.map(lambda each: soak(servers[each](folder / each), libraries, options.seconds,
                                                  options.leak), options.names))
    return 0 if all([passed for result in results for passed in judge(result, options.leak)]) else 1


if __name__ == "__main__":
    sys.exit(main())
