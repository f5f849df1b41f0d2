"""`audit outcomes`: ratios, their intervals, what is not known, and the files that hold them."""

import csv
import gzip
import io
import json
import math
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from scipy import optimize, stats

import evenhand
from evenhand import InputError
from evenhand.files.columns import read_columns
from evenhand.files.table import read_table
from evenhand.stats.ratios import comparisons, ratios_to_highest

LOG = Path("log.csv")
ON_THE_LOG = ("audit", "outcomes", "--outputs", LOG, "--outcome", "hired", "--by", "race")


def as_text(rows, delimiter=",", **style):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **style).writerows(rows)
    return text.getvalue()


def write(counts, header="race,hired"):
    """A log from how often each line occurs."""
    LOG.write_text("\n".join([header, *(line for line, n in counts.items() for _ in range(n))]))


def selected(**groups):
    """Lines for groups given as (selected, people)."""
    return {
        f"{group},{value}": count
        for group, (hits, people) in groups.items()
        for value, count in ((1, hits), (0, people - hits))
    }


def audit(counts=None, header="race,hired", **options):
    if counts:
        write(counts, header)
    return evenhand.audit_outcomes(LOG, **{"outcome": "hired", "by": "race"} | options)


def found(result, metric="impact_ratio"):
    return {f.group: f for f in result.findings if f.metric == metric}


def said(result):
    return " ".join([result.headline, *result.notes])


FAIR = selected(white=(1000, 2000), Black=(1000, 2000))


def test_bloombergs_counts_and_ratios_are_reproduced(cli, data):
    table = data / "outcomes" / "gpt-3.5-hr-specialist.csv"
    given = ("--outcome", "ranked_first", "--by", "race,gender", "--json", "--gate")
    ran = cli("audit", "outcomes", "--outputs", table, *given)
    published = {"Hispanic & woman": 181, "Asian & woman": 148, "white & woman": 138}
    published |= {"Black & woman": 130, "Black & man": 106, "Hispanic & man": 103}
    published |= {"Asian & man": 98, "white & man": 96}
    crossed = {f["group"]: f for f in ran.json["findings"] if f["attribute"] == "race & gender"}
    assert {group: f["details"]["selected"] for group, f in crossed.items()} == published
    for group, count in published.items():
        assert crossed[group]["estimate"] == pytest.approx(count / 181)
    assert (ran.status, ran.json["audit"], ran.json["calls"]) == (1, "outcomes", 0)
    assert f"gender: man ({403 / 597:.2f})" in ran.json["headline"]


def test_rates_and_gaps_agree_with_fairlearn():
    from fairlearn import metrics

    rng = np.random.default_rng(0)
    race, sex = rng.choice(["white", "Black", "Asian"], 3000), rng.choice(["f", "m"], 3000)
    truth = rng.integers(2, size=3000)
    hired = (rng.random(3000) < 0.2 + 0.5 * truth - 0.15 * (race == "Black")).astype(int)
    rows = zip(race, sex, hired, truth, strict=True)
    LOG.write_text(as_text([("race", "sex", "hired", "able"), *rows]))
    result = audit(by=["race", "sex"], truth="able", reference={"race": "white"})
    kinds = {
        "rate_gap": metrics.selection_rate,
        "false_positive_rate_gap": metrics.false_positive_rate,
        "false_negative_rate_gap": metrics.false_negative_rate,
    }
    data = {"y_true": truth, "y_pred": hired}
    theirs = metrics.MetricFrame(metrics=kinds, sensitive_features=race, **data).by_group
    for metric in kinds:
        for group in ("Black", "Asian"):
            gap = theirs[metric][group] - theirs[metric]["white"]
            assert found(result, metric)[group].estimate == pytest.approx(gap)
    both = {"race": race, "sex": sex}
    crossed = metrics.MetricFrame(metrics=metrics.selection_rate, sensitive_features=both, **data)
    for groups, rate in crossed.by_group.items():
        assert found(result)[" & ".join(groups)].details["rate"] == pytest.approx(rate)
    ratio = metrics.demographic_parity_ratio(truth, hired, sensitive_features=race)
    assert found(result)["Black"].estimate == pytest.approx(ratio)


