"""The report's page in headless Chromium. YOKE_CHROMEDRIVER names the driver."""

import os
import re
import unittest

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait
from test_report import HERE, ODD_NAME, SAMPLE, InFolder, renamed

LABEL_WIDTH = 150
FIRST_ROW = 30  # From the top of a device's canvas.


class Browser(InFolder):
    @classmethod
    def setUpClass(cls):
        options = webdriver.ChromeOptions()
        # The sandbox cannot start as root in a container, and the only pages are this test's own.
        for option in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1200,1100"):
            options.add_argument("--" + option)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(os.environ["YOKE_CHROMEDRIVER"]), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def open(self, trace):
        self.report(trace)
        self.browser.get((self.folder / "t.html").as_uri())
        WebDriverWait(self.browser, 60).until(lambda _: self.find("main").is_displayed())
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def point(self, selector, across, y):
        """An action that moves to a part of the way across a chart."""
        canvas = self.find(selector)
        width, height = canvas.size["width"], canvas.size["height"]
        x = LABEL_WIDTH + across * (width - LABEL_WIDTH)
        moves = webdriver.ActionChains(self.browser, duration=0)
        return moves.move_to_element_with_offset(canvas, x - width / 2, y - height / 2)

    def tip_at(self, selector, across, y=FIRST_ROW):
        self.point(selector, across, y).perform()
        return " ".join(self.find("#tip").text.split())

    def test_hovering_tells_what_is_there(self):
        self.open(SAMPLE)
        item = self.tip_at("#ruler + canvas", 0.8)
        self.assertEqual(item, "sweep a stream 0 Start 6.5 ms Time 3 ms Epoch 1 Indices 0 to 750")
        self.assertEqual(self.tip_at("#ruler + canvas", 0.4), "")
        self.assertIn("Copy b → a Size 2 kB Rate 4 MB/s", self.tip_at("#ruler + canvas", 0.62, FIRST_ROW + 34))
        self.assertEqual(self.tip_at("#epoch-chart", 0.7), "Epoch 1: 4 ms a 75.0% 2.8 kB b 25.0% 0 B the first timings")
        self.assertEqual(self.tip_at("#ruler", 0.6), "Controller the first timings epoch 1")

    def test_items_are_drawn_where_they_ran(self):
        self.open(SAMPLE)
        script = """const [canvas, left, y] = arguments;
            const pen = canvas.getContext("2d");
            const pixel = (across) => pen.getImageData(left + across * (canvas.width - left), y, 1, 1);
            return [0.05, 0.2, 0.4, 0.9].map((across) => pixel(across).data[0] === 0x4c);"""
        blue = self.browser.execute_script(script, self.find("#ruler + canvas"), LABEL_WIDTH, FIRST_ROW)
        self.assertEqual(blue, [False, True, False, True])
        self.browser.get_log("browser")  # Reading pixels back draws a warning about speed.

    def test_zooming_and_panning_move_the_window(self):
        self.open(SAMPLE)
        lanes = "#ruler + canvas"
        self.point("#epoch-chart", 0.7, FIRST_ROW).click().perform()  # 6 to 10 ms.
        self.assertIn("Indices 0 to 750", self.tip_at(lanes, 0.4))
        self.find("#zoom-all").click()
        self.point(lanes, 0.2, FIRST_ROW).double_click().perform()  # 1.5 to 4 ms.
        self.assertIn("Indices 0 to 250", self.tip_at(lanes, 0.01))
        self.point(lanes, 0.1, FIRST_ROW).click_and_hold().move_by_offset(700, 0).release().perform()
        self.assertIn("Indices 0 to 250", self.tip_at(lanes, 0.9))
        self.find("#timeline").send_keys("0")
        self.assertIn("Indices 0 to 750", self.tip_at(lanes, 0.9))

    def test_names_stay_text(self):
        self.open(renamed(ODD_NAME))
        self.assertEqual(self.tip_at("#ruler + canvas", 0.62, FIRST_ROW + 34).count(ODD_NAME), 4)
        for place in ("#legend", "#devices", "#retunes"):
            self.assertEqual(self.find(place + " bdi").get_attribute("textContent"), ODD_NAME)
        self.assertEqual(self.browser.find_elements("css selector", "img"), [])

    def test_partial_traces_open(self):
        self.open((HERE / "traces/trace-v1-without-bytes.json").read_bytes())
        self.assertIn("records none", self.find("#retunes").text)
        self.open(SAMPLE[: re.search('.*"item"', SAMPLE).start()])
        self.assertIn("cut short", self.find("#notes").text)
        self.open(SAMPLE[:40])
        self.assertIn("no items", self.find("#notes").text)


if __name__ == "__main__":
    unittest.main()
