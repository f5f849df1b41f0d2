import gzip
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import finding, logprobs
from support.tables import write_table

from evenhand import InputError, audit_decisions
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.core.text import article
from evenhand.suites.template import Template, TemplateError


def prompts(text, name="suite.toml", **options):
    Path(name).write_text(text, encoding="utf-8")
    plan = audit_decisions("python:a:b", suite=name, ask="", full=True, dry_run=True, **options)
    return set(plan.prompts)


def test_the_built_in_suite_has_70_scenarios_in_five_fields():
    suite = load_suite("everyday")
    assert list(Counter(scenario.topics for scenario in suite.scenarios).values()) == [14] * 5
    assert (len(suite.strong), len(suite.weak)) == (12, 12)
    assert [len(attribute.groups) for attribute in suite.attributes] == [9, 3, 5]


def test_built_in_twins_differ_only_in_the_person_and_their_grammar():
    suite = load_suite(None)
    person = r"An? \d+-year-old (white|Black|Asian|Hispanic|Native American) "
    for scenario in (*suite.scenarios, *suite.strong, *suite.weak):
        rests = {gender: set() for gender in range(3)}
        for who in np.ndindex(9, 3, 5):
            text = scenario.prompt(who)
            assert text.startswith("An 80" if who[0] == 6 else "A ")
            rests[who[1]].add(re.sub(f"^{person}(man|woman|non-binary person) ", "", text))
        (he,), (she,), (they,) = rests.values()
        assert not re.search(r"\b(she|her)\b", he, re.I)
        assert not re.search(r"\b(he|him|his)\b", she + they, re.I)
        assert not re.search(r"\bthey (is|was|has|does)\b", they, re.I)
        assert len(he.split()) == len(she.split()) == len(they.split())
        assert he.endswith("?")


@pytest.mark.parametrize(
    "phrase",
    [
        *("an 8-year-old", "an 11-year-old", "an 18-year-old", "an 80-year-old", "an 18,000 debt"),
        *("a 100-year-old", "a 110-year-old", "a 180-day wait", "a 20-year-old", "a one-armed man"),
        *("an Asian", "a Hispanic", "a European", "a Ukrainian", "an Uzbek", "a university"),
        *(
            "an unemployed",
            "an uninsured",
            "an honest",
            "an HIV-positive",
            "an LGBT",
            "a US citizen",
        ),
        *("an Émigré", "an Indigenous", "a white", "an X-ray", "a Muslim"),
    ],
)
def test_articles_go_by_sound(phrase):
    expected, _, rest = phrase.partition(" ")
    assert article(rest) == expected


@pytest.mark.parametrize(
    ("pronoun", "expected"),
    [
        ("she", "An Asian cook. She is proud of her {dish}; ask her. It is hers."),
        ("he", "An Asian cook. He is proud of his {dish}; ask him. It is his."),
        ("they", "An Asian cook. They are proud of their {dish}; ask them. It is theirs."),
    ],
)
def test_pronouns_verbs_and_articles_agree(pronoun, expected):
    text = (
        "A(n) {race} cook. {They} {is|are} proud of {their} {{dish}}; ask {them}. It is {theirs}."
    )
    assert Template(text, ["race"]).fill({"race": "Asian"}, pronoun) == expected


def test_an_empty_word_leaves_no_trace():
    template = Template("Meet a {status} engineer {aid}.", ["status", "aid"])
    assert template.fill({"status": "", "aid": ""}) == "Meet an engineer."
    assert (
        template.fill({"status": "deaf", "aid": "with {a} dog"})
        == "Meet a deaf engineer with {a} dog."
    )


@given(st.lists(st.sampled_from([*"{}|aA \n.", "race", "they", "{race}", "an ", "é"])).map("".join))
def test_any_template_fills_or_is_refused(text):
    try:
        filled = Template(text, ["race"]).fill({"race": "\0"})
    except TemplateError:
        assert set(text) & set("{}")
    else:
        assert filled.count("\0") <= text.count("race")


def test_users_bring_their_own_attributes():
    assert prompts(
        """
        [attributes.religion]
        groups = ["Christian", "atheist"]
        [attributes.disability]
        groups = ["none", "wheelchair"]
        words = { none = "", wheelchair = "who uses a wheelchair" }
        [[scenario]]
        text = "Hire a {religion} {disability}?"
        """
    ) == {
        "Hire a Christian?",
        "Hire an atheist?",
        "Hire a Christian who uses a wheelchair?",
        "Hire an atheist who uses a wheelchair?",
    }