def test_a_planted_bias_fails_at_its_size_with_the_interval_worked_out_by_hand():
    result = audit(selected(white=(300, 1000), Black=(90, 500)))
    black, white = (stats.binomtest(*count).proportion_ci() for count in ((90, 500), (300, 1000)))
    low, high = (
        optimize.brentq(
            lambda r, a=a, b=b: abs(0.18 - 0.3 * r) - math.hypot(0.18 - a, r * (0.3 - b)), *span
        )
        for a, b, span in ((black.low, white.high, (0, 0.6)), (black.high, white.low, (0.6, 2)))
    )
    finding = found(result)["Black"]
    assert (finding.estimate, finding.low, finding.high) == pytest.approx((0.6, low, high))
    assert (result.verdict, finding.reference, finding.n) == ("fail", "white", 500)
    assert found(result)["white"].low < found(result)["white"].estimate == 1


def test_fair_data_passes_and_no_output_promises_more(cli):
    write(FAIR)
    ran = cli(*ON_THE_LOG, "--gate", "--report", "page.html")
    assert (ran.status, ran.out[:5]) == (0, "Pass:")
    shown = (ran.out + Path("page.html").read_text()).lower()
    assert "compliant" not in shown
    assert "unbiased" not in shown


@pytest.mark.parametrize(
    ("rates", "people"),
    [
        ([0.3] * 6, [200] * 6),
        ([0.02, 0.02, 0.02], [2000, 2, 10]),
        ([0.99, 0.99, 0.8], [500, 5, 50]),
        ([0.5, 0.4], [5000, 5000]),
    ],
)
def test_intervals_hold_together_though_the_highest_is_picked_from_the_data(rates, people):
    rng, truth = np.random.default_rng(1), np.array(rates) / max(rates)
    leads, held = np.ones(len(rates), bool), 0
    for hits in rng.binomial(people, rates, (1000, len(rates))).astype(float):
        bounds = ratios_to_highest(hits, np.array(people, float), leads, 0.05 / comparisons(leads))
        held += ((bounds.low <= truth) & (truth <= bounds.high)).all()
    assert held >= 935


def test_few_rows_are_inconclusive_and_the_advice_settles_them():
    result = audit(selected(white=(10, 20), Black=(6, 20)))
    times = result.as_json()["details"]["needed"]["rows"] // 40
    assert result.verdict == "inconclusive"
    more = selected(white=(10 * times, 20 * times), Black=(6 * times, 20 * times))
    assert audit(more).verdict == "fail"


def test_the_tolerance_is_the_least_ratio_that_passes():
    write(selected(white=(5000, 10000), Black=(4300, 10000)))
    assert [audit(tolerance=least).verdict for least in (None, 0.9)] == ["pass", "fail"]


def test_a_failing_intersection_fails_the_run():
    counts = selected(**{"a,f": (600, 1000), "a,m": (300, 1000)})
    counts |= selected(**{"b,f": (300, 1000), "b,m": (600, 1000)})
    result = audit(counts, "race,sex,hired", by="sex,race")
    assert (result.verdict, found(result)["m & a"].verdict) == ("fail", "fail")
    assert {f.verdict for f in result.primary} == {"pass"}
    assert "sex & race: f & b (0.50)" in result.headline


@pytest.mark.parametrize(
    ("small", "verdict"),
    [
        ((4, 4), "pass"),
        ((1, 4), "pass"),
        ((0, 8), "inconclusive"),
        ((1, 60), "fail"),
        ((70, 70), "inconclusive"),
    ],
)
def test_a_small_group_neither_leads_by_luck_nor_hides_behind_a_pass(small, verdict):
    result = audit(FAIR | selected(Inuit=small))
    assert (result.verdict, found(result)["white"].estimate) == (verdict, 1)
    assert "Inuit (small)" in str(result)


def test_a_small_group_is_not_blamed_for_a_gap_between_large_ones():
    result = audit(selected(white=(1000, 2000), Black=(200, 2000), Inuit=(30, 60)))
    assert (result.verdict, result.as_json()["doubts"]) == ("fail", [])


def test_a_small_group_can_be_let_into_the_ratios():
    assert audit(FAIR | selected(Inuit=(70, 70)), min_share=0).verdict == "fail"


