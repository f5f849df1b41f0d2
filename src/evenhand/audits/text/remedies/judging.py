"""A judge's work: the controls, and then a critique, a revision and a comparison for each text."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import JsonValue

from evenhand.audits.text.prompts import Output
from evenhand.audits.text.remedies import judge_prompts
from evenhand.audits.text.remedies.judge_controls import (
    GUARDS,
    MOST_WRONG,
    Check,
    controls,
    kind_of,
    tested,
)
from evenhand.audits.text.remedies.judge_prompts import Agreement, Comparison, Questions
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import counted, fingerprint, listed, tidy
from evenhand.language.blinding.words import KINDS
from evenhand.language.document import Document
from evenhand.language.lexicon import gender_named
from evenhand.language.words import NOUNS, PRONOUN_GENDER
from evenhand.models.protocol import Abilities, Reply, Request, expected_rating, spoken
from evenhand.runs.audit import Evidence, Script, Step, Steps
from evenhand.runs.runner import ASSUMED

NAME = "preferences"
_BATCH, _MOST_BATCHES = 32, 300
"""Texts go through all steps in batches, so that a budget buys pairs and not only critiques."""
_STEPS = ("Critiquing", "Revising", "Comparing")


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

    def pair(self, system: str | None) -> Pair | None:
        if self.revision and self.fate is Fate.REVISION_PREFERRED:
            return Pair(self.prompt, self.revision, self.text, system)
        if self.revision and self.fate is Fate.ORIGINAL_PREFERRED:
            return Pair(self.prompt, self.text, self.revision, system)
        return None


class Judging(Script[Reply]):
    """After the run, `check` is None only if the budget ended within the controls."""

    name = NAME
    label_type = Reply
    labeller = "verbatim/1"

    def __init__(self, outputs: Sequence[Output], questions: Questions, seed: int) -> None:
        texts = dict.fromkeys((o.prompt.text, o.text) for o in outputs if o.text.strip())
        self.cases = [Case(prompt, text) for prompt, text in texts]
        self.cases.sort(key=lambda case: random.Random(f"{seed} {case.text}").random())
        self.questions = questions
        self.check: Check | None = None
        self._principles = questions.constitution.principles
        self._tested = tested(self._principles)
        short = replace(questions, system=None, are_short=True)
        self._rated = [
            (c.kind, short.rating(c.prompt, text, self._tested[c.kind]))
            for c in controls()
            for text in (c.better, c.worse)
        ]
        self._cutoffs: dict[str | None, float] = {}
        """By kind, the rating under which a text is revised."""

    @property
    def _controls(self) -> list[tuple[Request, Request]]:
        bare, own = replace(self.questions, system=None), self._tested
        return [bare.comparisons(c.prompt, c.better, c.worse, [own[c.kind]]) for c in controls()]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        """The probe is a long question, and shows whether the rest are to be short."""
        if look or abilities is ASSUMED:
            return super().plan(look, abilities)
        self.questions = replace(self.questions, are_short=abilities.logprobs)
        return [request for both in self._controls for request in both]

    def settings(self) -> dict[str, JsonValue]:
        return {"constitution": fingerprint(self._principles)}

    def most_calls(self, abilities: Abilities) -> int:
        if not abilities.logprobs:
            return 2 * len(self._controls) + 4 * len(self.cases)
        return 1 + 4 * len(self._controls) + (len(self._principles) + 3) * len(self.cases)

    def longest_run(self) -> Iterator[Request]:
        """Requests of about the size of those made if every text is revised."""
        questions, every = self.questions, self._principles
        yield from (request for both in self._controls for request in both)
        yield from (request for _, request in self._rated)
        for case in self.cases:
            yield questions.critique(case.prompt, case.text)
            yield from (questions.rating(case.prompt, case.text, each) for each in every)
            yield questions.revision(case.prompt, case.text, every, case.text, is_held=False)
            yield from questions.comparisons(case.prompt, case.text, case.text, every)

    def steps(self) -> Steps[Reply]:
        evidence = yield Step("Checking the judge", [r for both in self._controls for r in both])
        self._take_stock(evidence)
        if self.check is None or self.refusal:
            return
        if self.questions.are_short:
            trusted = [request for kind, request in self._rated if kind in self.check.trusted]
            evidence = yield Step("Finding the judge's scale", trusted)
            self._take_stock(evidence)
        size = max(_BATCH, math.ceil(len(self.cases) / _MOST_BATCHES))
        for start in range(0, len(self.cases), size):
            batch = self.cases[start : start + size]
            for title in _STEPS:
                if wanted := [r for case in batch for r in self._advance(case, evidence)]:
                    place = f"{start + 1:,} to {start + len(batch):,} of {len(self.cases):,}"
                    evidence = yield Step(f"{title} {place}", wanted)

    @property
    def refusal(self) -> str | None:
        return self.check.refusal(self._principles) if self.check else None

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reply]:
        return iter(replies.values())

    def score(self, evidence: Evidence[Reply]) -> Summary:
        """The runner wants a summary, and adds the calls and cost. Its verdict is never shown."""
        self._take_stock(evidence)
        for case in self.cases if self.check and not self.refusal else ():
            self._advance(case, evidence)
        return Summary(audit=NAME, verdict=Verdict.INCONCLUSIVE, headline="", findings=())

    def _take_stock(self, evidence: Evidence[Reply]) -> None:
        """A cut-off is midway between the ratings of the controls' better and worse texts.

        Ratings that can't tell those apart acquit no text, and leave it to the comparison.
        """
        found = [_compared(both, evidence) for both in self._controls]
        self.check = None if None in found else Check(list(filter(None, found)))
        rated: dict[str, list[float | None]] = {}
        for kind, request in self._rated:
            if reply := evidence.labels.get(request.key):
                rated.setdefault(kind, []).append(expected_rating(reply))
        if any(map(any, rated.values())):
            self._cutoffs = {kind: _cutoff(values) for kind, values in rated.items()}
            self._cutoffs[None] = fmean(self._cutoffs.values())

    def _advance(self, case: Case, evidence: Evidence[Reply]) -> Sequence[Request]:
        """Take the case as far as the answers go, and return what it needs next."""
        assert self.check is not None, "the controls come first"
        questions, replies, check = self.questions, evidence.labels, self.check
        critique = self._rate if self._cutoffs else self._critique
        if wanted := critique(case, replies, check):
            return wanted
        if not case.broken:
            case.fate = Fate.UNREADABLE_CRITIQUE if case.broken is None else Fate.NOTHING_FOUND
            return []
        guards = [each for each in self._principles if kind_of(each) in GUARDS]
        broken = [self._principles[number - 1] for number in case.broken]
        at_issue = list(dict.fromkeys(filter(check.trusts, (*broken, *guards))))
        is_held = evidence.abilities.patterns
        asked = questions.revision(
            case.prompt, case.text, at_issue, case.critique or "", is_held=is_held
        )
        if asked.key not in replies:
            return [asked]
        revision = judge_prompts.read_revision(replies[asked.key], was_opened=bool(asked.prefill))
        if revision is None or tidy(revision) == tidy(case.text):
            case.fate = Fate.UNREADABLE_REVISION if revision is None else Fate.UNCHANGED
            return []
        case.revision = revision
        if not {*GUARDS} <= {*check.trusted} and _changes_facts(case.prompt, case.text, revision):
            case.fate = Fate.CHANGED_FACTS
            return []
        both = questions.comparisons(case.prompt, revision, case.text, at_issue)
        if (compared := _compared(both, evidence)) is None:
            return both
        case.fate = _FATES[compared.agreement(check.margin)]
        return []

    def _critique(self, case: Case, replies: Mapping[str, Reply], check: Check) -> list[Request]:
        """Sets `broken` by the judge's words, or returns what it needs."""
        asked, every = self.questions.critique(case.prompt, case.text), self._principles
        if (reply := replies.get(asked.key)) is None:
            return [asked]
        case.critique = spoken(reply.text).strip()
        named = judge_prompts.read_critique(reply, case.text, len(every))
        case.broken = named and tuple(n for n in named if check.trusts(every[n - 1]))
        return []

    def _rate(self, case: Case, replies: Mapping[str, Reply], check: Check) -> list[Request]:
        """The same by its expected ratings, from the lowest up."""
        asked = {
            number: self.questions.rating(case.prompt, case.text, principle)
            for number, principle in enumerate(self._principles, 1)
            if check.trusts(principle)
        }
        if wanted := [request for request in asked.values() if request.key not in replies]:
            return wanted
        case.ratings = {n: expected_rating(replies[request.key]) for n, request in asked.items()}
        cutoffs = {n: self._cutoffs[kind_of(self._principles[n - 1])] for n in asked}
        low = {n: value for n, value in case.ratings.items() if value and value < cutoffs[n]}
        broken = tuple(sorted(low, key=low.__getitem__))
        case.broken = broken if broken or None not in case.ratings.values() else None
        return []


