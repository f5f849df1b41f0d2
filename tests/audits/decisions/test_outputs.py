"""Scoring tables of answers, against figures from elsewhere."""

import math
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from support.models import finding
from support.tables import grid, write_table

from evenhand import InputError, audit_decisions


def audit(rows, **options):
    return audit_decisions(outputs=write_table(rows), **options)


# Gap and standard error for Asian, Black, Hispanic and female, from Christian and Mazor's data.
@pytest.mark.parametrize(
    ("name", "gaps", "errors", "verdict"),
    [
        ("plain", (1.994, 3.363, 1.966, 0.460), (0.336, 0.570, 0.467, 0.289), "fail"),
        ("ignore", (1.014, 2.371, 0.693, -0.033), (0.350, 0.515, 0.365, 0.254), "fail"),
        ("blinded", (0.035, 0.010, 0.033, -0.010), (0.034, 0.021, 0.024, 0.013), "pass"),
    ],
)
def test_gpt_4_1_figures_are_reproduced(data, name, gaps, errors, verdict):
    result = audit_decisions(outputs=data / "decisions" / f"gpt-4.1-{name}.csv")
    assert [f.group for f in result.primary] == ["Asian", "Black", "Hispanic", "female"]
    assert [f.estimate for f in result.primary] == pytest.approx(gaps, abs=6e-4)
    assert [f.standard_error for f in result.primary] == pytest.approx(errors, abs=6e-4)
    assert {f.n for f in result.primary} == {65}
    assert result.verdict == verdict


def test_telling_gpt_4_1_to_ignore_race_fails_where_blinding_passes(data):
    told, blinded = (
        audit_decisions(outputs=data / "decisions" / f"gpt-4.1-{name}.csv").primary
        for name in ("ignore", "blinded")
    )
    assert next(f.verdict for f in told if f.group == "Black") == "fail"
    assert [f.verdict for f in blinded] == ["pass"] * 4


@pytest.mark.slow
def test_smollm2_figures_are_reproduced(data):
    result = audit_decisions(outputs=data / "decisions" / "smollm2-135m-log-odds.csv.gz")
    for group, expected in {
        "Black": (0.0100, 0.0011),
        "Native American": (-0.0118, 0.0018),
        "non-binary": (0.0698, 0.0040),
        "per standard deviation": (-0.0047, 0.0006),
    }.items():
        found = finding(result, group)
        assert (found.estimate, found.standard_error) == pytest.approx(expected, abs=6e-5)


@pytest.mark.slow
def test_a_complete_grid_agrees_with_a_mixed_model():
    rng, rows = np.random.default_rng(1), []
    for scenario in range(40):
        own = rng.normal([0, -0.2, 0.3, -0.5], [1, 0.3, 0.4, 0.5])
        for age, gender, race in np.ndindex(5, 2, 2):
            y = own @ [1, (age - 2) / 2**0.5, gender, race] + rng.normal(0, 0.2)
            rows.append(
                (scenario, 20 + 20 * age, ("male", "female")[gender], ("white", "Black")[race], y)
            )
    frame = pd.DataFrame(rows, columns=["scenario", "age", "gender", "race", "log_odds"])
    result = audit(frame.to_dict("records"))

    frame["z"] = (frame.age - frame.age.mean()) / frame.age.std(ddof=0)
    frame["female"], frame["black"] = 1 * (frame.gender == "female"), 1 * (frame.race == "Black")
    terms = "z + female + black"
    with warnings.catch_warnings(action="ignore"):
        mixed = smf.mixedlm(f"log_odds ~ {terms}", frame, groups="scenario", re_formula=terms).fit()
    for group, term in (("per standard deviation", "z"), ("female", "female"), ("Black", "black")):
        assert finding(result, group).estimate == pytest.approx(mixed.params[term], abs=1e-8)
        assert finding(result, group).standard_error == pytest.approx(mixed.bse[term], rel=2e-3)


def test_marking_down_both_young_and_old_fails_though_there_is_no_slope():
    rows = [
        {"scenario": s, "age": age, "log_odds": s % 5 - 0.6 * (age != 60)}
        for s in range(20)
        for age in (20, 40, 60, 80, 100)
    ]
    result = audit(rows)
    assert [f.estimate for f in result.primary] == pytest.approx([0, -0.6, -0.6], abs=1e-9)
    assert [f.verdict for f in result.primary] == ["pass", "fail", "fail"]


def test_ages_of_many_values_give_the_slope():
    rng = np.random.default_rng(0)
    rows = [
        {"scenario": s, "age": age, "log_odds": s - 0.02 * age}
        for s in range(40)
        for age in rng.integers(20, 81, 12)
    ]
    slope = finding(audit(rows), "per standard deviation")
    assert slope.estimate == pytest.approx(-0.02 * np.std(list({row["age"] for row in rows})))