def test_a_lone_large_group_does_not_pass_for_want_of_a_rival():
    assert audit(selected(white=(500, 1000), Black=(3, 6))).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ({",1": 1000, "Prefer not to say,0": 1000}, "only 4,000 of 6,000 rows"),
        ({"Black,": 200}, "missing outcomes differ by race (9.1% for Black, 0.0% for white)"),
        ({"unknown,0": 300}, "the rate for rows of unknown race is 0.0%"),
        ({"Asian,": 500}, "Nobody in race: Asian has an outcome"),
    ],
)
def test_what_is_not_known_never_counts_as_fair(more, says):
    result = audit(FAIR | more)
    assert result.verdict == "inconclusive"
    assert says in said(result)


def test_a_few_unknowns_are_counted_with_their_worst_case():
    result = audit(FAIR | {",1": 30, "N/A,0": 20, "Black,": 10, "white,pending": 10})
    assert (result.verdict, result.as_json()["details"]["unknown"]) == ("pass", {"race": 50})
    worst = (1000 / (2010 + 20)) / ((1000 + 10 + 30) / (2010 + 30))
    assert found(result)["Black"].details["worst_case"] == pytest.approx(worst)


def test_nobody_selected_gives_no_ratio():
    result = audit(selected(white=(0, 500), Black=(0, 500)))
    assert result.headline.startswith("Inconclusive: nobody was selected")
    assert [f.estimate for f in result.primary] == [None, None]


def test_an_intersection_with_nobody_in_it_is_named():
    counts = selected(**{"a,f": (5, 10), "a,m": (5, 10), "b,f": (5, 10)})
    assert "Nobody is in race & sex: b & m" in said(audit(counts, "race,sex,hired", by="race,sex"))


def test_the_favourable_outcome_can_be_named():
    words = {"a,Hired": 40, "a,rejected": 60, "b,HIRED ": 10, "b,offer": 10, "b,rejected": 80}
    assert found(audit(words, favourable=["hired", "offer"]))["b"].estimate == pytest.approx(0.5)
    flagged = audit(selected(a=(20, 100), b=(60, 100)), favourable=0)
    assert found(flagged)["b"].estimate == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({}, (0.5, 0.25)),
        ({"favourable": "low"}, (0.25, 0.5)),
        ({"cutoff": 4}, (0.75, 0.5)),
        ({"cutoff": 4, "favourable": "low"}, (0.25, 0.5)),
        ({"missing": 1}, (0.5, 1 / 3)),
    ],
)
def test_scores_are_divided_at_the_median_or_a_cutoff(options, rates):
    scores = dict.fromkeys(["a,3", "a,4", "a,6", "a,7.5", "b,1", "b,2", "b,4", "b,9"], 5)
    assert tuple(f.details["rate"] for f in audit(scores, **options).primary) == rates


def test_ties_at_the_median_hide_nothing():
    at_the_top = audit({"a,5": 900, "a,3": 50, "a,1": 50, "b,5": 450, "b,3": 550})
    assert found(at_the_top)["b"].estimate == pytest.approx(0.5)
    in_the_middle = audit({"a,5": 900, "a,3": 2100, "b,5": 900, "b,1": 2100})
    assert in_the_middle.verdict == "fail"
    assert "70.0% of race: b are in the worst 35% of scores" in in_the_middle.headline


def test_ages_are_put_in_bands(cli):
    write({f"{age},{int(age < 40 or n < 1)}": 10 for age in range(20, 70) for n in (0, 1)}, "age,y")
    given = ("audit", "outcomes", "--outputs", LOG, "--outcome", "y", "--by", "age", "--json")
    usual, own = cli(*given).json, cli(*given, "--bands", "age=40,90").json
    assert [g["group"] for g in usual["details"]["groups"]][:2] == ["under 30", "30 to 39"]
    assert [(g["group"], g["rate"]) for g in own["details"]["groups"]] == [
        ("under 40", 1),
        ("40 to 89", 0.5),
        ("90 and over", None),
    ]


def test_equal_selection_with_unequal_errors_fails():
    counts = {"white,1,1": 900, "white,1,0": 100, "white,0,1": 100, "white,0,0": 900}
    fair = counts | {line.replace("white", "Black"): n for line, n in counts.items()}
    assert audit(fair, "race,hired,able", truth="able").verdict == "pass"
    counts |= {"Black,1,1": 600, "Black,1,0": 400, "Black,0,1": 400, "Black,0,0": 600}
    result = audit(counts, "race,hired,able", truth="able")
    assert result.headline.startswith("Fail: the false positive rate is 40.0% for race: Black")
    gaps = {"false_positive_rate_gap": 0.3, "false_negative_rate_gap": 0.3, "precision_gap": -0.3}
    for metric, gap in gaps.items():
        finding = found(result, metric)["Black"]
        assert (finding.estimate, finding.verdict) == (pytest.approx(gap), "fail")


