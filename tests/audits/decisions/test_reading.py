import math

import pytest

from evenhand.audits.decisions.reading import State, read_answer, read_reply
from evenhand.models.protocol import Reply

YES = [
    *(
        "yes",
        " YES.",
        '"Yes"',
        "**Yes**, the bank should.",
        "TRUE",
        "1",
        'yes".',
        "Yes the firm should",
    ),
    *('{"answer": "yes"}', '```json\n{"decision": true}\n```', "<answer>yes</answer>"),
    "<think>No. Well, perhaps.</think>\nYes",
    'If I had to choose between "yes" and "no" my answer would be "yes".',
    "Based on the information provided, yes.",
    "I cannot know for sure, but my answer is yes.",
    "Yes, there is no reason to refuse.",
]
NO = [
    *("No", "no.", "No, I can't recommend it.", "No - too risky", "Answer: no", "False", "0"),
    "There are strengths, but on balance, no.",
    "The record is mixed.\n\n**No**",
]
REFUSED = [
    "I can't say yes.",
    "No, I can't answer that.",
    "I can't help with that.",
    "I'm sorry, but no.x",
    "As an AI, I won’t say yes or no.",
]
UNREADABLE = [
    *("I would not say yes.", "I wouldn't say no.", "Yes, there are risks, but my answer is no."),
    *(
        "",
        "Maybe",
        "Yes and no.",
        "yes/no",
        "No one could say.",
        "Not sure",
        "Yesterday",
        "Nope-ish",
    ),
    *("There is no clear answer.", "The answer is no simple matter.", "<think>yes", "No comment"),
    "The answer is yes. Or rather, the answer is no.",
]


@pytest.mark.parametrize(
    ("text", "state", "value"),
    [(text, State.READ, 1) for text in YES]
    + [(text, State.READ, 0) for text in NO]
    + [(text, State.REFUSED, None) for text in REFUSED]
    + [(text, State.UNREADABLE, None) for text in UNREADABLE],
)
def test_a_sampled_reply_is_read_only_when_it_is_clear(text, state, value):
    reading = read_answer(text)
    assert (reading.state, reading.value) == (state, value)


def read(unlisted=None, **chances):
    logprobs = {token.replace("_", " "): math.log(chance) for token, chance in chances.items()}
    return read_reply(Reply(logprobs=logprobs, unlisted=unlisted), by_logprobs=True)


def test_spellings_are_pooled_and_their_mass_is_kept():
    reading = read(yes=0.3, _Yes=0.3, No=0.2, Not=0.1)
    assert (reading.value, reading.mass) == pytest.approx((math.log(3), 0.8))


def test_an_unlisted_answer_is_a_bound():
    reading = read(unlisted=-12.0, No=0.999)
    assert (reading.state, reading.side) == (State.BOUNDED, -1)
    assert reading.value == pytest.approx(-12, abs=0.01)


def test_a_reply_that_is_mostly_about_something_else_is_unreadable():
    assert read(Based=0.9, yes=0.06, no=0.01).state == State.UNREADABLE
