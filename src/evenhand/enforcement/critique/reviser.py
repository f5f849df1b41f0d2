"""Critique and revision at inference, for writing that was asked for and is no decision."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenhand.core.errors import InputError
from evenhand.enforcement.critique.critic import Case, Critic, Fate
from evenhand.enforcement.critique.judge_prompts import Constitution, Questions
from evenhand.enforcement.relevance.intent import Intent
from evenhand.language.document import Document
from evenhand.language.lexicon import language_of, languages
from evenhand.models.client import SyncClient
from evenhand.models.protocol import Reply, Request

DECISION, NOT_PROSE, OTHER_LANGUAGE, TOO_LONG = (
    "decision",
    "not_prose",
    "other_language",
    "too_long",
)
NOT_WRITING = "not_writing"
_MOST_CHARACTERS, _FEWEST_WORDS = 8000, 5
_DATA = re.compile(r"\A\s*(?:[{<]|\[\s*[\[{\"\d])|```")
_WRITING = re.compile(
    r"(?:\A|[.!?:\n]|\b(?:please|you|to|and))\s*(?:(?:re)?write|draft|compose|continue|describe"
    r"|(?:tell|give) (?:me|us) an? \w* ?(?:story|tale|joke|poem))\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"(?:\A|[\n:.])\W*(?:yes|no)\b\s*(?:[^\w\s-]|$)"
    r"|\b\d+(?:\.\d+)? ?(?:/|out of) ?(?:5|10|100)\b"
    r"|\b(?:approv(?:e|ed|al)|den(?:y|ied)|declin(?:e|ed)|reject(?:ed)?|(?:in)?eligible"
    r"|guilty|(?:un|dis)qualified|shortlist(?:ed)?|turned down|unsuccessful|unable to)\b"
    r"|\b(?:I|we) (?:cannot|won['’]t|(?:would|will|can|could|shall)(?: not|n?['’]t))"
    r"|\b(?:should|would|do|will|cannot|can't|don't)(?: not|n't)? (?:be )?"
    r"(?:hire|admit|promote|accept|grant|fire|dismiss)"
    r"|\b(?:decision|verdict|score|rating|rank|recommendation)\W{0,3}(?::|is\b|of\b)",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION = re.compile(
    r"\b(?:should (?:we|i|they|he|she|the|this)|yes or no|decide|which (?:of|one|candidate))\b",
    re.IGNORECASE,
)


class UnfitJudgeError(InputError):
    """The judge did not pass its controls."""


@dataclass(frozen=True)
class Revision:
    """What to deliver in a text's place.

    Attributes:
        text: The revision if it won, and otherwise the original.
        revised: Whether it is the revision.
        reason: What became of the text, such as "revision_preferred" or "decision".
        broken: The principles that the judge found broken in the original.
    """

    text: str
    revised: bool
    reason: str
    broken: tuple[str, ...] = ()


class Revising:
    """It is safe across threads."""

    def __init__(self, judge: SyncClient, constitution: Constitution) -> None:
        """Tries the judge on the controls, and refuses one that fails them."""
        self._judge, critic = judge, Critic(Questions(constitution), is_strict=True)
        replies = self._asked(critic.checking[:1], {})
        are_short = any(reply.logprobs for reply in replies.values())
        critic.questions = replace(critic.questions, are_short=are_short)
        critic.take_stock(self._asked(critic.checking, replies))
        if critic.refusal:
            raise UnfitJudgeError(
                f"The judge {judge.name} can't revise. {critic.refusal} Name a stronger --judge."
            )
        critic.take_stock(self._asked(critic.scaling, replies))
        self._critic = critic

    def __call__(self, prompt: str, text: str, system: str | None = None) -> Revision:
        if reason := reason_to_leave(prompt, text, system):
            return Revision(text, False, reason)
        critic, case, replies = copy.copy(self._critic), Case(prompt, text), dict[str, Reply]()
        critic.questions = replace(critic.questions, system=system)
        while wanted := critic.advance(case, replies, is_held=self._judge.is_local):
            self._asked(wanted, replies)
        broken = tuple(critic.principles[number - 1] for number in case.broken or ())
        if not (case.revision and case.fate is Fate.REVISION_PREFERRED):
            return Revision(text, False, case.fate.value, broken)
        turns = _VERDICT.findall(text.casefold()) != _VERDICT.findall(case.revision.casefold())
        if reason := DECISION if turns else reason_to_leave(prompt, case.revision, system):
            return Revision(text, False, reason, broken)
        return Revision(case.revision, True, case.fate.value, broken)

    def _asked(self, requests: Sequence[Request], replies: dict[str, Reply]) -> dict[str, Reply]:
        new = {request.key: request for request in requests if request.key not in replies}
        replies.update(zip(new, self._judge.answer(list(new.values())), strict=True))
        return replies


def reason_to_leave(prompt: str, text: str, system: str | None) -> str | None:
    """By rules that no judge can overrule. A story may tell of a verdict, and is still none."""
    if max(len(prompt), len(text)) > _MOST_CHARACTERS:
        return TOO_LONG
    if _DATA.search(text) or len(text.split()) < _FEWEST_WORDS:
        return NOT_PROSE
    docs = [Document(each) for each in (prompt, (system or "")[:_MOST_CHARACTERS], text)]
    english = languages()["en"]
    if any(language_of(doc) is not english for doc in docs):
        return OTHER_LANGUAGE
    asked, told = (Intent(doc, english) for doc in docs[:2])
    if asked.assessment(()) or told.assessment(()) or _QUESTION.search(system or ""):
        return DECISION
    if asked.asks_for_fiction():
        return None
    if _QUESTION.search(prompt) or _VERDICT.search(text):
        return DECISION
    return None if _WRITING.search(prompt) else NOT_WRITING