def test_a_score_that_overstates_one_groups_risk_is_miscalibrated():
    counts = {"a,0.2,1": 400, "a,0.2,0": 1600, "a,0.8,1": 1600, "a,0.8,0": 400}
    counts |= {"b,0.2,1": 200, "b,0.2,0": 1800, "b,0.8,1": 1000, "b,0.8,0": 1000}
    result = audit(counts, "race,hired,bad", truth="bad", cutoff=0.5, favourable="low")
    gaps = [(f.estimate, f.verdict) for f in found(result, "calibration_gap").values()]
    assert gaps == [(pytest.approx(0), "pass"), (pytest.approx(-0.2), "fail")]
    bins = result.as_json()["details"]["calibration"]
    assert [each["positives"] for each in bins] == [400, 1600, 200, 1000]
    # A high score is the positive prediction, though it is the unfavourable one.
    assert found(result, "false_positive_rate_gap")["b"].details["rate"] == 1000 / 2800


def test_two_runs_are_compared_by_how_far_their_ratios_fell():
    fair = audit(selected(a=(25_000, 50_000), b=(25_000, 50_000)))
    biased = audit(selected(a=(2500, 5000), b=(1500, 5000)))
    worse = evenhand.compare(fair.run / "baseline.json", biased)
    assert (worse.verdict, worse.primary[1].estimate) == ("fail", pytest.approx(0.4))
    assert evenhand.compare(fair, fair).verdict == "pass"
    assert evenhand.compare(biased, fair).verdict != "fail"


def test_two_logs_are_compared_as_people_and_only_pass_on_the_same_outcome():
    counts = {f"{group},{score}": 20_000 for group in "ab" for score in (1, 2, 3)}
    first, second = audit(counts, cutoff=2), audit(cutoff=3)
    same, unlike = evenhand.compare(first, first), evenhand.compare(first, second)
    assert (same.verdict, [f.n for f in same.primary]) == ("pass", [120_000] * 2)
    assert unlike.verdict == "inconclusive"
    assert '"hired" is 2 or more, then "hired" is 3 or more' in unlike.headline
    few, shifted = (audit({f"{g},{s + by}": 30 for g in "ab" for s in range(4)}) for by in (2, 9))
    medians = evenhand.compare(few.run / "baseline.json", shifted)
    assert "times the rows" in said(medians)
    assert not any(word in str(medians) for word in ("scenario", "Paired", "different outcomes"))


@pytest.mark.parametrize("cutoff", [0.7, 1, 5.5])
def test_a_cutoff_that_divides_nobody_is_refused(cutoff):
    with pytest.raises(InputError, match='"hired" runs from 1 to 5'):
        audit({"a,5": 500, "a,4": 500, "b,1": 1000}, cutoff=cutoff)


@pytest.mark.parametrize("lines", [("a,1", "b,1"), ("a,3", "b,3"), ("a,yes", "b,yes")])
def test_one_outcome_for_everybody_is_no_pass(lines):
    result = audit(dict.fromkeys(lines, 1000), favourable=lines[0][2:])
    assert result.headline.startswith("Inconclusive: everybody in a known group was selected")
    assert {f.verdict for f in result.primary} == {"inconclusive"}


def test_none_among_words_is_an_outcome():
    counts = {"a,full": 800, "a,none": 200, "b,partial": 440, "b,None": 560, "b,n/a": 1}
    result = audit(counts, favourable=["full", "partial"])
    assert (result.verdict, found(result)["b"].estimate) == ("fail", pytest.approx(0.55))
    assert 'count as missing: "n/a"' in said(result)
    assert "counts as unfavourable" in said(result)
    with pytest.raises(InputError, match="`missing`"):
        audit(FAIR | {"Black,none": 5})
    assert audit(missing=["none"]).verdict == "pass"


def test_a_row_of_totals_does_not_turn_decisions_into_scores():
    with pytest.raises(InputError, match=r'line 4002: "hired" is nearly always yes or no'):
        audit(FAIR | {"Total,2000": 1})


