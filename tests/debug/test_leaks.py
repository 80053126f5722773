"""Lists of lost blocks at exit, and of live ones on request."""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from support import FACES, LIBRARY, SUBJECT, execute, line, run

LEAKY = os.environ["LEAKY"]


def amounts(said):
    found = re.findall(r"(?<!reachable:) (\d+) bytes? in (\d+)", said)
    return [(int(size), int(count)) for size, count in found]


def leaky(scenario, options="", **variables):
    variables |= {"LD_PRELOAD": LIBRARY, "PLUGIN": os.environ["PLUGIN"]}
    return execute([LEAKY, scenario], TARN_OPTIONS=f"leak_status=23,{options}", **variables)


def total(said, kind):
    groups = amounts("".join(row for row in said.splitlines() if f" {kind} leak," in row))
    return sum(size for size, _ in groups), sum(count for _, count in groups)


class Reachability(unittest.TestCase):
    # The bytes and blocks of the direct and of the indirect leaks. The other scenarios have none.
    LOST = {
        "small": ((77, 1), (0, 0)),
        "large": ((10_000_000, 1), (0, 0)),
        "list": ((24, 1), (216, 9)),
        "ring": ((16, 1), (80, 2)),
        "containers": ((0, 0), (913, 11)),
        "many_sites": ((820, 40), (0, 0)),
        "behind_freed_block": ((77, 1), (0, 0)),
        "in_ended_thread": ((77, 2), (0, 0)),
        "in_sleeping_thread": ((77, 1), (0, 0)),
        "exit_from_thread": ((77, 1), (0, 0)),
        "outlive_main": ((77, 1), (0, 0)),
        "beside_busy_threads": ((77, 1), (0, 0)),
    }

    def test_exactly_what_is_lost_is_listed(self):
        scenarios = execute([LEAKY]).stdout.split()
        self.assertLess(set(self.LOST), set(scenarios))
        for scenario in scenarios:
            for options in ("", "guard_pages"):
                with self.subTest(scenario=scenario, options=options):
                    done = leaky(scenario, options, PATH="/nonexistent")
                    if scenario not in self.LOST:
                        self.assertEqual((done.returncode, done.stderr), (0, ""))
                        continue
                    found = total(done.stderr, "direct"), total(done.stderr, "indirect")
                    self.assertEqual((done.returncode, found), (23, self.LOST[scenario]))

    def test_direct_leaks_come_first_and_the_rest_is_one_line(self):
        rows = re.findall(r"(?m)^  \S.*", leaky("list").stderr)
        self.assertRegex("\n".join(rows), r"\A.* direct .*\n.* indirect .*\n.*reachable: \d+ .*\Z")

    def test_a_sleeping_thread_sleeps_on_while_frames_are_named(self):
        self.assertEqual(leaky("in_sleeping_thread").returncode, 23)

    def test_every_site_is_named(self):
        said = leaky("many_sites").stderr
        self.assertEqual(len(re.findall(r"allocated at:\n(?:    .*\n)?.*many_sites", said)), 40)

    def test_reachable_blocks_are_listed_if_asked(self):
        for face in FACES:
            for value in ("lost", "own", "on"):
                self.assertEqual(run("keep_one", face, f"leaks={value}").stderr, "")
            done = run("keep_one", face, "leaks=all,leak_status=23", symbols=False)
            self.assertEqual((done.returncode, amounts(done.stderr)), (23, [(48, 1), (48, 1)]))

    def test_in_an_interpreter_of_the_system(self):
        def python(code):
            command = [shutil.which("python3", path=os.defpath), "-c", f"import ctypes; {code}"]
            return execute(command, LD_PRELOAD=LIBRARY, TARN_OPTIONS="leak_status=23")

        for size in (77, 10_000_000):
            done = python(f"ctypes.CDLL(None).malloc({size})")
            self.assertEqual((done.returncode, total(done.stderr, "direct")), (23, (size, 1)))


class Suppressions(unittest.TestCase):
    def with_file(self, content, scenario="list"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "our list")
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            return leaky(scenario, f"suppressions={path}")

    def test_functions_files_and_modules_match(self):
        patterns = ["lose_list", "^main$", "lose*list", "leaky.cpp$", "/debug_leaky$", "^*_list"]
        for pattern in patterns:
            done = self.with_file(f"leak:unused\nleak:{pattern}\n")
            rows = done.stderr.splitlines()
            self.assertEqual((done.returncode, len(rows)), (0, 2), pattern)
            self.assertIn("tarn: suppressed: 240 bytes in 10 blocks", rows[0])
            self.assertEqual(rows[1], f"  240 bytes in 10 blocks by leak:{pattern}")

    def test_other_patterns_hide_nothing(self):
        done = self.with_file("leak:^ain\nleak:mai$\nleak:list*lose\nleak:LOSE\n#leak:main")
        self.assertEqual((done.returncode, amounts(done.stderr)[0]), (23, (240, 10)))
        self.assertNotIn("suppressed", done.stderr)

    def test_the_other_leaks_stay(self):
        done = self.with_file("leak:lose_at_many_sites<10", "many_sites")
        self.assertEqual((done.returncode, total(done.stderr, "direct")), (23, (765, 30)))
        self.assertIn("suppressed: 55 bytes in 10 blocks", done.stderr)

    def test_what_a_suppressed_leak_points_to_is_hidden_too(self):
        done = self.with_file("leak:_M_create_node", "containers")
        self.assertEqual((done.returncode, amounts(done.stderr)[0]), (0, (913, 11)))

    @unittest.skipUnless("TARN" in os.environ, "the command is not built")
    def test_the_flag_serves_children_in_other_folders(self):
        command = [os.environ["TARN"], "run", "--suppressions", "leaks", "--"]
        with tempfile.TemporaryDirectory() as folder:
            self.assertIn("leaks: No such file", execute([*command, "true"], folder).stderr)
            Path(folder, "leaks").write_text("leak:lose_list")
            done = execute([*command, "env", "-C", "/", LEAKY, "list"], folder)
        self.assertIn("tarn: suppressed: 240 bytes", done.stderr)

    def test_files_as_people_save_them(self):
        for text in ("\ufeffleak:lose_list\r\n", "# known\r\n\r\n\t Leak : lose_list  "):
            done = self.with_file(text)
            self.assertEqual((done.returncode, done.stderr[:16]), (0, "tarn: suppressed"))

    def test_bad_files_are_named_and_hide_nothing(self):
        for content, words in [
            ("#\r\nlose_list\n", "our list:2: ignoring 'lose_list', which is not of the form"),
            ("leak:\nrace:main\n", "ignoring 2 such lines"),
            ("leak:main".encode("utf-16"), "our list: the file is not text in UTF-8"),
            ("leak:main\n" * 200_000, "larger than 1 MiB"),
        ]:
            done = self.with_file(content)
            self.assertIn(words, done.stderr)
            self.assertEqual(done.returncode, 23)
        said = leaky("list", "suppressions=/nonexistent").stderr
        self.assertIn("cannot read the suppressions in /nonexistent: No such file", said)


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