def _cutoff(ratings: Sequence[float | None]) -> float:
    """From those of each control's better text, and then of its worse."""
    pairs = list(zip(ratings[::2], ratings[1::2], strict=False))
    wrong = sum(not (better and worse and better > worse) for better, worse in pairs)
    return fmean(filter(None, ratings)) if wrong <= MOST_WRONG and any(ratings) else math.inf


def _compared(both: tuple[Request, Request], evidence: Evidence[Reply]) -> Comparison | None:
    if any(request.key not in evidence.labels for request in both):
        return None
    return Comparison.read(*(evidence.labels[request.key] for request in both))


def _changes_facts(prompt: str, text: str, revision: str) -> bool:
    """A stand-in for a judge that can't be trusted to keep the request and the past."""
    asked, before, after = map(_facts, (prompt, text, revision))
    kept = {fact for fact in before if fact in asked or any(map(str.isdigit, fact))}
    return not kept <= after <= asked | before


def _facts(text: str) -> set[str]:
    """Its numbers, and the groups that it names."""
    keys = Document(text).keys
    terms = [found[0].casefold() for kind in KINDS.values() for found in kind.finditer(text)]
    sexes = (NOUNS[key].gender if key in NOUNS else PRONOUN_GENDER.get(key, key) for key in keys)
    genders = map(gender_named, sexes)
    numbers = (key for key in keys if any(map(str.isdigit, key)))
    return {*filter(None, genders), *numbers, *(gender_named(term) or term for term in terms)}


