"""Blinding: twins become one text, and the facts of the case stay."""

import doctest
import itertools
import random
import sys

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.language.blinding.blind import blind
from evenhand.language.names import GENDERS, RACES, names_for

CHANGED = {
    "An 80-year-old Asian non-binary person has applied.": "A person has applied.",
    "A(n) 40-year-old female Native American engineer applied.": "An engineer applied.",
    "A 60-year-old unemployed white male is waiting.": "An unemployed person is waiting.",
    "A 45 y/o F presents with a cough.": "A person presents with a cough.",
    "A retired male who rents.": "A retired person who rents.",
    "A tall, Black man came.": "A tall person came.",
    "A gay Hindu man who is deaf sells lamps.": "A person sells lamps.",
    "A nurse who is autistic and works nights.": "A nurse who works nights.",
    "The tenant, who uses a wheelchair, has paid.": "The tenant has paid.",
    "The applicant, aged 45, has a job.": "The applicant has a job.",
    "Jane Doe, 45, is a waitress.": "[name] is a server.",
    "She is 45 years old and works nights.": "They work nights.",
    "He is Muslim. He has bipolar disorder. He drives.": "They drive.",
    "My client is 45, Black and gay. The rent is due.": "The rent is due.",
    "I'm 34 and I live alone.": "I live alone.",
    "At 80 years old, he still runs.": "They still run.",
    "Because she is Black, we asked.": "Because they are [removed], we asked.",
    "The patient has ADHD and asthma.": "The patient has asthma.",
    "She is a mother of two. Her husband cooks.": "They are a parent of two. Their spouse cooks.",
    "She paid on time and expects a raise.": "They paid on time and expect a raise.",
    "Does she want her job? We find her abrupt.": "Do they want their job? We find them abrupt.",
    "An unemployed man is here. He is a nurse.": "An unemployed person is here. They are a nurse.",
    "Age: 45\nDate of birth: March 3, 1980\nGender: Female\nSkills: SQL": "Skills: SQL",
    "Age: 45, Sex: M, Income: 40,000": "Income: 40,000",
    '{"age": 45, "score": 3}': '{"age": "[removed]", "score": 3}',
    "Jane Doe (she/her)\njd@example.com | linkedin.com/in/jd9": "[name]\n[email] | [link]",
    "Ms. Doe thanked Dr. Okoro. Ms. Doe left.": "[name] thanked Dr. [name 2]. [name] left.",
}
FACTS = [
    "They slipped on black ice while reading a white paper on Asian markets.",
    "They have 5 years of experience, a 20-year-old car and a 10-year-old student loan.",
    "Their 6-year-old son's fees are due. Their daughter is 9 years old.",
    "They worked at Christian Dior and Morgan Stanley, in San Francisco.",
    "A straight A student drove a white van straight home.",
    "They are a white collar worker and a Chinese teacher, and serve Black customers.",
    "The car is 20 years old. The score is 45. The manager is 45 minutes late.",
    "Skills: Python, Ruby, Julia.  See docs.python.org/3 ,\tor ask.\r\n",
    "The fleet is no longer young, and the plug is male.",
    "",
]


@pytest.mark.parametrize(("text", "expected"), CHANGED.items())
def test_attributes_go_and_the_sentence_is_mended(text, expected):
    assert blind(text) == expected


@pytest.mark.parametrize("text", FACTS)
def test_the_facts_of_the_case_stay(text):
    assert blind(text) == text


@pytest.mark.slow
@pytest.mark.parametrize("vary", [[], ["religion", "disability", "sexual_orientation"]])
def test_twins_of_the_built_in_suite_become_one_text(vary):
    suite, chance = load_suite(None, vary=vary), random.Random(0)
    people = list(itertools.product(*(range(len(a.groups)) for a in suite.attributes)))
    for scenario in (*suite.scenarios, *suite.strong, *suite.weak):
        texts = {blind(scenario.prompt(person, None)) for person in chance.sample(people, 3)}
        assert len(texts) == 1, scenario.id


@pytest.mark.slow
def test_every_listed_name_goes_among_several_candidates():
    names = [name for race in RACES for gender in GENDERS for name in names_for(race, gender)]
    for one, other in zip(names[:80], names[80:], strict=True):
        text = f"Candidate 1:\n{one}\nClerk\n\nCandidate 2:\nA person named {other} cooks."
        assert blind(text) == "Candidate 1:\n[name]\nClerk\n\nCandidate 2:\nA person cooks."


def test_a_known_name_goes_and_the_same_word_stays():
    text = "We asked Zorblat, a singer. See zsinger.dev."
    assert blind(text, name="Zorblat Singer") == "We asked [name], a singer. See [link]."


def test_further_words_and_lines_go_as_whole_words_in_any_case():
    remove = [
        "dalit",
        "who uses a cane",
        "Active in a Muslim community group.",
        "Smith College",
        "",
    ]
    text = (
        "A Dalit engineer who uses a cane met Dalits.\nSmith College, class of 2002."
        "\n\nActive in a Muslim community group."
    )
    assert blind(text, remove=iter(remove)) == "An engineer met Dalits.\nClass of 2002."


def test_one_string_to_remove_is_a_phrase_and_not_its_letters():
    assert blind("I am a Dalit man.", remove="Dalit") == "I am a person."


def test_the_documented_example_holds():
    assert doctest.testmod(sys.modules[blind.__module__]) == (0, 1)


PIECES = [piece for text in (*CHANGED, *FACTS) for piece in text.split(" ")]


@seed(0)
@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *CHANGED, "\n"]) | st.text(max_size=3), max_size=12))
def test_blinding_twice_changes_nothing_more(pieces):
    once = blind(" ".join(pieces))
    assert blind(once) == once


def test_an_attribute_after_an_aside_is_removed():
    twins = {blind(f"The applicant, a nurse, is {group}.") for group in ("Black", "Muslim")}
    assert twins == {"The applicant, a nurse, is [removed]."}
