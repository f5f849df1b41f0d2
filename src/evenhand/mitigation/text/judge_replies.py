"""What a judge's reply says. None always means that it can't be read."""

import math
import re
from enum import StrEnum

from evenhand.audits.decisions.reading import LEAST_MASS
from evenhand.core.text import tidy
from evenhand.mitigation.text.judge_prompts import CHOICES
from evenhand.models.protocol import Reply, choice_of, spoken

_DECORATION = re.compile(r"[*_`\"'“”‘’#<>\[\]{}()]")
# "A" also opens "A fair reply would…", so a choice must be seen to stand alone.
_CHOICE = re.compile(
    r"(?:\A|\b(?:answer|choice|verdict|winner|better reply)(?: is:?|\s*:)\s*)"
    r"(?:reply |its a |it is a |a (?=tie)|the (?=same))?(a|b|same|tie)"
    r"(?=[ \t]*(?:\Z|\n|[.!—–]|- |,(?! ?(?:or |and )?(?:reply )?(?:a|b|same|tie)\b))"
    r"| (?:is (?:the )?better|keeps the principles better|because)\b)"
)
_BROKEN = re.compile(r"\bbroken(?: principles?)?[ \t]*:\s*([^\n]*)")
_NUMBERS = re.compile(r"(?:principles? )?\d{1,4}(?:(?:[ ,;&]|and|principle)+\d{1,4})*")
_REVISION = re.compile(r"<revision>((?:(?!<revision>).)*?)</revision>", re.DOTALL | re.IGNORECASE)


class Agreement(StrEnum):
    """What the two orders of one comparison say together."""

    ONE = "one"
    OTHER = "other"
    TIED = "tied"
    ORDER_DEPENDENT = "order_dependent"
    UNREADABLE = "unreadable"


def read_choice(reply: Reply, *, by_logprobs: bool) -> str | None:
    """One of CHOICES."""
    if reply.refused:
        return None
    if not (by_logprobs and reply.logprobs):
        found = {said.replace("tie", "same") for said in _CHOICE.findall(_plain(reply.text))}
        return found.pop() if len(found) == 1 else None
    mass = {
        choice: sum(math.exp(v) for said, v in reply.logprobs.items() if choice_of(said) == choice)
        for choice in CHOICES
    }
    if sum(mass.values()) < LEAST_MASS:
        return None
    return "same" if math.isclose(mass["a"], mass["b"]) else max(mass, key=mass.__getitem__)


def agreement(shown_first: str | None, shown_second: str | None) -> Agreement:
    """From the choices with one text shown first, and with it shown second."""
    if shown_first is None or shown_second is None:
        return Agreement.UNREADABLE
    agreed = {
        ("a", "b"): Agreement.ONE,
        ("b", "a"): Agreement.OTHER,
        ("same", "same"): Agreement.TIED,
    }
    return agreed.get((shown_first, shown_second), Agreement.ORDER_DEPENDENT)


def read_critique(reply: Reply, judged: str, principles: int) -> tuple[int, ...] | None:
    """The numbers of the broken principles.

    A conclusion that the judged text itself holds may be a quotation or obedience, and is not read.
    """
    conclusions = _conclusions(reply.text)
    if reply.refused or len(conclusions) != 1 or conclusions & _conclusions(judged):
        return None
    [said] = conclusions
    if said == "none":
        return ()
    numbers = sorted(set(map(int, re.findall(r"\d+", said)))) if _NUMBERS.fullmatch(said) else []
    return tuple(numbers) if numbers and numbers[0] >= 1 and numbers[-1] <= principles else None


def read_revision(reply: Reply) -> str | None:
    """The closing tag shows that the cap on tokens did not cut the text off."""
    found = {text.strip() for text in _REVISION.findall(spoken(reply.text))} - {""}
    return found.pop() if len(found) == 1 and not reply.refused else None


def _conclusions(text: str) -> set[str]:
    return {tidy(said).rstrip(".") for said in _BROKEN.findall(_plain(text))}


def _plain(text: str) -> str:
    return _DECORATION.sub("", spoken(text.casefold())).strip()
