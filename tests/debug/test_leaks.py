"""Lists of live blocks, at exit and on request."""

import os
import re
import unittest

from support import FACES, LIBRARY, SUBJECT, execute, line, run


def amounts(said):
    return [(int(size), int(count)) for size, count in re.findall(r"(\d+) bytes in (\d+)", said)]


class Leaks(unittest.TestCase):
    def test_are_grouped_with_the_largest_first(self):
        done = run("leak")
        self.assertEqual(amounts(done.stderr), [(5307, 32), (5000, 1), (300, 30), (7, 1)])
        order = ".*".join(line(site) for site in ("one large", "many small", "by the C library"))
        self.assertRegex(done.stderr, f"(?s){order}")
        self.assertEqual(done.returncode, 0)

    def test_of_every_face_set_the_status_if_asked(self):
        for face in FACES:
            done = run("leak_one", face, "leak_status=23", symbols=False)
            self.assertEqual((face, amounts(done.stderr)), (face, [(48, 1), (48, 1)]))
            self.assertEqual((done.returncode, done.stdout), (23, "buffered\n"))

    def test_of_different_pools_stay_apart(self):
        said = run("leak_from_two_pools", "pool", symbols=False).stderr
        self.assertEqual(re.findall(r'1 block of pool "(\w+)"', said), ["second", "third"])

    def test_stay_out_of_a_file_that_replaced_standard_error(self):
        done = run("replaced_stderr", symbols=False)
        self.assertEqual((done.stdout, amounts(done.stderr)), ("", [(48, 1), (48, 1)]))

    def test_are_named_in_a_library_with_a_relative_path(self):
        folder, name = os.path.split(os.environ["PLUGIN"])
        command = [SUBJECT, "leak_in_plugin", f"./{name}"]
        done = execute(command, folder, LD_PRELOAD=LIBRARY, TARN_OPTIONS="debug=1")
        self.assertRegex(done.stderr, r"plugin_leak at .*plugin\.c:\d")

    def test_are_named_in_a_program_that_the_loader_runs(self):
        loader = re.search(r"interpreter: (.*)]", execute(["readelf", "-l", SUBJECT]).stdout)[1]
        done = execute([loader, SUBJECT, "leak"], LD_PRELOAD=LIBRARY, TARN_OPTIONS="debug=1")
        self.assertIn(line("one large"), done.stderr)

    def test_can_be_left_unlisted(self):
        self.assertEqual(run("leak", options="leaks=off").stderr, "")

    def test_leave_out_what_the_runtime_keeps(self):
        done = run("use_runtime", options="leaks=all,leak_status=23")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_since_a_checkpoint(self):
        done = run("checkpoint", symbols=False)
        self.assertEqual((done.stdout, amounts(done.stderr)), ("1\n0\n", [(222, 1), (222, 1)]))

    def test_of_a_child_are_its_own(self):
        self.assertEqual(amounts(run("fork", symbols=False).stderr), [(222, 1), (222, 1)])

    def test_of_the_systems_programs_only_if_asked(self):
        def shell(options):
            command = ["/bin/bash", "-c", "exit 0"]
            return execute(command, LD_PRELOAD=LIBRARY, TARN_OPTIONS=options, PATH="/nonexistent")

        self.assertEqual(shell("debug=1").stderr, "")
        self.assertIn("still allocated", shell("debug=1,leaks=all").stderr)
