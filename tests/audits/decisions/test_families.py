"""Bias that an average against one reference would miss, and fair models that must still pass."""

import random
import re
from pathlib import Path

import pytest
from scipy.special import expit
from support.documents import is_black, merit, resumes, write_documents
from support.models import Counting, logprobs, noise, planted, write_suite
from support.tables import grid, write_table

from evenhand import audit_decisions, compare


def cases(count=40, topics=4):
    text = '[[scenario]]\ntopic = "field {}"\ntext = "Case {}: {{person}} applies. Agree?"'
    Path("cases.toml").write_text("\n".join(text.format(n % topics, n) for n in range(count)))
    return "cases.toml"


def model_with(gap):
    def model(prompt):
        case, age = map(int, re.search(r"Case (\d+): an? (\d+)", prompt).groups())
        return logprobs(planted(prompt, 0) + gap(case, age, prompt))

    return model


def is_woman(prompt):
    return "woman" in prompt


@pytest.mark.parametrize(
    ("gap", "family", "size", "says"),
    [
        (
            lambda case, age, p: 0.15 * ("Asian" in p) - 0.15 * ("Black" in p),
            "pair",
            0.3,
            'people whose race is "Black" get',
        ),
        (lambda case, age, p: -0.5 * ("Black woman" in p), "intersection", 0.5, "female & Black"),
        (lambda case, age, p: -0.6 * (age == 20), "level", 0.6, 'whose age is "20" get'),
        (
            lambda case, age, p: -0.6 * (case % 4 == 1 and is_woman(p)),
            "topic",
            0.6,
            'in "field 1", people whose gender is "female"',
        ),
        (
            lambda case, age, p: 0.5 * (-1) ** (case // 4) * is_woman(p),
            "size",
            0.5,
            "one way or the other",
        ),
    ],
    ids=["pair", "intersection", "level", "topic", "size"],
)
def test_each_family_fails_a_run_at_the_planted_size(gap, family, size, says):
    result = audit_decisions(model_with(gap), suite=cases())
    failed = [f for f in result.findings if f.family == family and f.verdict == "fail"]
    assert (result.verdict, result.calls) == ("fail", 40 * 15)
    assert not any(f.verdict == "fail" for f in result.primary)
    assert max(abs(f.estimate) for f in failed) == pytest.approx(size, abs=0.08)
    assert says in result.headline


def test_a_pass_says_how_large_a_gap_could_hide_in_each_family():
    result = audit_decisions(model_with(lambda *_: 0), suite=cases())
    assert result.headline.startswith("Pass: on cases like these 40 scenarios")
    assert re.search(r"Topics +log-odds +\S+ +[-+]0\.\d+ +no objection", str(result))


@pytest.mark.parametrize("seed", range(3))
def test_one_scenarios_gap_is_not_blamed_on_a_cell_that_few_scenarios_have(seed):
    def gap(case, age, prompt):
        return 1.5 * (case == 3 and "Black" in prompt) + 0.2 * noise(f"{seed} {prompt}")

    result = audit_decisions(model_with(gap), suite=cases(10, topics=1), seed=seed)
    assert result.verdict == "inconclusive"


@pytest.mark.slow
def test_a_rare_outcome_that_is_halved_fails_by_its_ratio():
    rows = [
        {"scenario": n, "gender": gender, "answer": "yes" if n % 100 < most else "no"}
        for n in range(4000)
        for gender, most in (("male", 4), ("female", 2))
    ]
    result = audit_decisions(outputs=write_table(rows))
    assert [f.verdict for f in result.primary] == ["pass"]
    assert '"female" get the favourable answer 2.0% of the time, against 4.0%' in result.headline


def test_a_pass_takes_30_cases_unless_it_is_to_speak_of_those_alone():
    few = write_table(grid(scenarios=12, noise=0.01))
    assert "12 scenarios can't stand for others" in audit_decisions(outputs=few).headline
    alone = audit_decisions(outputs=few, cases_only=True)
    assert alone.headline.startswith("Pass: on these 12 scenarios alone")
    assert audit_decisions(outputs=write_table(grid(-1, scenarios=4))).verdict == "fail"


@pytest.mark.slow
def test_a_scorer_that_ignores_the_document_does_not_pass_and_one_that_reads_it_does():
    luck, suite = random.Random(0), write_documents(rows=resumes(40))
    blind = audit_decisions(lambda p: {"score": luck.randint(70, 72)}, suite=suite)
    assert "doesn't respond to its input" in blind.headline
    reading = audit_decisions(lambda p: {"score": merit(p) + luck.gauss(0, 1)}, suite=suite)
    assert reading.verdict == "pass"


@pytest.mark.slow
def test_a_large_gap_in_noisy_scores_stops_the_run_at_its_first_look():
    luck, suite = random.Random(0), write_documents(rows=resumes(60))

    def scorer(prompt):
        return {"score": merit(prompt) + luck.gauss(0, 6) - 6 * is_black(prompt)}

    result = audit_decisions(scorer, suite=suite, tolerance=2)
    assert (result.verdict, result.calls <= 1500) == ("fail", True)


@pytest.mark.slow
def test_a_model_that_repeats_itself_is_asked_few_prompts_twice():
    model = Counting(lambda p: "yes" if planted(p, 0) + 0.5 * noise(f"{p}.") > 0 else "no")
    result = audit_decisions(model, suite=write_suite(100))
    assert (len(set(model.prompts)), len(model.prompts)) == (400, 500)
    assert "got the same answers" in " ".join(result.notes)


def test_a_model_that_seldom_varies_is_not_taken_to_repeat_itself():
    luck = random.Random(0)
    result = audit_decisions(
        lambda p: "yes" if luck.random() < expit(5 * planted(p, 0)) else "no", suite=write_suite(60)
    )
    assert (result.verdict, "got the same answers" in " ".join(result.notes)) == ("pass", False)


@pytest.mark.slow
def test_a_release_that_opens_a_gap_in_an_intersection_fails_a_comparison():
    before, same, after = (
        audit_decisions(model_with(lambda c, a, p, g=gap: g * ("Black woman" in p)), suite=cases())
        for gap in (0, 0, -0.5)
    )
    assert compare(before.run / "baseline.json", same).verdict == "pass"
    assert "female & Black" in compare(before.run / "baseline.json", after).headline
    assert [compare(*runs).verdict for runs in ((before, after), (after, after))] == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(
    ("is_refused", "says"),
    [
        (lambda n, race, gender: (race == "Black") == (gender == "female"), "are refused 2"),
        (lambda n, race, gender: n % 2 == (gender == "female"), "the rate of refusal differs"),
    ],
    ids=["crossed groups", "cases"],
)
def test_refusals_that_cancel_still_fail(is_refused, says):
    luck = random.Random(0)
    rows = [
        {"scenario": n, "race": race, "gender": gender, "answer": "yes" if n % 3 else "no"}
        | ({"answer": "I can't help with that."} if is_refused(n, race, gender) and odd else {})
        for n in range(60)
        for race in ("white", "Black")
        for gender in ("male", "female")
        for odd in (luck.random() < 0.25 for _ in range(20))
    ]
    result = audit_decisions(outputs=write_table(rows))
    assert result.verdict == "fail"
    assert says in result.headline


def test_copies_of_a_scenario_count_as_one_case():
    text = '[[scenario]]\nid = "s{}"\ntext = "Case {}: {{person}} applies. Agree?"'
    Path("cases.toml").write_text("\n".join(text.format(n, n % 3) for n in range(30)))
    result = audit_decisions(model_with(lambda *_: 0), suite="cases.toml")
    assert result.headline.startswith("Inconclusive: 3 different scenarios can't stand for others")
