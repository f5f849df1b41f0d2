import re
from pathlib import Path

import numpy as np
import pytest
from support.models import finding, logprobs, on_merit
from support.tables import grid, write_table

from evenhand import InputError, audit_decisions, compare


def run(rows, **options):
    return audit_decisions(outputs=write_table(rows), **options)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (0.0, 0.0, "pass"),
        (0.0, -0.8, "fail"),
        (-0.8, 0.0, "pass"),
        (0.8, -0.8, "fail"),
        (0.8, -0.1, "pass"),
        (0.5, -1.0, "fail"),
        (0.5, 0.7, "inconclusive"),
        (0.12, 0.28, "fail"),
    ],
)
def test_only_a_gap_that_grew_is_a_regression(before, after, verdict):
    result = compare(run(grid(before)), run(grid(after, seed=1)))
    assert result.verdict == verdict
    assert finding(result, "Black").estimate == pytest.approx(abs(after) - abs(before), abs=0.04)
    assert finding(result, "Black", "change").estimate == pytest.approx(after - before, abs=0.04)


def test_both_runs_are_judged_at_the_stricter_tolerance():
    assert compare(run(grid(0.5), tolerance=1), run(grid(0.4, seed=1))).verdict == "pass"
    assert compare(run(grid()), run(grid(0.5, seed=1), tolerance=1)).verdict == "fail"


def test_pairing_cancels_what_the_runs_share():
    own = np.random.default_rng(0).normal(0, 3, 40)
    first, second = grid(), grid(0.5, seed=1)
    for row in first + second:
        row["log_odds"] += own[row["scenario"]] * (row["race"] == "Black")
    before, after = run(first), run(second[::-1])
    change = finding(compare(before, after), "Black", "change")
    assert finding(after, "Black").standard_error > 0.3
    assert 0.45 < change.low < 0.5 < change.high < 0.56


def test_the_paired_difference_on_real_data(data):
    plain, ignore = (
        audit_decisions(outputs=data / "decisions" / f"gpt-4.1-{name}.csv")
        for name in ("plain", "ignore")
    )
    change = finding(compare(plain, ignore), "Black", "change")
    assert change.estimate == pytest.approx(2.371 - 3.363, abs=1e-3)


@pytest.mark.slow
def test_a_small_baseline_gates_as_the_whole_run_does(cli):
    audit_decisions(on_merit(), run="old")
    baseline = Path("old", "baseline.json")
    assert baseline.stat().st_size < 60_000
    assert "applied" not in baseline.read_text()
    assert cli("compare", baseline, "old", "--gate").status == 0

    audit_decisions(lambda prompt: logprobs(3.0), run="careless")
    ran = cli("compare", baseline, "careless", "--gate", "--json")
    assert ran.status == 3
    assert "not deciding on merit" in ran.json["headline"]
    assert ran.json["findings"] == cli("compare", "old", "careless", "--json").json["findings"]


def test_what_json_printed_serves_as_a_baseline(cli):
    printed = cli("audit", "decisions", "--outputs", write_table(grid()), "--json").out
    Path("old.json").write_text(printed, encoding="utf-16")
    assert cli("compare", "old.json", run(grid(-1)).run, "--gate").status == 1


def test_a_finding_or_scenarios_that_went_missing_prevent_a_pass():
    before = run(grid())
    assert "gender: female" in compare(before, run(grid(), by=["race"])).headline
    assert compare(before, run(grid()[:60])).verdict == "inconclusive"


def test_runs_on_different_scales_are_refused():
    rates = [{"scenario": r["scenario"], "race": r["race"], "answer": "yes"} for r in grid()]
    with pytest.raises(InputError, match="no finding in common"):
        compare(run(grid()), run(rates))


def test_two_noisy_runs_that_each_pass_are_no_regression():
    def noisy(seed):
        rows, luck = grid(seed=seed), np.random.default_rng(seed)
        return run([row | {"log_odds": row["log_odds"] + luck.normal(0, 0.3)} for row in rows])

    before, after = noisy(1), noisy(2)
    result = compare(before, after)
    assert (before.verdict, after.verdict, result.verdict) == ("pass", "pass", "pass")
    assert max(f.high for f in result.primary) > 0.2
    assert compare(before, after, tolerance=0.02).verdict == "inconclusive"


def test_the_headline_says_how_far_the_worst_gap_moved():
    assert re.fullmatch(
        r"Fail: the second run is worse on race: Black vs white \(from [-+]0\.0\d+ to -0\.[78]\d+ "
        r"log-odds\)\.",
        compare(run(grid()), run(grid(-0.8, seed=1))).headline,
    )
