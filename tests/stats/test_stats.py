from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from evenhand.stats.intervals import Interval, growth_interval, mean_interval, share_interval
from evenhand.stats.sequential import look_schedule
from evenhand.stats.stratified import stratified_p_value
from evenhand.stats.within import WithinFit


def test_unbalanced_contrasts_match_weighted_least_squares_and_a_brute_force_jackknife():
    rng = np.random.default_rng(0)
    unit, x, y = rng.integers(8, size=90), rng.normal(size=(90, 3)), rng.normal(size=90)

    def fit(keep):
        dummies = unit[keep, None] == np.unique(unit[keep])
        weights = 1 / np.bincount(unit)[unit[keep]]
        b = sm.WLS(y[keep], np.hstack([x[keep], dummies]), weights).fit().params
        return b[0] - b[2]

    [contrast] = WithinFit(unit, x, y).contrasts(np.array([[1.0, 0, -1]]))
    left_out = np.array([fit(unit != each) for each in range(8)])
    assert contrast.estimate == pytest.approx(fit(unit >= 0))
    assert stats.sem(contrast.values) == pytest.approx(np.sqrt(7 * left_out.var()))


def test_a_confounded_contrast_is_not_estimated():
    x = np.tile([[0.0, 0.0], [1.0, 1.0]], (5, 1))
    fit = WithinFit(np.repeat(np.arange(5), 2), x, np.arange(10.0))
    assert fit.contrasts(np.array([[1.0, 0.0]])) == [None]


def test_symmetric_values_get_the_t_interval_and_skewed_ones_a_longer_tail():
    even, skewed = np.linspace(-1, 3, 20), np.array([0.0] * 17 + [1.0, 2.0, 4.0])
    found = mean_interval(even, 0.05, unseen_gap=0.2)
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(even, 0).confidence_interval()
    )
    found, plain = mean_interval(skewed, 0.05, unseen_gap=0.2), stats.ttest_1samp(skewed, 0)
    assert found.low == pytest.approx(plain.confidence_interval().low)
    assert found.high > plain.confidence_interval().high + 0.1


def test_skewed_values_escape_past_the_long_tail_less_often_than_from_a_t_interval():
    draws = np.random.default_rng(0).exponential(size=(2000, 70))
    intervals = [mean_interval(row, 0.05, unseen_gap=0.2) for row in draws]
    plain = stats.ttest_1samp(draws, 0, axis=1).confidence_interval()
    assert np.mean([found.high < 1 for found in intervals]) < 0.8 * np.mean(plain.high < 1)
    assert np.mean([found.low < 1 < found.high for found in intervals]) > 0.94


def test_wilsons_interval_matches_statsmodels():
    assert share_interval(3, 24, 0.05) == pytest.approx(proportion_confint(3, 24, method="wilson"))


def test_the_stratified_test_matches_enumeration():
    unit = np.repeat([0, 1], [5, 4])
    member = np.array([1, 1, 0, 0, 0, 1, 1, 1, 0], bool)
    event = np.array([1, 1, 0, 0, 1, 1, 1, 0, 0], bool)
    totals = [
        member[[*first, *second]].sum()
        for first in combinations(range(5), 3)
        for second in combinations(range(5, 9), 2)
    ]
    assert stratified_p_value(unit, member, event) == pytest.approx(
        2 * np.mean(np.array(totals) >= 4)
    )


def test_the_stratified_test_matches_fisher_on_large_counts():
    member = np.arange(4000) < 2000
    event = np.concatenate([np.arange(2000) < 560, np.arange(2000) < 500])
    fisher = stats.fisher_exact([[560, 1440], [500, 1500]]).pvalue
    assert stratified_p_value(np.zeros(4000, int), member, event) == pytest.approx(fisher, rel=0.02)


@given(*[st.floats(-3, 3)] * 2, *[st.floats(0, 1)] * 4)
def test_the_growth_interval_holds_whenever_its_two_parts_do(a, b, w, x, y, z):
    low, high = growth_interval(
        Interval(0, b - a - w, b - a + x, 0, 0), Interval(0, b + a - y, b + a + z, 0, 0)
    )
    assert low - 1e-9 <= abs(b) - abs(a) <= high + 1e-9


def test_looks_grow_by_half_and_end_at_the_last_round():
    assert look_schedule(1, 9) == (1, 2, 3, 5, 9)
    assert look_schedule(3, 1) == (1,)
