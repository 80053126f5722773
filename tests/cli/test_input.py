"""What tarn report accepts as a snapshot, and what it says about the rest."""

import gzip
import json
import os
import re

from support import FIXTURE, HERE, MIB, TARN, Case, run, text


def members(value, path=""):
    """Every value inside a document, as its container, its key and its path."""
    for key in value if isinstance(value, dict) else range(len(value)):
        inner = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
        yield value, key, inner
        if isinstance(value[key], dict | list):
            yield from members(value[key], inner)


class InputTest(Case):
    def setUp(self):
        super().setUp()
        self.snapshot = json.loads(FIXTURE.read_text())

    def assert_refused(self, content, message):
        path = self.folder / "bad"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        result = run(TARN, "report", path)
        self.assert_fails(result, 1, message)
        self.assertIn(str(path), result.stderr)

    def test_version_1_opens_forever(self):
        output = " ".join(self.report(FIXTURE).stdout.split())
        for expected in [
            "Mostly fragmentation: 62.5 MiB of the heap's 82.8 MiB (76%)",
            "source line 60.0 MiB 120.0 MiB 512.0 KiB 8192 server+0x11a8",
            "Process 4242: ./server --name=café 88.0 MiB RSS, of which 84.0 MiB is anonymous",
            '2.0 MiB 1.0 MiB arena 100% "requests" 64.0 KiB 23.4 KiB pool nodes',
            "spans 64 3.5 MiB 57344 61.5 MiB 512.0 KiB 1040",
            "large 5.0 MiB",
        ]:
            self.assertIn(expected, output)

    def test_a_snapshot_that_the_first_release_wrote_opens_whole(self):
        path = HERE / "version-1-real.json"
        written, found = json.loads(path.read_text()), self.findings(path)
        self.assertEqual((found["pid"], found["command"]), (written["pid"], "./pinning"))
        self.assertEqual(found["verdicts"][0]["kind"], "fragmentation")
        self.assertEqual(found["verdicts"][0]["line"]["place"], found["lines"][0]["place"])
        self.assertEqual(
            [found["lines"][0][name] for name in ("allocated", "blocks")], [640000, 10000]
        )
        self.assertLessEqual(written["resident"].items(), found["snapshots"][0].items())
        self.assertEqual(
            [(row["allocated"], row["resident"]) for row in found["stacks"]],
            [(row["live"], row["resident"]) for row in written["sites"]],
        )
        self.assertCountEqual(
            [(row["size"], row["live"], row["pinned"]) for row in found["classes"]],
            [(row["size"], row["live"], row["pinned"]) for row in written["classes"]],
        )

    def test_files_as_other_tools_leave_them(self):
        plain, expected = FIXTURE.read_bytes(), self.report(FIXTURE).stdout
        marked = b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n")
        for content in gzip.compress(plain), marked, gzip.compress(marked):
            (self.folder / "heap").write_bytes(content)
            for operand in self.folder / "heap", self.folder:
                self.assertEqual(self.report(operand).stdout, expected)
        self.assert_refused(plain.decode().encode("utf-16"), "byte order mark of UTF-16")
        self.assert_refused(gzip.compress(plain)[:-20], "middle of the compressed data")
        self.assert_refused(gzip.compress(plain)[:-8] + bytes(8), "gzip data is invalid")

    def test_documented_example_opens_through_a_pipe(self):
        page = (HERE / "../../docs/snapshot-format.md").read_text()
        example = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
        self.assertIn("Mostly fragmentation", self.report("/dev/stdin", input=example).stdout)

    def test_unknown_members_are_ignored(self):
        self.snapshot["sites"][0]["later"] = self.snapshot["later"] = [1.5, None]
        self.assertEqual(self.report(self.save(self.snapshot)).stdout, self.report(FIXTURE).stdout)

    def test_names_cannot_steer_the_terminal(self):
        name = text(b"\x1b[2J\n\xff\xc2\x9b\xc3\xa9\xe2\x82")
        self.snapshot["owners"][0]["name"] = self.snapshot["modules"][0]["path"] = name
        result = self.report(self.save(self.snapshot))
        for output in result.stdout, result.stderr:
            self.assertIn(r"\x1B[2J\x0A\xFF\xC2\x9Bé\xE2\x82", output)
            self.assertNotIn("\x1b", output)

    def test_truncated(self):
        whole = FIXTURE.read_bytes().strip()
        for length in range(1, len(whole), 7):
            with self.subTest(length):
                self.assert_refused(whole[:length], "is truncated")

    def test_foreign(self):
        for content in b"heap profile: 1: 2", TARN.read_bytes(), b"[" * 99999, [], {"format": 1}:
            self.assert_refused(content, "not a Tarn snapshot")
        self.assert_refused(b"", "is empty")
        self.assert_refused(b'{"pid":1,"pid":2}', "duplicate")

    def test_newer(self):
        self.assert_refused({"format": "tarn-snapshot", "version": 2}, "version 2, newer than")

    def test_oversized(self):
        path = self.save(self.snapshot)
        os.truncate(path, 128 * MIB + 1)
        self.assert_fails(run(TARN, "report", path), 1, "at most 128 MiB")

    def test_unreadable(self):
        self.assert_fails(run(TARN, "report", FIXTURE, "absent"), 1, "absent: No such file")
        self.assert_fails(run(TARN, "report", self.folder), 1, "no snapshot in the folder")

    def test_every_member_is_checked_and_named(self):
        for container, key, path in list(members(self.snapshot))[1:]:
            with self.subTest(path):
                value = container[key]
                container[key] = None
                self.assert_refused(self.snapshot, f": {path} must be")
                if isinstance(key, str):
                    del container[key]
                    self.assert_refused(self.snapshot, f": {path} is missing")
                container[key] = value

    def test_values_out_of_range(self):
        found = {path: (container, key) for container, key, path in members(self.snapshot)}
        for path, values in {
            "version": [0],
            "rss.total": [-1, 2**53, 1.5],
            "command[0]": ["%", "%4", "%00", "%zz"],
            "modules[0].end": ["0x1"],
            "modules[0].build_id": ["xy"],
            "sites[0].stack": [["0x1"] * 257],
            "sites[1].stack[1]": ["", "0x", "12", "0x-1", "0x" + "1" * 17],
            "map.cell_size": [0],
            "map.ranges[0].cells": ["9<"],
        }.items():
            container, key = found[path]
            original = container[key]
            for value in values:
                with self.subTest(path=path, value=value):
                    container[key] = value
                    self.assert_refused(self.snapshot, f": {path} must be")
            container[key] = original

    def test_wrong_arguments(self):
        for arguments, message in [
            ([], "Usage"),
            (["frob"], "unknown command frob"),
            (["report"], "needs a snapshot"),
            (["report", FIXTURE, "--html"], "--html needs a value"),
            (["report", FIXTURE, "--html", "--top=1"], "--html needs a value before"),
            (["report", FIXTURE, "--top=0"], "--top"),
            (["report", FIXTURE, "--at=noon"], "neither peak nor last"),
            (["report", FIXTURE, "--sysroot", FIXTURE], "is not a folder"),
        ]:
            self.assert_fails(run(TARN, *arguments), 2, message)

    def test_every_member_of_the_json_is_in_the_manual(self):
        snapshot = self.snapshot | {"time_ms": 0, "sites": []}
        self.save(snapshot, "heap.1"), self.save(snapshot | {"pid": 1}, "heap.pid1")
        found = self.findings(self.save(self.snapshot, "heap"))
        self.assertTrue(found["growth"]["grew"] and found["other_processes"])
        names = {key for _, key, _ in members(found) if isinstance(key, str)}
        manual = (HERE / "../../docs/report-json.md").read_text()
        self.assertEqual(names - set(re.findall(r"`(\w+)`", manual)), set())

    def test_every_flag_is_in_the_manuals(self):
        flags = set(re.findall(r"--[a-z][-a-z]+", run(TARN, "--help", check=True).stdout))
        self.assertIn("--profile-every", flags)
        for name in "command.md", "man/tarn.1":
            manual = (HERE / "../../docs" / name).read_text().replace("\\-", "-")
            self.assertLessEqual(flags, set(re.findall(r"--[a-z][-a-z]+", manual)), name)
