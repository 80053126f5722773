"""Runs the command, and makes snapshots around real runs of subject.cpp."""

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
MIB = 1 << 20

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
        "samples": blocks // 8192,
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

    def assert_fails(self, result, status, message):
        self.assertIn(message, result.stderr)
        self.assertEqual((result.returncode, result.stdout), (status, ""))
