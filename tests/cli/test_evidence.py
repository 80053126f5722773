"""Which snapshots are written and kept, and how a report finds its way among them."""

import json
import os
import signal
import time

from support import LIBRARY, PATIENCE_SECONDS, SERVER, SUSPECTS, TARN, ProfileCase, run


class FilesTest(ProfileCase):
    def commands(self):
        return {
            path.name: json.loads(path.read_text())["command"][-1] for path in self.folder.iterdir()
        }

    def test_a_restart_keeps_the_earlier_run_and_the_report_takes_the_latest(self):
        self.serve("snapshot", "hold=2", "snapshot", "first")
        self.serve("snapshot", "second")
        earlier = dict.fromkeys(["heap.old1", "heap.old1.1", "heap.old1.2"], "first")
        self.assertEqual(self.commands(), earlier | {"heap": "second", "heap.1": "second"})
        for operands in [self.file], [self.folder], [self.folder / "he"], [*self.folder.iterdir()]:
            found = self.findings(*operands)
            (other,) = found["other_processes"]
            self.assertEqual((found["command"][-6:], len(found["snapshots"])), ("second", 2))
        for operands in [f"{self.file}.old1"], [self.folder, "--pid", str(other["pid"])]:
            self.assertEqual(len(self.findings(*operands)["snapshots"]), 3)
        self.assert_fails(
            run(TARN, "report", self.folder, "--pid=1"), 1, "no snapshot is of process 1"
        )

    def test_a_crash_loop_keeps_the_long_run_and_the_latest(self):
        self.serve("short")
        self.serve("snapshot", "snapshot", "long")
        for number in range(8):
            self.serve(str(number), flags=["--profile-keep=3"])
        self.assertCountEqual(self.commands().values(), ["long"] * 3 + ["5", "6", "7"])

    def test_files_of_the_users_are_never_lost(self):
        for name in "heap", "heap.bak", "heap.old1", "heap.01":
            (self.folder / name).write_text(name)
        for _ in range(4):
            self.serve(flags=["--profile-keep=1"])
        texts = [path.read_text() for path in self.folder.iterdir()]
        kept = [text for text in texts if text.startswith("heap")]
        self.assertCountEqual(kept, ["heap", "heap.bak", "heap.old1", "heap.01"])

    def test_a_long_series_keeps_its_start_its_end_and_an_even_spread(self):
        self.suspect("snapshots", 100, flags=["--profile-keep=8"])
        numbers = sorted(int(path.suffix[1:]) for path in self.folder.glob("heap.*"))
        self.assertEqual(numbers, [1, 33, 65, 97, 98, 99, 100])

    def test_processes_side_by_side_lose_nothing(self):
        environment = {"LD_PRELOAD": str(LIBRARY), "TARN_OPTIONS": f"profile={self.file}"}
        process = self.start("snapshot", "rest", "snapshot", "outer")
        process.stdout.readline()
        run(SERVER, "snapshot", "snapshot", "inner", env=environment, check=True)
        self.finish(process)
        self.assertCountEqual(self.commands().values(), ["outer", "inner"] * 3)

    def test_the_report_is_of_the_daemon_and_not_its_launcher(self):
        socket = self.folder / "socket"
        options = "--port", "0", "--unixsocket", socket, "--pidfile", self.folder / "pid"
        self.serve(*options, "--save", "", "--daemonize", "yes", program="redis-server")
        self.addCleanup(run, "redis-cli", "-s", socket, "shutdown")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while run("redis-cli", "-s", socket, "ping").returncode and time.monotonic() < deadline:
            time.sleep(0.01)
        daemon = int((self.folder / "pid").read_text())
        run("redis-cli", "-s", socket, "shutdown", check=True)
        self.load(f".pid{daemon}")
        self.assertEqual(self.findings(self.file)["pid"], daemon)

    def test_a_damaged_file_in_a_folder_is_named_and_passed_over(self):
        self.serve("snapshot")
        os.truncate(f"{self.file}.1", 100)
        (self.folder / "notes.txt").write_text("not a snapshot")
        (warning,) = self.findings(self.folder)["warnings"]
        self.assertIn("heap.1 is truncated", warning)

    def test_the_signal_interrupts_no_call(self):
        process = self.start("poll", flags=["--profile-signal=USR2"], program=SUSPECTS)
        process.stdout.readline()
        for number in range(1, 6):
            process.send_signal(signal.SIGUSR2)
            self.assertEqual(self.load(f".{number}")["reason"], "signal")
        self.finish(process)
