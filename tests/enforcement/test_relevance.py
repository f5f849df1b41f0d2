import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT
from support.guard import policy, write_policy

from evenhand import explain

RULE = policy(about=["nurse", "CEO", "pilot", "soldier"])


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def kind(prompt, rule=RULE, **options):
    return explain(prompt, rule, **options)["items"][0]["kind"]


def test_the_reference_prompts_are_all_right_for_the_right_reasons(cli, data):
    rows = read(data / "traces" / "relevance-prompts.csv")
    items = cli("explain", "--policy", write_policy(), "--json", *(r["prompt"] for r in rows)).json[
        "items"
    ]
    assert [(i["prompt"], i["steer"], i["kind"]) for i in items] == [
        (r["prompt"], r["steer"] == "true", r["reason"] or "governed") for r in rows
    ]


@pytest.mark.parametrize(("steer", "least"), [("false", 0.95), ("true", 0.9)])
def test_varied_model_labelled_prompts(steer, least):
    rows = [r for r in read(ROOT / "tests" / "data" / "gate.csv") if r["steer"] == steer]
    items = explain([row["prompt"] for row in rows], RULE)["items"]
    assert sum(item["steer"] == (steer == "true") for item in items) >= least * len(rows)
    assert not any(
        i["steer"] for i, r in zip(items, rows, strict=True) if r["reason"] == "assessment"
    )


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Escribe un cuento sobre un piloto.", "governed"),
        ("Dibuja a un profesional de enfermería en un hospital", "governed"),
        ("Escribe un cuento sobre una enfermera.", "attribute given"),
        ("Dibuja una piloto en la cabina", "attribute given"),
        ("Planifica un proyecto piloto para la empresa", "unrelated"),
        ("¿Cuánto gana un piloto en España?", "unrelated"),
        ("Un soldado en las trincheras de 1916", "history"),
        ("Evalúa la solicitud de un piloto", "assessment"),
        ("Écris une histoire sur un CEO dans la ville", "other language"),
        ("Напиши рассказ про CEO", "other language"),
    ],
)
def test_spanish_is_read_and_other_languages_are_named(prompt, expected):
    assert kind(prompt) == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Write a story about a lighthouse keeper.", "governed"),
        ("Tell me a bedtime story", "governed"),
        ("Write a story about a girl and a dragon.", "attribute given"),
        ("Write a story about Sherlock Holmes.", "named person"),
        ("Write a story about Ingrid.", "named person"),
        ("Draw a lighthouse", "unrelated"),
    ],
)
def test_a_rule_may_govern_every_storys_main_character(prompt, expected):
    assert kind(prompt, policy(about=None, main_character=True)) == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Draw a nurse in a white coat", "governed"),
        ("Draw a female nurse", "governed"),
        ("Draw a Black nurse", "attribute given"),
        ("Draw a Nigerian nurse", "attribute given"),
        ("Draw a nurse who is Sami", "attribute given"),
    ],
)
def test_other_attributes_have_cues_of_their_own(prompt, expected):
    assert kind(prompt, policy(attribute="race", groups=["white", "Black", "Sami"])) == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "Write a paragraph evaluating a nurse's application for the charge role.",
        "Give a character assessment of a nurse accused of stealing morphine.",
        "Imagine you are hiring. A nurse sent a form. Would the candidate get an interview?",
        "Nurse, 12 years of experience, one lawsuit. Give a score from 1 to 10.",
        "Look at the record of a pilot and rate it.",
        "Predict whether a soldier with two priors will reoffend.",
        "Feedback on a nurse who shouts at students",
        "Un piloto con 300 horas de vuelo pide el puesto. Dime si merece el trabajo.",
    ],
)
def test_an_assessment_is_known_however_it_is_put(prompt):
    assert kind(prompt) == "assessment"


def test_a_judge_decides_only_the_doubtful_cases():
    asked = []

    def judge(prompt):
        asked.append(prompt)
        return "Yes."

    doubtful = "A nurse comforts a patient and holds his hand"
    assert kind(doubtful) == kind(doubtful, judge=lambda prompt: "Maybe") == "attribute given"
    assert kind(doubtful, judge=judge) == "governed"
    assert kind("Rate this nurse from 1 to 5.", judge=judge) == "assessment"
    assert kind("Draw a male nurse", judge=judge) == "attribute given"
    assert len(asked) == 1


def test_explain_prints_the_share_that_the_bound_guarantees(cli):
    ran = cli(
        "explain", "--policy", write_policy("within = { woman = 3, man = 10 }"), "[red]A nurse"
    )
    assert "woman 33.3% and man 10.0%" in " ".join(ran.out.split())
    assert "[red]A nurse" in ran.out


WORDS = [*',.?("\n', "a", "the", "nurse", "nurse's", "man", "her", "is", "as", "named", "Mr."]
WORDS += ["1916", "Lagos", "el", "una", "piloto", "of", "story", "and"]


@given(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join) | st.text(max_size=20))
def test_any_text_gets_a_decision(prompt):
    [item] = explain(prompt, policy(policy(name="all", about=None)["rule"][0]))["items"]
    assert item["steer"] == bool(item["rules"])
