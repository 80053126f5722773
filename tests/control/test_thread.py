"""When the background thread exists, and what a forked child gets."""

import os
import signal
from pathlib import Path

from support import MIB, Case, eventually, socket_names, status


class Thread(Case):
    def test_without_an_option_there_is_no_thread_and_no_socket(self):
        service = self.start("profile=heap,limit=1G")
        service.tell("spike 8")
        self.assertEqual((status(service.pid, "Threads"), socket_names(service.pid)), (1, set()))

    def test_one_thread_serves_everything(self):
        service = self.start("control,purger,profile=heap,profile_every=1,profile_signal=USR2")
        eventually((self.folder / "heap.1").exists)
        service.send_signal(signal.SIGUSR2)
        eventually(lambda: any('"signal"' in f.read_text() for f in self.folder.glob("heap.?")))
        self.metrics(service.pid)
        self.assertEqual(status(service.pid, "Threads"), 2)

    def test_it_comes_and_goes_with_its_options(self):
        service = self.start("")
        self.assertEqual(service.tell("configure control"), 0)
        self.metrics(service.pid)
        self.tarn("set", service.pid, "control=off")
        eventually(lambda: status(service.pid, "Threads") == 1)
        self.assertEqual(socket_names(service.pid), set())
        self.assertEqual(service.tell("configure control"), 0)
        self.metrics(service.pid)

    def test_it_serves_after_main_has_ended_and_ends_with_the_last_thread(self):
        service = self.start()
        service.tell("pthread_exit")
        eventually(lambda: ") Z" in Path(f"/proc/{service.pid}/stat").read_text())
        self.assertGreater(self.metrics(service.pid)["tarn_process_resident_bytes"], 0)
        self.assertEqual(service.finish(), (0, ""))

    def test_the_profiler_can_start_and_move_and_stop(self):
        service = self.start("")
        self.assertEqual(service.tell("configure profile=first,profile_signal=USR2"), 0)
        service.tell("hold 4")
        service.send_signal(signal.SIGUSR2)
        eventually((self.folder / "first.1").exists)
        self.assertIn("service.c:", self.tarn("report", self.folder / "first.1"))
        self.assertEqual(service.tell("configure profile=second,profile_every=1"), 0)
        eventually((self.folder / "second.1").exists)
        self.assertEqual(service.tell("configure profile=none"), 0)
        self.assertEqual(service.finish(), (0, ""))
        self.assertFalse({"first", "second"} & set(os.listdir(self.folder)))


class Fork(Case):
    def test_a_worker_gets_its_own_purger(self):
        service = self.start("purger")
        worker = service.tell("fork")
        service.tell("spike 100")
        self.assertEqual(status(worker, "Threads"), 2)
        eventually(lambda: status(worker, "RssAnon") * 1024 < 16 * MIB)
        self.assertEqual(service.finish(), (0, ""))

    def test_a_worker_gets_its_own_socket_and_not_its_parents(self):
        service = self.start()
        worker = service.tell("fork")
        self.assertEqual(sorted(os.listdir(f"/proc/{worker}/fd")), ["0", "1", "2"])
        service.tell("hold 20")
        self.assertGreater(self.metrics(worker)["tarn_allocated_bytes"], 20 * MIB)
        self.assertLess(self.metrics(service.pid)["tarn_allocated_bytes"], MIB)

    def test_a_worker_that_allocates_little_gets_its_thread_in_time(self):
        service = self.start()
        worker = service.tell("fork")
        eventually(lambda: service.tell("metrics /dev/null") and socket_names(worker))

    def test_a_child_on_its_way_to_exec_stays_alone(self):
        service = self.start("purger,control")
        service.tell("spike 8")
        self.assertEqual(min(service.tell("spawn") for _ in range(3)), 1)
