"""Each misuse of each face stops the program, with the right signal and words."""

import signal
import unittest

from support import FACES, LIBRARY, OWNED, SUBJECT, Case, execute, has_guard_regions, line, run

POOLS = ["pool", "multipool", "arena"]


class Damage(Case):
    def test_correct_use_is_silent(self):
        for face in FACES:
            for options in ("leaks=off", "leaks=off,guard_pages=1"):
                done = run("correct", face, options)
                self.assertEqual((face, done.returncode, done.stderr), (face, 0, ""))

    def test_nothing_is_checked_unless_asked(self):
        done = execute([SUBJECT, "write_after_free", "pool"], LD_PRELOAD=LIBRARY)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_overflow(self):
        words = "buffer overflow: .* at offset 48, past the end of a block of 48 bytes"
        for scenario in ("overflow", "overflow_kept", "overflow_checked"):
            self.stops(scenario, FACES, words)
        self.stops("overflow_resized", ["malloc", "heap"], words)
        self.stops("closed_stderr", ["malloc"], words)

    def test_a_long_overflow_is_blamed_on_its_origin(self):
        done = run("overrun", symbols=False)
        self.assertRegex(done.stderr, rf"\Atarn: buffer overflow.*\n  the block is {done.stdout},")

    def test_underflow(self):
        self.stops("underflow", FACES, "buffer underflow: .* at offset -1, before the start")

    def test_write_after_free(self):
        words = "write after free: .* at offset 5, inside a freed block of 48 bytes"
        self.stops("write_after_free", FACES, words)
        self.stops("write_and_churn", FACES, words, "quarantine=64K")
        self.stops("write_after_realloc", ["malloc", "heap"], "write after free")
        self.stops("write_after_destroy", [*OWNED, "used_heap"], "write after free: .*destruction")

    def test_the_quarantine_has_a_size(self):
        self.assertEqual(run("write_after_free", options="quarantine=0").returncode, 0)

    def test_write_after_reset(self):
        self.stops("write_after_reset", ["arena"], 'write after reset: .*arena "first"')
        self.stops("write_after_rewind", ["arena"], "write after reset: .*offset 3.*rewind")


class BadFrees(Case):
    def test_double_free(self):
        for options in ("", "guard_pages=1"):
            self.stops("double_free", FACES, "double free: .* already freed", options)
        self.stops("realloc_after_free", ["malloc", "heap"], "use after free: .* given to realloc")

    def test_invalid_pointers(self):
        self.stops("interior", FACES, "invalid pointer: .* interior pointer, at offset 16")
        self.stops("foreign", FACES, "invalid pointer: .* foreign")
        self.stops("wild", FACES, "invalid pointer: .* foreign")

    def test_wrong_size(self):
        sized = [face for face in FACES if face != "pool"]
        self.stops("wrong_size", sized, "wrong size: .* has 48 bytes, but .* was told 47")
        self.stops("delete_as_base", ["new"], "wrong size: .* but delete was told")

    def test_wrong_pool(self):
        for face in POOLS:
            words = f'wrong pool: .* came from {face} "first", but was given to'
            self.stops("wrong_pool", [face], f'{words} {face} "second"')
            self.stops("to_free", [face], f"{words} free")
        self.stops("to_pool", ["malloc", "heap", "arena"], 'wrong pool: .* given to pool "first"')

    def test_mismatched_free(self):
        for scenario, face, source, taker in [
            ("to_free", "new", "new", "free"),
            ("to_free", "new[]", r"new\[\]", "free"),
            ("to_delete", "new[]", r"new\[\]", "delete"),
            ("to_delete", "malloc", "malloc", "delete"),
            ("to_delete[]", "new", "new", r"delete\[\]"),
            ("array_to_delete", "new", r"new\[\]", "delete"),
            ("array_to_delete", "used_heap", r"new\[\]", "delete"),
            ("array_to_free", "new", r"new\[\]", "free"),
        ]:
            words = f"mismatched free: .* came from {source}, but was given to {taker}\n"
            self.stops(scenario, [face], words)


