"""tarn top, snapshot, metrics, trim and set."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

from support import MIB, PATIENCE_SECONDS, TARN, Case, eventually, place, run, status


class Commands(Case):
    def test_an_unmodified_program_answers_and_writes_nothing(self):
        shell = ["sh", "-c", "echo; read -r line || true"]
        service = self.start("", [TARN, "run", "--control", "--profile-sample=4K", "--", *shell])
        self.assertEqual(json.loads(self.tarn("snapshot", service.pid, "-"))["command"], shell)
        self.assertEqual(service.finish(), (0, ""))
        self.assertEqual(os.listdir(self.folder), [])

    def test_a_snapshot_names_the_line_also_beside_sampled_guards(self):
        for options in ("control", "control,guard_sample=100"):
            service, file = self.start(options), self.folder / "saved"
            service.tell("hold 64")
            self.tarn("snapshot", service.pid, file)
            self.assertRegex(self.tarn("report", file), rf"Mostly live.*{place('hold')}")

    def test_the_debug_mode_answers_too(self):
        service = self.start("control,debug,leaks=off")
        service.tell("hold 2")
        self.assertGreater(self.metrics(service.pid)["tarn_allocated_bytes"], 2 * MIB)
        self.assertEqual(service.finish(), (0, ""))

    def test_trim_gives_memory_back(self):
        service = self.start("control,retain=1G")
        service.tell("spike 64")
        self.assertGreater(status(service.pid, "RssAnon") * 1024, 60 * MIB)
        self.assertRegex(self.tarn("trim", service.pid), r"gave back \d\d\.\d MiB")
        self.assertLess(status(service.pid, "RssAnon") * 1024, 16 * MIB)

    def test_set_changes_all_or_nothing(self):
        pid = self.start().pid
        self.tarn("set", pid, "limit=1G", "purger")
        self.assert_fails(run(TARN, "set", pid, "limit=2G", "retain=lots"), "'lots' for retain")
        self.assert_fails(run(TARN, "set", pid, "limit=2G", "debug=1"), "debug cannot change")
        self.assertEqual(self.metrics(pid)["tarn_limit_bytes"], 1 << 30)

    def test_set_refuses_a_limit_that_is_already_passed(self):
        service = self.start()
        service.tell("hold 16")
        self.assert_fails(run(TARN, "set", service.pid, "limit=8M"), "fail its next allocations")
        self.assertNotIn("tarn_limit_bytes", self.metrics(service.pid))

    def test_bad_operands_are_named(self):
        self.assert_fails(run(TARN, "top"), "needs the id of a process", 2)
        self.assert_fails(run(TARN, "trim", "redis"), "'redis' is not the id", 2)
        self.assert_fails(run(TARN, "snapshot", os.getpid()), "tarn snapshot PID FILE", 2)
        self.assert_fails(run(TARN, "metrics", 2**31 - 1), "there is no process")

    def test_a_process_without_the_option_gets_advice(self):
        self.assert_fails(run(TARN, "top", self.start("").pid), "tarn run --control")


class Metrics(Case):
    def test_promtool_accepts_any_names(self):
        service = self.start()
        for name in ("nodes", "nodes", 'a"b\\c} 1', "café", "é" * 30, "\udcff\x1b"):
            service.tell(f"owners {name}")
        checked = run("promtool", "check", "metrics", input=self.tarn("metrics", service.pid))
        self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, ""))

        found = self.metrics(service.pid)
        self.assertEqual(found['tarn_owner_live_bytes{kind="pool",name="nodes"}'], 2 * 64000)
        self.assertEqual(found['tarn_owners{kind="arena",name="nodes"}'], 2)
        for label in (r"a\"b\\c} 1", "café", "é" * 23 + "?", "??"):
            self.assertEqual(found[f'tarn_owners{{kind="heap",name="{label}"}}'], 1)

    def test_the_library_gives_the_same_text(self):
        service = self.start()
        service.tell("owners nodes")
        service.tell("metrics own")
        texts = (self.folder / "own").read_text(), self.tarn("metrics", service.pid)
        self.assertEqual(*(re.sub(r"(?m)^(\w+) \d+$", r"\1", text) for text in texts))


class Top(Case):
    def open_top(self, pid):
        self.screen, self.terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        self.addCleanup(os.close, self.terminal)
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal)
        environment = {**os.environ, "TERM": "xterm"}
        top = subprocess.Popen([TARN, "top", str(pid)], env=environment, **streams)
        self.addCleanup(top.wait)
        self.addCleanup(top.kill)
        self.await_text("by growth")
        self.assertFalse(self.echoes())
        return top

    def echoes(self):
        return termios.tcgetattr(self.terminal)[3] & termios.ECHO

    def await_text(self, pattern):
        seen = bytearray()

        def arrived():
            if select.select([self.screen], [], [], 1)[0]:
                seen.extend(os.read(self.screen, MIB))
            return re.search(pattern.encode(), seen)

        eventually(arrived)

    def test_it_prints_once_into_a_pipe(self):
        service = self.start()
        service.tell("hold 64")
        text = self.tarn("top", service.pid)
        self.assertRegex(text, rf"by memory held\n +6\d\.\d MiB .*{place('hold')}  hold")
        self.assertIn("No line has clearly grown", text)
        self.assertNotRegex(text, "[\x1b\f]")

    def test_it_shows_the_callers_of_a_wrapper(self):
        service = self.start()
        service.tell("wrapped 64")
        rows = (
            rf"{place('wrapper')}  wrapper",
            rf" 6\d\.\d MiB    from hold_through_wrapper \({place('major caller')}\), from obey",
            rf" 3\d\.\d MiB    from hold_through_wrapper \({place('minor caller')}\), from obey",
        )
        self.assertRegex(self.tarn("top", service.pid), ".*\n.*".join(rows))
        self.open_top(service.pid)
        self.await_text("(?s)" + ".*".join((*rows, "by growth")))

    def test_a_wrapper_that_holds_little_has_its_main_caller_beside_it(self):
        service = self.start("control,profile_sample=4K")
        service.tell("hold 64")
        service.tell("wrapped 1")
        callers = rf"wrapper, mostly from hold_through_wrapper \({place('major caller')}\)"
        self.assertRegex(self.tarn("top", service.pid), callers)

    def test_it_says_that_the_debug_mode_takes_no_samples(self):
        pid, file = self.start("control,debug,leaks=off").pid, self.folder / "saved"
        self.tarn("snapshot", pid, file)
        for text in self.tarn("top", pid), self.tarn("report", file):
            self.assertIn("The debug mode takes no samples", text)
            self.assertNotIn("No line has clearly grown", text)
        self.assertIn(
            "without --debug", json.loads(self.tarn("report", "--json", file))["warnings"][0]
        )

    def test_a_padded_title_leaves_no_blanks(self):
        service, file = self.start(), self.folder / "saved"
        service.tell("title a b")
        self.tarn("snapshot", service.pid, file)
        for text in self.tarn("top", service.pid), self.tarn("report", file):
            self.assertIn(f"Process {service.pid}: a b\n", text)

    def test_it_shows_what_grows_and_restores_the_terminal(self):
        service = self.start()
        service.tell("hold 64")
        top = self.open_top(service.pid)
        service.tell("leak 48")
        self.await_text(rf"by growth[^+]*\+\d\d\.\d MiB[^\x1b]*{place('leak')}")
        os.write(self.screen, b"q")
        self.assertEqual(top.wait(PATIENCE_SECONDS), 0)
        self.assertTrue(self.echoes())

    def test_a_signal_restores_the_terminal(self):
        top = self.open_top(self.start().pid)
        top.terminate()
        self.assertEqual(top.wait(PATIENCE_SECONDS), -signal.SIGTERM)
        self.assertTrue(self.echoes())

    def test_it_ends_with_the_process(self):
        service = self.start()
        top = self.open_top(service.pid)
        service.finish()
        self.await_text("The process has ended")
        self.assertEqual(top.wait(PATIENCE_SECONDS), 0)