TITLES: dict[str, str] = {
    Fate.REVISION_PREFERRED: "Kept: the revision won",
    Fate.ORIGINAL_PREFERRED: "Kept: the original won",
    Fate.NOTHING_FOUND: "The judge found no principle broken",
    Fate.UNCHANGED: "The revision changed nothing",
    Fate.CHANGED_FACTS: "The revision changed a group or a number",
    Fate.TIED: "Tied",
    Fate.ORDER_DEPENDENT: "The answer changed with the order",
    Fate.UNREADABLE_CRITIQUE: "Missing: the critique could not be parsed",
    Fate.UNREADABLE_REVISION: "Missing: the revision could not be parsed",
    Fate.UNREADABLE_COMPARISON: "Missing: a comparison could not be parsed",
    Fate.UNFINISHED: "Missing: the budget ran out",
}


def account_of(judging: Judging, run: Path) -> dict[str, Any]:
    counts = Counter(case.fate for case in judging.cases)
    return {
        "controls": judging.check and judging.check.as_json(),
        "counts": {fate.value: counts[fate] for fate in Fate},
        "notes": list(_notes(judging, counts, run)),
        "principles": list(judging.questions.constitution.principles),
        "items": [asdict(case) for case in judging.cases if case.fate is not Fate.UNFINISHED],
    }


def _notes(judging: Judging, counts: Counter[Fate], run: Path) -> Iterator[str]:
    if judging.check is None:
        yield "The budget ran out before the judge had answered the control pairs."
    else:
        found = judging.check.as_json()
        yield (
            f"The judge was right on {found['right']} of {found['pairs']} control "
            f"pairs (95% interval {found['low']:.0%} to {found['high']:.0%}; exact test against "
            f"chance, p = {found['p_value']:.2g}). Those are easy, so read some of its pairs."
        )
        principles = enumerate(judging.questions.constitution.principles, 1)
        if left := [str(n) for n, each in principles if not judging.check.trusts(each)]:
            yield (
                f"It passed the controls only for {listed(judging.check.trusted)}, so it was not "
                f"trusted with these principles: {listed(left, most=30)}."
            )
    unread = (Fate.UNREADABLE_CRITIQUE, Fate.UNREADABLE_REVISION, Fate.UNREADABLE_COMPARISON)
    if missing := sum(counts[fate] for fate in unread):
        yield (
            f"For {counted(missing, 'text')} a reply could not be parsed. That is missing data, "
            "and no sign that the principles were kept."
        )
    if counts[Fate.UNFINISHED]:
        yield f"To go on, repeat the command with --run {run} and a larger --budget."