class GuardPages(Case):
    def faults(self, scenario, faces, words):
        self.stops(scenario, faces, words, "guard_pages=1", signal.SIGSEGV)

    def test_bad_reads_fault(self):
        unpadded = [face for face in FACES if face != "aligned"]
        self.faults("read_past_end", unpadded, "buffer overflow: .* read or written, at offset 48")
        self.faults("read_after_free", FACES, "use after free")
        self.faults("read_after_reset", ["arena"], "use after reset")

    def test_guard_bytes_cover_the_rest(self):
        self.stops("underflow", FACES, "buffer underflow", "guard_pages=1")
        self.stops("overflow", ["aligned"], "buffer overflow", "guard_pages=1")

    def test_the_access_is_named(self):
        said = run("read_past_end", options="guard_pages=1").stderr
        self.assertRegex(said, rf"accessed at:\n.*read_at.*{line('reads')}\n")

    @unittest.skipUnless(has_guard_regions(), "the kernel is older than 6.13")
    def test_do_not_run_out(self):
        self.faults("read_past_one_of_many", ["malloc"], "buffer overflow")

    def test_work_without_guard_regions_until_they_run_out(self):
        self.faults("old_kernel", ["read_past_end"], "buffer overflow")
        self.faults("old_kernel", ["read_after_free"], "use after free")
        done = run("old_kernel", "read_past_one_of_many", "guard_pages,leaks=off")
        self.assertRegex(done.stderr, r"\Atarn: guard pages have run out.*\n\Z")
        self.assertEqual(done.returncode, 0)

    def test_work_in_locked_memory(self):
        self.faults("read_locked", ["malloc"], "use after free")

    def test_the_programs_handler_keeps_working(self):
        self.check_own_handler("guard_pages,leaks=off")

    def test_other_faults_are_left_alone(self):
        done = run("read_null", options="guard_pages=1")
        self.assertEqual((done.returncode, done.stderr), (-signal.SIGSEGV, ""))


class Reports(Case):
    def test_name_functions_and_lines(self):
        frames = r"(    .*\n)*?"
        for face in ("malloc", "new", *OWNED):
            self.assertRegex(
                run("double_free", face).stderr,
                rf"allocation number \d+\n  allocated at:\n{frames}    .*take.* at .*"
                rf"{line('allocates')}\n{frames}    main at .*\n"
                rf"  freed at:\n{frames}    .*give.* at .*{line('frees')}\n",
            )

    def test_start_at_the_programs_own_frame(self):
        self.assertRegex(run("overflow", "new").stderr, r"allocated at:\n    .*take_from_face")

    def test_say_when_damage_was_found_only_at_exit(self):
        self.stops("overflow_kept", ["malloc"], r".*\n  found at exit\n\Z")
        self.stops("overflow_checked", ["malloc"], ".*\n  found at:\n")

    def test_name_the_reset(self):
        said = run("write_after_reset", "arena").stderr
        self.assertRegex(said, rf"reset at:\n.*{line('resets')}\n")

    def test_give_offsets_without_addr2line(self):
        said = run("overflow", symbols=False).stderr
        self.assertRegex(said, r"allocated at:\n    /.*debug_subject\+0x[0-9a-f]+\n")

    def test_the_macro_needs_no_symbols(self):
        self.stops("noted", FACES, f"buffer overflow.*allocated at [^\n]*{line('notes')}:\n")


class SignalHandlers(Case):
    def test_exit_ends_the_program_without_reports(self):
        for face in ("malloc", "threads"):
            done = run("exit_in_handler", face, "stats=1,profile=/nonexistent/heap")
            self.assertRegex(done.stderr, r"\A.*debug mode is on\ntarn: no report at exit.*\n\Z")
            self.assertEqual(done.returncode, 7)

    def test_a_lone_thread_does_not_wait_for_itself(self):
        self.stops("free_in_handler", ["malloc"], "a signal handler has called the allocator")


class Numbers(Case):
    def second_of_three(self, face):
        first, failed = run("allocate_three", face, "leaks=off").stdout.split()
        self.assertEqual(failed, "000")
        return int(first) + 1

    def test_one_allocation_fails(self):
        for face in FACES:
            done = run("allocate_three", face, f"leaks=off,fail_at={self.second_of_three(face)}")
            self.assertEqual((face, done.stdout.split()[1]), (face, "010"))

    def test_one_allocation_traps(self):
        number = self.second_of_three("pool")
        words = f"stopping at allocation number {number}, of 48 bytes"
        self.stops("allocate_three", ["pool"], words, f"break_at={number}", signal.SIGTRAP)

    def test_bad_values_are_refused(self):
        for option in ("fail_at=-1", "break_at=1x", "leak_status=256", "leaks=some"):
            self.assertIn("ignoring bad value", run("correct", options=option).stderr)