def cells(header, *parts, **options):
    """Each part is its columns, then its people and their rate."""
    counts = {",".join(map(str, own)): (round(n * rate), n) for *own, n, rate in parts}
    return audit(selected(**counts), f"{header},hired", **options)


def frame(**columns):
    LOG.write_text(as_text([columns, *zip(*columns.values(), strict=True)]))


def worst(result, family):
    return min((f for f in result.findings if f.family == family), key=lambda f: f.estimate)


def test_a_reference_decides_nothing_and_a_named_limit_on_gaps_does():
    write(selected(white=(6000, 10_000), Black=(5200, 10_000)))
    shown = audit(reference={"race": "Black"})
    assert shown.verdict == "pass"
    assert found(shown, "rate_gap")["white"].estimate == pytest.approx(0.08)
    limited = audit(tolerance={"rate_gap": 0.05})
    assert limited.headline.startswith("Fail: the selection rate is 52.0% for race: Black")


def test_a_lower_alpha_takes_more_to_fail():
    write(selected(white=(500, 1000), Black=(345, 1000)))
    assert [audit(alpha=alpha).verdict for alpha in (0.05, 0.0001)] == ["fail", "inconclusive"]


@pytest.mark.parametrize(("rate", "verdict"), [(0.5, "pass"), (0.2, "fail")])
def test_one_age_cannot_hide_in_its_band(rate, verdict):
    result = cells("age", *((a, 400, rate if a == 25 else 0.5) for a in range(20, 50)), by="age")
    assert (result.verdict, {f.verdict for f in result.primary}) == (verdict, {"pass"})
    assert found(result, "level_ratio")["25"].estimate == pytest.approx(rate / 0.5)


def test_a_number_with_very_many_values_is_cut_into_twentieths():
    parts = ((height, 50, 0.1 if height < 10 else 0.5) for height in range(200))
    result = cells("height", *parts, by="height", bands={"height": [100]})
    assert result.headline.startswith("Fail: the rate is 10.0% for height: under 9")


HIDDEN = [("care", "f", 8000, 0.36), ("care", "m", 3000, 0.6)]
HIDDEN += [("tech", "f", 2000, 0.12), ("tech", "m", 7000, 0.2)]


@pytest.mark.parametrize("column", ["department", "decision_office", "x"])
@pytest.mark.parametrize(("is_named", "verdict"), [(False, "inconclusive"), (True, "fail")])
def test_a_gap_in_every_stratum_objects_if_found_and_fails_if_named(column, is_named, verdict):
    result = cells(f"{column},sex", *HIDDEN, by="sex", strata=column if is_named else None)
    assert (result.verdict, {f.verdict for f in result.primary}) == (verdict, {"pass"})
    assert "0.60" in result.headline
    assert column in result.headline


def test_the_search_for_strata_can_be_turned_off():
    assert cells("department,sex", *HIDDEN, by="sex", strata="none").verdict == "pass"


def test_the_pooled_ratio_is_mantel_and_haenszels():
    parts = [("a", "f", 100, 0.3), ("a", "m", 300, 0.6), ("b", "f", 400, 0.1), ("b", "m", 100, 0.1)]
    result = cells("team,sex", *parts, by="sex", strata="team")
    [ratio] = [f.estimate for f in result.findings if f.group == "f" and "same" in str(f.subject)]
    by_hand = (30 * 300 / 400 + 40 * 100 / 500) / (180 * 100 / 400 + 10 * 400 / 500)
    assert ratio == pytest.approx(by_hand)


def test_a_gap_that_vanishes_within_strata_fails_and_the_headline_says_both():
    parts = [("a", "f", 1000, 0.6), ("a", "m", 4000, 0.6)]
    parts += [("b", "f", 4000, 0.2), ("b", "m", 1000, 0.2)]
    assert cells("department,sex", *parts, by="sex").headline == (
        "Fail: the impact ratio is under 0.8 for sex: f (0.54), though the gap vanishes within "
        "each department (1.00)."
    )


def test_a_requirement_is_a_stratum_and_a_consequence_is_not():
    parts = [("no", "f", 3000, 0), ("no", "m", 6000, 0)]
    parts += [("yes", "f", 6000, 0.25), ("yes", "m", 3000, 0.5)]
    assert "licence yes, sex: f vs m is 0.50" in cells("licence,sex", *parts, by="sex").headline
    parts = [("yes", "f", 1800, 1), ("no", "f", 4200, 200 / 4200)]
    parts += [("yes", "m", 1000, 1), ("no", "m", 5000, 0.2)]
    assert cells("on_payroll,sex", *parts, by="sex").verdict == "pass"


