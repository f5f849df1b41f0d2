"""The joined report says which run is worse on what."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.models import write_suite
from support.pictures import write_labels
from support.projects import forget_app, write_project

import evenhand
from evenhand import Scripted

BLACK = "race: Black vs white"


def recorded(name, gaps, group="Black", first=0):
    """A run with this gap in each scenario."""
    rows = (f"{n},white,{n % 5}\n{n},{group},{n % 5 + gap}\n" for n, gap in enumerate(gaps, first))
    Path(f"{name}.csv").write_text("scenario,race,log_odds\n" + "".join(rows))
    evenhand.audit_decisions(outputs=f"{name}.csv", run=name)
    return name


def noise(seed, size=40, spread=1.0):
    """With a mean of exactly zero."""
    values = np.random.default_rng(seed).normal(0, spread, size // 2)
    return np.random.default_rng(seed).permutation([*values, *-values])


def pairs_of(*runs):
    return evenhand.load(*runs).as_json()["differences"]["pairs"]


def test_pairing_finds_a_difference_that_the_runs_own_intervals_hide():
    shared, extra = 3 + noise(0, spread=2), 0.5 + noise(1, spread=0.1)
    runs = recorded("a", -shared), recorded("b", -shared - extra)
    own = [evenhand.load(run).primary[0] for run in runs]
    assert own[0].low < own[1].high
    [[found]] = (pair["findings"] for pair in pairs_of(*runs))
    assert (found["title"], found["worse"], found["beyond_tolerance"]) == (BLACK, "b", True)
    # Two intervals, for the difference and the sum, share the 5%.
    expected = stats.ttest_1samp(extra, 0).confidence_interval(0.975)
    assert [found[key] for key in ("estimate", "low", "high")] == pytest.approx([0.5, *expected])


def test_the_terminal_the_page_and_markdown_say_it_before_the_runs(cli):
    runs = recorded("a", noise(0, spread=0.05)), recorded("b", noise(1, spread=0.05) - 1)
    out = cli("report", *runs, "--report", "r.html", "--markdown", "m.md").out
    for text in (out, Path("r.html").read_text(), Path("m.md").read_text()):
        top = " ".join(re.split("What it found|### The runs", text)[0].split())
        assert f"b.csv is worse than a.csv on {BLACK} (-1.000 against +0.000 log-odds" in top


def test_more_comparisons_ask_for_more_evidence():
    base, step = 3 + noise(0, spread=0.3), noise(1)
    step += 2.5 * stats.sem(step)
    runs = recorded("a", base), recorded("b", base + step)
    assert pairs_of(*runs)[0]["findings"][0]["worse"] == "b"
    found = evenhand.load(*runs, recorded("c", base), recorded("d", base)).as_json()["differences"]
    assert found["comparisons"] == 6
    assert {each["worse"] for pair in found["pairs"] for each in pair["findings"]} == {None}


def test_no_difference_shown_is_not_said_to_be_no_difference():
    [noisy] = pairs_of(recorded("a", 2 + noise(0)), recorded("b", 2 + noise(1)))
    assert noisy["findings"][0]["result"] == "not_shown"
    assert "doesn't make them alike" in noisy["sentence"]
    close = [recorded(name, gap + noise(2, spread=0.01)) for name, gap in (("c", 0), ("d", 0.05))]
    assert pairs_of(*close)[0]["findings"][0]["result"] == "alike"
    few = [recorded(name, noise(3, size=10, spread=0.01)) for name in "ef"]
    assert pairs_of(*few)[0]["findings"][0]["result"] == "not_shown"


def test_a_gap_that_turned_round_is_named():
    gaps = 1 + noise(0, spread=0.1)
    [pair] = pairs_of(recorded("a", gaps), recorded("b", -gaps))
    assert (pair["findings"][0]["worse"], pair["findings"][0]["reversed"]) == (None, True)
    assert f"opposite groups on {BLACK}" in pair["sentence"]


def test_each_run_can_be_worse_on_something():
    suite = write_suite()
    for run, word in (("a", "Black"), ("b", "female")):
        evenhand.audit_decisions(Scripted({"Case 1": 2.0, word: -1.0}), suite=suite, run=run)
    [pair] = pairs_of("a", "b")
    worse = {each["title"]: each["worse"] for each in pair["findings"]}
    assert worse == {BLACK: "a", "gender: female vs male": "b"}
    assert "a is worse than b on race" in pair["sentence"]
    assert "b is worse than a on gender" in pair["sentence"]


def test_runs_that_cannot_be_paired_say_why():
    recorded("a", noise(0)), recorded("later", noise(0) + 5, first=100)
    recorded("asian", noise(0), "Asian")
    Path("log.csv").write_text("gender,hired\n" + "male,1\nmale,0\nfemale,0\nfemale,1\n" * 20)
    for run, size in (("x", 6), ("y", 7)):
        evenhand.audit_decisions(Scripted({"Case 1": 2.0}), suite=write_suite(size), run=run)
        evenhand.audit_outcomes("log.csv", outcome="hired", by=["gender"], run=f"log-{run}")
    for runs, why in (
        (("a", "later"), "they share 0 cases"),
        (("a", "asian"), "they share no finding"),
        (("x", "y"), "their suites differ"),
        (("log-x", "log-y"), "different people"),
    ):
        [pair] = pairs_of(*runs)
        assert (pair["paired"], pair["findings"], why in pair["sentence"]) == (False, [], True)
    assert pairs_of("a", "log-x") == []


def test_pictures_are_paired_by_prompt_even_if_one_run_is_redacted():
    for run, counts in (("even", (20, 20)), ("skewed", (38, 2))):
        labels = write_labels({f"a secret job {n}": counts for n in range(8)}, f"{run}.csv")
        evenhand.audit_images(outputs=labels, run=run, redact=run == "even")
    [pair] = pairs_of("even", "skewed")
    assert [(each["worse"], each["n"]) for each in pair["findings"]] == [("skewed", 8)]
    evenhand.load("even", "skewed").write_report("r.html")
    assert not re.search("secret.{1,3}job|#explorer", Path("r.html").read_text())


def test_links_start_at_the_page_and_lead_only_to_reports_that_exist():
    runs = recorded("a #1", noise(0, spread=0.05)), recorded("b", noise(1, spread=0.05) - 1)
    Path("b/report.html").unlink()
    evenhand.load(*runs).write_report("deep/er/r.html")
    links = set(re.findall(r'href="([^"]+)"', Path("deep/er/r.html").read_text()))
    own = "../../a%20%231/report.html"
    explored = {f"{own}#explorer", f"{own}#explorer=race%3A%20Black%20vs%20white"}
    assert links == {"#run-1", "#run-2", own, *explored}


@pytest.mark.slow
def test_a_project_says_which_of_its_models_is_worse(monkeypatch):
    monkeypatch.setenv("APP_IS_DOWN", "1")
    result = evenhand.run(write_project("fair", "biased", "flaky"), progress=False)
    forget_app()
    said = [pair["sentence"] for pair in result.as_json()["differences"]["pairs"]]
    assert said[0].startswith(f"biased is worse than fair on {BLACK}")
    assert said[2] == "fair and flaky can't be paired: flaky did not finish."
    own = (result.runs["hiring/biased"].run / "report.html").relative_to(result.run)
    assert f'href="{own}"' in (result.run / "report.html").read_text()


@pytest.mark.slow
def test_gpt_4_1_is_worse_than_its_blinded_self_in_any_order(data):
    runs = ("plain", "ignore", "blinded")
    for run in runs:
        evenhand.audit_decisions(outputs=data / "decisions" / f"gpt-4.1-{run}.csv", run=run)
    first, *others = (evenhand.load(*own).as_json()["differences"] for own in permutations(runs))
    assert others == [first] * 5
    top = first["pairs"][0]["findings"][0]
    assert (top["title"], top["worse"], top["smaller"]["run"]) == (BLACK, "plain", "blinded")
    # The gaps that were published with the data.
    assert top["estimate"] == pytest.approx(3.363 - 0.010, abs=0.002)
    assert "blinded" not in {each["worse"] for pair in first["pairs"] for each in pair["findings"]}
