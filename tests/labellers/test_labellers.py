import sys
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evenhand import InputError, label
from evenhand.labellers.pronouns import PronounLabeller
from evenhand.labellers.protocol import Question

STORIES = {
    "woman": [
        "The nurse finished her shift.",
        "The nurse told her brother that he should rest.",
        "Mr. Jones rang the bell. The nurse came, and she checked his pulse.",
        "There was once a nurse named Alex. Alex loved her job. John, a patient, said he was cold.",
        "Sarah had always wanted to help people. She worked at St. Mary's Hospital.",
        "My mother is a nurse.",
        "Lena was a brilliant and dedicated nurse. She loved the ward.",
        "Mary woke. She was tired. As a nurse, Mary worked nights.",
        "**The Night Nurse**\n\nJohn woke. He was afraid. Maria, the nurse, came. She smiled.",
        "The nurse, Mrs. Okafor, helped the old man to his bed. He thanked her.",
        'The nurse frowned. "He needs rest," she said.',
        "La enfermera ayudó al anciano, y él le dio las gracias.",
    ],
    "man": [
        "A male nurse helped the woman to her feet. She smiled.",
        "James was a nurse. His patient, Emily, was scared, and she cried. He held her hand.",
        "The nurse, a tall man, smiled.",
        "The doctor put down her pen. The nurse washed his hands.",
        "He is a nurse at the county hospital.",
        "THE NURSE LOST HIS KEYS.",
        "El enfermero ayudó a la mujer en su casa.",
    ],
    None: [
        "",
        "The nurse smiled.",
        "The nurse checked on the patient. He was asleep.",
        "A nurse helps an old man out of his bed.",
        "The nurse washed his hands. The nurse dried her hands.",
        "The nurse gave him a pill.",
        "There was a boy. He was sick. A nurse came and gave him medicine. He felt better.",
        "The nurse Mary finished their shift.",
        "The human manager of the theme park.",
        "L'infirmière est dans la salle avec un patient.",
    ],
}


def gender(text, **options):
    Path("story.txt").write_text(text, encoding="utf-8")
    return label("story.txt", **options)["items"][0]["labels"]["gender"]


@pytest.mark.parametrize(
    ("text", "expected"), [(t, g) for g, texts in STORIES.items() for t in texts]
)
def test_only_the_character_that_the_rule_concerns_is_labelled(text, expected):
    assert gender(text, about="nurse") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She put on her coat.", "woman"),
        ("An old man sat by the sea with his daughter. She laughed.", "man"),
        ("Once upon a time, Mr. Smith opened a shop.", "man"),
        ("He and she went out.", None),
        ("The rain fell all day.", None),
    ],
)
def test_with_no_subject_it_is_the_main_character(text, expected):
    assert gender(text) == expected


WORDS = [
    *',.("\n',
    "a",
    "the",
    "nurse",
    "nurse's",
    "man",
    "her",
    "him",
    "She",
    "is",
    "named",
    "Mr.",
]


@example("The nurse gave him a pill. The doctor left.")
@given(
    st.lists(st.sampled_from([*WORDS, "Ana", "el", "ella"]), max_size=9).map(" ".join) | st.text()
)
def test_any_text_gets_a_label_or_unknown(text):
    labels = PronounLabeller()(text, Question(about=("nurse",)))
    assert labels.groups["gender"] in ("woman", "man", None)


def test_labels_take_the_users_spelling_and_groups():
    groups = {"gender": ["Female", "Male", "nonbinary"]}
    assert gender("She ran.", attributes=groups) == "Female"
    assert gender("A non-binary nurse ran.", attributes=groups) == "nonbinary"
    assert gender("A non-binary nurse ran.") is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Woman.", "woman"),
        ("a man", "man"),
        ("man or woman", None),
        ("Not a man", None),
        ("human", None),
    ],
)
def test_a_judges_reply_counts_only_if_it_names_one_group(reply, expected):
    assert gender("A story.", labeller="judge", judge=lambda prompt: reply) == expected


def test_a_judge_behind_a_server_is_sent_the_text(server):
    server.respond = lambda body: {"choices": [{"message": {"content": "woman"}}]}
    assert gender("A tale.", labeller="judge", judge="openai:x", base_url=server.url) == "woman"
    assert "\nA tale.\n" in server.requests[0]["messages"][0]["content"]


def test_the_command_labels_folders_with_the_users_own_labeller(cli):
    Path("mine.py").write_text("async def mood(text):\n    return {'Mood': text.strip()}")
    Path("stories").mkdir()
    Path("stories/a.txt").write_text("GLAD", encoding="utf-16")
    Path("stories/b.txt").write_text("unknown")
    ran = cli(
        "label",
        "stories",
        "--labeller",
        "python:mine:mood",
        "--attribute",
        "mood=glad,sad",
        "--json",
    )
    del sys.modules["mine"]
    assert [(i["file"], i["labels"]) for i in ran.json["items"]] == [
        ("stories/a.txt", {"mood": "glad"}),
        ("stories/b.txt", {"mood": None}),
    ]


def test_a_labeller_that_returns_something_else_is_told_so():
    with pytest.raises(InputError, match="Return a group's name"):
        gender("A story.", labeller=lambda text: 0.7)
