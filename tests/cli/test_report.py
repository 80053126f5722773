"""tarn report's verdict, source lines and growth."""

import os
import random
import re
import shutil
from urllib.parse import unquote

from support import HERE, HOLDINGS, MIB, PROBE, SUBJECT, Case, capture, place, run, site, text

ROW = re.compile(r"^ *(\S+ \w*B) +\S+ \w*B +(\S+ \w*B) +\S+  (\S+)  (.*)$", re.MULTILINE)
EXPECTED = [
    ("60.0 MiB", "512.0 KiB", place("record"), "store::remember"),
    ("9.0 MiB", "8.0 MiB", place("vector"), "store::handle_request"),
    ("5.0 MiB", "5.0 MiB", place("wrapper"), "xmalloc"),
    ("3.0 MiB", "2.0 MiB", place("strdup"), "load_config"),
    ("2.0 MiB", "1.0 MiB", place("compare"), "store::Record::operator<"),
]


class LinesTest(Case):
    def compile(self, compiler, *flags):
        program = self.folder / "subject"
        link = PROBE, f"-Wl,-rpath,{PROBE.parent}", "-fno-optimize-sibling-calls"
        command = compiler, *flags, HERE / "subject.cpp", *link, "-o", program
        run(*command, cwd=self.folder, check=True)
        return program

    def assert_ranked(self, snapshot, *flags):
        result = self.report(self.save(snapshot), *flags)
        self.assertEqual((ROW.findall(result.stdout), result.stderr), (EXPECTED, ""))
        return result.stdout

    def test_pinning_line_is_first_and_callers_are_shown(self):
        output = self.assert_ranked(capture())
        self.assertRegex(output.splitlines()[0], f"^Mostly fragmentation: .*{place('record')}")
        inlined_into = f"from store::handle_request ({place('calls remember')})"
        self.assertIn(f"{inlined_into}, from main ({place('calls handle_request')})", output)
        self.assertRegex(
            output,
            rf"xmalloc\n +4.0 MiB .* from load_index \({place('loads index')}\).*\n"
            rf" +1.0 MiB .* from load_config \({place('loads config')}\)",
        )

    def test_other_builds(self):
        for build in [
            "g++ -g -O0 -no-pie -static-libstdc++",
            "g++ -gdwarf-4 -O2 -flto",
            "g++ -g -O2 -gsplit-dwarf",
            "clang++ -g -O2",
        ]:
            with self.subTest(build):
                self.assert_ranked(capture(self.compile(*build.split())))

    def test_debug_information_in_a_separate_file(self):
        program, debug = self.folder / "subject", self.folder / "subject.debug"
        run("objcopy", "--only-keep-debug", SUBJECT, debug, check=True)
        run("objcopy", "-S", f"--add-gnu-debuglink={debug}", SUBJECT, program, check=True)
        self.assert_ranked(capture(program))

    def test_no_debug_information_gives_functions(self):
        program = self.folder / "subject"
        run("objcopy", "--strip-debug", SUBJECT, program, check=True)
        result = self.report(self.save(capture(program)))
        self.assertRegex(result.stdout, r"^Mostly.* store::handle_request \(subject\+0x\w+\)")
        self.assertRegex(result.stdout, r"69.0 MiB .* subject\+0x\w+  store::handle_request")
        self.assertIn("(-g)", result.stderr)

    def test_files_of_a_container_are_found_under_its_root_or_in_a_debug_folder(self):
        snapshot = capture()
        for path in (unquote(module["path"]) for module in snapshot["modules"][1:]):
            if os.path.exists(path):
                copy = self.folder / "root" / path.lstrip("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
        snapshot["modules"][0]["path"] = "/app/server"
        identity, root = snapshot["modules"][0]["build_id"], self.folder / "root"
        by_id = f".build-id/{identity[:2]}/{identity[2:]}.debug"
        (root / "app").mkdir()
        (root / "app/server").symlink_to("/app/server-1.0")
        run("objcopy", "-S", SUBJECT, root / "app/server-1.0", check=True)
        for debug, flags in [
            (f"root/usr/lib/debug/{by_id}", ["--sysroot", root]),
            (f"ids/{by_id}", ["--debug-dir", root, "--debug-dir", self.folder / "ids"]),
            ("names/server.debug", ["--debug-dir", self.folder / "names"]),
        ]:
            with self.subTest(debug):
                (self.folder / debug).parent.mkdir(parents=True)
                run("objcopy", "--only-keep-debug", SUBJECT, self.folder / debug, check=True)
                self.assert_ranked(snapshot, *flags)
        snapshot["modules"][0]["build_id"] = "00" * 20
        self.assertNotIn("subject.cpp", self.report(self.save(snapshot), *flags).stdout)

    def test_path_may_hold_any_bytes(self):
        odd = os.fsdecode(b'a "b\\%\n\xff')
        self.assert_ranked(capture(shutil.copy(SUBJECT, self.folder / odd)))

    def test_rebuilt_or_lost_binary_gives_a_warning_and_no_lines(self):
        os.mkfifo(self.folder / "pipe")
        for change, message in [
            ({"build_id": "00" * 20}, "rebuilt since the snapshot (its build id differs)"),
            ({"build_id": ""}, "rebuilt since the snapshot (it is newer"),
            ({"path": "/absent"}, "No such file"),
            ({"path": text(self.folder / "pipe")}, "not a regular file"),
            ({"path": text(HERE / "probe.c")}, "not a valid ELF"),
        ]:
            with self.subTest(message):
                snapshot = capture() | {"time_ms": 0}
                snapshot["modules"][0].update(change)
                result = self.report(self.save(snapshot))
                self.assertEqual(result.stderr.count(message), 1, result.stderr)
                self.assertNotIn("subject.cpp", result.stdout)
                self.assertRegex(result.stdout, r"60.0 MiB .*\+0x")

    def test_unchanged_binary_needs_no_build_id(self):
        snapshot = capture()
        snapshot["modules"][0]["build_id"] = ""
        self.assert_ranked(snapshot)

    def test_stacks_that_lead_nowhere(self):
        stacks = [], ["0x0"], ["0xffffffffffffffff"]
        snapshot = capture() | {"sites": [site(s, 1, 3 - i) for i, s in enumerate(stacks)]}
        output = self.report(self.save(snapshot)).stdout
        self.assertRegex(output, r"\(no stack\).*\n.* 0x0 .*\n.* 0xfffffffffffffffe ")

    def test_growth_matches_lines_across_runs_and_orders_by_time(self):
        before = capture(holdings=HOLDINGS | {"vector": (1, 1), "record": (2.5, 62)})
        before["sites"].pop()
        before["rss"]["total"] -= 8 * MIB
        between, after = capture(holdings=HOLDINGS | {"vector": (4, 4)}), capture()
        files = [
            self.save(snapshot | {"time_ms": time}, f"heap.{time}")
            for snapshot, time in [(before, 1000), (between, 2000), (after, 86_403_000)]
        ]
        for order in (0, 1, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0):
            output = self.report(*(files[i] for i in order)).stdout
            self.assertIn("Over 3 snapshots and 1 d: RSS +8.0 MiB", output)
            grew, shrank = output.split("What shrank")
            self.assertEqual(
                [row[:3] for row in ROW.findall(grew)],
                [
                    ("+8.0 MiB", "+7.0 MiB", place("vector")),
                    ("+2.0 MiB", "+1.0 MiB", place("compare")),
                ],
            )
            self.assertEqual(
                ROW.findall(shrank), [("-2.0 MiB", "-2.0 MiB", *EXPECTED[0][2:]), *EXPECTED]
            )

    def test_different_processes_get_a_warning(self):
        files = self.save(capture(), "a"), self.save(capture() | {"pid": 1}, "b")
        self.assertIn("different processes", self.report(*files).stderr)

    def test_top(self):
        output = self.report(self.save(capture()), "--top", "2").stdout
        self.assertEqual(ROW.findall(output), EXPECTED[:2])
        self.assertIn("and 3 more", output)

    def test_sites_of_a_10_gib_heap_add_up(self):
        snapshot, choose = capture(), random.Random(1)
        stack = snapshot["sites"][0]["stack"]
        callers = [hex(0x1000 + i) for i in range(5000)]
        snapshot["sites"] = [
            site(stack[:3] + choose.choices(callers, k=20), 0.25, 0.5) for _ in range(20480)
        ]
        page = self.folder / "page.html"
        output = self.report(self.save(snapshot), "--html", page).stdout
        self.assertEqual(ROW.findall(output), [("10.0 GiB", "5.0 GiB", *EXPECTED[0][2:])])
        self.assertLess(page.stat().st_size, MIB)


class VerdictTest(Case):
    def test_each_verdict(self):
        snapshot = capture()
        for parts, rss, anonymous, verdict in [
            ((90, 5, 2, 2, 1), 104, 101, rf"Mostly live: 90.0 MiB .*\(90%\).*{place('vector')}"),
            ((5, 90, 2, 2, 1), 104, 101, r"Mostly fragmentation: .*\n.*pool or a private heap"),
            (
                (35, 0, 30, 34, 1),
                104,
                101,
                r"Mostly free: 64.0 .*30% is cached and 34% ret.*\n.*trim",
            ),
            ((40, 30, 29, 0, 1), 104, 101, "Mixed, but more live than"),
            ((0, 0, 0, 0, 1), 4, 2, "Mostly metadata"),
            ((9, 0, 0, 0, 1), 500, 490, "Mostly outside the heap: .*\n.*own mappings"),
            ((9, 0, 0, 0, 1), 500, 12, "Mostly outside the heap: .*\n.*mapped files"),
            ((0, 0, 0, 0, 0), 0, 0, "Empty"),
        ]:
            with self.subTest(verdict):
                names = "live", "pinned", "cached", "returnable", "metadata"
                snapshot["resident"] = {name: parts[i] * MIB for i, name in enumerate(names)}
                snapshot["rss"] = {"total": rss * MIB, "anonymous": anonymous * MIB}
                output = self.report(self.save(snapshot)).stdout
                self.assertRegex(output, "^" + verdict)
                self.assertNotIn("nan", output)