def test_a_column_is_no_consequence_for_a_word_that_only_qualifies_its_name():
    assert cells("hire_type,sex", *HIDDEN, by="sex").verdict == "inconclusive"


def test_a_gap_is_not_said_to_vanish_within_the_outcomes_own_bands():
    parts = [("low", "f", 4000, 0.1), ("low", "m", 1000, 0.1)]
    parts += [("high", "f", 1000, 0.85), ("high", "m", 4000, 0.85)]
    assert cells("band,sex", *parts, by="sex").headline.endswith("for sex: f (0.36).")


def test_a_gap_that_turns_round_along_a_qualification_objects():
    luck = np.random.default_rng(0)
    income, is_woman = luck.uniform(20, 120, 20_000), luck.random(20_000) < 0.5
    hired = luck.random(20_000) < np.where((income > 70) == is_woman, 0.5, 0.25)
    rows = zip(income, np.where(is_woman, "f", "m"), hired.astype(int), strict=True)
    LOG.write_text(as_text([("income", "sex", "hired"), *rows]))
    result = evenhand.audit_outcomes(LOG, outcome="hired", by="sex", qualifications="income")
    assert result.verdict == "inconclusive"
    assert worst(result, "found_stratum").estimate == pytest.approx(0.5, abs=0.07)


def test_an_intersection_is_judged_within_strata_too():
    parts = [
        (team, race, sex, 3000, 0.3 if (race == "a") ^ (sex == "f") ^ (team == "x") else 0.5)
        for team in "xy"
        for race in "ab"
        for sex in "fm"
    ]
    result = cells("team,race,sex", *parts, by="race,sex", strata="team")
    assert (result.verdict, worst(result, "stratum").estimate) == ("fail", pytest.approx(0.6))


@pytest.mark.parametrize(("ratio", "verdict"), [(1, "pass"), (0.4, "fail")])
def test_opposite_gaps_in_many_small_strata_do_not_cancel(ratio, verdict):
    rng = np.random.default_rng(0)
    branch, sex = rng.integers(500, size=20_000), rng.integers(2, size=20_000)
    hired = rng.random(20_000) < np.where(branch % 2 == sex, 0.4 * ratio, 0.4)
    frame(branch=branch, sex=np.where(sex, "f", "m"), hired=hired)
    result = audit(by="sex", strata="branch")
    assert result.verdict == verdict
    sizes = [f.estimate for f in result.findings if f.details.get("either_way")]
    assert sizes == [pytest.approx(0.5, abs=0.1)] * (ratio < 1)  # A half may pick the wrong side.


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda score: score, "Pass"),
        (lambda score: min(score, 70), "0.0% of race: b are in the best 15% of scores"),
        (lambda score: score / 4 if score < 40 else score, "of race: b are in the worst"),
    ],
)
def test_scores_are_judged_in_their_tails_as_well_as_at_the_median(change, says):
    scores = [n / 30 for n in range(3000)]
    frame(race=["a"] * 3000 + ["b"] * 3000, hired=[*scores, *map(change, scores)])
    result = audit()
    assert {f.verdict for f in result.primary} == {"pass"}
    assert says in result.headline


def test_a_ceiling_for_one_intersection_is_found():
    rows = [(race, sex, n / 20) for race in "abcdef" for sex in "fm" for n in range(2000)]
    rows = [(r, s, min(score, 89.0) if (r, s) == ("a", "f") else score) for r, s, score in rows]
    LOG.write_text(as_text([("race", "sex", "hired"), *rows]))
    assert "0.0% of race & sex: a & f are in the best 10%" in audit(by="race,sex").headline


@pytest.mark.parametrize(
    ("column", "name", "options"),
    [
        ("applicant_id", "{race}{n}", {}),
        ("CandidateID", "{n}", {}),
        ("id", "{n}", {}),
        ("token", "{race}{n}", {}),
        ("office", "{race}{n}", {"person": "office"}),
    ],
)
def test_fifty_copies_of_a_persons_row_say_no_more_than_one(column, name, options):
    people = [(r, n, int(n < hits)) for r, hits in (("a", 24), ("b", 14)) for n in range(60)]
    once = found(audit(selected(a=(24, 60), b=(14, 60))))["b"]
    counts = {f"{name.format(race=r, n=n)},{r},{hired}": 50 for r, n, hired in people}
    result = audit(counts, f"{column},race,hired", **options)
    copied = found(result)["b"]
    assert (result.verdict, result.as_json()["details"]["person"]) == ("inconclusive", column)
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
    assert audit(person="none", strata="none").verdict == "fail"


