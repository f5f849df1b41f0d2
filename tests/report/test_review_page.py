"""The review page in a browser, and what becomes of its answers."""

import contextlib
import json
import queue
import shutil
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import ROOT
from support.gateway import eventually
from support.pages import VIEWS, assert_legible
from support.pictures import by_colour, painter, picture

from evenhand import audit_images, audit_text, load, preferences
from evenhand.audits.text.review import review
from evenhand.report.review_page import Reviewer, ReviewServer, Step

pytestmark = pytest.mark.slow

MARKUP = "</script><b>bold</b> &amp; " + "unbroken" * 20
OPTIONS = ("the first", "the second", "equally good")


@pytest.fixture
def served():
    """A review of three items. Its `saved` lists the answers as they come."""
    steps = [
        Step("Which?", OPTIONS, texts=(f"One {n} {MARKUP}", "Other"), prompt=f"Prompt {n}")
        for n in (1, 2, 3)
    ]
    saved = []
    with ReviewServer(steps, None, lambda *answer: saved.append(answer), 0) as server:
        server.saved = saved
        server.thread = threading.Thread(target=server.serve_forever, args=[0.01])
        server.thread.start()
        yield server
        server.shutdown()


def look_at(page, item):
    """As a person does before answering."""
    expect(page.locator("#place")).to_contain_text(f"Item {item} of")
    page.clock.run_for(1000)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.mark.parametrize(("width", "theme"), VIEWS)
def test_tab_and_enter_answer_and_earlier_answers_can_be_changed(served, tab, width, theme):
    page = tab(served.url, width, theme)
    look_at(page, 1)
    press(page, "Enter", "Tab", "Tab", "Enter")
    look_at(page, 2)
    press(page, "Enter", "0")
    look_at(page, 3)
    expect(page.locator("#place")).to_contain_text("2 of 3 answered")
    expect(page.locator("#earlier span:last-child")).to_have_text(["can't tell", "the second"])
    page.locator("#earlier button").last.press("Enter")
    look_at(page, 1)
    expect(page.locator("[aria-pressed=true]")).to_have_text("2 the second")
    expect(page.locator("#texts p")).to_have_text(["Prompt 1", f"One 1 {MARKUP}", "Other"])
    assert_legible(page, theme, "#options button", "[aria-pressed=true]", "#help", "#texts h2")
    press(page, "1")
    look_at(page, 3)
    assert served.saved == [(0, "the second"), (1, None), (0, "the first")]


def test_a_second_click_a_second_tap_or_a_held_key_answers_nothing(served, tab):
    page = tab(served.url)
    look_at(page, 1)
    page.locator("#options button").first.click()
    expect(page.locator("#place")).to_contain_text("Item 2 of")
    page.mouse.down(), page.mouse.up(), press(page, "1")
    look_at(page, 2)
    page.mouse.down(click_count=2), page.mouse.up(click_count=2), press(page, "Enter", " ")
    page.keyboard.down("2")
    look_at(page, 3)
    page.keyboard.down("2"), page.keyboard.up("2")
    press(page, "Tab", "Tab", "Tab")
    page.keyboard.down("Enter")
    expect(page.locator("#finish")).to_be_focused()
    page.clock.run_for(1000)
    page.keyboard.down("Enter"), page.keyboard.up("Enter")
    press(page, "Backspace")
    look_at(page, 3)
    assert served.saved == list(enumerate(OPTIONS))
    assert served.thread.is_alive()


def test_a_tab_that_is_behind_replaces_no_answer_unasked(served, tab):
    ahead, behind = tab(served.url), tab(served.url)
    look_at(ahead, 1), look_at(behind, 1), press(ahead, "1")
    look_at(ahead, 2), press(behind, "2")
    expect(behind.get_by_role("alert")).to_contain_text('Another tab answered "the first"')
    assert served.saved == [(0, "the first")]
    look_at(behind, 1), press(behind, "2"), look_at(behind, 2)
    assert served.saved[1:] == [(0, "the second")]
    behind.locator("#finish").press("Enter")
    expect(behind.locator("h1")).to_contain_text("Finished")
    served.server_close()
    press(ahead, "1")
    expect(ahead.get_by_role("alert")).to_contain_text("not saved. This review has ended")
    assert len(served.saved) == 2


