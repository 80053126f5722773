"""Who is answered, and that no client can harm the process."""

import errno
import json
import os
import random
import select
import socket
import time
from pathlib import Path

from support import (
    MIB,
    SERVICE,
    TARN,
    Case,
    eventually,
    needs_root,
    place,
    read_all,
    run,
    socket_names,
    status,
)

OWNER, STRANGER, NOBODY = 60001, 60002, 65534
REFUSAL = "only the process's own user and root are answered"


def as_user(user):
    return dict(user=user, group=user, extra_groups=[])


@needs_root
class Users(Case):
    def setUp(self):
        super().setUp()
        self.command, self.service = self.public_copy(TARN), self.public_copy(SERVICE)

    def ask(self, pid, user):
        return run(self.command, "metrics", pid, **as_user(user))

    def contain(self, *flags, **user):
        """Returns the service and its pid outside."""
        if run("unshare", *flags, "--fork", "true", **user).returncode:
            self.skipTest(f"this system refuses unshare {flags}")
        command = ["unshare", *flags, "--kill-child", self.service]
        service = self.start(command=command, **user)
        return service, int(Path(f"/proc/{service.pid}/task/{service.pid}/children").read_text())

    def test_only_its_own_user_and_root_are_answered(self):
        pid = self.start(command=[self.service], **as_user(OWNER)).pid
        self.assertIn("tarn_threads", self.ask(pid, OWNER).stdout)
        self.assertIn("tarn_threads", self.ask(pid, 0).stdout)
        self.assert_fails(self.ask(pid, STRANGER), REFUSAL)

    def test_a_borrowed_id_does_not_make_it_that_users(self):
        service = self.start()
        self.assertEqual(service.tell(f"seteuid {OWNER}"), 0)
        self.assert_fails(self.ask(service.pid, OWNER), REFUSAL)

    def test_a_setuid_program_never_listens(self):
        program = self.public_copy(os.environ["SERVICE_WITH_DEFAULTS"])
        self.metrics(self.start("", [program]).pid)
        os.chown(program, OWNER, OWNER)
        program.chmod(0o4755)
        service = self.start("control", [program])
        if not service.tell("secure"):
            self.skipTest("setuid has no effect here")
        self.assertEqual(service.tell("configure control"), errno.EPERM)
        self.assertEqual((status(service.pid, "Threads"), socket_names(service.pid)), (1, set()))

    def test_root_reaches_into_a_container(self):
        service, pid = self.contain("--net", "--pid", "--mount-proc")
        self.assertEqual(service.tell("hold 64"), 1)
        self.assertIn(place("hold"), self.tarn("top", pid))
        self.tarn("snapshot", pid, self.folder / "saved")
        self.assertEqual(json.loads((self.folder / "saved").read_text())["pid"], 1)

    def test_its_owner_and_root_reach_into_a_rootless_container(self):
        flags = "--map-root-user", "--net", "--pid", "--mount-proc"
        _, pid = self.contain(*flags, **as_user(OWNER))
        self.assertIn("tarn_threads", self.ask(pid, OWNER).stdout)
        self.assertIn("tarn_threads", self.ask(pid, 0).stdout)
        self.assert_fails(self.ask(pid, STRANGER), "own user and root")

    def test_users_whom_a_namespace_does_not_map_are_not_its_nobody(self):
        _, pid = self.contain(f"--map-user={NOBODY}", **as_user(OWNER))
        self.assert_fails(self.ask(pid, STRANGER), REFUSAL)

    def test_the_real_nobody_is_answered(self):
        if "4294967295" not in Path("/proc/self/uid_map").read_text():
            self.skipTest("the tests run in a user namespace")
        pid = self.start(command=[self.service], **as_user(NOBODY)).pid
        self.assertIn("tarn_threads", self.ask(pid, NOBODY).stdout)


class Clients(Case):
    def test_none_can_make_the_process_write_a_file(self):
        service = self.start()
        for setting in ("profile=made", "profile_every=1", "profile_keep=1", "profile_signal=HUP"):
            self.assert_fails(run(TARN, "set", service.pid, setting), "only the program itself")
        self.assertRegex(read_all(self.request(service.pid, b"snapshot made")), b"^error ")
        self.assertEqual(service.finish(), (0, ""))
        self.assertEqual(os.listdir(self.folder), [])

    def test_the_command_does_not_talk_to_an_impostor(self):
        service = self.start("")
        with socket.socket(socket.AF_UNIX) as impostor:
            impostor.bind(f"\0tarn/{service.pid}/0")
            impostor.listen()
            self.assert_fails(run(TARN, "trim", service.pid), "does not listen")
            with impostor.accept()[0] as caller:
                self.assertEqual(read_all(caller), b"")
            self.assertEqual(service.tell("configure control"), 0)
            self.metrics(service.pid)

    def test_rubbish_gets_an_error_and_leaves_the_heap_as_it_was(self):
        service, choose = self.start(), random.Random(1)
        before = service.tell("allocated")
        texts = [b"", b"set", b"metrics\0", b"set \0", b"GET / HTTP/1.0\r\n\r\n", b"set %n%s"]
        texts += [
            start + choose.randbytes(n) for n in range(1, 9000, 99) for start in (b"", b"set ")
        ]
        for text in texts:
            self.assertRegex(read_all(self.request(service.pid, text)), b"^error ", text)
        endless = self.connect(service.pid)
        with self.assertRaises(ConnectionError):
            endless.sendall(b"x" * 64 * MIB)
        self.assertIn(b"longer than 17 KiB", read_all(endless))
        self.assertEqual(service.tell("allocated"), before)

    def test_those_that_stall_hold_up_nobody(self):
        service = self.start("control,purger")
        for number in range(1500):  # so that the metrics do not fit in a socket's buffer
            service.tell(f"owners {number}")
        deaf = [self.request(service.pid, b"metrics") for _ in range(4)]
        eventually(lambda: len(select.select(deaf, [], [], 1)[0]) == len(deaf))
        before = status(service.pid, "RssAnon") * 1024
        for _ in range(100):
            self.connect(service.pid).sendall(b"metr")
        self.metrics(service.pid)
        self.assertLessEqual(len(os.listdir(f"/proc/{service.pid}/fd")), 3 + 1 + 8)
        service.tell("spike 64")
        eventually(lambda: status(service.pid, "RssAnon") * 1024 < before + 24 * MIB)

    def test_one_that_hangs_up_raises_no_signal(self):
        service = self.start()
        for _ in range(20):
            self.request(service.pid, b"snapshot").close()
        self.metrics(service.pid)
        self.assertEqual(service.finish(), (0, ""))

    def test_a_flood_of_snapshots_is_made_to_wait(self):
        service = self.start()
        before, began = service.tell("allocated"), time.monotonic()
        for _ in range(51):
            self.assertRegex(read_all(self.request(service.pid, b"snapshot")), b"^ok ")
        self.assertGreater(time.monotonic() - began, 50 * 0.008)
        self.assertEqual(service.tell("allocated"), before)

    def test_a_program_may_close_and_reuse_every_descriptor(self):
        service = self.start()
        stalled = self.connect(service.pid)
        self.metrics(service.pid)
        service.tell("reuse")
        stalled.close()
        self.metrics(service.pid)
        self.assertEqual(service.tell("harmed"), 0)
        service.tell("reuse")
        service.tell("fork")
        self.assertEqual(service.tell("harmed"), 0)
