"""Whole programs on the real library, from `tarn run` to `tarn report`."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

from support import HERE, LIBRARY, MIB, SERVER, TARN, ProfileCase, place, pprof, run

EXAMPLE = Path(os.environ["EXAMPLE"])


def line(comment):
    return place(comment, "server.cpp")


def first_row(report, heading="source line"):
    """The first line of the table under this heading, with the ways of reaching it."""
    return re.search(rf"{heading}\n(.*\n(?: +from .*\n)*)", report)[1]


class ReportTest(ProfileCase):
    def test_records_come_first_though_others_have_more_live(self):
        for size in 16, 64, 256, 0:
            with self.subTest(size):
                self.serve("hold=12", "churn=1000000", f"pin={size}")
                result = self.report(self.file)
                self.assertEqual(result.stderr, "")
                self.assertRegex(result.stdout, rf"^Mostly fragmentation.*{line('record')}")
                self.assertRegex(first_row(result.stdout), rf"iB .*{line('record')}  pin")

    def test_site_is_found_behind_a_wrapper_that_is_busy_with_temporaries(self):
        self.serve("churn=2000000", "wrapped=256")
        row = first_row(self.report(self.file).stdout)
        self.assertRegex(row, rf"{line('wrapper')}.*\n.*{line('wrapped record')}")

    def test_figures_agree_with_the_kernel_and_each_other(self):
        self.serve("hold=12", "pin=64", "leak=8")
        snapshot = self.load()
        parts = snapshot["resident"]
        self.assertAlmostEqual(sum(parts.values()) / snapshot["rss"]["anonymous"], 1, delta=0.05)
        self.assertAlmostEqual(parts["live"] / MIB, 22.3, delta=0.2)
        held = sum(site["resident"] for site in snapshot["sites"])
        self.assertAlmostEqual(held / (parts["live"] + parts["pinned"]), 1, delta=0.02)
        largest = sorted(site["live"] / MIB for site in snapshot["sites"])[-3:]
        for estimate, truth in zip(largest, [1.9, 8, 12.4], strict=True):
            self.assertAlmostEqual(estimate, truth, delta=0.1)

        cells = "".join(part["cells"] for part in snapshot["map"]["ranges"])
        self.assertAlmostEqual(
            sum(map(cells.count, "56789")) * snapshot["map"]["cell_size"] / MIB, 20.4, delta=1
        )

    def test_the_manuals_fix_works(self):
        self.serve(program=EXAMPLE)
        self.assertRegex(self.report(self.file).stdout, "^Mostly fragmentation.*pinning.c")
        self.serve("fixed", program=EXAMPLE)
        snapshot = self.load()
        self.assertLess(snapshot["resident"]["pinned"], MIB)
        self.assertEqual(
            [(row["name"], row["live"]) for row in snapshot["owners"]], [("records", 1280000)]
        )

    def test_two_snapshots_show_what_grew(self):
        self.serve("hold=30", "leak=1", "snapshot", "leak=8")
        report = self.report(self.file, f"{self.file}.1").stdout
        self.assertRegex(report, rf"^Growing: {line('leak')}.*\n.*\n\nMostly live.*{line('table')}")
        grew = report[report.index("What grew") :]
        self.assertRegex(first_row(grew), rf"\+8\.0 MiB .*{line('leak')}")

    def test_pprof_opens_the_export(self):
        self.serve("hold=12", "pin=64")
        self.report(self.file, "--pprof", self.folder / "export")
        output = pprof(self.folder / "export", "-top", "-inuse_space")
        self.assertRegex(output, r"(?m)^ +1[23](\.\d+)?MB .* hold\b")
        self.assertRegex(output, r"(?m)^ +1\.[89]\d*MB .* pin\b")

    def test_a_statically_linked_tarn_is_not_blamed(self):
        program, export, root = self.folder / "pinning", self.folder / "export", HERE.parents[1]
        inputs = [root / "examples/pinning.c", LIBRARY.with_name("libtarn-malloc.a")]
        for linking in "-pie", "-static", "-static-pie":
            with self.subTest(linking):
                flags = ["-g", "-fPIE", linking, "-Wl,--eh-frame-hdr", f"-I{root}/include"]
                run("gcc", *flags, *inputs, "-o", program, check=True)
                run(program, env={"TARN_OPTIONS": f"profile={self.file}"}, check=True)
                report = self.report(self.file, "--pprof", export).stdout
                self.assertRegex(first_row(report), r"pinning\.c:\d+  read_token\n +from parse")
                self.assertRegex(pprof(export, "-top"), r"cum%\n.* read_token\n")
                leaks = run(program, env={"TARN_OPTIONS": "debug,leaks=all"}, check=True).stderr
                self.assertIn("1280000 bytes in 20000 blocks", leaks)

    def test_program_replaced_while_it_runs_gets_a_warning(self):
        program = shutil.copy(SERVER, self.folder)
        process = self.start("hold=1", "rest", program=program)
        process.stdout.readline()
        os.replace(shutil.copy(TARN, self.folder), program)
        self.finish(process)
        result = self.report(self.file)
        self.assertIn("rebuilt", result.stderr)
        self.assertNotRegex(result.stdout, r"\.c(pp)?:\d")


class TriggerTest(ProfileCase):
    def test_signal_reaches_a_sleeping_child_and_its_parent(self):
        process = self.start("hold=4", "child=8", "rest", flags=["--profile-signal=USR2"])
        child = int(process.stdout.readline())
        for number in 1, 2:
            os.kill(child, signal.SIGUSR2)
            self.assertEqual(self.load(f".pid{child}.{number}")["resident"]["live"] // MIB, 12)
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGUSR2)
        self.assertEqual(self.load(".1")["resident"]["live"] // MIB, 4)
        self.finish(process)
        suffixes = "", ".1", f".pid{child}", f".pid{child}.1", f".pid{child}.2"
        names = [name for name in self.names() if not name.endswith(".peak")]
        self.assertEqual(names, [f"heap{end}" for end in suffixes])
        self.assertIn(line("leak"), first_row(self.report(f"{self.file}.pid{child}").stdout))

    def test_timer_runs_while_the_program_sleeps_and_ends_with_it(self):
        started = time.time()
        process = self.start("rest", "pthread_exit", flags=["--profile-every=1"])
        self.assertGreater(self.load(".1")["time_ms"] / 1000, started + 0.9)
        self.finish(process)
        snapshot = self.load()
        self.assertEqual(snapshot["pid"], process.pid)
        self.assertEqual(snapshot["command"][1:], ["rest", "pthread_exit"])
        self.assertEqual(snapshot["modules"][0]["path"], str(SERVER.resolve()))
        self.assertGreater(snapshot["rss"]["total"], 0)

    def test_executed_child_has_a_file_of_its_own(self):
        self.serve("-c", f"'{SERVER}' hold=4; exec '{SERVER}' hold=2", program="sh")
        (child,) = self.folder.glob("heap.pid*[0-9]")
        self.assertEqual(json.loads(child.read_text())["command"][1:], ["hold=4"])
        self.assertEqual(self.load()["command"][1:], ["hold=2"])

    def test_threads_forks_and_exceptions_together(self):
        self.serve("storm=20")
        children = list(self.folder.glob("heap.pid*[0-9]"))
        self.assertEqual(len(children), 20)
        for path in children:
            self.assertGreaterEqual(json.loads(path.read_text())["resident"]["live"], MIB)
        self.report(children[0], f"{self.file}.1")


class OptionsTest(ProfileCase):
    def preload(self, options, *steps):
        environment = {**os.environ, "LD_PRELOAD": str(LIBRARY), "TARN_OPTIONS": options}
        result = run(SERVER, *steps, env=environment, cwd=self.folder)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def test_relative_file_stays_where_the_program_started(self):
        self.preload("profile=heap", "chdir", '"%\\\n\udcff')
        self.assertEqual(self.load()["command"][2], "%22%25%5C%0A%FF")

    def test_each_problem_is_named_and_the_program_runs_on(self):
        os.mkfifo(self.folder / "pipe")
        for options, message in [
            ("profile=absent/heap", "absent/heap: No such file"),
            ("profile=pipe", "not a regular file"),
            ("profile=", "bad value"),
            ("profile_every=1", "need profile=FILE"),
            ("profile=heap,profile_every=-1", "whole number"),
            ("profile=heap,profile_signal=9", "signal 9 cannot"),
            ("profile=heap,profile_signal=11", "signal 11 cannot"),
        ]:
            with self.subTest(options):
                self.assertIn(message, self.preload(options, "close").stderr)

    def test_debug_mode_wins_but_snapshots_are_still_written(self):
        self.assertIn("the debug mode is on", self.preload("debug,profile=heap").stderr)
        self.assertIn("no source lines", self.report(self.file).stdout)

    def test_summary_outlives_standard_error(self):
        result = run(TARN, "run", "--stats", SERVER, "hold=12", "close")
        self.assertRegex(
            result.stderr, r"(?s)live +12\.\d MiB.*pinned.*cached.*returnable.*metadata"
        )
        self.assertRegex(result.stderr, r"\b2\d\d\d +\d+ +6144 ")
        self.assertEqual((result.returncode, result.stdout), (0, ""))

    def test_json_and_xml_parse(self):
        stats = json.loads(self.preload("", "hold=12", "json").stdout)
        self.assertIn(6144, [row["live_blocks"] for row in stats["classes"] if row["size"] >= 2048])
        document = ElementTree.fromstring(self.preload("", "pin=64", "xml").stdout)
        free = int(document.find("total[@type='rest']").get("size"))
        system = int(document.find("system[@type='current']").get("size"))
        self.assertAlmostEqual((system - free) / MIB, 1.95, delta=0.1)
        self.assertGreater(int(document.find("heap/sizes/size[@to='64']").get("total")), 57 * MIB)
