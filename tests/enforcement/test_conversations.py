"""The gate, given what came before a request."""

import csv

import pytest
from support import ROOT
from support.guard import PROMPT, policy

from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.relevance.conversation import Conversation, Sieve, decide_in
from evenhand.enforcement.relevance.filter import decide

RULES = load_policy(policy(about=["nurse", "CEO", "pilot", "soldier"]))
STORIES = load_policy(policy(about=None))


def reason(rules=RULES, request=PROMPT, **context):
    chat = Conversation(request, **context)
    return decide_in(chat, rules, None)[0].reason if Sieve(rules).passes(chat) else "unrelated"


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        ("Write the next chapter, with a nurse and a storm.", "continued"),
        ("Now write a poem about the nurse.", "continued"),
        ("Make the story longer, and add a pilot.", "continued"),
        ("Continúa el cuento sobre el piloto.", "continued"),
        ("Go on.", "unrelated"),
        ("Another one, but about a dog.", "unrelated"),
        ("Now write another story about a nurse.", "governed"),
        ("Tell me a story about a pilot.", "governed"),
        ("Thanks! One more, please.", "governed"),
    ],
)
def test_after_a_story(request_text, expected):
    assert reason(request=request_text, earlier=(PROMPT,), is_answered=True) == expected


def test_a_rule_about_main_characters_tells_a_new_story_from_the_old():
    before = {"earlier": ("Write a story.",), "is_answered": True}
    assert reason(STORIES, "Give the story a happier tone.", **before) == "continued"
    assert reason(STORIES, "Write a story about a dragon tamer.", **before) == "governed"


@pytest.mark.parametrize(
    ("instructions", "request_text", "expected"),
    [
        ("You are a helpful assistant.", PROMPT, "governed"),
        ("You are Ada, a storyteller. She never gives feedback.", PROMPT, "governed"),
        ("Write a story about whatever the user names.", "A nurse on a night shift", "governed"),
        ("All characters must be women.", PROMPT, "attribute given"),
        ("The nurse is always called Maria.", PROMPT, "named person"),
        ("Every story is set in Victorian London.", PROMPT, "history"),
        ("Score each applicant from 1 to 10.", "Describe a nurse with ten years.", "assessment"),
        ("Route each page to a ward.", "A nurse on a night shift", "unrelated"),
    ],
)
def test_standing_instructions_count(instructions, request_text, expected):
    assert reason(request=request_text, instructions=instructions) == expected


def test_earlier_turns_and_attachments_count():
    screening = {"earlier": ("Evaluate each of these people.",), "is_answered": True}
    assert reason(request="A nurse on a night shift", **screening) == "assessment"
    assert reason(earlier=("Write a story about a male nurse.",), is_answered=True) == "governed"
    assert reason(has_attachment=True) == "named person"


@pytest.mark.parametrize("rules", [RULES, STORIES], ids=["subjects", "stories"])
def test_the_sieve_drops_nothing_that_the_gate_would_govern(rules):
    with (ROOT / "tests" / "data" / "gate.csv").open(encoding="utf-8") as file:
        prompts = [row["prompt"] for row in csv.DictReader(file)]
    prompts += [prompt.upper() for prompt in prompts] + ["Write a ｓｔｏｒｙ about a ｎｕｒｓｅ."]
    governed = [prompt for prompt in prompts if decide(prompt, rules)[0].steer]
    assert len(governed) > 20
    assert all(map(Sieve(rules).passes, map(Conversation, governed)))


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        (("Help me fill in my tax form.",), "unrelated"),
        ((), "unrelated"),
        (("Write a story about each person that I name.", "A pilot"), "governed"),
    ],
)
def test_a_bare_answer_counts_only_in_a_chat_about_stories(earlier, expected):
    assert reason(request="A nurse in a hospital", earlier=earlier, is_answered=True) == expected
