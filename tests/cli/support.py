"""Runs the command, on whole programs or on snapshots made around real runs of subject.cpp."""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from urllib.parse import quote

HERE = Path(__file__).resolve().parent
FIXTURE = HERE / "version-1.json"
TARN, PROBE, SUBJECT = (Path(os.environ[name]) for name in ("TARN", "PROBE", "SUBJECT"))
SERVER, SUSPECTS, LIBRARY = (Path(os.environ[name]) for name in ("SERVER", "SUSPECTS", "LIBRARY"))
MIB = 1 << 20
PATIENCE_SECONDS = 120

for name in ("DEBUGINFOD_URLS", "TARN_OPTIONS", "TARN_PROFILE_PID", "LD_PRELOAD"):
    os.environ.pop(name, None)

# Each of the subject's allocations, with its live and resident MiB.
HOLDINGS = {
    "record": (0.5, 60),
    "vector": (8, 9),
    "config": (1, 1),
    "index": (4, 4),
    "strdup": (2, 3),
    "compare": (1, 2),
}


def run(*command, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(command, stderr=subprocess.PIPE, encoding="utf-8", timeout=240, **options)


def text(value):
    """The format's spelling of any bytes."""
    return quote(os.fsencode(value), safe="/<> !-&'=")


def place(comment, file="subject.cpp"):
    """The file and line of the subject's statement that has this comment."""
    lines = (HERE / file).read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"{file}:{number}"


def build_id(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path, errors="replace").stdout)
    return found[1] if found else ""


def site(stack, live, resident):
    blocks = int(live * MIB) // 64
    return {
        "stack": stack,
        "samples": blocks,
        "live_blocks": blocks,
        "live": int(live * MIB),
        "resident": int(resident * MIB),
    }


def capture(program=SUBJECT, holdings=HOLDINGS):
    """The fixture's totals, with the modules and stacks of a real run."""
    snapshot = json.loads(FIXTURE.read_text())
    snapshot.update(modules=[], sites=[], time_ms=time.time_ns() // 10**6)
    for line in run(program, check=True).stdout.splitlines():
        if line.startswith("site"):
            _, label, *stack = line.split()
            if label in holdings:
                snapshot["sites"].append(site(stack, *holdings[label]))
        else:
            _, bias, start, end, path = line.split(" ", 4)
            path = path or program
            snapshot["modules"].append(
                dict(path=text(path), bias=bias, start=start, end=end, build_id=build_id(path))
            )
    return snapshot


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def save(self, snapshot, name="heap.json"):
        path = self.folder / name
        path.write_text(json.dumps(snapshot))
        return path

    def report(self, *arguments, **options):
        result = run(TARN, "report", *arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def findings(self, *arguments):
        return json.loads(self.report("--json", *arguments).stdout)

    def assert_fails(self, result, status, message):
        self.assertIn(message, result.stderr)
        self.assertEqual((result.returncode, result.stdout), (status, ""))


def pprof(profile, *flags):
    """What Go's pprof prints of a profile, with sizes in MiB."""
    result = run("go", "tool", "pprof", "-unit=MB", *flags, profile, check=True)
    assert result.stderr == "", result.stderr
    return result.stdout


class ProfileCase(Case):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "heap"

    def serve(self, *steps, flags=(), program=SERVER):
        result = run(TARN, "run", "--profile", self.file, *flags, program, *steps)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def suspect(self, *arguments, flags=()):
        self.serve(*map(str, arguments), flags=flags, program=SUSPECTS)

    def names(self):
        return sorted(os.listdir(self.folder))

    def start(self, *steps, flags=(), program=SERVER):
        command = [TARN, "run", "--profile", self.file, *flags, program, *steps]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process):
        process.communicate(b"\n", timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, 0)

    def load(self, suffix=""):
        """Waits for the file. Since it appears whole, it can be read at once."""
        path, deadline = Path(f"{self.file}{suffix}"), time.monotonic() + PATIENCE_SECONDS
        while not path.exists() and time.monotonic() < deadline:
            time.sleep(0.002)
        return json.loads(path.read_text())
