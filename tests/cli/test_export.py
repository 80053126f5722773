"""The web page in a real browser, the profile in a real pprof, and how files are written."""

import html
import json
import os
import re
import resource
import shutil

from support import FIXTURE, SUBJECT, TARN, Case, capture, place, run, text

HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>&amp;{{report}}"
BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --dump-dom""".split()

# Appended to the page: uses it as a person would, and leaves what it saw in the document.
INSPECT = """<script>
const box = (name) => [...document.querySelectorAll(".flame button")].find(
  (node) => node.textContent === name);
const share = (name) => box(name).offsetWidth / box("all").offsetWidth;
const canvas = document.querySelector("canvas");
const side = canvas ? canvas.height : 0;
const seen = {
  title: document.title,
  text: Object.fromEntries([...document.querySelectorAll("section")].map(
    (node) => [node.id, node.innerText])),
  tags: ["img", "script", "circle"].map((tag) => document.querySelectorAll(tag).length),
  cells: canvas && [0, 3, 4, 20].map(
    (i) => canvas.getContext("2d").getImageData(i * side + 1, 1, 1, 1).data.join()),
};
if (box("load_index")) {
  seen.shares = [share("store::remember"), share("load_index")];
  box("load_index").click();
  seen.shares.push(share("store::remember"), share("load_index"));
}
document.body.textContent = JSON.stringify(seen);
</script>"""


class PageTest(Case):
    def browse(self, *files):
        page = self.folder / "page.html"
        self.report(*files, "--html", page)
        page.write_text(page.read_text() + INSPECT)
        flags = [*BROWSER_FLAGS, f"--user-data-dir={self.folder}/browser"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        document = run(os.environ.get("CHROMIUM", "chromium"), *flags, page.as_uri()).stdout
        return json.loads(html.unescape(re.search("<body>(.*)</body>", document, re.DOTALL)[1]))

    def test_page_draws_everything_and_names_stay_text(self):
        snapshot = capture() | {"command": [text(HOSTILE)]}
        snapshot["owners"][0]["name"] = text(HOSTILE) + "%FF"
        earlier = self.save(snapshot | {"time_ms": 0, "sites": []}, "earlier")
        seen = self.browse(earlier, self.save(snapshot))

        self.assertIn(HOSTILE, seen["title"])
        self.assertIn(HOSTILE + r"\xFF", seen["text"]["owners"])
        self.assertEqual(seen["tags"], [0, 3, 2])
        self.assertIn("62.5 MiB", seen["text"]["breakdown"])
        self.assertIn("61.5 MiB", seen["text"]["classes"])
        self.assertIn("+60.0 MiB", seen["text"]["growth"])
        self.assertRegex(seen["text"]["lines"], rf"Blocks\s+{place('record')} store::remember")
        self.assertIn("store::Record::operator<", seen["text"]["flame"])
        full, sparse, also_sparse, free = seen["cells"]
        self.assertEqual((sparse, len({full, sparse, free})), (also_sparse, 3))
        for share, expected in zip(seen["shares"], [60 / 79, 4 / 79, 0, 1], strict=True):
            self.assertAlmostEqual(share, expected, delta=0.005)

    def test_page_of_an_empty_heap(self):
        snapshot = capture() | {"sites": [], "classes": [], "owners": []}
        snapshot["resident"] = dict.fromkeys(snapshot["resident"], 0)
        snapshot["map"]["ranges"] = []
        sections = self.browse(self.save(snapshot))["text"]
        self.assertEqual(list(sections), ["breakdown", "lines"])
        self.assertNotIn("NaN", sections["breakdown"])


class PprofTest(Case):
    def export(self, snapshot):
        profile = self.folder / "heap.prof"
        self.report(self.save(snapshot), "--pprof", profile)
        return profile

    def test_pprof_finds_the_lines_and_their_sizes(self):
        snapshot = capture(holdings={"compare": (8, 8), "index": (4, 4)})
        del snapshot["modules"][1:]  # reading the C library's symbols takes pprof seconds
        for site in snapshot["sites"]:
            site["stack"] = site["stack"][1:3]
        output = run("google-pprof", "--text", "--lines", SUBJECT, self.export(snapshot)).stdout
        self.assertIn("Total: 12.0 MB", output)
        self.assertRegex(output, rf"(?m)^ +8.0 .*operator.*{place('compare')}")
        self.assertRegex(output, rf"(?m)^ +4.0 .*xmalloc .*{place('wrapper')}")
        self.assertRegex(output, rf" 4.0 .*load_index .*{place('loads index')}")

    def test_rebuilt_binary_is_not_offered_to_pprof(self):
        snapshot = capture()
        self.assertIn(str(SUBJECT), self.export(snapshot).read_text())
        snapshot["modules"][0]["build_id"] = "00"
        self.assertNotIn(str(SUBJECT), self.export(snapshot).read_text())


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

    def test_links_modes_and_pipes_survive(self):
        target, link = self.folder / "target", self.folder / "link"
        target.touch(0o600)
        link.symlink_to(target)
        output = self.report(FIXTURE, "--html", link, "--pprof", "/dev/stdout").stdout
        self.assertTrue(output.startswith("heap profile: 12288: 17301504 "))
        self.assertTrue(target.read_text().startswith("<!DOCTYPE html>"))
        self.assertEqual(target.stat().st_mode & 0o777, 0o600)

    def test_full_standard_output_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = run(TARN, "report", FIXTURE, stdout=full)
        self.assertIn("No space left", result.stderr)
        self.assertEqual(result.returncode, 1)
