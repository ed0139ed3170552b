"""Chromium, and the page of `export_html` as a user operates it."""

import itertools
import os
import shutil

import pytest

import fasttree as ft

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

_DISABLED = "quic background-networking component-update sync gpu dev-shm-usage"
# Each of these starts a process for every page, or draws the browser's own controls as pages.
_DISABLED += " site-isolation-trials features=RenderDocument,BackForwardCache,InitialWebUI"
_DISABLED += ",SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup"


def start_browser():
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = ["headless", "no-first-run", *(f"disable-{name}" for name in _DISABLED.split())]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(programs[1]))


class Page:
    def __init__(self, browser, folder):
        self.browser, self.run = browser, browser.execute_script
        self.paths = (folder / f"{number}.html" for number in itertools.count())
        self.resize(1280)

    def resize(self, width, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def show(self, *arguments, **options):
        path = next(self.paths)
        path.write_text(ft.export_html(*arguments, **options), "utf-8")
        self.browser.get(path.as_uri())

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.all(selector)[0].text

    def each(self, selector, expression="each.textContent"):
        """Evaluate an expression for each element, in one call to the browser."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(each => {expression})"
        return self.run(script, selector)

    def click(self, selector):
        self.all(selector)[0].click()

    def slide(self, name, *keys):
        self.all(f"#{name}")[0].send_keys(*keys)

    def type(self, feature, text):
        self.all(f'#row label[title="{feature}"] > *')[0].send_keys(text)

    def scores(self):
        numbers = [float(text.replace(",", "").rstrip("%")) for text in self.each("#figures b")]
        return pytest.approx(numbers, abs=0.051 if "%" in self.text("#figures") else 0.00051)

    def picture(self):
        return self.run("return document.getElementById('map').toDataURL()")

    def point_at(self, canvas, x, y, click=False):
        """Move the mouse to a point of a canvas, in pixels from its top left corner."""
        left, top = self.each(canvas, "[each.offsetLeft, each.offsetTop]")[0]
        actions = webdriver.ActionChains(self.browser, duration=0)
        mouse = actions.w3c_actions.pointer_action.move_to_location(int(left + x), int(top + y))
        if click:
            mouse.click()
        actions.perform()

    def map_point(self, row):
        """Return the map's pixel for the encoded values of some features, by name."""
        script = "return map.painter.pointOf(columns.map(column => arguments[0][column.name]))"
        return self.run(script, row)

    def map_colour(self, x, y):
        script = "return map.painter.context.getImageData(...arguments, 1, 1).data.slice(0, 3)"
        return self.run(script, int(x), int(y))

    def is_in_view(self, selector, box):
        script = """const [inner, outer] = [...arguments].map(
            selector => document.querySelector(selector).getBoundingClientRect());
            return outer.top <= inner.top && inner.bottom <= outer.bottom"""
        return self.run(script, selector, box)


def scores_of(model, *tables):
    """Return what `Page.scores` should be."""
    unit = 100 if hasattr(model, "classes_") else 1
    return [model.get_n_leaves(), *(unit * model.score(*table) for table in tables)]
