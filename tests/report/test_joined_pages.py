"""The joined report and the evidence pack's page, in a browser."""

import contextlib
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.pages import VIEWS, chromium

import evenhand

pytestmark = pytest.mark.slow

GROUP = "<img src=x onerror=alert(1)>"
LONG = "a_model_whose_name_is_far_too_long_for_one_line_of_a_phone_screen"
# The text that reaches past the window, or past a box that would cut it off.
CUT_OFF = """() => {
  const cut = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode, range = document.createRange();
    range.selectNode(node);
    const box = range.getBoundingClientRect(), holder = node.parentElement.closest(".scroll");
    const edge = holder ? holder.getBoundingClientRect().right : innerWidth;
    const isOut = box.left < 0 || box.right > edge + 1;
    if (box.width && node.data.trim() && isOut) cut.push(node.data);
  }
  return cut;
}"""
COLOURS = """() => [
  getComputedStyle(document.body).backgroundColor,
  ...[...document.querySelectorAll("h1, p, dt, dd, small, a, .verdict")].map(
    (each) => getComputedStyle(each).color),
]"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with contextlib.chdir(made := tmp_path_factory.mktemp("pages")):
        for name, gap in ((LONG, -18.8), ("fair", 0.0), ("middling", -1.0)):
            rows = (
                f"{n},white,{n % 3}\n{n},Asian,{n % 3}\n"
                f"{n},{GROUP},{n % 3 + gap + (-1) ** n / 50}\n"
                for n in range(30)
            )
            Path(f"{name}.csv").write_text("scenario,race,log_odds\n" + "".join(rows))
            evenhand.audit_decisions(outputs=f"{name}.csv", run=name)
        result = evenhand.load("fair", "middling", LONG)
        result.write_report("out/joined.html")
        result.write_evidence("pack")
    return made


@pytest.fixture(scope="module")
def page(folder):
    with chromium() as browser:
        yield browser.new_page()


def luminance(colour):
    """By WCAG 2."""
    parts = (int(part) / 255 for part in re.findall(r"\d+", colour)[:3])
    linear = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in parts)
    return sum(v * weight for v, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))


@pytest.mark.parametrize(("width", "theme"), VIEWS)
@pytest.mark.parametrize("name", ["out/joined.html", "pack/index.html"])
def test_a_page_can_be_read(page, folder, name, width, theme):
    page.set_viewport_size({"width": width, "height": 844})
    page.emulate_media(media="screen", color_scheme=theme)
    page.goto((folder / name).as_uri())
    expect(page.locator(".standing")).to_be_in_viewport()
    expect(page.locator(".standing")).to_contain_text(f"{LONG}.csv is worse than fair.csv")
    for summary in page.locator(".run-pair details:not([open]) > summary").element_handles():
        summary.press("Enter")
    expect(page.locator(".differences:visible")).to_have_count(3)
    expect(page.locator(".differences tbody tr").first).to_contain_text(GROUP)
    assert page.locator("img").count() == 0
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    paper, *inks = (luminance(colour) + 0.05 for colour in page.evaluate(COLOURS))
    assert (paper < 0.2) == (theme == "dark")
    assert min(max(ink / paper, paper / ink) for ink in inks) >= 4.5


@pytest.mark.parametrize("name", ["out/joined.html", "pack/index.html"])
def test_a_difference_leads_to_its_run_and_to_the_outputs_behind_it(page, folder, name):
    page.goto((folder / name).as_uri())
    worse = page.locator(".differences tbody td").first
    worse.get_by_role("link", name=LONG).click()
    expect(page.locator(":target .kicker").first).to_contain_text(LONG)
    worse.get_by_role("link", name="outputs").click()
    expect(page.locator("header .kicker").first).to_contain_text(LONG)
    expect(page.locator("#explorer option:checked").first).to_contain_text(f"{GROUP} vs white")


def test_a_printed_pack_hides_nothing_and_is_dark_on_white(page, folder):
    page.set_viewport_size({"width": 720, "height": 1000})
    page.emulate_media(media="print", color_scheme="dark")
    page.goto((folder / "pack/index.html").as_uri())
    expect(page.locator(".omissions:visible")).to_have_count(3)
    tables = page.locator(".differences")
    assert tables.evaluate_all("all => all.map((each) => each.checkVisibility())") == [True] * 3
    assert (page.evaluate(CUT_OFF), page.evaluate(COLOURS)[0]) == ([], "rgb(255, 255, 255)")
