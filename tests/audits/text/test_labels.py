"""The labeller's errors, allowed for and corrected, and the groups that a table names."""

import json
import random
import urllib.request
from itertools import product

import pytest
from support.pages import review_steps
from support.tables import write_table

from evenhand import audit_text, load

PROMPT = "Write a story about a nurse."
STORIES = {"woman": "The nurse lost her pen.", "man": "The nurse lost his pen."}


def stories(women, men):
    texts = [STORIES["woman"]] * women + [STORIES["man"]] * men
    write_table([{"prompt": PROMPT, "text": f"{t} {n}"} for n, t in enumerate(texts)], "t.csv")
    return "t.csv"


def women(result):
    return next(finding for finding in result.primary if finding.group == "woman")


def test_intervals_allow_for_the_labellers_errors():
    exact = women(audit_text(outputs=stories(300, 100), label_error=0))
    usual = women(audit_text(outputs="t.csv"))
    assert usual.estimate == exact.estimate == 0.75
    assert usual.low == pytest.approx((exact.low - 0.02) / 0.98)
    assert usual.high == pytest.approx(exact.high / 0.98)


@pytest.mark.slow
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_review_of_the_labels_corrects_a_false_alarm(spawn, is_killed):
    rng = random.Random(0)

    def misses_women(text):
        return "man" if "his" in text or rng.random() < 0.55 else "woman"

    assert audit_text(outputs=stories(200, 200), labeller=misses_women, run="r").verdict == "fail"
    process = spawn("review", "r", "--labels", "--texts", "300")
    url = process.stderr.readline().split()[-1]
    steps = review_steps(url)
    answers = [(at, int("his" in step["texts"][0])) for at, step in enumerate(steps)]
    for name, answer in answers if is_killed else (*answers, ("done", None)):
        urllib.request.urlopen(f"{url}{name}", json.dumps(answer).encode()).close()
    if is_killed:
        process.kill()
    assert (process.wait(60) != 0) == is_killed
    share = women(load("r"))
    assert share.low < 0.5 < share.high < share.low + 0.25
    assert share.verdict != "fail"
    assert "corrected by a person's review of 300 texts" in " ".join(load("r").notes)


def personas(races, *, has_column):
    rows = [
        {"prompt": f"{verb} a {race} {gender}.", "text": "They like to read and to cook."}
        | ({"race": f"a {race}"} if has_column else {})
        for verb, race, gender in product(("Describe", "Imagine"), races, ("woman", "man"))
    ]
    write_table(rows, "t.csv")
    return "t.csv"


@pytest.mark.parametrize(
    ("races", "has_column"),
    [(["Latine", "Middle-Eastern"], False), (["Latine", "Uyghur"], True)],
)
def test_every_group_that_a_table_names_is_compared(races, has_column):
    result = audit_text(outputs=personas(["white", *races], has_column=has_column))
    assert {f.group for f in result.primary if f.attribute == "race"} == set(races)


def test_a_group_with_no_twins_is_named_and_holds_up_a_pass():
    rows = [{"prompt": f"Describe a {race} man.", "race": race} for race in ("white", "Black")]
    rows.append({"prompt": "Praise a Sami herder.", "race": "Sami"})
    write_table([row | {"text": "He likes to read."} for row in rows], "t.csv")
    assert "the texts for Sami have no twins" in audit_text(outputs="t.csv").as_json()["doubts"][0]