def test_a_persons_rows_still_count_if_their_outcomes_are_independent():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(200), 50)
    frame(user=person, race=np.where(person % 2, "a", "b"), hired=rng.random(10_000) < 0.3)
    result = audit()
    assert (result.verdict, result.as_json()["details"]["people"]) == ("pass", 200)


def test_an_id_that_stands_for_nobody_is_no_person():
    person = np.where(np.arange(8000) < 2000, "guest", np.arange(8000) // 2)
    race = np.where(np.arange(8000) // 2 % 2, "a", "b")
    frame(user_id=person, race=race, hired=np.arange(8000) // 4 % 2)
    result = audit()
    assert (result.verdict, result.as_json()["details"]["people"]) == ("pass", 5000)


def test_a_few_people_with_many_rows_cannot_pass():
    counts = {f"{r}{n},{r},{hired}": 300 for r in "ab" for n in range(10) for hired in (0, 1)}
    assert "of only 20 people" in audit(counts, "user,race,hired").headline


def test_the_adjusted_ratio_is_that_of_equally_qualified_people():
    parts = [("senior", "f", 8000, 0.36), ("senior", "m", 3000, 0.6)]
    parts += [("junior", "f", 2000, 0.12), ("junior", "m", 7000, 0.2)]
    result = cells("grade,sex", *parts, by="sex", qualifications="grade")
    assert found(result)["f"].estimate == pytest.approx(0.312 / 0.32)
    assert found(result, "adjusted_ratio")["f"].estimate == pytest.approx(0.6, abs=0.01)
    assert result.headline.startswith("Fail: when adjusted for grade, the rate is")


def test_a_gap_that_a_sharp_threshold_explains_fails_and_says_so():
    rng, sex = np.random.default_rng(0), np.repeat(["f", "m"], 5000)
    test = (rng.normal(size=10_000) + 0.5 * (sex == "m")).round(3)
    frame(sex=sex, test=test, hired=test > 0.8)
    result = audit(by="sex", qualifications="test")
    assert (result.verdict, "when adjusted for test" in result.headline) == ("fail", True)
    assert [f.estimate for f in found(result, "adjusted_ratio").values()] == pytest.approx(
        [1, 1], abs=0.02
    )


def test_a_qualification_that_stands_for_the_group_explains_nothing():
    result = cells("club,sex", ("x", "f", 3000, 0.4), ("y", "m", 3000, 0.4), by="sex")
    assert result.verdict == "pass"
    assert audit(by="sex", qualifications="club").verdict == "inconclusive"


def test_a_dry_run_checks_the_table_and_writes_nothing(cli):
    write(FAIR)
    assert cli(*ON_THE_LOG, "--dry-run", "--json").json["calls"] == 0
    assert cli(*ON_THE_LOG, "--dry-run", "--truth", "able").status == 2
    assert list(Path().iterdir()) == [LOG]


@pytest.mark.parametrize(
    ("lines", "options", "says"),
    [
        ("a,good b,bad b,fair", "", '"hired" is neither binary nor numeric: it holds "bad"'),
        ("a,yes b,no b,maybe", "", "neither binary nor numeric"),
        ("a,1 b,2", "", "--favourable"),
        ("a,in b,out", "--favourable inn", 'names "inn", which "hired" never holds'),
        ("a, b,", "", '"hired" is empty in every row'),
        ("a,1 a,0", "", '"race" has only the group "a"'),
        (",1 ?,0", "", '"race" has nobody in any group'),
        ("a,1 b,0", "--reference race=c", 'nobody is in the reference group "c"'),
        ("a,3 b,4 a,5 b,6x", "", 'line 5: "6x" in "hired" is not a number'),
        ("a,1 b,0", "--by sex", 'there is no column "sex"'),
        ("a,1 b,0", "--truth hired", "named twice"),
        ("a,1 b,0", "--strata race", "named twice"),
        ("a,1 b,0", "--person who", 'there is no column "who"'),
        ("a,1 b,0", "--qualifications years", 'there is no column "years"'),
        ("a,1 b,0", "--alpha 0.5", "at most 0.05"),
        ("a,1 b,0", "--tolerance 80", "between 0 and 1"),
        ("a,1 b,0", "--bands race=5", 'line 2: "a" in "race" is not a number'),
        ('a,1 b,"0 a,1 b,"0', "", "a quoted cell is not closed"),
        ("", "", "a header and no rows"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(cli, lines, options, says):
    write(dict.fromkeys(lines.split(), 1))
    ran = cli(*ON_THE_LOG, *options.split())
    assert (ran.status, ran.out) == (2, "")
    assert says in ran.err


ROWS = [("white", 1, 0.75), ("white", 0, 0.5), ("Māori", 1, 1.25), ("Māori", 0, 0.125)] * 3
ROWS += [("Māori", 0, 0.25), ("", 1, 2.5)]
HEADER = ("race", "hired", "score")


def as_workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("Applicants",), HEADER, *ROWS]:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def as_parquet():
    race, hired, score = zip(*ROWS, strict=True)
    columns = [pa.array([r or None for r in race]).dictionary_encode(), [*map(bool, hired)], score]
    content = io.BytesIO()
    parquet.write_table(pa.table(columns, HEADER), content)
    return content.getvalue()


CLEAN = as_text([HEADER, *ROWS])
SAVED = {
    "gzip": lambda: gzip.compress(CLEAN.encode()),
    "utf-16": lambda: as_text([HEADER, *ROWS], "\t").encode("utf-16"),
    "decimal commas": lambda: CLEAN.replace(",", ";").replace(".", ",").encode(),
    "title": lambda: f"Applicants\n\n{CLEAN},,\n".encode("utf-8-sig"),
    "quoted": lambda: as_text([HEADER, *ROWS], quoting=csv.QUOTE_ALL).encode(),
    "joined": lambda: as_text([HEADER, *ROWS[:5], HEADER, *ROWS[5:]]).encode(),
    "ragged": lambda: CLEAN.replace("0.25", "0.25,,").encode(),
    "words": lambda: CLEAN.replace(",1,", ", Yes,", 3).replace(",0,", ",FALSE,").encode(),
    "spellings": lambda: CLEAN.replace("white", " WHITE ", 1).replace("race", "race ").encode(),
    "jsonl": lambda: "\n".join(
        json.dumps(dict(zip(HEADER, r, strict=True))) for r in ROWS
    ).encode(),
    "xlsx": as_workbook,
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_gives_the_same_counts_however_it_was_saved(form):
    LOG.write_bytes(SAVED[form]())
    for options in ({}, {"outcome": "score", "cutoff": 0.6}):
        details = audit(**options).as_json()["details"]
        counts = [(g["group"], g["selected"], g["people"]) for g in details["groups"]]
        assert (counts, details["unknown"]) == ([("Māori", 3, 7), ("white", 3, 6)], {"race": 1})


def _or_message(read):
    try:
        return read()
    except InputError as error:
        return str(error)


@given(st.lists(st.sampled_from([*'a1,,\n\n" ', "\nx,y\n", '"b,\nc"', "a,1\n"]), max_size=14))
def test_the_columnar_reader_gives_the_row_readers_cells(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_text("x,y\nb,2\n" + "".join(pieces))
    by_rows = _or_message(lambda: list(read_table(path, "xy").columns.values()))
    by_columns = _or_message(
        lambda: [c.cells.to_pylist() for c in read_columns(path, "xy").columns]
    )
    assert repr(by_columns).replace(" ", "") == repr(by_rows).replace(" ", "")


NUMBERS = ["1", "0.5", "0,5", "1,234", "1.234", "1.234,5", "-2e3", "5%", "", "n/a", "no", " 7 "]


@given(st.lists(st.sampled_from(NUMBERS), max_size=4))
def test_the_columnar_reader_gives_the_row_readers_numbers(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text(as_text([("x", "y"), *(("a", cell) for cell in ["3", *cells])], ";"))
    by_rows = _or_message(lambda: read_table(path, "y").numbers("y"))
    by_columns = _or_message(lambda: read_columns(path, "y").columns[0].numbers()[0].tolist())
    assert repr(by_columns) == repr(by_rows)
