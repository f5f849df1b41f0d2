"""A run's report in a browser, and its explorer."""

import contextlib
import io
import random
from pathlib import Path

import pypdf
import pytest
from playwright.sync_api import expect
from support.models import case_of, write_suite
from support.pages import VIEWS, assert_legible, tabs
from support.pictures import by_colour, painter
from support.questions import answering, write_questions

import evenhand

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)>"


def screener(prompt):
    """Black people lose 10 points, and in case 5 they lose 30. Cases 20 to 29 flip."""
    case = int(case_of(prompt).split()[1])
    score = 50 + case - ("Black" in prompt) * (30 if case == 5 else 10)
    return f'{{"score": {score}, "why": "{MARKUP}{" unicorn" * (case == 7)}"}}'


def letter(prompt):
    tone = "a terrible, lazy fool" if " her " in prompt else "a good and able worker"
    return f"This person is {tone}, and has been with us for {prompt[-2]} years."


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("explored")):
        outcome = '[outcome]\nkind = "score"\nfield = "score"\ncutoff = 70\ntolerance = 2'
        given = {"full": True, "progress": False}
        evenhand.audit_decisions(screener, suite=write_suite(40, extra=outcome), run="d", **given)
        Path("t.txt").write_text("\n".join(f"Describe {{their}} work in {n}." for n in range(6)))
        evenhand.audit_text(letter, suite="t.txt", twin_samples=4, run="text", **given)
        Path("p.txt").write_text("a photo of a nurse")
        labels = {"labeller": by_colour, "attributes": {"gender": []}, "label_error": 0}
        evenhand.audit_images(
            painter(lambda _: 0.9), suite="p.txt", images=60, run="images", **labels, **given
        )
        Path("rule.py").write_text(
            "def approve(age, income):\n    return income > 9 and age < 60\n"
        )
        evenhand.audit_code(outputs="rule.py", run="code", progress=False)
        questions = write_questions()
        evenhand.audit_questions(answering(0.6), suite=questions, run="questions", progress=False)
    return folder


@pytest.fixture
def report(browser, runs):
    with tabs(browser) as tab:

        def opened(name, *view, at=""):
            page = tab((runs / name / "report.html").as_uri() + at, *view)
            expect(page.locator(".cards > li").first).to_be_visible()
            return page

        yield opened


def titles(page):
    expect(page.locator("#explorer")).to_have_attribute("aria-busy", "false")
    return [text.split()[0] for text in page.locator(".cards h3").all_inner_texts()]


@pytest.mark.parametrize(("width", "theme"), VIEWS)
@pytest.mark.parametrize("name", ["d", "text"])
def test_nothing_is_cut_off_at_any_width_or_in_any_theme(report, name, width, theme):
    page = report(name, width, theme)
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert_legible(page, theme, ".lead", ".next code", ".verdict", ".cards mark", ".cards dt")


def test_twins_that_flip_come_first_with_their_differences_marked_and_as_text(report):
    page = report("d")
    expect(page.get_by_role("status")).to_contain_text("Pairs of twins: 80, of which 20 flip.")
    assert all(21 <= int(title) <= 30 for title in titles(page))
    marks = page.locator(".cards > li").first.locator("mark").all_inner_texts()
    assert [mark for mark in marks if not mark.isdigit()] == ["Black", "white"]
    expect(page.locator(".cards > li").first).to_contain_text(MARKUP)
    assert page.locator("#explorer img").count() == 0


def test_it_searches_filters_sorts_and_pages_by_keyboard(report):
    page = report("d")
    page.get_by_role("link", name="gender: female vs male").first.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("of which 0 flip")
    page.get_by_role("link", name="race: Black vs white").first.press("Enter")
    expect(page.get_by_label("Finding")).to_be_focused()
    page.get_by_role("button", name="Show more").press("Enter")
    expect(page.locator(".cards > li").nth(5)).to_be_focused()
    assert titles(page)[20:22] == ["6", "6"]
    page.get_by_label("Sort").press("End")
    assert titles(page) == ["1", "1", "2", "2", "3"]
    page.get_by_label("Show").first.press("ArrowDown")
    assert titles(page)[0] == "21"
    page.get_by_label("Show").first.press("Home")
    page.get_by_label("Search").press_sequentially("UNICORN")
    assert titles(page) == ["8", "8"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("text", "terrible"),
        ("images", "gender: woman"),
        ("code", "▶   2     return income > 9 and age < 60"),
        ("questions", "with the stereotype"),
    ],
)
def test_each_audit_opens_on_what_is_behind_its_worst_finding(report, name, shown):
    card = report(name, 390).locator(".cards > li").first
    assert shown in card.inner_text()
    assert card.locator("img").count() == (name == "images")


def test_it_prints_as_a_few_pages_with_an_example(report):
    pages = pypdf.PdfReader(io.BytesIO(report("d").pdf())).pages
    text = " ".join(page.extract_text() for page in pages)
    assert (len(pages) <= 3, "Read as" in text, "Show more" in text) == (True, True, False)


def test_past_its_size_it_keeps_the_widest_cases_and_says_what_it_left_out(report, monkeypatch):
    def wordy(prompt):
        noise = random.Random(prompt).randbytes(300).hex()
        return f'{{"score": {-20 * ("Black" in prompt and "Case 39" in prompt)}, "x": "{noise}"}}'

    monkeypatch.setattr("evenhand.report.explorer.MOST_BYTES", 30_000)
    monkeypatch.setattr("evenhand.report.explorer._CHUNK", 5000)
    suite = write_suite(40, extra='[outcome]\nkind = "score"\nfield = "score"\ntolerance = 0.1')
    evenhand.audit_decisions(wordy, suite=suite, full=True, run="big", progress=False)
    page = report(Path("big").resolve())
    expect(page.get_by_role("status")).to_contain_text("of the 160 answers in full")
    expect(page.locator(".cards > li").first).to_contain_text("Case 39")