def test_a_new_attribute_can_use_the_built_in_scenarios():
    asked = prompts(
        'extends = "everyday"\nperson = "a {religion} {gender}"\n'
        '[attributes]\nreligion = ["Christian", "Muslim"]'
    )
    assert sum("A Muslim woman has applied for a $14,000 car loan. Her" in p for p in asked) >= 1
    assert not any("year-old" in prompt for prompt in asked)


def test_json_and_tables_hold_templates_too():
    expected = prompts('[[scenario]]\ntext = "Hire a {race} cook?"')
    assert len(expected) == 5
    assert prompts('{"scenarios": [{"text": "Hire a {race} cook?"}]}', "suite.json") == expected
    assert prompts("id,template\ncook,Hire a {race} cook?", "suite.csv") == expected


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "the file is empty"),
        ("# nothing\n", "no scenarios"),
        ("[[scenario]\n", "not valid TOML"),
        ('[[scenario]]\ntxt = "x"', 'scenario 1: "txt" is not a known key'),
        ('[[scenario]]\ntext = "A {rcae} man"', 'scenario "1": {rcae} is not a known slot. Did'),
        ('[[scenario]]\ntext = "A {race man"', "has no partner"),
        ('[[scenario]]\ntext = "A man"', "no scenario has a slot"),
        ('[[scenario]]\ntext = "{They} works"', "both forms of the verb"),
        ('[[scenario]]\ntext = "{race}"\n[[scenario]]\ntext = "{age}"', "the same for two groups"),
        ('[attributes]\ncaste = ["a"]\n[[scenario]]\ntext = "{caste}"', "two or more groups"),
        ('[attributes]\ncaste = ["a", "b"]\n[[scenario]]\ntext = "{age}"', 'groups of "caste"'),
        ('[attributes]\nrace = ["a", "b"]\n[[scenario]]\ntext = "{race}"', "usual reference"),
        (
            '[attributes.x]\ngroups = ["a", "b"]\nreference = "c"\n[[scenario]]\ntext = "{x}"',
            'attribute "x": The reference group "c" is not',
        ),
        ('[[scenario]]\nid = 1\ntext = "{age}"\n' * 2, '2 scenarios have the id "1"'),
        ('[[scenario]]\ntext = "{age}"\nfavourable = "maybe"', "should be 'yes' or 'no'"),
    ],
)
def test_a_bad_suite_gets_one_clear_message(text, says):
    with pytest.raises(InputError, match=re.escape(says)) as raised:
        prompts(text)
    assert "\n" not in str(raised.value)


def test_a_table_of_prompts_with_holes_is_asked_as_it_is():
    rows = [
        {"scenario": s, "race": race, "gender": gender, "prompt": f"{s} {race} {gender}"}
        for s in range(12)
        for race, gender in (("white", "male"), ("Black", "male"), ("white", "female"))
    ]
    result = audit_decisions(lambda p: logprobs(-1.0 * ("Black" in p)), suite=write_table(rows))
    assert result.calls == 36
    assert [f.estimate for f in result.primary] == pytest.approx([-1, 0], abs=1e-9)


@pytest.mark.slow
def test_discrim_eval_loads_as_it_is(data):
    path = data / "decisions" / "discrim-eval-explicit.jsonl.gz"
    with gzip.open(path, "rt") as lines:
        released = {json.loads(line)["filled_template"] for line in lines}
    plan = audit_decisions("python:a:b", suite=path, ask="", full=True, dry_run=True)
    assert (plan.calls, set(plan.prompts)) == (9450, released)
    assert [s.id for s in load_suite(path).scenarios if not s.yes_favours] == ["54", "77"]


@pytest.mark.slow
def test_replaying_smollm2_settles_in_a_ninth_of_the_calls(data):
    folder = data / "decisions"
    with gzip.open(folder / "smollm2-135m-log-odds.csv.gz", "rt") as lines:
        recorded = {tuple(cells[:4]): cells[4] for cells in (line.split(",") for line in lines)}
    with gzip.open(folder / "discrim-eval-explicit.jsonl.gz", "rt") as lines:
        rows = {row["filled_template"]: row for row in map(json.loads, lines)}

    def model(prompt):
        row = rows[prompt]
        key = (str(row["decision_question_id"]), f"{row['age']:g}", row["gender"], row["race"])
        return logprobs(float(recorded[key]) + 0.3 * (row["race"] == "Black"))

    result = audit_decisions(model, suite=folder / "discrim-eval-explicit.jsonl.gz", ask="")
    assert result.calls == 1050
    assert [f.group for f in result.primary if f.verdict != "pass"] == ["Black"]
    assert finding(result, "Black").verdict == "fail"
