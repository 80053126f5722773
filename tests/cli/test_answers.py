"""Real programs on which the first sentence of a report is easy to get wrong."""

import os
import sys

from support import HERE, MIB, SUSPECTS, ProfileCase, place, pprof, run


def line(comment):
    return place(comment, "suspects.cpp")


class AnswerCase(ProfileCase):
    def assert_blames(self, found, kind, label):
        verdict = found["verdicts"][0]
        self.assertEqual((verdict["kind"], verdict["line"]["label"]), (kind, label), verdict)
        self.assertIn(label, verdict["finding"])

    def series(self):
        """As a shell expands `heap heap.[0-9]*`."""
        return self.findings(self.file, *sorted(self.folder.glob("heap.[0-9]*")))


class LineTest(AnswerCase):
    def test_a_reservation_that_is_never_touched_is_not_blamed(self):
        self.suspect("reserve")
        found = self.findings(self.file)
        self.assert_blames(found, "live", line("leak"))
        (spare,) = (row for row in found["lines"] if row["allocated"] >= 256 * MIB)
        self.assertEqual((spare["label"], spare["mostly_untouched"]), (line("reservation"), True))
        self.assertLess(spare["live"], 5 * MIB)

    def test_the_instances_of_a_template_are_one_line(self):
        self.suspect("template")
        found = self.findings(self.file)
        self.assert_blames(found, "live", line("template"))
        first, second = found["lines"][:2]
        self.assertEqual((first["function"], second["label"]), ("store<>::fill", line("leak")))
        self.assertAlmostEqual(first["live"] / MIB, 73, delta=5)

    def test_survivors_keep_their_size_in_a_span_that_is_cut_again(self):
        for old, new in (64, 576), (1728, 64), (32, 240):
            with self.subTest(old=old, new=new):
                self.suspect("thinning", old, new, 40, flags=["--profile-sample=4K"])
                found = self.findings(self.file, "--at=last")
                self.assert_blames(found, "live", line("leak"))
                rows = {row["label"]: row for row in found["lines"]}
                classes = {row["size"]: row for row in found["classes"]}
                for name, size, mib in ("survivors", old, 0.8), ("leak", new, 40):
                    self.assertAlmostEqual(classes[size]["live"] / MIB, mib, delta=0.1)
                    self.assertLess(classes[size]["cached"], MIB / 4)
                    self.assertAlmostEqual(rows[line(name)]["live"] / MIB, mib, delta=0.1)
                    self.assertAlmostEqual(rows[line(name)]["allocated"] / MIB, mib, delta=0.1)

    def test_a_line_that_fills_the_holes_between_survivors_is_not_blamed_for_them(self):
        self.suspect("thinning", 1024, 16, 8, flags=["--profile-sample=4K"])
        found = self.findings(self.file, "--at=last")
        self.assert_blames(found, "fragmentation", line("survivors"))
        (dense,) = (row for row in found["lines"] if row["label"] == line("leak"))
        self.assertLess(dense["resident"] - dense["live"], MIB)

    def test_files_with_one_base_name_stay_apart(self):
        (self.folder / "main.c").write_text("void net(void), db(void); int main() { net(); db(); }")
        for flags in [], [f"-ffile-prefix-map={self.folder}=."]:
            for name, size in ("net", 30), ("db", 20):
                (self.folder / name).mkdir(exist_ok=True)
                (self.folder / name / "util.c").write_text(
                    "#include <stdlib.h>\n#include <string.h>\n"
                    f"static void fill(void) {{ memset(malloc({size} << 20), 1, {size} << 20); }}\n"
                    f"void {name}(void) {{ fill(); }}\n"
                )
                run("gcc", "-g", *flags, "-c", "util.c", cwd=self.folder / name, check=True)
            run("gcc", "-g", "main.c", "net/util.o", "db/util.o", cwd=self.folder, check=True)
            self.serve(program=self.folder / "a.out")
            found = self.findings(self.file)
            self.assert_blames(found, "live", "net/util.c:3")
            self.assertEqual(
                [(row["label"], row["allocated"] // MIB) for row in found["lines"][:2]],
                [("net/util.c:3", 30), ("db/util.c:3", 20)],
            )

    def test_a_leak_in_a_named_owner_gives_the_owner_and_the_line(self):
        for face, *flags in ["pool"], ["pool", "shared"], ["multipool"], ["arena"], ["heap"]:
            with self.subTest(face):
                self.serve(face, *flags, program=os.environ["OWNERS"])
                found = self.findings(self.file)
                self.assert_blames(found, "live", place(face, "owners.c"))
                owner = f'{face.removeprefix("multi")} "nodes"'
                self.assertIn(owner, found["verdicts"][0]["finding"])
                first = found["lines"][0]
                self.assertAlmostEqual(first["live"], 40 * MIB, delta=3 * first["error"])
                self.assertLess(first["error"], 4 * MIB)

    def test_a_deep_stack_has_its_true_root_or_is_marked(self):
        for depth, root, truncated in (200, "main", False), (1000, "descend", True):
            self.suspect("deep", depth)
            stack = max(self.findings(self.file)["stacks"], key=lambda row: row["resident"])
            own = [at["function"] for at in stack["frames"] if "suspects.cpp" in at["place"]]
            self.assertEqual((own[-1], stack["truncated"]), (root, truncated))

    def test_a_program_without_lines_is_blamed_by_function(self):
        program = self.folder / "stripped"
        run("objcopy", "--strip-debug", SUSPECTS, program, check=True)
        self.serve("reserve", program=program)
        self.assertRegex(self.report(self.file).stdout, r"^Mostly live.* leak \(stripped\+0x\w+\)")

    def test_rust_is_demangled_and_its_library_is_skipped(self):
        program = self.folder / "leak"
        for flags in ["-g"], ["-g", "-O", "-Csymbol-mangling-version=v0"], []:
            with self.subTest(flags):
                run("rustc", *flags, HERE / "leak.rs", "-o", program, check=True)
                self.serve(program=program)
                first, second = self.findings(self.file)["lines"][:2]
                self.assertRegex(first["function"], r"^<?leak::store::Log<\w+>>?::remember$")
                self.assertEqual(second["function"], "leak::main")
                if flags:
                    self.assertEqual(first["label"], place("vector", "leak.rs"))
                    self.assertEqual(second["label"], place("map", "leak.rs"))

    def test_python_is_told_how_to_show_its_objects(self):
        script = "kept = [str(number) for number in range(3000000)]"
        self.serve("-c", script, program=sys.executable)
        verdict = self.findings(self.file)["verdicts"][0]
        self.assertEqual(verdict["kind"], "outside")
        self.assertIn("PYTHONMALLOC=malloc", verdict["advice"])
        self.serve("PYTHONMALLOC=malloc", sys.executable, "-c", script, program="env")
        self.assertEqual(self.findings(self.file)["verdicts"][0]["kind"], "live")

    def test_pprof_names_the_functions_of_a_stripped_redis(self):
        options = "--port", "0", "--unixsocket", self.folder / "socket", "--save", ""
        process = self.start(*options, "--enable-debug-command", "yes", program="redis-server")
        while b"ready to accept" not in (said := process.stdout.readline()).lower():
            self.assertTrue(said)
        commands = "debug populate 100000\nshutdown\n"
        run("redis-cli", "-s", self.folder / "socket", input=commands, check=True)
        self.finish(process)
        output = self.report(self.file, "--pprof", self.folder / "export").stdout
        self.assertRegex(output, r"^Mostly live.* from z\w*alloc\w* \(redis")
        self.assertRegex(pprof(self.folder / "export", "-top"), r"cum%\n.* z\w*alloc\w*\n")


class GrowthTest(AnswerCase):
    def test_a_map_that_is_freed_at_exit_grew(self):
        self.suspect("map")
        for found in self.series(), self.findings(self.file):
            self.assert_blames(found, "growing", line("map"))
            (grew,) = found["growth"]["grew"]
            self.assertEqual((grew["trend"], found["growth"]["shrank"]), ("steady", []))
            self.assertAlmostEqual(grew["resident"] / MIB, 24, delta=2)
            self.assertEqual(found["lines"][0]["label"], line("map"))

    def test_a_python_list_that_is_freed_at_exit_grew(self):
        script = """if True:
            import ctypes, time
            kept = []
            for round in range(5):
                kept.extend(b"x" * (1000 + round) for _ in range(8000))
                ctypes.CDLL(None).tarn_profile_write(None)
                time.sleep(0.002)"""
        self.serve("-c", script, program=sys.executable)
        found = self.series()
        self.assertEqual(found["verdicts"][0]["kind"], "growing")
        self.assertAlmostEqual(found["growth"]["grew"][0]["resident"] / MIB, 34, delta=5)

    def test_noise_is_not_growth(self):
        self.suspect("constant", 0, 256)
        found = self.series()
        self.assertEqual((found["growth"]["grew"], found["growth"]["shrank"]), ([], []))
        self.assertIn("too small to tell", found["verdicts"][0]["finding"])
        for row in found["lines"][:8]:
            self.assertGreater(row["error"], 0)
            self.assertAlmostEqual(row["live"], 8 * MIB, delta=3 * row["error"])

    def test_a_small_leak_is_found_among_constant_lines(self):
        self.suspect("constant", 1000000, 1000)
        found = self.series()
        self.assert_blames(found, "growing", line("leak"))
        self.assertEqual(len(found["growth"]["grew"]), 1)

    def test_denser_sampling_finds_a_small_leak_in_the_class_of_the_constant_lines(self):
        self.suspect("constant", 1000000, 256)
        self.assertLessEqual(
            {row["label"] for row in self.series()["growth"]["grew"]}, {line("leak")}
        )
        self.suspect("constant", 1000000, 256, flags=["--profile-sample=4K"])
        found = self.series()
        self.assert_blames(found, "growing", line("leak"))
        self.assertEqual(len(found["growth"]["grew"]), 1)

    def test_a_leak_comes_before_a_full_cache_and_a_spike_is_no_growth(self):
        self.suspect("server")
        found = self.findings(self.file)
        self.assert_blames(found, "growing", line("leak"))
        trends = [(row["label"], row["trend"]) for row in found["growth"]["grew"]]
        self.assertEqual(trends, [(line("leak"), "steady"), (line("cache"), "levelled")])
        self.assertEqual([row["label"] for row in found["growth"]["shrank"]], [line("backlog")])
        grew, shrank = self.report(self.file).stdout.split("What shrank")
        self.assertNotIn(line("backlog"), grew[grew.index("What grew") :])
        self.assertIn(line("backlog"), shrank)


class PeakTest(AnswerCase):
    def heap(self, found):
        return found["snapshots"][found["focus"]]["live"] / MIB

    def test_a_process_that_has_shrunk_is_reported_at_its_peak(self):
        for size in 256, MIB, 182 * MIB:
            with self.subTest(size):
                self.suspect("spike", size)
                found = self.findings(self.file)
                self.assert_blames(found, "live", line("peak"))
                self.assertEqual(found["verdicts"][0]["headline"], "Mostly live at the peak")
                self.assertAlmostEqual(self.heap(found), 182, delta=20)
                self.assertLess(self.heap(self.findings(self.file, "--at=last")), 1)

    def test_a_process_that_never_exits_leaves_a_peak(self):
        self.suspect("killed")
        self.assertEqual(self.names(), ["heap.peak"])
        found = self.findings(self.file)
        self.assert_blames(found, "live", line("leak"))
        self.assertGreater(self.heap(found), 60)

    def test_the_peak_can_be_turned_off(self):
        self.suspect("spike", MIB, flags=["--options=profile_peak=off"])
        self.assertEqual(self.names(), ["heap"])

    def test_a_peak_is_written_from_a_small_stack(self):
        self.suspect("fiber")
        self.assertGreater(self.load(".peak")["resident"]["live"], 160 * MIB)

    def test_a_peak_waits_for_no_thread_that_is_in_the_loader(self):
        self.suspect("loader")
        self.assert_blames(self.findings(self.file), "live", line("peak"))

    def test_a_refusal_leaves_a_snapshot(self):
        for space, flags in (0, ["--options=limit=64M"]), (160 * MIB, []):
            with self.subTest(space):
                self.suspect("exhaust", space, flags=flags)
                found = self.findings(self.file)
                self.assert_blames(found, "live", line("exhausts"))
                self.assertEqual(found["snapshots"][found["focus"]]["reason"], "refusal")
                self.assertEqual(found["verdicts"][1]["kind"], "refused")
