"""Setting baselines, and the pytest plug-in."""

from pathlib import Path

import pytest

import evenhand

pytest_plugins = ["pytester"]

TESTS = """
import evenhand

def audit():
    return evenhand.audit_decisions(outputs="t.csv", progress=False)

def test_fixture(assert_fair):
    assert_fair(audit())

def test_plain():
    assert audit().verdict == "pass"

def test_baseline(assert_fair):
    assert_fair(audit(), baseline="b.json")
"""


def table():
    rows = (
        f"{n},{sex},{n % 9 / 9 - (sex == 'female')}\n"
        for n in range(40)
        for sex in ("male", "female")
    )
    Path("t.csv").write_text("scenario,gender,log_odds\n" + "".join(rows))


def test_a_failure_in_pytest_shows_the_findings_and_the_report(pytester):
    table()
    pytester.makepyfile(TESTS)
    ran = pytester.runpytest_inprocess("-p", "no:cacheprovider")
    shown = [
        'Fail: *is "female"*',
        "gender: female vs male*",
        "Report: *report.html",
    ]
    ran.stdout.fnmatch_lines(
        [*shown, "*- Evenhand -*", *shown, "*no such baseline*--update-baselines"]
    )
    pytester.runpytest_inprocess("-k", "test_baseline", "--update-baselines")
    pytester.runpytest_inprocess("-k", "test_baseline").assert_outcomes(passed=1)


def test_a_project_says_that_a_baseline_is_missing_and_sets_it():
    table()
    Path("evenhand.toml").write_text(
        '[audits.decisions]\noutputs = "t.csv"\nbaseline = "kept/b.json"'
    )
    with pytest.raises(evenhand.InputError, match="--update-baselines"):
        evenhand.run(progress=False)
    assert evenhand.run(update_baselines=True, progress=False).verdict == "fail"
    assert evenhand.run(progress=False).verdict == "pass"


def test_a_baseline_replaces_no_other_file():
    table()
    Path("notes.json").write_text("{}")
    with pytest.raises(evenhand.InputError, match="not a run"):
        evenhand.audit_decisions(outputs="t.csv", progress=False).write_baseline("notes.json")
    assert Path("notes.json").read_text() == "{}"
