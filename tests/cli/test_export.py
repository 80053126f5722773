"""The profile in a real pprof, and how files are written."""

import gzip
import os
import resource
import shutil
import subprocess

from support import FIXTURE, SUBJECT, TARN, Case, capture, place, pprof, run


class PprofTest(Case):
    def test_pprof_finds_lines_and_sizes_without_the_binary(self):
        program, profile = shutil.copy(SUBJECT, self.folder), self.folder / "heap.pb.gz"
        self.report(self.save(capture(program)), "--pprof", profile)
        os.remove(program)
        for flags, size, function, comment in [
            ([], "60", "store::remember", "record"),
            (["-sample_index=pinned"], "59.50", "store::remember", "record"),
            (["-sample_index=live"], "8", "store::handle_request", "vector"),
            (["-inuse_space"], "8", "store::handle_request", "vector"),
        ]:
            output = pprof(profile, "-top", "-lines", *flags)
            self.assertRegex(output, rf"cum%\n +{size}MB .* {function} .*{place(comment)}\n")
        self.assertRegex(output, rf" 4MB .* load_index .*{place('loads index')}\n")


class OutputTest(Case):
    def test_failed_write_leaves_the_old_file_and_no_other(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

        output = self.folder / "output"
        output.write_text("old")
        for flag in "--html", "--pprof":
            result = run(TARN, "report", FIXTURE, flag, output, preexec_fn=limit_files)
            self.assert_fails(result, 1, f"cannot write {output}: File too large")
            self.assertEqual((os.listdir(self.folder), output.read_text()), (["output"], "old"))

    def test_snapshot_is_never_overwritten(self):
        snapshot = shutil.copy(FIXTURE, self.folder)
        result = run(TARN, "report", snapshot, "--html", FIXTURE.name, cwd=self.folder)
        self.assert_fails(result, 2, "would overwrite the snapshot")
        self.assert_fails(run(TARN, "report", "--html", snapshot, FIXTURE), 2, "would overwrite")

    def test_links_modes_and_pipes_survive(self):
        target, link = self.folder / "target", self.folder / "link"
        target.touch(0o600)
        link.symlink_to(target)
        command = TARN, "report", FIXTURE, "--html", link, "--pprof", "/dev/stdout"
        output = subprocess.run(command, capture_output=True, check=True).stdout
        self.assertIn(b"inuse_space", gzip.decompress(output[: output.index(b"Mostly")]))
        self.assertTrue(target.read_text().startswith("<!DOCTYPE html>"))
        self.assertEqual(target.stat().st_mode & 0o777, 0o600)

    def test_full_standard_output_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = run(TARN, "report", FIXTURE, stdout=full)
        self.assertIn("No space left", result.stderr)
        self.assertEqual(result.returncode, 1)
