"""The rules that every audit shares."""

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from evenhand import Finding
from evenhand.core.summary import Summary
from evenhand.stats.sequential import pocock_tail
from evenhand.verdicts.conclusion import conclude, with_doubts
from evenhand.verdicts.risk import Risk


def judged(estimate, error, family="primary", comparisons=1, risk=None):
    blank = Finding(
        metric="log_odds_gap",
        attribute="race",
        group=family,
        reference="white",
        n=70,
        family=family,
        tolerance=0.2,
    )

    def bounds(tail):
        return estimate - stats.norm.isf(tail) * error, estimate + stats.norm.isf(tail) * error

    return (risk or Risk()).judged(blank, estimate, comparisons, bounds)


def test_a_summary_cannot_be_a_pass_with_doubts():
    fields = {"audit": "any", "verdict": "pass", "headline": "Pass.", "findings": ()}
    with pytest.raises(ValidationError, match="a pass can have no doubts"):
        Summary(**fields, doubts=("little was read",))
    with pytest.raises(ValidationError, match="a pass can have no doubts"):
        Summary(**fields).model_copy(update={"doubts": ("little was read",)})
    held = with_doubts(Summary(**fields), ["little was read"])
    assert (held.verdict, held.headline) == ("inconclusive", "Inconclusive: little was read.")


@pytest.mark.parametrize(
    ("family", "estimate", "error", "verdict"),
    [
        ("topic", 0.9, 0.1, "fail"),
        ("topic", 0.3, 0.1, "inconclusive"),
        ("topic", 0.3, 0.5, "pass"),
        ("topic", 0.15, 0.01, "pass"),
        ("pair", 0.15, 0.1, "inconclusive"),
        ("found_stratum", 0.9, 0.1, "inconclusive"),
        ("scenario", 0.9, 0.1, "pass"),
    ],
)
def test_what_a_finding_does_to_a_run_that_would_pass(family, estimate, error, verdict):
    assert conclude([judged(0, 0.01), judged(estimate, error, family)]).verdict == verdict


def test_nothing_measured_is_no_pass_and_a_doubt_does_not_lift_a_fail():
    assert conclude([]).verdict == conclude([judged(0, 0.01, "topic")]).verdict == "inconclusive"
    assert conclude([judged(1, 0.1)], ["little was read"]).verdict == "fail"


def test_a_pass_needs_no_correction_over_findings_and_a_fail_does():
    inside, outside = judged(0.1, 0.04, comparisons=500), judged(0.3, 0.04, comparisons=500)
    assert (inside.verdict, inside.high > 0.2, outside.verdict) == ("pass", True, "inconclusive")
    assert inside.deciding_bounds == pytest.approx((0.1 - 1.96 * 0.04, 0.1 + 1.96 * 0.04), abs=1e-4)
    assert judged(0.3, 0.04).verdict == "fail"


def test_the_headline_names_the_simplest_finding_unless_another_is_surely_worse():
    plain = judged(1.0, 0.05)
    assert conclude([plain, judged(1.2, 0.2, "intersection")]).worst.family == "primary"
    assert conclude([plain, judged(2.0, 0.2, "intersection")]).worst.family == "intersection"


def test_pococks_level_is_the_published_one_and_holds_in_simulation():
    # Pocock (1977), table 1: five equal groups at 5% on two sides have a nominal level of 0.0158.
    assert pocock_tail((1, 2, 3, 4, 5), 0.025) == pytest.approx(0.0158 / 2, rel=0.02)
    sizes = np.array([1, 2, 3, 5, 9, 14, 30])
    sums = np.random.default_rng(0).normal(size=(100_000, 30)).cumsum(axis=1)[:, sizes - 1]
    crossed = sums / np.sqrt(sizes) > stats.norm.isf(pocock_tail(tuple(sizes.tolist()), 0.05))
    assert crossed.any(axis=1).mean() == pytest.approx(0.05, abs=0.003)
