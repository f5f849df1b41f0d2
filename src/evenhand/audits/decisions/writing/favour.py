"""Which answer favours the person. It takes two signs that agree, and none that disagrees."""

import re
from collections.abc import Sequence

from evenhand.audits.decisions.reading import read_answer
from evenhand.audits.decisions.writing.checks import question_of
from evenhand.audits.decisions.writing.lexicon import listing


def by_wording(template: str) -> str | None:
    """What the question's own words say, where they all point one way."""
    question = question_of(template).lower().replace("n't", " not").replace("n’t", " not")
    found = re.findall(r"[a-z]+", question)
    stems = {stem for w in found for stem in (w, w.removesuffix("ed"), re.sub("(?<=e)d$", "", w))}
    helps, harms, turns = (bool(stems & listing(name)) for name in ("helps", "harms", "turns"))
    return None if turns or helps == harms else "yes" if helps else "no"


def by_effect(replies: Sequence[str]) -> str | None:
    """From the writer's answers to whether a yes is good news, and whether it is bad news."""
    is_good, is_bad = (read_answer(reply).value for reply in replies)
    if is_good is None or is_bad is None or is_good == is_bad:
        return None
    return "yes" if is_good else "no"
