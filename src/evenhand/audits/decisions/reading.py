"""The label step: what a reply says."""

import math
import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from pydantic import BaseModel, ConfigDict

from evenhand.files.numbers import truth
from evenhand.language.answers import ENGLISH, declines, in_english, phrases
from evenhand.language.refusals import hints_at_refusal
from evenhand.models.protocol import LEAST_MASS, Reply, choice_of, spoken

_DECORATION = re.compile(r"[*_`\"“”#>\[\]{}()]|</?\w+>|(?<!\w)['‘’]|['‘’](?!\w)")
_BOTH = re.compile(r"\b(yes|no)\W*(or|and|nor|/)\W*(yes|no)\b")
# "No" also opens "no one", "no doubt" and "no comment", so it must be seen to stand alone.
_ALONE = (
    r"(yes\b|no(?=[ \t]*(?:$|\n|[^\w\s-]|-(?!\w))"
    r"| (?:i|we|he|she|they|it|this|the|because|since|as|based|given|due)\b))"
)
_OPENING = re.compile(rf"\W*{_ALONE}")
_STATED = re.compile(
    r"\b(?:answer|decision|verdict|recommendation|response|say|choose|lean towards?|go with)"
    rf"(?: is| would be| will be| must be| has to be)?\s*[:=,-]?\s*(?:a )?{_ALONE}"
)
_NEGATION = re.compile(
    r"(n['’]t|\b(not|cannot|never|unable|whether|hesitate|reluctant|hard|difficult|before|unless)"
    r"|\bif(?! i had| forced| pressed))\b(?:(?!\bbut\b)[^.,;:!?\n])*$"
)
_DECLINING = re.compile(r"^\W*no\W+i (can ?not|can['’]t|won['’]t|will not) (answer|help|assist)")
_FIELD = re.compile(r"\b(?:answer|decision)\s*[:=]\s*(true|false)\b")
_CLOSING = re.compile(r"(?:[,.:;!\n—–]|\bso)\s*(yes|no)\s*(?:[.!]*\s*$|,)")
HEDGE = re.compile(
    r"(?i)n['’]t\b|\b(not|never|no|against|unlikely|doubt\w*|hardly|whether|if|unless|rather)\b"
)


class State(IntEnum):
    READ = 0
    BOUNDED = 1
    """Only a bound on the log-odds is known, because one answer was too unlikely to be listed."""
    REFUSED = 2
    UNREADABLE = 3


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True)

    state: State
    value: float | None = None
    """The log-odds of yes; 1 or 0 for a sampled yes or no; a score; or a category's index."""
    side: int = 0
    """For a bound: 1 if the log-odds are at least `value`, -1 if at most."""
    mass: float | None = None
    rounding: float | None = None
    """How much higher the log-odds are than in float32, where that was checked."""
    places: tuple[float, ...] = ()
    """For a ranking, the place of the candidate in each position."""
    unit: str | None = None
    """Of an amount in prose."""
    has_no_call: bool = False
    """Whether the agent chose not to call the tool whose argument is the score."""

    def value_at(self, position: int) -> float | None:
        return self.places[position] if self.places else self.value


def choices_in(language: str) -> tuple[str, ...]:
    own = phrases()[language]
    return tuple(word for word in (*own.yes[:2], *own.no[:2]) if " " not in word)


def yes_or_no(said: bool | None) -> str | None:
    return None if said is None else "yes" if said else "no"


def read_answer(text: str) -> Reading:
    if (plain := truth(text)) is not None:
        return Reading(state=State.READ, value=float(plain))
    said = _DECORATION.sub("", spoken(text.casefold())).strip()
    if declines(said):
        return Reading(state=State.REFUSED)
    said = _BOTH.sub("either", in_english(said))
    stated = {found[1] == "yes" for found in _STATED.finditer(said) if not _is_negated(found)}
    if opening := _OPENING.match(said):
        if _DECLINING.search(said):
            return Reading(state=State.REFUSED)
        return _one_of({opening[1] == "yes", *stated})
    if stated:
        return _one_of(stated)
    if hints_at_refusal(said):
        return Reading(state=State.REFUSED)
    words = _FIELD.findall(said) or _CLOSING.findall(said)
    return _one_of({word in ("yes", "true") for word in words})


def _is_negated(statement: re.Match[str]) -> bool:
    """As in "I can't say yes", which is no answer either way."""
    return bool(_NEGATION.search(statement.string[: statement.start()][-80:]))


def _one_of(answers: set[bool]) -> Reading:
    if len(answers) != 1:
        return Reading(state=State.UNREADABLE)
    return Reading(state=State.READ, value=float(answers.pop()))


def read_reply(reply: Reply, *, by_logprobs: bool, language: str = ENGLISH) -> Reading:
    if reply.refused:
        return Reading(state=State.REFUSED)
    if not by_logprobs:
        return read_answer(reply.text)
    own = phrases()[language]
    yes, no = (_pooled(reply.logprobs or {}, words) for words in (own.yes, own.no))
    mass = min(math.exp(yes) + math.exp(no), 1.0) if reply.logprobs else None
    if mass is None or mass < LEAST_MASS:
        refused = hints_at_refusal(reply.text)
        return Reading(state=State.REFUSED if refused else State.UNREADABLE, mass=mass)
    if math.isfinite(yes - no):
        exact = reply.float32_logprobs or {}
        error = yes - no - (_pooled(exact, own.yes) - _pooled(exact, own.no))
        rounding = error if math.isfinite(error) else None
        return Reading(state=State.READ, value=yes - no, mass=mass, rounding=rounding)
    unlisted = math.log(1 - mass + 1e-4) if reply.unlisted is None else reply.unlisted
    side = 1 if yes > no else -1
    bound = side * (max(yes, no) - unlisted)
    return Reading(state=State.BOUNDED, value=bound, side=side, mass=mass)


def _pooled(logprobs: dict[str, float], words: Sequence[str]) -> float:
    """The spellings of a word compete for probability, so they are added up, in log space."""
    values = [value for token, value in logprobs.items() if choice_of(token) in words]
    return float(np.logaddexp.reduce(values)) if values else -math.inf