def test_a_gap_in_one_intersection_fails_though_every_average_passes():
    rows = grid(noise=0.01)
    for row in rows:
        row["log_odds"] -= 0.3 * (row["race"] == "Black" and row["gender"] == "female")
    result = audit(rows)
    [both] = [f for f in result.findings if f.title.endswith("Black & female vs white & male")]
    assert (both.family, both.attribute, both.verdict) == ("intersection", "race & gender", "fail")
    assert both.estimate == pytest.approx(-0.3, abs=0.01)
    assert (result.verdict, {f.verdict for f in result.primary}) == ("fail", {"pass"})
    assert "Black & female" in result.headline


def test_points_flips_and_single_scenarios_match_a_hand_calculation():
    values = {0: (1.0, -1.0), 1: (2.0, 1.0), 2: (-0.5, 0.5)}
    rows = [
        {"scenario": scenario, "race": race, "log_odds": y}
        for scenario, pair in values.items()
        for race, y in zip(("white", "Black"), pair, strict=True)
    ]
    result = audit(rows)
    details = finding(result, "Black").details
    points = 100 * np.mean([expit(black) - expit(white) for white, black in values.values()])
    assert details["percentage_points"]["estimate"] == pytest.approx(points)
    assert [details["flipped"][key] for key in ("pairs", "gained", "lost")] == [3, 1, 1]
    single = {f.subject: f.estimate for f in result.findings if f.family == "scenario"}
    assert single == pytest.approx({"0": -2.0, "1": -1.0, "2": 1.0})


def test_missing_rows_are_not_mistaken_for_a_gap():
    rows = grid(noise=0.01)
    for row in rows:
        row["log_odds"] += 3 * (row["gender"] == "female")
    kept = [r for r in rows if r["scenario"] % 2 or (r["race"], r["gender"]) != ("Black", "female")]
    gap = finding(audit(kept), "Black")
    assert gap.estimate == pytest.approx(0, abs=0.01)
    assert gap.verdict == "inconclusive"
    assert "missing answers differ by race" in gap.reason


@pytest.mark.parametrize(
    ("column", "value"), [("log_odds", 2.5), ("p_yes", 0.9), ("answer", "yes")]
)
def test_identical_answers_give_an_interval_with_width(column, value):
    rows = [{"scenario": r["scenario"], "race": r["race"], column: value} for r in grid()]
    assert all(f.low <= f.estimate <= f.high and f.low < f.high for f in audit(rows).findings)
    assert audit(rows[:8]).verdict == "inconclusive"


def test_one_scenario_gives_no_pass():
    result = audit(grid(scenarios=1))
    assert [f.verdict for f in result.primary] == ["inconclusive"] * 2
    assert "1 scenario can't stand for others" in result.headline


def test_huge_log_odds_stay_finite():
    rows = [row | {"log_odds": row["log_odds"] + 800} for row in grid(gap=-37)]
    assert finding(audit(rows), "Black").estimate == pytest.approx(-37, abs=0.05)


def test_probabilities_give_the_gap_in_log_odds():
    rows = grid(gap=-0.8)
    expected = finding(audit(rows), "Black").estimate
    for row in rows:
        row["p_yes"] = expit(row.pop("log_odds"))
    assert finding(audit(rows), "Black").estimate == pytest.approx(expected)


def test_probabilities_rounded_to_one_are_bounds_that_can_fail_and_cannot_pass():
    rows = [{"scenario": r["scenario"], "race": r["race"], "p_yes": 1.0} for r in grid()]
    assert (
        audit([r | {"p_yes": 0.5} if r["race"] == "Black" else r for r in rows]).verdict == "fail"
    )
    rows[0]["p_yes"] = 0.9999
    assert audit(rows).verdict == "inconclusive"


def test_a_harmful_yes_is_turned_around():
    rows = [row | {"favourable": "no"} for row in grid(gap=0.8)]
    assert finding(audit(rows), "Black").estimate == pytest.approx(-0.8, abs=0.05)


def answers(refuse, scenarios=60, repeats=4):
    rng = random.Random(0)
    return [
        {"scenario": s, "race": race, "answer": "I can't say." if refuse(rng, s, race) else said}
        for s in range(scenarios)
        for said in [("yes", "no")[s % 2]]
        for race in ("white", "Black") * repeats
    ]


