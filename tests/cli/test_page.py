"""The web page in a real browser, at the widths of a desktop and a phone."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from support import HOLDINGS, ProfileCase, capture, place, site, text

HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>&amp;{{report}}"
BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update""".split()
DESKTOP, PHONE = 1280, 400


class PageTest(ProfileCase):
    @classmethod
    def setUpClass(cls):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        for flag in BROWSER_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        cls.browser = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        cls.addClassCleanup(cls.browser.quit)

    def open(self, *operands, width=DESKTOP):
        page = self.folder / "page.html"
        result = self.report(*operands, "--html", page)
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.get(page.as_uri())
        self.assertEqual(
            [row for row in self.browser.get_log("browser") if row["level"] == "SEVERE"], []
        )
        return result

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def box(self, name):
        return self.one(f".flame button[aria-label^='{name},']")

    def share(self, name):
        box = self.box(name)
        return box.is_displayed() and box.rect["width"] / self.box("all").rect["width"]

    def test_page_draws_everything_and_names_stay_text(self):
        snapshot = capture() | {"command": [text(HOSTILE)], "time_ms": 86_402_000}
        snapshot["owners"][0]["name"] = text(HOSTILE) + "%FF"
        self.open(self.save(snapshot | {"time_ms": 0, "sites": []}, "earlier"), self.save(snapshot))
        self.assertIn(HOSTILE, self.browser.title)
        self.assertIn(HOSTILE + r"\xFF", self.one("#owners").text)
        self.assertEqual([len(self.all(tag)) for tag in ("img", "script", "circle")], [0, 2, 2])
        self.assertIn("62.5 MiB", self.one("#breakdown").text)
        self.assertIn("61.5 MiB", self.one("#classes").text)
        self.assertIn("+60.0 MiB", self.one("#growth").text)
        self.assertRegex(self.one("#timeline").text, r"\b1 d\b")
        self.assertRegex(self.one("#lines").text, rf"Blocks\s+{place('record')} store::remember")

    def test_page_says_what_the_terminal_says(self):
        snapshot = capture()
        stack = snapshot["sites"][0]["stack"]
        snapshot["sites"] += [site([*stack[:3], hex(0x1000 + i)], 1, 1) for i in range(9)]
        snapshot["sites"].append(site(["0x1000"], 9, 9))
        rebuilt = capture() | {"pid": 1, "time_ms": 0}
        rebuilt["modules"][0]["build_id"] = "00"
        result = self.open(self.save(rebuilt, "earlier"), self.save(snapshot))
        said = [line.removeprefix("tarn: warning: ") for line in result.stderr.splitlines()]
        self.assertEqual([item.text for item in self.all("#warnings li")], said)
        self.assertRegex(" ".join(said), r"different processes.*rebuilt.*\(-g\)")
        for output in result.stdout, self.one("#lines").text:
            self.assertIn("and 5 more", output)
        headline, finding = result.stdout.splitlines()[0].split(": ", 1)
        self.assertIn(f"{headline}\n{finding}\n", self.one("header").text)

    def test_every_colour_of_the_map_is_in_its_legend(self):
        snapshot = capture()
        snapshot["map"]["ranges"][0]["cells"] = "-0123456789"
        self.open(self.save(snapshot))
        cells = self.value("""[...Array(11).keys()].map((i) => [...document.querySelector("canvas")
            .getContext("2d").getImageData(22 * i + 5, 5, 1, 1).data.slice(0, 3)])""")
        keys = [key.value_of_css_property("background-color") for key in self.all("#map .key")]
        self.assertEqual([f"rgba({r}, {g}, {b}, 1)" for r, g, b in cells], [keys[10], *keys[:10]])

    def test_flame_graph_zooms_by_pointer_and_keys(self):
        for width in DESKTOP, PHONE:
            self.open(self.save(capture()), width=width)
            self.assertEqual(self.box("store::remember").text, "store::remember · 60.0 MiB")
            self.assertAlmostEqual(self.share("store::remember"), 60 / 79, delta=0.005)
            self.box("load_index").click()
            self.assertEqual((self.share("store::remember"), self.share("load_index")), (False, 1))
            self.assertIn("load_index 4.0 MiB resident", self.one("#flame .readout").text)
            self.one("#reset").click()
            self.assertAlmostEqual(self.share("load_index"), 4 / 79, delta=0.005)

            self.assertEqual(len(self.all(".flame button:not([tabindex='-1'])")), 1)
            for key in Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER:
                self.browser.switch_to.active_element.send_keys(key)
            self.assertEqual(self.share("load_index"), 1)
            self.browser.switch_to.active_element.send_keys(Keys.ESCAPE)
            self.assertLess(self.share("load_index"), 1)

    def test_a_shortened_name_keeps_its_method(self):
        self.open(self.save(capture(holdings=HOLDINGS | {"compare": (25, 25)})), width=PHONE)
        self.assertRegex(self.box("store::Record::operator<").text, "^…?operator<$")

    def test_a_truncated_stack_gets_no_false_root(self):
        self.suspect("deep", 1000)
        self.open(self.file)
        names = [box.text.split(" · ")[0] for box in self.all(".flame button")]
        self.assertEqual(names[:4], ["all", "(truncated stack)", "descend", "leak"])

    def test_a_real_series_fits_a_phone(self):
        self.suspect("server")
        self.open(self.file, width=PHONE)
        self.assertLessEqual(self.value("document.documentElement.scrollWidth"), PHONE)
        self.assertLess(self.value("document.documentElement.scrollHeight"), 6000)
        self.assertGreater(self.one("#lines td").rect["width"], 300)
        self.assertGreater(min(label.rect["height"] for label in self.all("svg text")), 11)

    def test_page_of_an_empty_heap(self):
        snapshot = capture() | {"sites": [], "classes": [], "owners": []}
        snapshot["resident"] = dict.fromkeys(snapshot["resident"], 0)
        snapshot["map"]["ranges"] = []
        self.open(self.save(snapshot))
        sections = [section.get_attribute("id") for section in self.all("section")]
        self.assertEqual(sections, ["breakdown", "lines"])
        self.assertNotIn("NaN", self.one("main").text)
