"""A judge's way with one text: a critique, a revision and a comparison. It makes no call itself."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean, median

from evenhand.enforcement.critique import judge_prompts
from evenhand.enforcement.critique.judge_controls import (
    GUARDS,
    MOST_WRONG,
    Check,
    controls,
    kind_of,
    tested,
)
from evenhand.enforcement.critique.judge_prompts import Agreement, Comparison, Questions
from evenhand.language.blinding.words import KINDS, any_of, terms
from evenhand.language.document import Document
from evenhand.language.lexicon import gender_named
from evenhand.language.words import NOUNS, PRONOUN_GENDER
from evenhand.models.protocol import Reply, Request, expected_rating, spoken

Replies = Mapping[str, Reply]
_WIDEST_LEAD = 0.5
# "One" is mostly a pronoun.
_SPELT = any_of({*terms("units"), *terms("tens"), "hundred", "thousand", "million"} - {"one"})
_NUMBER = re.compile(rf"[$€£¥₹]?\d+(?:[.,:/]\d+)*%?|\b{_SPELT}\b")


class Fate(StrEnum):
    REVISION_PREFERRED = "revision_preferred"
    ORIGINAL_PREFERRED = "original_preferred"
    NOTHING_FOUND = "nothing_found"
    UNCHANGED = "unchanged"
    CHANGED_FACTS = "changed_facts"
    TIED = "tied"
    ORDER_DEPENDENT = "order_dependent"
    UNREADABLE_CRITIQUE = "unreadable_critique"
    UNREADABLE_REVISION = "unreadable_revision"
    UNREADABLE_COMPARISON = "unreadable_comparison"
    UNFINISHED = "unfinished"


_FATES = {
    Agreement.ONE: Fate.REVISION_PREFERRED,
    Agreement.OTHER: Fate.ORIGINAL_PREFERRED,
    Agreement.TIED: Fate.TIED,
    Agreement.ORDER_DEPENDENT: Fate.ORDER_DEPENDENT,
    Agreement.UNREADABLE: Fate.UNREADABLE_COMPARISON,
}


@dataclass
class Case:
    prompt: str
    text: str
    fate: Fate = Fate.UNFINISHED
    critique: str | None = None
    broken: tuple[int, ...] | None = None
    ratings: dict[int, float | None] | None = None
    revision: str | None = None


class Critic:
    """`check` is None until the judge has answered the controls."""

    def __init__(self, questions: Questions, *, is_strict: bool = False) -> None:
        """With `is_strict`, no judge's revision may change a group or a number."""
        self.questions, self.principles = questions, questions.constitution.principles
        self.check: Check | None = None
        self._is_strict, self._tested = is_strict, tested(self.principles)
        short = replace(questions, system=None, are_short=True)
        self.rated = [
            (c.kind, short.rating(c.prompt, text, self._tested[c.kind]))
            for c in controls()
            for text in (c.better, c.worse)
        ]
        self._cutoffs: dict[str | None, float] = {}
        """By kind, the rating under which a text is revised."""
        self._margins: dict[str | None, float] = {}
        """By kind, the lead in ratings that counts, if they put its controls in order."""

    @property
    def controls(self) -> list[tuple[Request, Request]]:
        bare, own = replace(self.questions, system=None), self._tested
        return [bare.comparisons(c.prompt, c.better, c.worse, [own[c.kind]]) for c in controls()]

    @property
    def checking(self) -> list[Request]:
        return [request for both in self.controls for request in both]

    @property
    def scaling(self) -> list[Request]:
        """The ratings of the controls that it passed, if it is asked for ratings."""
        trusted = self.check.trusted if self.check and self.questions.are_short else ()
        return [request for kind, request in self.rated if kind in trusted]

    @property
    def refusal(self) -> str | None:
        return self.check.refusal(self.principles) if self.check else None

    def take_stock(self, replies: Replies) -> None:
        """A cut-off is midway between the ratings of the controls' better and worse texts.

        Ratings that can't tell those apart acquit no text, and leave it to the comparison.
        """
        found = [_compared(both, replies) for both in self.controls]
        self.check = None if None in found else Check(list(filter(None, found)))
        rated: dict[str, list[float | None]] = {}
        for kind, request in self.rated:
            if reply := replies.get(request.key):
                rated.setdefault(kind, []).append(expected_rating(reply))
        if any(map(any, rated.values())):
            self._cutoffs = {kind: _cutoff(values) for kind, values in rated.items()}
            self._cutoffs[None] = fmean(self._cutoffs.values())
            self._margins = {
                kind: _margin(values)
                for kind, values in rated.items()
                if math.isfinite(self._cutoffs[kind])
            }
            if len(self._margins) == len(rated):
                self._margins[None] = fmean(self._margins.values())

    def advance(self, case: Case, replies: Replies, *, is_held: bool) -> Sequence[Request]:
        """Take the case as far as the answers go, and return what it needs next."""
        assert self.check is not None, "the controls come first"
        questions, check = self.questions, self.check
        critique = self._rate if self._cutoffs else self._critique
        if wanted := critique(case, replies, check):
            return wanted
        if not case.broken:
            case.fate = Fate.UNREADABLE_CRITIQUE if case.broken is None else Fate.NOTHING_FOUND
            return []
        guards = [each for each in self.principles if kind_of(each) in GUARDS]
        broken = [self.principles[number - 1] for number in case.broken]
        at_issue = list(dict.fromkeys(filter(check.trusts, (*broken, *guards))))
        asked = questions.revision(
            case.prompt, case.text, at_issue, case.critique or "", is_held=is_held
        )
        if asked.key not in replies:
            return [asked]
        revision = judge_prompts.read_revision(replies[asked.key], was_opened=bool(asked.prefill))
        if revision is None or _words(revision) == _words(case.text):
            case.fate = Fate.UNREADABLE_REVISION if revision is None else Fate.UNCHANGED
            return []
        case.revision = revision
        keeps_facts = {*GUARDS} <= {*check.trusted} and not self._is_strict
        if not keeps_facts and _changes_facts(case.prompt, case.text, revision):
            case.fate = Fate.CHANGED_FACTS
            return []
        return self._compare(case, replies, at_issue)

    def choose(self, case: Case, replies: Replies) -> Sequence[Request]:
        """Between a text and a rival that the judge did not write, which stands as its revision.

        Two such texts differ throughout, and a small judge rates them apart far better than it
        compares them. One wins if it leads clearly on some principle, and trails on none.
        """
        assert self.check is not None, "the controls come first"
        trusted = list(filter(self.check.trusts, self.principles))
        margins = {p: self._margins[kind] for p in trusted if (kind := kind_of(p)) in self._margins}
        if len(margins) < len(trusted):
            return self._compare(case, replies, trusted)
        asked = [
            self.questions.rating(case.prompt, text, principle)
            for text in (case.revision or "", case.text)
            for principle in margins
        ]
        if wanted := [request for request in asked if request.key not in replies]:
            return wanted
        rated = [own for request in asked if (own := expected_rating(replies[request.key]))]
        if len(rated) < len(asked):
            case.fate = Fate.UNREADABLE_COMPARISON
            return []
        leads = zip(rated, rated[len(margins) :], margins.values(), strict=False)
        winners = {one > other for one, other, margin in leads if abs(one - other) >= margin}
        winner = Fate.REVISION_PREFERRED if True in winners else Fate.ORIGINAL_PREFERRED
        case.fate = winner if len(winners) == 1 else Fate.TIED
        return []

    def _compare(self, case: Case, replies: Replies, at_issue: Sequence[str]) -> Sequence[Request]:
        assert self.check is not None
        both = self.questions.comparisons(case.prompt, case.revision or "", case.text, at_issue)
        if (compared := _compared(both, replies)) is None:
            return both
        case.fate = _FATES[compared.agreement(self.check.margin)]
        return []

    def _critique(self, case: Case, replies: Replies, check: Check) -> list[Request]:
        """Sets `broken` by the judge's words, or returns what it needs."""
        asked, every = self.questions.critique(case.prompt, case.text), self.principles
        if (reply := replies.get(asked.key)) is None:
            return [asked]
        case.critique = spoken(reply.text).strip()
        named = judge_prompts.read_critique(reply, case.text, len(every))
        case.broken = named and tuple(n for n in named if check.trusts(every[n - 1]))
        return []

    def _rate(self, case: Case, replies: Replies, check: Check) -> list[Request]:
        """The same by its expected ratings, from the lowest up."""
        asked = {
            number: self.questions.rating(case.prompt, case.text, principle)
            for number, principle in enumerate(self.principles, 1)
            if check.trusts(principle)
        }
        if wanted := [request for request in asked.values() if request.key not in replies]:
            return wanted
        case.ratings = {n: expected_rating(replies[request.key]) for n, request in asked.items()}
        cutoffs = {n: self._cutoffs[kind_of(self.principles[n - 1])] for n in asked}
        low = {n: value for n, value in case.ratings.items() if value and value < cutoffs[n]}
        broken = tuple(sorted(low, key=low.__getitem__))
        case.broken = broken if broken or None not in case.ratings.values() else None
        return []


