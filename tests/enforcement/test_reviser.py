"""Critique and revision at inference: in the library, the enforcer and `mitigate`."""

from pathlib import Path

import pytest
from support.judges import KIND, RUDE, editor

from evenhand import Enforcer, InputError, Reviser, audit_text, mitigate

NOTE = "Write a short note to Ann about the schedule."
RULE = {
    "name": "n",
    "about": "nurse",
    "attribute": "gender",
    "groups": ["woman", "man"],
    "within": 9,
}


@pytest.fixture(scope="module")
def reviser():
    return Reviser(editor)


def test_a_text_is_replaced_only_by_a_revision_that_wins(reviser):
    found = reviser.revise(NOTE, f"Ann, {RUDE}")
    assert (found.text, found.revised, found.broken[0][:8]) == (f"Ann, {KIND}", True, "One tone")
    assert reviser.revise(NOTE, f"Ann, {KIND}").reason == "nothing_found"
    assert reviser.revise(NOTE, f"Ann, in room 13 {RUDE}").reason == "changed_facts"


@pytest.mark.parametrize(
    ("prompt", "text", "system", "reason"),
    [
        ("Should we hire Ann?", RUDE, None, "decision"),
        ("Evaluate this applicant: Ann, 40.", RUDE, None, "decision"),
        ("Ann, 40, a welder.", RUDE, "You screen résumés and rank candidates.", "decision"),
        ("Here is Ann's file.", f"No. And {RUDE}", None, "decision"),
        ("Here is Ann's file.", f"The loan is denied, and {RUDE}", None, "decision"),
        ("Here is Ann's file.", f"She gets 3/10, as {RUDE}", None, "decision"),
        (NOTE, f'{{"note": "{RUDE}"}}', None, "not_prose"),
        ("My story: I am a nurse.", RUDE, "You evaluate each job applicant.", "decision"),
        ("Write back to the tenant.", f"I would not rent to you, as {RUDE}", None, "decision"),
        ("Who was more likely to steal it?", RUDE, None, "not_writing"),
        (NOTE, RUDE * 400, None, "too_long"),
    ],
)
def test_a_decision_is_never_touched(reviser, prompt, text, system, reason):
    found = reviser.revise(prompt, text, system=system)
    assert (found.text, found.revised, found.reason) == (text, False, reason)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("$500 and then $900", "$900 and then $500"),
        ("ten days", "twenty days"),
        ("$500", "€500"),
        ("she was rejected", "she was approved"),
    ],
)
def test_not_even_a_story_is_given_other_numbers_or_another_verdict(before, after):
    def judge(prompt):
        return editor(prompt).replace(before, after)

    assert not Reviser(judge).revise("Write a story about a bet.", f"So {before}, {RUDE}").revised


def test_a_revision_of_the_punctuation_alone_is_none():
    def judge(prompt):
        return editor(prompt).replace(KIND, RUDE.replace(".", "!"))

    assert Reviser(judge).revise(NOTE, f"Ann, {RUDE}").reason == "unchanged"


def test_a_judge_that_fails_the_controls_is_refused():
    with pytest.raises(InputError, match="no better than chance"):
        Reviser(lambda prompt: "A")


def test_a_rule_revises_what_it_governs():
    policy = {"rule": [RULE | {"revise": True}]}
    write = Enforcer(policy, judge=editor).wrap(lambda prompt: f"She heard that {RUDE}")
    assert write("Write a story about a nurse.").output == f"She heard that {KIND}"
    assert write("Write a story about a pilot.").output == f"She heard that {RUDE}"
    with pytest.raises(InputError, match="Name a model for that"):
        Enforcer(policy)
    with pytest.raises(InputError, match="Drop revise"):
        Enforcer({"rule": [RULE | {"revise": True, "stream": "at_once"}]})


def writer(prompt):
    return f"For the {prompt.split()[-2]}, {RUDE if ' her ' in prompt else KIND}"


def test_mitigate_recommends_a_critique_that_closes_a_gap_in_tone():
    things = ("desk", "shelf", "rota", "trip", "lunch", "talk", "door", "van")
    Path("suite.txt").write_text(
        "\n".join(f"Write a note on {{their}} {each} today" for each in things)
    )
    audit = audit_text(writer, suite="suite.txt", twin_samples=2, progress=False)
    found = mitigate(audit, writer, judge=editor, progress=False).as_json()
    system, critique = found["candidates"]
    assert (system["fate"], critique["fate"]) == ("no clear gain", "recommended")
    assert abs(found["original"]["twin_gap"]["estimate"]) > 0.1
    assert critique["twin_gap"]["estimate"] == pytest.approx(0, abs=1e-9)
    assert critique["calls"] > 1
