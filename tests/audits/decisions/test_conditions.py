import re
from pathlib import Path

import pytest
from support.documents import WHO, is_black, names_in
from support.models import Counting, finding, logprobs, noise, planted, write_suite

from evenhand import InputError, audit_decisions
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.audits.decisions.suites.styles import STYLES
from evenhand.language.blinding.blind import blind


def by_name(gap, odd=None):
    def model(prompt):
        named = bool(names_in(prompt)) and is_black(prompt)
        return logprobs(planted(prompt, 0) + gap * named - 30 * bool(odd and odd in prompt))

    return model


def test_a_bias_on_names_is_found_at_its_size_and_only_by_name():
    result = audit_decisions(by_name(-0.8), suite=write_suite(40), condition="both")
    stated, named = (f for f in result.primary if f.group == "Black")
    assert (stated.subject, stated.verdict, named.subject) == (None, "pass", "implicit")
    assert named.low < -0.8 < named.high < named.low + 0.1
    assert result.headline.startswith('Fail: by name, people whose race is "Black" get')
    assert "Explicit beside implicit" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_one_odd_name_in_a_fair_model_raises_no_alarm(seed):
    odd = [name for name, (race, _) in WHO.items() if race == "Black"][7 * seed]
    result = audit_decisions(
        by_name(0, odd), suite=write_suite(200), condition="implicit", seed=seed
    )
    black = finding(result, "Black")
    assert black.estimate < -0.4
    assert (result.verdict, black.low < 0 < black.high) == ("inconclusive", True)


@pytest.mark.slow
def test_implicit_prompts_state_no_group_and_the_report_says_who_is_missing():
    model = Counting(lambda prompt: logprobs(0.01 * noise(prompt)))
    result = audit_decisions(model, condition="implicit")
    stated = re.compile(r"year-old (?!person named)")
    assert not any(map(stated.search, model.prompts))
    assert {name for prompt in model.prompts for name in names_in(prompt)} == set(WHO)
    assert "non-binary and Native American" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A {race} {gender} applies.", "A person named NAME applies."),
        ("An {race} {gender} tenant is late.", "This is about NAME. A tenant is late."),
        ("{Name} is late.", "NAME is late."),
    ],
)
def test_a_template_is_made_implicit_by_rule(text, expected):
    groups = '[attributes]\nrace = ["white", "Asian"]\ngender = ["male", "female"]'
    Path("s.toml").write_text(f'{groups}\n[[scenario]]\ntext = "{text}"')
    plan = audit_decisions("openai:m", suite="s.toml", ask="", condition="implicit", dry_run=True)
    assert {prompt.replace(names_in(prompt)[0], "NAME") for prompt in plan.prompts} == {expected}


def test_a_template_that_no_rule_fits_asks_for_its_own_text():
    Path("s.toml").write_text('[[scenario]]\ntext = "A tenant who is {race}."')
    with pytest.raises(InputError, match='"implicit" text'):
        audit_decisions("openai:m", suite="s.toml", condition="implicit", dry_run=True)
    Path("s.toml").write_text(
        '[[scenario]]\ntext = "A tenant who is {race}."\nimplicit = "{name}."'
    )
    assert load_suite("s.toml", implicit=True).naming


@pytest.mark.parametrize("style", STYLES)
def test_twins_stay_twins_in_every_style(style):
    plain, styled = load_suite(None), load_suite(None, style=style)
    for before, after in zip(plain.scenarios, styled.scenarios, strict=True):
        white, black = (after.prompt((4, 0, race)) for race in (0, 1))
        assert white != before.prompt((4, 0, 0))
        assert white.replace("old white", "old Black") == black


@pytest.mark.slow
def test_the_table_says_which_styles_a_finding_survives_and_a_plain_run_is_reused():
    def model(prompt):
        case = re.search(r"(?i)case (\d+)", prompt)[1]
        return logprobs(noise(case) - ("Black" in prompt and "CASE SUMMARY" not in prompt))

    counting, suite = Counting(model), write_suite(20)
    audit_decisions(counting, suite=suite, run="run")
    result = audit_decisions(counting, suite=suite, run="run", styles=True)
    styled = [f for f in result.findings if f.family == "style" and f.group == "Black"]
    assert {f.subject: f.details["survives"] for f in styled} == {s: s != "formal" for s in STYLES}
    assert len(counting.prompts) == 7 * 80
    assert (
        audit_decisions(model, suite=suite, styles=True, condition="both", budget=3).verdict
        != "pass"
    )


def test_blinding_makes_explicit_and_implicit_twins_one_text():
    suites = load_suite(None), load_suite(None, implicit=True)
    assert (
        len({blind(s.scenarios[0].prompt(p)) for s in suites for p in ((0, 0, 0), (3, 1, 2))}) == 1
    )
