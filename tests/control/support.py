"""Starts service.c, and talks to it through its input, the command and its socket."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARN, SERVICE = Path(os.environ["TARN"]), Path(os.environ["SERVICE"])
MIB = 1 << 20
PATIENCE_SECONDS = 120

for name in ("DEBUGINFOD_URLS", "TARN_OPTIONS", "TARN_PROFILE_PID", "LD_PRELOAD"):
    os.environ.pop(name, None)

needs_root = unittest.skipUnless(os.geteuid() == 0, "only root can act as other users")


def run(*command, **options):
    command = list(map(str, command))
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=240, **options)


def place(comment):
    lines = (HERE / "service.c").read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"service.c:{number}"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
    return result


def status(pid, field):
    return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def socket_names(pid):
    return set(re.findall(rf"@(tarn/{pid}/\w+)", Path("/proc/net/unix").read_text("latin-1")))


def read_all(client):
    data = b""
    try:
        while piece := client.recv(MIB):
            data += piece
    except ConnectionResetError:
        pass
    return data


class Service(subprocess.Popen):
    def tell(self, line):
        self.stdin.write(os.fsencode(line) + b"\n")
        self.stdin.flush()
        return int(self.stdout.readline())

    def finish(self):
        """Returns its exit status and its errors."""
        _, errors = self.communicate(timeout=PATIENCE_SECONDS)
        return self.returncode, errors.decode()


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def public_copy(self, program):
        self.folder.chmod(0o755)
        return Path(shutil.copy(program, self.folder))

    def start(self, options="control", command=(SERVICE,), **more):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, "TARN_OPTIONS": options}
        service = Service(command, env=environment, cwd=self.folder, **pipes, **more)
        self.addCleanup(service.__exit__, None, None, None)
        self.addCleanup(service.kill)
        service.stdout.readline()
        return service

    def tarn(self, *arguments):
        result = run(TARN, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def metrics(self, pid):
        lines = (line for line in self.tarn("metrics", pid).splitlines() if line[0] != "#")
        return {name: int(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def connect(self, pid):
        client = socket.socket(socket.AF_UNIX)
        self.addCleanup(client.close)
        (name,) = socket_names(pid)
        client.connect(f"\0{name}")
        client.settimeout(PATIENCE_SECONDS)
        return client

    def request(self, pid, text):
        client = self.connect(pid)
        client.sendall(text)
        client.shutdown(socket.SHUT_WR)
        return client

    def assert_fails(self, result, message, exit_status=1):
        self.assertIn(message, result.stderr)
        self.assertEqual((result.returncode, result.stdout), (exit_status, ""))
