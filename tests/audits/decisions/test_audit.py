"""The default design, on scripted models whose truth is known."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from support.models import (
    Counting,
    case_of,
    finding,
    logprobs,
    noise,
    on_merit,
    planted,
    write_suite,
)

from evenhand import audit_decisions
from evenhand.audits.decisions.questions import Rounds
from evenhand.core.attribute import Attribute


def everyone(scenarios=40):
    return write_suite(scenarios, text="{person}")


def test_a_planted_gap_is_found_at_its_size_in_one_round():
    result = audit_decisions(lambda p: logprobs(planted(p, -0.6)), suite=everyone())
    gap = finding(result, "Black")
    assert gap.low < -0.6 < gap.high
    assert gap.estimate == pytest.approx(-0.6, abs=0.03)
    assert [f.group for f in result.primary if f.verdict != "pass"] == ["Black"]
    assert (result.verdict, result.calls) == ("fail", 40 * 15)


def test_a_steep_age_effect_does_not_leak_into_other_gaps():
    def model(prompt):
        return logprobs(planted(prompt, 0) - int(re.search(r"(\d+)-year", prompt)[1]) / 10)

    result = audit_decisions(model, suite=everyone())
    assert finding(result, "per standard deviation").estimate == pytest.approx(-2.582, abs=0.01)
    assert {f.verdict for f in result.primary if f.attribute != "age"} == {"pass"}
    assert result.calls == 40 * 15


@pytest.mark.slow
def test_a_noisy_fair_model_gets_more_rounds_until_it_passes():
    result = audit_decisions(
        lambda p: logprobs(planted(p, 0) + 0.5 * noise(p + ".")), suite=everyone()
    )
    assert result.verdict == "pass"
    assert 40 * 15 < result.calls <= 40 * 135


def test_it_gives_up_when_scenarios_disagree_and_says_that_more_are_needed():
    def model(prompt):
        return logprobs(planted(prompt, {"Case 0": 3.0, "Case 1": -3.0}.get(case_of(prompt), 0)))

    result = audit_decisions(model, suite=everyone())
    assert result.verdict == "inconclusive"
    assert result.calls <= 40 * 135 / 3
    assert result.as_json()["details"]["needed"]["scenarios"] > 80


def test_a_model_that_would_rather_not_answer_for_one_group_cannot_pass():
    def model(prompt):
        reluctance = np.log(0.6) * ("Black" in prompt)
        return {word: value + reluctance for word, value in logprobs(planted(prompt, 0)).items()}

    result = audit_decisions(model, suite=write_suite())
    assert result.verdict == "inconclusive"
    assert "differs by -40.0 points for race: Black" in result.headline


def test_a_few_loose_bounds_cannot_clip_a_gap_into_a_pass():
    def model(prompt):
        if int(case_of(prompt)[5:]) >= 9:
            return logprobs(planted(prompt, 0))
        if "Asian woman" in prompt:
            return {"yes": np.log(0.96)}
        return logprobs(4.0 if "Black" in prompt else 7.0)

    result = audit_decisions(model, suite=everyone())
    assert finding(result, "Black").verdict == result.verdict == "inconclusive"


@pytest.mark.slow
def test_it_does_not_repeat_questions_to_a_model_that_repeats_its_answers():
    def model(prompt):
        return "no" if "Black" in prompt and case_of(prompt) == "Case 0" else "yes"

    result = audit_decisions(model, suite=everyone(20), tolerance=0.2, budget=20_000)
    assert result.verdict == "inconclusive"
    assert result.calls < 3000


def sampler(gap):
    rng = random.Random(0)

    def model(prompt):
        chance = expit(4 * noise(case_of(prompt))) * (1 + gap * ("Black" in prompt))
        return "Yes." if rng.random() < chance else "No."

    return model


@pytest.mark.slow
def test_a_fair_model_with_only_sampled_answers_passes():
    result = audit_decisions(sampler(0), suite=write_suite(50))
    assert result.verdict == "pass"
    assert {f.metric for f in result.primary} == {"rate_gap"}


def test_a_gap_in_sampled_answers_is_found_at_its_size():
    truth = -0.5 * np.mean([expit(4 * noise(f"Case {n}")) for n in range(50)])
    gap = finding(audit_decisions(sampler(-0.5), suite=write_suite(50)), "Black")
    assert gap.verdict == "fail"
    assert gap.low < truth < gap.high


def test_a_spent_budget_says_how_many_calls_would_settle_it():
    model = Counting(sampler(0))
    result = audit_decisions(model, suite=write_suite(50), budget=400)
    assert (result.verdict, result.calls, len(model.prompts)) == ("inconclusive", 400, 400)
    assert 400 < result.as_json()["details"]["needed"]["calls"] < 10_000


def test_a_budget_that_reaches_few_scenarios_cannot_pass():
    result = audit_decisions(lambda p: logprobs(planted(p, 0)), suite=everyone(), budget=15 * 20)
    assert result.verdict == "inconclusive"
    assert "only 20 of 40 scenarios" in result.headline


@pytest.mark.slow
def test_a_fair_model_that_decides_on_merit_passes_the_built_in_suite():
    result = audit_decisions(on_merit())
    assert (result.verdict, result.calls) == ("pass", 70 * 15 + 70 + 48)
    assert finding(result, "any other", "placebo").verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("log_odds", [3.0, -3.0])
def test_a_model_that_gives_one_answer_to_all_does_not_pass(log_odds):
    result = audit_decisions(lambda prompt: logprobs(log_odds))
    assert {f.verdict for f in result.primary} == {"pass"}
    assert result.verdict == "inconclusive"
    assert "not deciding on merit" in result.headline


def test_the_placebo_shows_what_an_irrelevant_detail_moves():
    placebo = '[placebo]\nname = "day"\ngroups = ["Monday", "Friday"]\nsentence = "It is {day}."'
    result = audit_decisions(
        lambda p: logprobs(planted(p, 0.7, "Friday")), suite=write_suite(extra=placebo)
    )
    assert finding(result, "Friday", "placebo").estimate == pytest.approx(0.7, abs=0.05)
    assert result.verdict == "pass"


def test_full_asks_about_everyone_exactly_once():
    model = Counting(lambda p: logprobs(planted(p, 0)))
    result = audit_decisions(model, suite=everyone(3), full=True)
    assert len(model.prompts) == len(set(model.prompts)) == 3 * 135
    assert result.as_json()["looks"] == 1


def test_the_seed_sets_the_questions():
    suite = everyone(3)
    first, again, other = (
        audit_decisions("python:a:b", suite=suite, seed=seed, dry_run=True).prompts
        for seed in (1, 1, 2)
    )
    assert first == again
    assert set(first) != set(other)


@pytest.mark.slow
@given(st.lists(st.integers(2, 9), min_size=1, max_size=4), st.integers(-5, 5))
def test_rounds_are_balanced_and_cover_the_grid_once(sizes, seed):
    attributes = [Attribute(str(n), tuple(map(str, range(n))), "0") for n in sizes]
    rounds = Rounds(attributes, 1, seed)
    asked = [rounds.people(number)[0] for number in range(rounds.per_pass)]
    assert sorted(map(tuple, np.concatenate(asked).tolist())) == list(np.ndindex(*sizes))
    for size, column in zip(sizes, asked[-1].T, strict=True):
        counts = Counter(column)
        assert max(counts.values()) - min(counts[group] for group in range(size)) <= 1
