"""Reports in a process that closes descriptors, redirects them, or forks."""

import json
import signal
import tempfile
import unittest
from pathlib import Path

from support import LIBRARY, SUBJECT, execute, line, run


class Descriptors(unittest.TestCase):
    def file_after(self, scenario, options, status):
        with tempfile.NamedTemporaryFile("r") as file:
            variables = {"TARN_OPTIONS": options, "FILE": file.name, "PATH": "/nonexistent"}
            done = execute([SUBJECT, scenario, "malloc"], LD_PRELOAD=LIBRARY, **variables)
            self.assertEqual(done.returncode, status)
            return file.read()

    def test_a_file_that_reused_a_number_gets_nothing(self):
        for options in ("debug", "stats", "profile=/nonexistent/heap"):
            self.assertEqual(self.file_after("daemon_leaks", options, 0), "")
        for options in ("", "debug"):
            self.assertEqual(self.file_after("daemon_misuses", options, -signal.SIGABRT), "")

    def test_a_redirection_is_followed(self):
        self.assertIn("tarn: leaks", self.file_after("logger_leaks", "debug", 0))
        for scenario in ("logger_misuses", "captured_misuse"):
            for options in ("", "debug"):
                said = self.file_after(scenario, options, -signal.SIGABRT)
                self.assertIn("tarn: double free", said)


class ForkInsideTheLoader(unittest.TestCase):
    def test_the_child_lists_its_leaks(self):
        done = run("fork_inside_loader")
        self.assertEqual(done.returncode, 0)
        self.assertIn(line("one large"), done.stderr)

    def modules(self, scenario):
        with tempfile.TemporaryDirectory() as folder:
            variables = {"LD_PRELOAD": LIBRARY, "TARN_OPTIONS": "profile=heap"}
            self.assertEqual(execute([SUBJECT, scenario], folder, **variables).returncode, 0)
            (file,) = Path(folder).iterdir()
            modules = json.loads(file.read_text())["modules"]
            return [(module["path"], module["build_id"]) for module in modules]

    def test_the_childs_snapshot_has_every_module(self):
        self.assertEqual(self.modules("fork_inside_loader"), self.modules("leak"))
