"""ASan and Valgrind see the objects of pools and arenas, with the library as it is shipped."""

import os
import signal
import unittest

from support import SUBJECT, execute, line

POOLS = ["pool", "multipool", "arena"]


def with_asan(scenario, face, **variables):
    command = [os.environ["ASAN_SUBJECT"], scenario, face]
    return execute(command, **{"ASAN_OPTIONS": "symbolize=0"} | variables)


def with_valgrind(scenario, face):
    flags = ["-q", "--error-exitcode=9", "--leak-check=full", "--read-inline-info=no"]
    return execute(["valgrind", *flags, SUBJECT, scenario, face])


class AddressSanitizer(unittest.TestCase):
    def reports(self, scenario, faces, words):
        for face in faces:
            with self.subTest(scenario=scenario, face=face):
                done = with_asan(scenario, face)
                self.assertIn(f"AddressSanitizer: {words}", done.stderr)
                self.assertNotEqual(done.returncode, 0)

    def test_correct_use_is_silent(self):
        for face in POOLS:
            done = with_asan("correct", face)
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_misuse(self):
        self.reports("read_past_end", POOLS, "heap-buffer-overflow")
        self.reports("underflow", POOLS, "heap-buffer-overflow")
        self.reports("read_after_free", POOLS, "heap-use-after-free")
        self.reports("write_after_destroy", POOLS, "heap-use-after-free")
        self.reports("read_after_reset", ["arena"], "heap-use-after-free")
        self.reports("write_after_rewind", ["arena"], "heap-use-after-free")
        self.reports("double_free", POOLS, "attempting double-free")

    def test_tarn_adds_what_the_checker_cannot_know(self):
        for scenario, words in [("wrong_pool", "wrong pool"), ("wrong_size", "wrong size")]:
            done = with_asan(scenario, "multipool")
            self.assertIn(f"tarn: {words}", done.stderr)
            self.assertEqual(done.returncode, -signal.SIGABRT)

    def test_can_be_kept_out(self):
        self.assertEqual(with_asan("read_after_free", "pool", TARN_OPTIONS="watch=0").returncode, 0)


class Valgrind(unittest.TestCase):
    def test_correct_use_is_silent(self):
        done = with_valgrind("correct", "arena")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_misuse(self):
        for scenario, face, place, ending in [
            ("read_past_end", "pool", "after a block of size 48 alloc'd", "allocates"),
            ("read_after_free", "pool", "inside a block of size 48 free'd", "frees"),
            ("read_past_end", "arena", "after a block of size 48 alloc'd", "allocates"),
            ("read_after_reset", "arena", "inside a block of size 48 free'd", "resets"),
        ]:
            done = with_valgrind(scenario, face)
            pattern = f"(?s)Invalid read.*{line('reads')}.*0 bytes {place}.*{line(ending)}"
            self.assertRegex(done.stderr, pattern)
            self.assertEqual(done.returncode, 9)
