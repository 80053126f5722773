"""tarn run, from a tree that has been moved, with a stand-in for the library."""

import os
import shutil
import signal
import struct
import subprocess

from support import PROBE, TARN, Case, run

LOADED = "grep -q libtarn-malloc /proc/self/maps"


class RunTest(Case):
    def setUp(self):
        super().setUp()
        self.install("tree")

    def install(self, name, bin_to_lib=os.environ["BIN_TO_LIB"]):
        self.tarn = self.folder / name / "usr/bin/tarn"
        self.library = (self.tarn.parent / bin_to_lib / "libtarn-malloc.so").resolve()
        for source, target in (TARN, self.tarn), (PROBE, self.library):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)

    def launch(self, *arguments, **variables):
        environment = {**os.environ, "TMPDIR": str(self.folder), **variables}
        return run(self.tarn, "run", *arguments, env=environment, cwd=self.folder)

    def variable(self, name, *flags, **variables):
        result = self.launch(*flags, "--", "printenv", name, **variables)
        self.assertEqual(result.stderr, "")
        return result.stdout.removesuffix("\n")

    def program(self, content, mode=0o755):
        path = self.folder / "program"
        path.write_bytes(content)
        path.chmod(mode)
        return path

    def test_arguments_pass_untouched_with_or_without_the_dashes(self):
        for dashes in ["--"], []:
            result = self.launch(*dashes, "printf", "[%s]", "--stats", "", "a b", "--", "$x")
            self.assertEqual((result.stdout, result.stderr), ("[--stats][][a b][--][$x]", ""))

    def test_status_and_signals_are_the_programs_own(self):
        self.assertEqual(self.launch("sh", "-c", "exit 42").returncode, 42)
        command = [self.tarn, "run", "sh", "-c", "echo $$; read line"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            self.assertEqual(int(process.stdout.readline()), process.pid)
            process.terminate()
            self.assertEqual(process.wait(), -signal.SIGTERM)

    def test_library_reaches_children_wherever_the_tree_is(self):
        for name in "plain", "with space", "with:colon", "with$LIB":
            with self.subTest(name):
                self.install(name, "../lib")
                result = self.launch("sh", "-c", f"cd / && {LOADED} && realpath $LD_PRELOAD")
                self.assertEqual((result.stdout, result.stderr), (f"{self.library}\n", ""))
                self.assertIn("/libtarn-malloc.so", self.variable("LD_PRELOAD"))

    def test_command_may_be_a_link(self):
        (self.folder / "link").symlink_to(self.tarn)
        self.assertEqual(run(self.folder / "link", "run", *LOADED.split()).returncode, 0)

    def test_link_folder_that_others_can_change_is_refused(self):
        self.install("with space")
        links = self.folder / f"tarn-{os.geteuid()}"
        links.mkdir()
        links.chmod(0o777)
        self.assert_fails(self.launch("true"), 125, "only you can change")

    def test_users_variables_are_kept(self):
        preload = self.variable("LD_PRELOAD", LD_PRELOAD="libm.so.6")
        self.assertEqual(preload, f"{self.library}:libm.so.6")
        flags = "--stats", "--options", "b=2,c=3", "--debug"
        options = self.variable("TARN_OPTIONS", *flags, TARN_OPTIONS="a=1")
        self.assertEqual(options, "a=1,stats=1,b=2,c=3,debug=1")

    def test_profile_path_is_absolute_and_escaped(self):
        options = self.variable("TARN_OPTIONS", "--profile", r"a,b\c", "--profile-every", "5")
        self.assertEqual(options, rf"profile={self.folder}/a\,b\\c,profile_every=5")

    def test_signal_spellings(self):
        usr2, realtime = int(signal.SIGUSR2), signal.SIGRTMIN + 2
        for name, number in ("USR2", usr2), ("sigusr2", usr2), (usr2, usr2), ("RTMIN+2", realtime):
            options = self.variable("TARN_OPTIONS", "--profile=p", f"--profile-signal={name}")
            self.assertTrue(options.endswith(f",profile_signal={number}"), options)

    def test_only_a_run_with_its_own_profile_is_a_first_process(self):
        script = "sh", "-c", "echo $TARN_PROFILE_PID $$"
        for flag in "--profile=p", "--options=profile=/p", "--options=a=1,profile=/p":
            first, own = self.launch(flag, *script, TARN_PROFILE_PID="1").stdout.split()
            self.assertEqual(first, own, flag)
        outer = {"TARN_PROFILE_PID": "1", "TARN_OPTIONS": "profile=/p"}
        self.assertEqual(self.variable("TARN_PROFILE_PID", "--stats", **outer), "1")

    def test_bad_flags_stop_the_run(self):
        for flags, message in [
            ("--frob", "unknown option --frob"),
            ("-xy", "unknown option -x"),
            ("--profile=absent/p", "No such file or directory"),
            ("--profile=tree", "does not name a regular file"),
            ("--profile-every=1", "need --profile"),
            ("--profile=p --profile-every=0", "whole number"),
            ("--profile=p --profile-every=1.5", "whole number"),
            ("--profile=p --profile-signal=KILL", "not a signal that"),
            ("--profile=p --profile-signal=11", "not a signal that"),
            ("--profile=p --profile-signal=RTMIN+99", "not a signal that"),
            ("--profile --", "--profile needs a value before --"),
            ("--profile --debug", "--profile needs a value before --debug"),
            ("--options=a=\\ --stats", "lone backslash"),
        ]:
            with self.subTest(flags):
                self.assert_fails(self.launch(*flags.split(), "echo", "ran"), 125, message)
        self.assert_fails(self.launch("--stats"), 125, "needs a program")
        self.assert_fails(self.launch("--profile"), 125, "--profile needs a value")

    def test_what_is_missing_is_named(self):
        self.assert_fails(self.launch("absent-program"), 127, "absent-program: program not found")
        self.assert_fails(self.launch("./absent"), 127, "./absent: program not found")
        self.assert_fails(self.launch(self.program(b"#!/absent\n")), 127, "interpreter")
        self.assert_fails(self.launch(self.program(b"", 0o644)), 126, "Permission denied")
        self.library.unlink()
        self.assert_fails(self.launch("true"), 125, "libtarn-malloc.so")

    def test_script_gets_no_warning(self):
        result = self.launch(self.program(f"#!/bin/sh\n{LOADED}\n".encode()))
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_static_program_runs_with_a_warning(self):
        for flag in "-static", "-static-pie":
            source = "int main(void) { return 7; }"
            run("gcc", flag, "-xc", "-", "-o", self.folder / "static", input=source, check=True)
            self.assert_fails(self.launch("static", PATH=f"/absent:{self.folder}"), 7, "statically")

    def test_other_architecture(self):
        header = b"\x7fELF\x01\x01\x01".ljust(16, b"\0") + struct.pack("<HHI", 2, 75, 1)  # a VAX
        result = self.launch(self.program(header.ljust(52, b"\0")))
        self.assertIn("another architecture", result.stderr)

    def test_program_that_changes_group(self):
        groups = {1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getgid()}
        if not groups:
            self.skipTest("needs a second group")
        program = shutil.copy(shutil.which("true"), self.folder)
        os.chown(program, -1, groups.pop())
        os.chmod(program, 0o2755)
        self.assertIn("setuid, setgid", self.launch(program).stderr)