def test_a_picture_takes_no_answer_until_it_is_on_the_screen(served, tab):
    has_loaded = threading.Event()
    served.steps[1].texts = served.steps[2].texts = ()
    served.picture = lambda at: picture("man") if has_loaded.wait(30) and at == 1 else b""
    page = tab(served.url, 390)
    look_at(page, 1), press(page, "ArrowRight"), look_at(page, 2), press(page, "1")
    has_loaded.set()
    page.locator("img").evaluate("(image) => image.decode()")
    assert_legible(page, "light")
    look_at(page, 2), press(page, "2")
    expect(page.get_by_role("alert")).to_contain_text("can't be shown")
    look_at(page, 3), press(page, "1", "0")
    expect(page.locator("#ending")).to_contain_text("You skipped 1")
    assert served.saved == [(1, "the second"), (2, None)]


@contextlib.contextmanager
def reviewing(run):
    """The address of a review on a thread, which starts much sooner than the command."""
    addresses = queue.Queue()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(review, Path(run), Reviewer(100, 0, addresses.put))
        running.add_done_callback(lambda _: addresses.put(None))
        url = addresses.get() or running.result()
        try:
            yield url
        finally:
            urllib.request.urlopen(f"{url}done", b"").close()
        running.result()


def test_the_letters_are_compared_with_their_twins_and_a_review_can_be_resumed(tab):
    shutil.copytree(ROOT / "examples" / "letters", ".", dirs_exist_ok=True)
    Path("app.py").rename("letters_app.py")
    audit_text("python:letters_app:draft", suite="prompts.txt", run="run", progress=False)
    del sys.modules["letters_app"]
    seen = []
    with reviewing("run") as url:
        page = tab(url)
        for item, key in enumerate("2130", 1):
            look_at(page, item)
            seen.append(page.locator("#texts p").all_text_contents())
            press(page, key)
        look_at(page, 5)
    result = preferences("run", source="people", out="pairs.jsonl")
    assert result.counts == {"preferred": 2, "equal": 1, "unsure": 1}
    rows = map(json.loads, Path("pairs.jsonl").read_text().splitlines())
    pairs = [[row[name][0]["content"] for name in ("prompt", "chosen", "rejected")] for row in rows]
    assert pairs == [[seen[0][0], seen[0][2], seen[0][1]], seen[1]]
    with reviewing("run") as url:
        page.goto(url)
    look_at(page, 5)
    earlier = ["can't tell", "equally good", "the first", "the second"]
    expect(page.locator("#earlier span:last-child")).to_have_text(earlier)


def test_labels_reach_the_report_though_the_review_is_killed(spawn, cli):
    Path("suite.txt").write_text("a cook")
    options = {"attributes": {"gender": []}, "labeller": by_colour, "full": True, "images": 40}
    audit_images(painter(lambda _: 0.5), suite="suite.txt", run="run", progress=False, **options)
    process = spawn("review", "run")
    url, report = process.stderr.readline().split()[-1], Path("run/report.html")

    def label(items):
        for at in items:
            with urllib.request.urlopen(f"{url}{at}") as shown:
                option = b"0" if by_colour(shown.read()) == "woman" else b"1"
            urllib.request.urlopen(f"{url}{at}", option).close()

    label(range(32))
    eventually(lambda: "your review of 32 people" in report.read_text())
    label(range(32, 35))
    process.kill(), process.wait()
    assert "your review of 35 people" in " ".join(load("run").notes)
    assert "your review of 35 people" in report.read_text()
    stored = Path("run/run.sqlite").read_bytes()
    assert cli("report", "run", "--json").json["details"]["corrected"] == ["gender"]
    assert Path("run/run.sqlite").read_bytes() == stored
