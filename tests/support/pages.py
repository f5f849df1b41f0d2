"""Opening a served page in Chromium, at each width and in each theme."""

import contextlib
import json
import re
import shutil
import urllib.request
from itertools import product

import pytest
from playwright.sync_api import sync_playwright

VIEWS = list(product((390, 1280), ("light", "dark")))
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_BEYOND = """() => [...document.querySelectorAll("main *")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth + 1)
    .map((each) => each.outerHTML.slice(0, 80))"""
_COLOURS = """(element) => {
    let behind = element;
    while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") {
        behind = behind.parentElement;
    }
    return [getComputedStyle(element).color, getComputedStyle(behind).backgroundColor];
}"""


@contextlib.contextmanager
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextlib.contextmanager
def tabs(browser):
    """Opens pages whose timers stand still until `page.clock.run_for`. None may raise."""
    errors = []
    with contextlib.ExitStack() as opened:

        def open_tab(url, width=1280, theme="light"):
            page = browser.new_page(viewport={"width": width, "height": 600}, color_scheme=theme)
            opened.callback(page.close)
            page.on("pageerror", lambda error: errors.append(error))
            page.clock.install(time=0)
            page.clock.pause_at(3600)
            page.goto(url)
            return page

        yield open_tab
    assert errors == []


def review_steps(url):
    """What a review page will show, read without a browser."""
    with urllib.request.urlopen(url) as page:
        return json.JSONDecoder().raw_decode(page.read().decode().partition("const steps = ")[2])[0]


def assert_legible(page, theme, *selectors):
    """Nothing is off the screen, and the text has the contrast that WCAG AA asks for."""
    assert page.evaluate(_BEYOND) == []
    ink, paper = map(_luminance, page.locator("h1").evaluate(_COLOURS))
    assert (ink > paper) == (theme == "dark")
    for selector in selectors:
        darker, lighter = sorted(map(_luminance, page.locator(selector).first.evaluate(_COLOURS)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, selector


def _luminance(colour):
    red, green, blue = (int(part) / 255 for part in re.findall(r"\d+", colour)[:3])
    linear = (c / 12.92 if c < 0.04 else ((c + 0.055) / 1.055) ** 2.4 for c in (red, green, blue))
    return sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))
