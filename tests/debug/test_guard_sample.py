"""A few guarded blocks, outside the debug mode."""

import json
import os
import signal
import tempfile
from pathlib import Path

from support import LIBRARY, Case, execute, line, run

EVERY_BLOCK = "debug=0,guard_sample=1"
FACES = ["malloc", "new", "new[]"]


def sampled(options, *arguments):
    command = [os.environ["SAMPLED"], *map(str, arguments)]
    return execute(command, LD_PRELOAD=LIBRARY, TARN_OPTIONS=options)


class Misuse(Case):
    def faults(self, scenario, faces, words):
        self.stops(scenario, faces, words, EVERY_BLOCK, signal.SIGSEGV)

    def test_reads_and_writes_fault(self):
        for scenario in ("read_past_end", "overflow"):
            self.faults(scenario, FACES, "buffer overflow: .* at offset 48, past the end")
        for scenario in ("read_after_free", "write_after_free"):
            self.faults(scenario, [*FACES, "aligned"], "use after free: .*picked by guard_sample")
        self.faults("write_after_realloc", ["malloc"], "use after free")
        self.faults("old_kernel", ["read_after_free"], "use after free")
        self.faults("read_locked", ["malloc"], "use after free")

    def test_free_finds_the_rest(self):
        self.stops("underflow", FACES, "buffer underflow", EVERY_BLOCK)
        self.stops("overflow", ["aligned"], "buffer overflow", EVERY_BLOCK)
        self.stops("double_free", FACES, "double free: .*freed at", EVERY_BLOCK)
        self.stops("interior", FACES, "invalid pointer: .* at offset 16", EVERY_BLOCK)
        self.stops("realloc_after_free", ["malloc"], "use after free: .* to realloc", EVERY_BLOCK)

    def test_the_report_has_three_stacks(self):
        said = run("read_after_free", options=EVERY_BLOCK).stderr
        self.assertRegex(
            said,
            rf"(?s)allocated at:.*{line('allocates')}.*freed at:.*{line('frees')}"
            rf".*accessed at:.*{line('reads')}",
        )

    def test_the_programs_handler_keeps_working(self):
        self.check_own_handler("guard_sample=1")

    def test_other_faults_are_left_alone(self):
        done = run("read_null", options=EVERY_BLOCK)
        self.assertEqual((done.returncode, done.stderr), (-signal.SIGSEGV, ""))

    def test_the_usual_rate_finds_a_repeated_bug(self):
        for size in (16, 5000, 32768):
            done = sampled("guard_sample", "use_after_free", size)
            self.assertRegex(done.stderr, rf"\Atarn: use after free: .* of {size} bytes")


class Choice(Case):
    def number(self, *arguments):
        return int(sampled(*arguments).stdout)

    def test_the_rate_is_the_same_at_every_size(self):
        for size in (1, 1001, 20001):
            self.assertAlmostEqual(self.number("guard_sample=200", "count", size), 1000, delta=350)

    def test_nothing_is_picked_unless_asked(self):
        for options in ("", "guard_sample=off", "guard_sample=0"):
            self.assertEqual(self.number(options, "count", 33), 0)

    def test_brief_threads_are_covered(self):
        self.assertGreater(self.number("guard_sample=50", "brief_threads", 33), 100)

    def test_blocks_that_stay_take_bounded_room_and_leave_some(self):
        for size in (4001, 30001):
            picked, other = map(int, sampled("guard_sample=1", "hoard", size).stdout.split())
            self.assertTrue(1 << 20 < picked <= 4 << 20, picked)
            self.assertEqual(other, 1)

    def test_correct_use_is_silent(self):
        for options in ("guard_sample=1", "guard_sample=7", "guard_sample=1,debug,leaks=off"):
            done = sampled(options, "churn")
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))

    def test_beside_the_profiler(self):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "heap.json")
            options = f"guard_sample=200,profile={file}"
            self.assertEqual(sampled(f"{options},guard_sample=3", "churn").returncode, 0)
            self.assertAlmostEqual(self.number(options, "count", 33), 1000, delta=350)
            sampled(options, "hoard", 10001)
            largest = max(site["live_blocks"] for site in json.loads(file.read_text())["sites"])
            self.assertAlmostEqual(largest, 3000, delta=300)

    def test_bad_values_are_refused(self):
        for value in ("-1", "0.01", "1000001", "often"):
            self.assertIn("ignoring bad value", sampled(f"guard_sample={value}", "none").stderr)