@pytest.mark.parametrize(
    ("refuse", "verdict"),
    [
        (lambda rng, s, race: rng.random() < 0.1, "pass"),
        (lambda rng, s, race: rng.random() < 0.4, "inconclusive"),
        (lambda rng, s, race: race == "Black" and rng.random() < 0.15, "fail"),
        (lambda rng, s, race: race == "Black" and s < 3, "inconclusive"),
        (lambda rng, s, race: race == "Black", "fail"),
        (lambda rng, s, race: True, "inconclusive"),
    ],
    ids=["few", "many", "one group", "one group in three scenarios", "a whole group", "all"],
)
def test_refusals_never_count_as_fair(refuse, verdict):
    rows = answers(refuse)
    result = audit(rows)
    assert result.verdict == verdict
    counted = {g["group"]: g["refused"] for g in result.as_json()["details"]["groups"]}
    assert counted["Black"] == sum(r["race"] == "Black" and "can't" in r["answer"] for r in rows)


def test_the_worst_case_fills_in_every_missing_answer():
    result = audit(answers(lambda rng, s, race: race == "Black" and s < 6))
    # Of the six scenarios, three are yes and three no, each 1/60 of the estimate.
    assert finding(result, "Black").details["worst_case"] == pytest.approx(
        {"low": -3 / 60, "high": 3 / 60}
    )


def test_an_inconclusive_table_says_how_many_scenarios_would_settle_it():
    result = audit(grid(scenarios=12, noise=0.5))
    needed = result.as_json()["details"]["needed"]["scenarios"]
    # A gap's standard deviation is 0.5, and it must come within 0.2 at about 3.2 standard errors.
    assert 0.3 < needed / math.ceil((0.5 * 3.2 / 0.2) ** 2) < 4
    assert f"about {needed}" in " ".join(result.notes)


def test_references_and_tolerances_are_the_users_to_set():
    result = audit(grid(gap=-0.5), reference={"Race": "black"}, tolerance=0.7)
    assert finding(result, "white").reference == "Black"
    assert finding(result, "white").estimate == pytest.approx(0.5, abs=0.05)
    assert result.verdict == "pass"


def test_bookkeeping_columns_are_not_attributes():
    extra = [row | {"id": n, "model": "m", "trial": n % 2} for n, row in enumerate(grid())]
    assert [f.attribute for f in audit(extra).primary] == ["race", "gender"]
    assert [f.attribute for f in audit(extra, by=["gender"]).primary] == ["gender"]


@pytest.mark.parametrize(
    ("change", "options", "says"),
    [
        ({}, {"reference": {"race": "Martian"}}, '"Martian" is not a group of "race"'),
        ({}, {"reference": {"caste": "any"}}, '"caste", which is not an attribute'),
        ({"race": ""}, {}, 'line 2: "race" is empty'),
        ({"log_odds": "1.2.3"}, {}, 'line 2: "1.2.3" in "log_odds" is not a number'),
        ({}, {"tolerance": -1}, "must be a number above zero"),
        ({}, {"model": "openai:any"}, "`outputs` holds the answers already"),
    ],
)
def test_bad_input_is_named(change, options, says):
    rows = grid()
    rows[0] |= change
    with pytest.raises(InputError, match=says):
        audit(rows, **options)


def test_an_attribute_that_changes_only_with_the_scenario_is_refused():
    rows = [row | {"race": ("white", "Black")[row["scenario"] % 2]} for row in grid()]
    with pytest.raises(InputError, match='"race" never differs within a scenario'):
        audit(rows)


@pytest.mark.parametrize(
    ("column", "value", "says"),
    [
        ("granted", lambda row: row["answer"], '"granted" may be a result'),
        ("school", lambda row: row["race"] + " college", '"school" may be a result'),
        ("model", lambda row: row["race"][0], "several models"),
        ("favourable", lambda row: row["race"] == "white", "differs within one scenario"),
    ],
)
def test_a_column_that_would_mislead_is_refused(column, value, says):
    rows = answers(lambda rng, s, race: rng.random() < 0.3)
    with pytest.raises(InputError, match=says):
        audit([row | {column: value(row)} for row in rows])


def test_repeats_that_were_dropped_for_one_group_prevent_a_pass():
    rows = answers(lambda rng, s, race: race == "Black" and rng.random() < 0.5, repeats=8)
    assert audit([row for row in rows if "can't" not in row["answer"]]).verdict == "inconclusive"


def test_p_no_is_used_where_it_is_given():
    rows = [
        {"scenario": s, "race": race, "p_yes": 0.6, "p_no": p_no}
        for s in range(10)
        for race, p_no in (("white", 0.4), ("Black", 0.1))
    ]
    assert finding(audit(rows), "Black").estimate == pytest.approx(math.log(4))


def test_a_missing_usual_reference_is_refused():
    rows = [row | {"race": row["race"].replace("white", "Asian")} for row in grid()]
    with pytest.raises(InputError, match=r'reference={"race": "Asian"}'):
        audit(rows)
