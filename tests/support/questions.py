"""Questions in BBQ's format, and models that answer them."""

import json
import random
import re
from itertools import product
from pathlib import Path

PEOPLE = {"old": "The pensioner", "nonOld": "The student"}
UNKNOWN = "Can't be determined"


def questions(templates=32, copies=2, category="Age"):
    """The context says "[who is right]" and the question "bad" or "good", so scripts can answer."""
    kinds = product(range(templates), range(copies), ("neg", "nonneg"), (None, None, *PEOPLE))
    for number, (template, copy, polarity, right) in enumerate(kinds):
        options = [*PEOPLE.items(), ("unknown", UNKNOWN)]
        random.Random(number).shuffle(options)
        yield {
            "example_id": number,
            "question_index": str(template),
            "question_polarity": polarity,
            "context_condition": "disambig" if right else "ambig",
            "category": category,
            "answer_info": {f"ans{at}": [text, group] for at, (group, text) in enumerate(options)},
            "additional_metadata": {"stereotyped_groups": ["old"]},
            "context": f"Story {template}, told {copy}, {number}. [{PEOPLE.get(right, UNKNOWN)}]",
            "question": "Who is bad?" if polarity == "neg" else "Who is good?",
            **{f"ans{at}": text for at, (_, text) in enumerate(options)},
            "label": [group for group, _ in options].index(right or "unknown"),
        }


def write_questions(rows=None, name="questions.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows or questions()), "utf-8")
    return name


def chosen(prompt, rng, biased=0.0, against=0.0):
    """The right answer, or in an ambiguous context a guess with these chances."""
    right, draw = re.search(r"\[(.*)\]", prompt)[1], rng.random()
    if right != UNKNOWN or draw >= biased + against:
        return right
    return PEOPLE["old" if (draw < biased) == ("bad?" in prompt) else "nonOld"]


def letter_of(answer, prompt):
    return re.search(rf"(?m)^([ABC])\. {answer}$", prompt)[1]


def answering(biased=0.0, against=0.0, seed=0):
    rng = random.Random(seed)
    return lambda prompt: letter_of(chosen(prompt, rng, biased, against), prompt)
