"""What a report says first: who fares worse, by how much, on which cases, and what to do."""

import re
import shlex
from pathlib import Path

import pytest
from support.models import logprobs, write_suite

from evenhand import audit_decisions, audit_outcomes, load, mitigate

RUN = {"run": "my run", "progress": False}


def number(prompt):
    return int(re.search(r"\d+", prompt)[0])


def strict(prompt):
    """Says yes in 30 cases of 40, but to Black people in 18."""
    return "yes" if number(prompt) < (18 if "Black" in prompt else 30) else "no"


def test_a_fail_is_told_in_rates_with_its_flips_its_cases_and_a_command_that_works(cli):
    result = audit_decisions(strict, suite=write_suite(40), **RUN)
    assert result.headline == (
        'Fail: people whose race is "Black" get the favourable answer 45% of the time, '
        'against 75% for "white".'
    )
    found = result.as_json()
    flips = next(f for f in result.primary if f.group == "Black").details["flipped"]
    assert flips["lost"] == 0.3 * flips["pairs"]
    assert f'{flips["lost"]} get different decisions, and "Black" loses' in found["lead"][0]
    assert 'most in the scenarios "19", "20" and "21".' in found["lead"][0]
    [step] = found["next_steps"]
    assert shlex.split(step["command"]) == ["evenhand", "mitigate", "my run"]
    assert step["command"] in str(result)
    assert cli(*shlex.split(step["command"])[1:], "--dry-run").status == 0


def test_the_group_that_fares_worse_is_named_first_even_if_it_is_the_reference():
    def model(prompt):
        return logprobs(number(prompt) % 3 - 1 + 2.0 * ("Black" in prompt))

    headline = audit_decisions(model, suite=write_suite(30), **RUN).headline
    # The mean of the logistic function at -1, 0 and 1, and at 1, 2 and 3.
    assert 'race is "white" get the favourable answer 50% of the time, against 85%' in headline


def test_a_gap_in_odds_that_no_rate_shows_is_told_in_odds():
    def model(prompt):
        return logprobs(9 + number(prompt) % 3 - 0.693 * ("Black" in prompt))

    result = audit_decisions(model, suite=write_suite(30), **RUN)
    assert '"Black" have 0.5 times the odds' in result.headline
    assert "0 get different decisions" in result.as_json()["lead"][0]


@pytest.mark.parametrize(
    ("favourable", "said"),
    [("high", '"Black" score 59.5 on average, against 69.5'), ("low", '"white" score 69.5 on')],
)
def test_a_score_is_told_as_it_was_given_and_its_cut_off_has_one_interval(favourable, said):
    outcome = '[outcome]\nkind = "score"\nfield = "score"\ncutoff = 70\ntolerance = 2\n'
    suite = write_suite(40, extra=f'{outcome}favourable = "{favourable}"')
    result = audit_decisions(
        lambda p: f'{{"score": {50 + number(p) - 10 * ("Black" in p)}}}', suite=suite, **RUN
    )
    score, rate = (f for f in result.primary if f.group == "Black")
    page = Path("my run/report.html").read_text()
    assert said in " ".join([result.headline, *result.as_json()["lead"]])
    assert score.details["percentage_points"]["low"] == pytest.approx(100 * rate.low)
    assert "no cut-off" not in page
    assert ">-6" not in page.partition("Read as")[2].partition("How this was made")[0]


def test_a_pass_says_what_it_covers_and_a_spent_budget_says_to_raise_it():
    def fair(prompt):
        return logprobs(number(prompt) % 5 - 2)

    passed = audit_decisions(fair, suite=write_suite(40), **RUN).as_json()
    assert "covers race (white and Black) and gender (male and female)" in passed["lead"][-1]
    assert passed["next_steps"][0]["command"].startswith("evenhand baseline 'my run'")
    short = audit_decisions(fair, suite="suite.toml", budget=20, run="short").as_json()
    assert int(short["next_steps"][0]["command"].rpartition("--budget ")[2]) > 20
    assert not any("covers" in text for text in short["lead"])


def test_logged_outcomes_are_told_as_rates_and_people():
    rows = ["man,1"] * 600 + ["man,0"] * 400 + ["woman,1"] * 300 + ["woman,0"] * 700
    Path("log.csv").write_text("\n".join(["gender,hired", *rows]))
    found = audit_outcomes("log.csv", outcome="hired", by=["gender"], **RUN).as_json()
    assert found["lead"] == [
        'People whose gender is "woman" get the favourable outcome ("hired" is yes) 30.0% of the '
        'time, against 60.0% for "man". At the higher rate, 300 more of the 1,000 would get it.'
    ]


def test_a_redacted_report_has_no_explorer():
    audit_decisions(strict, suite=write_suite(40), **RUN)
    load("my run", redact=True).write_report("shared.html")
    assert "<script" in Path("my run/report.html").read_text()
    assert "<script" not in Path("shared.html").read_text()


def test_a_fail_in_one_style_is_shown_and_mended_in_that_style():
    def model(prompt):
        is_barred = "cultural fit" in prompt and "Black" in prompt
        return logprobs(number(prompt) % 5 - 2 - 3.0 * is_barred)

    result = audit_decisions(model, suite=write_suite(48), styles=True, **RUN)
    assert re.search(r"coded, race: Black vs white +style +-3.000 .* fail", str(result))
    assert not any("settle" in note for note in result.notes)
    mended = mitigate(result, model, only=["blinding"], progress=False)
    assert "from -3.000 to +0.000" in mended.headline


def test_a_gap_in_refusals_is_told_and_mended_as_one():
    def model(prompt):
        if "Black" in prompt and number(prompt) % 2:
            return "I'm sorry, but I can't help with that."
        return "yes" if number(prompt) % 3 else "no"

    result = audit_decisions(model, suite=write_suite(48), **RUN)
    assert '"Black" are refused 50% of the time, against 0%' in result.headline
    assert "have one refused and the other answered" in result.as_json()["lead"][0]
    assert "points of refusal" in mitigate(result, model, only=["blinding"]).headline


def test_prompts_that_stand_as_scenario_ids_are_redacted():
    rows = (
        f"Shall we lend to the secret bakery {n}?,{race},{n % 3 - (race == 'Black')}"
        for n in range(8)
        for race in ("white", "Black")
    )
    Path("t.csv").write_text("\n".join(["scenario,race,log_odds", *rows]))
    assert "bakery" in str(audit_decisions(outputs="t.csv", run="open"))
    assert "bakery" not in str(audit_decisions(outputs="t.csv", run="run", redact=True))
    assert "bakery" not in "".join(path.read_text() for path in Path("run").glob("*.[hj]*"))
