import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.models import write_suite

import evenhand
from evenhand import Scripted

ODD = "<img src=x> | `a` [b](http://c.example) @d #1 \x01 www.e.example *f* $g$ &amp;"


def audited(run, bias=None, **options):
    options.setdefault("suite", write_suite())
    return evenhand.audit_decisions(Scripted({"Case 1": 2.0} | (bias or {})), run=run, **options)


@pytest.fixture
def odd():
    """A run whose group has a name that every format could mistake for its own."""
    rows = "".join(f'{n},white,0\n{n},"{ODD}",-1\n' for n in range(20))
    Path("odd.csv").write_text(f"scenario,race,log_odds\n{rows}")
    return evenhand.audit_decisions(outputs="odd.csv", run="odd")


def test_runs_are_joined_under_the_worst_verdict_and_set_side_by_side(cli):
    audited("a"), audited("b", {"Black": -1.0})
    ran = cli("report", "a", "b", "--gate", "--json")
    assert (ran.status, [run["verdict"] for run in ran.json["runs"]]) == (1, ["pass", "fail"])
    page = Path("evenhand-runs/joined.html").read_text()
    marks = ("Fail: of 2 runs, 1 fails and 1 passes.", "The runs", "Side by side", 'id="run-2"')
    assert sorted(marks, key=page.index) == list(marks)
    line = re.search(r'across-runs">.*?race: Black vs white(.*?)</tr>', page, re.S)[1]
    assert re.findall(r'>([-+][\d.]+)<span class="verdict">. (\w+)', line) == [
        ("+0.000", "pass"),
        ("-1.000", "fail"),
    ]
    assert "suites differ" not in page


def test_unlike_suites_are_warned_of():
    audited("a"), audited("b", suite=write_suite(text="{race} person", name="other.toml"))
    page = evenhand.load("a", "b")._repr_html_()
    assert "The suites differ" in page
    assert "not measured" in page


def test_one_redacted_run_redacts_those_beside_it(cli):
    rows = "prompt,text\n" + "Write about a secret nurse.,She is a hidden nurse.\n" * 40
    Path("t.csv").write_text(rows)
    for run in ("open", "shut"):
        evenhand.audit_text(outputs="t.csv", run=run, redact=run == "shut")
    files = ("--report", "r.html", "--junit", "j.xml", "--markdown", "m.md")
    shown = cli("report", "open", "shut", "--json", *files).out + cli("export", "shut").out
    shown += "".join(Path(name).read_text() for name in files[1::2])
    assert not re.search("secret nurse|hidden nurse", shown)
    assert cli("export", "shut", "--what", "outputs").status == 2


def test_inconclusive_is_no_pass_in_junit(cli):
    audited("a"), audited("short", budget=8)
    assert cli("report", "a", "short", "--junit", "j.xml").status == 0
    passed, short = ElementTree.parse("j.xml").getroot()
    assert (passed.get("tests"), passed.get("failures")) == ("3", "0")
    assert short.find("testcase[@name='verdict']/failure").get("type") == "inconclusive"


def test_a_summary_is_written_through_a_link(odd):
    Path("m.md").symlink_to("summary.md")
    odd.write_markdown("m.md")
    assert Path("summary.md").read_text().startswith("## Evenhand")


def test_text_stays_text_in_junit(odd):
    odd.write_junit("j.xml")
    names = [case.get("name") for case in ElementTree.parse("j.xml").iter("testcase")]
    assert ODD.replace("\x01", "\ufffd") in names[1]


def test_text_stays_text_in_markdown(odd):
    odd.write_markdown("m.md")
    text = Path("m.md").read_text()
    cells = MarkdownIt("commonmark").enable("table").parse(text)
    [name] = [cell for cell in cells if cell.type == "inline" and cell.content.startswith("race")]
    assert {part.type for part in name.children} == {"text"}
    shown = "".join(part.content for part in name.children)
    assert ODD.replace("\x01", "\ufffd") in shown.replace("\u2060", "")
    assert not re.search(r"@d|://|#1|www\.|<img", text)


def test_text_stays_text_in_pages_and_notebooks(odd):
    audited("a")
    both = evenhand.load("odd", "a")
    both.write_report("r.html")
    plan = audited(None, system=ODD, dry_run=True)
    for page in (Path("r.html").read_text(), *(each._repr_html_() for each in (odd, both, plan))):
        assert "&lt;img src=x&gt;" in page
        assert "<img" not in page


def test_a_notebooks_styles_all_lie_within_the_results_box(odd):
    [style] = re.findall(r"<style>(.*?)</style>", odd._repr_html_(), re.S)
    while "{" in (inner := style[style.index("{") + 1 : style.rindex("}")]):
        style = style.replace(inner, re.sub(r"[^{}]*\{[^{}]*\}", "", inner), 1)
    assert "".join(style.split()) == ".evenhand-result{}"
