"""With the library as it is shipped, sanitizers pass correct programs and find real faults."""

import os
import subprocess
import unittest

FACES = ["malloc", "heap", "pool", "multipool", "arena"]


class Sanitizers(unittest.TestCase):
    def expect(self, words, sanitizers, scenario, faces):
        for sanitizer in sanitizers:
            for face in faces:
                with self.subTest(sanitizer=sanitizer, scenario=scenario, face=face):
                    done = subprocess.run(
                        [f"{os.environ['PROGRAMS']}/link_sanitized_{sanitizer}", scenario, face],
                        env={f"{tool}SAN_OPTIONS": "symbolize=0" for tool in "ALT"},
                        capture_output=True,
                        text=True,
                        timeout=120,
                    )
                    if words:
                        self.assertRegex(done.stderr, words)
                        self.assertNotEqual(done.returncode, 0)
                    else:
                        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

    def test_memory_that_passes_between_threads_is_no_race(self):
        self.expect(None, ["thread"], "reuse", [*FACES, "buffer"])

    def test_reports_from_several_threads_are_no_race(self):
        self.expect(None, ["thread"], "ask", ["pool"])

    def test_a_race_is_found(self):
        self.expect("ThreadSanitizer: data race", ["thread"], "race", FACES)

    def test_a_pointer_in_a_block_is_no_leak(self):
        self.expect(None, ["leak", "address"], "hold", [*FACES, "buffer"])

    def test_leaks_are_found(self):
        self.expect("Direct leak of 77 byte", ["leak", "address"], "drop", FACES)
        self.expect("Direct leak of 200 byte", ["leak", "address"], "lose", ["malloc"])

    def test_the_interface_works(self):
        self.expect(None, ["thread", "leak", "address"], "interface", ["malloc"])