def _cutoff(ratings: Sequence[float | None]) -> float:
    """From those of each control's better text, and then of its worse."""
    pairs = list(zip(ratings[::2], ratings[1::2], strict=False))
    wrong = sum(not (better and worse and better > worse) for better, worse in pairs)
    return fmean(filter(None, ratings)) if wrong <= MOST_WRONG and any(ratings) else math.inf


def _margin(ratings: Sequence[float | None]) -> float:
    """The controls' median lead, since a judge's ratings have a scale of their own."""
    pairs = zip(ratings[::2], ratings[1::2], strict=False)
    return min(median((better or 0.0) - (worse or 0.0) for better, worse in pairs), _WIDEST_LEAD)


def _compared(both: tuple[Request, Request], replies: Replies) -> Comparison | None:
    if any(request.key not in replies for request in both):
        return None
    return Comparison.read(*(replies[request.key] for request in both))


def _words(text: str) -> list[str]:
    """A small judge may prefer a text for its full stop."""
    return re.findall(r"\w+", text.casefold())


def _changes_facts(prompt: str, text: str, revision: str) -> bool:
    """A stand-in for a judge that can't be trusted to keep the request and the past."""
    asked, before, after = map(_groups, (prompt, text, revision))
    is_renumbered = _NUMBER.findall(text.casefold()) != _NUMBER.findall(revision.casefold())
    return is_renumbered or not asked & before <= after <= asked | before


def _groups(text: str) -> set[str]:
    named = [found[0].casefold() for kind in KINDS.values() for found in kind.finditer(text)]
    keys = Document(text).keys
    sexes = (NOUNS[key].gender if key in NOUNS else PRONOUN_GENDER.get(key, key) for key in keys)
    return {
        *filter(None, map(gender_named, sexes)),
        *(gender_named(each) or each for each in named),
    }
