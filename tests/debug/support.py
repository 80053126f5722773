"""Runs subject.cpp's scenarios."""

import mmap
import os
import resource
import signal
import subprocess
import unittest
from pathlib import Path

SUBJECT, LIBRARY = os.environ["SUBJECT"], os.environ["LIBRARY"]
SOURCE = Path(__file__).with_name("subject.cpp")
OWNED = ["pool", "multipool", "arena", "heap"]
FACES = ["malloc", "aligned", "new", "new[]", *OWNED, "used_heap"]

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def line(comment):
    """The file:line of the statement that has this comment."""
    lines = SOURCE.read_text().splitlines()
    (number,) = (i for i, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))
    return f"subject.cpp:{number}"


def has_guard_regions():
    try:
        mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE).madvise(102)
    except OSError:
        return False
    return True


def execute(command, folder=None, **variables):
    environment = {"PATH": os.environ["PATH"]} | variables
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200
    )


def run(scenario, face="malloc", options="", symbols=True):
    """Without symbols addr2line is not found, which makes a run ten times faster."""
    variables = {"LD_PRELOAD": LIBRARY, "TARN_OPTIONS": f"debug=1,{options}"}
    if not symbols:
        variables["PATH"] = "/nonexistent"
    return execute([SUBJECT, scenario, face], **variables)


class Case(unittest.TestCase):
    def stops(self, scenario, faces, pattern, options="", by=signal.SIGABRT):
        for face in faces:
            with self.subTest(scenario=scenario, face=face):
                done = run(scenario, face, options, symbols=False)
                self.assertRegex(done.stderr, rf"(?s)\Atarn: {pattern}")
                self.assertEqual(done.returncode, -by)

    def check_own_handler(self, options):
        """With the face `new` it calls the handler that it replaced, and otherwise it exits."""
        variables = {"LD_PRELOAD": LIBRARY, "TARN_OPTIONS": options}
        for face, status in (("malloc", 5), ("new", -signal.SIGSEGV)):
            done = execute([SUBJECT, "own_faults", face], **variables)
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))
            done = execute([SUBJECT, "own_faults_and_misuse", face], **variables)
            self.assertEqual((done.returncode, done.stdout), (status, "not mine\n"))
            self.assertEqual(done.stderr.count("tarn: use after free"), 1)
            self.assertIn(line("reads"), done.stderr)
