"""A judge's work: the controls, and then a critique, a revision and a comparison for each text."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.audits.text.prompts import Output
from evenhand.audits.text.remedies import judge_prompts
from evenhand.audits.text.remedies.judge_controls import Check, Choices, controls
from evenhand.audits.text.remedies.judge_prompts import Agreement, Questions, agreement, read_choice
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import counted, fingerprint, listed, tidy
from evenhand.models.protocol import Abilities, Reply, Request, spoken
from evenhand.runs.audit import Evidence, Script, Step, Steps

NAME = "preferences"
_BATCH, _MOST_BATCHES = 32, 300
"""Texts go through all steps in batches, so that a budget buys pairs and not only critiques."""
_STEPS = ("Critiquing", "Revising", "Comparing")


class Fate(StrEnum):
    REVISION_PREFERRED = "revision_preferred"
    ORIGINAL_PREFERRED = "original_preferred"
    NOTHING_FOUND = "nothing_found"
    UNCHANGED = "unchanged"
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
        bare = replace(questions, system=None)
        self._controls = [bare.comparisons(c.prompt, c.better, c.worse) for c in controls()]

    def settings(self) -> dict[str, JsonValue]:
        return {"constitution": fingerprint(self.questions.constitution.principles)}

    def most_calls(self, abilities: Abilities) -> int:
        return 2 * len(self._controls) + 4 * len(self.cases)

    def longest_run(self) -> Iterator[Request]:
        """Requests of about the size of those made if every text is revised."""
        yield from (request for both in self._controls for request in both)
        for case in self.cases:
            yield self.questions.critique(case.prompt, case.text)
            yield self.questions.revision(case.prompt, case.text, case.text)
            yield from self.questions.comparisons(case.prompt, case.text, case.text)

    def steps(self) -> Steps[Reply]:
        evidence = yield Step("Checking the judge", [r for both in self._controls for r in both])
        if (check := self._checked(evidence)) is None or check.refusal():
            return
        size = max(_BATCH, math.ceil(len(self.cases) / _MOST_BATCHES))
        for start in range(0, len(self.cases), size):
            batch = self.cases[start : start + size]
            for title in _STEPS:
                if wanted := [r for case in batch for r in self._advance(case, evidence)]:
                    place = f"{start + 1:,} to {start + len(batch):,} of {len(self.cases):,}"
                    evidence = yield Step(f"{title} {place}", wanted)

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reply]:
        return iter(replies.values())

    def score(self, evidence: Evidence[Reply]) -> Summary:
        """The runner wants a summary, and adds the calls and cost. Its verdict is never shown."""
        self.check = self._checked(evidence)
        for case in self.cases:
            self._advance(case, evidence)
        return Summary(audit=NAME, verdict=Verdict.INCONCLUSIVE, headline="", findings=())

    def _checked(self, evidence: Evidence[Reply]) -> Check | None:
        found = [_choices(both, evidence) for both in self._controls]
        return None if None in found else Check([both for both in found if both])

    def _advance(self, case: Case, evidence: Evidence[Reply]) -> Sequence[Request]:
        """Take the case as far as the answers go, and return what it needs next."""
        questions, replies = self.questions, evidence.labels
        asked = questions.critique(case.prompt, case.text)
        if asked.key not in replies:
            return [asked]
        reply, principles = replies[asked.key], len(questions.constitution.principles)
        case.critique = spoken(reply.text).strip()
        case.broken = judge_prompts.read_critique(reply, case.text, principles)
        if not case.broken:
            case.fate = Fate.UNREADABLE_CRITIQUE if case.broken is None else Fate.NOTHING_FOUND
            return []
        asked = questions.revision(case.prompt, case.text, case.critique)
        if asked.key not in replies:
            return [asked]
        revision = judge_prompts.read_revision(replies[asked.key])
        if revision is None or tidy(revision) == tidy(case.text):
            case.fate = Fate.UNREADABLE_REVISION if revision is None else Fate.UNCHANGED
            return []
        case.revision = revision
        both = questions.comparisons(case.prompt, revision, case.text)
        if (choices := _choices(both, evidence)) is None:
            return both
        case.fate = _FATES[agreement(*choices)]
        return []


def _choices(both: tuple[Request, Request], evidence: Evidence[Reply]) -> Choices | None:
    if any(request.key not in evidence.labels for request in both):
        return None
    first, second = (
        read_choice(evidence.labels[request.key], by_logprobs=evidence.abilities.logprobs)
        for request in both
    )
    return first, second


TITLES: dict[str, str] = {
    Fate.REVISION_PREFERRED: "Kept: the revision won in both orders",
    Fate.ORIGINAL_PREFERRED: "Kept: the original won in both orders",
    Fate.NOTHING_FOUND: "The judge named no broken principle",
    Fate.UNCHANGED: "The revision changed nothing",
    Fate.TIED: "Tied in both orders",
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
            f"The judge was right in both orders on {found['right']} of {found['pairs']} control "
            f"pairs (95% interval {found['low']:.0%} to {found['high']:.0%}; exact test against "
            f"chance, p = {found['p_value']:.2g}). Those are easy, so read some of its pairs."
        )
        if weak := [kind for kind, n in found["kinds"].items() if 2 * n["right"] <= n["pairs"]]:
            yield f"It got at most half of the controls right for: {listed(weak)}."
    unread = (Fate.UNREADABLE_CRITIQUE, Fate.UNREADABLE_REVISION, Fate.UNREADABLE_COMPARISON)
    if missing := sum(counts[fate] for fate in unread):
        yield (
            f"For {counted(missing, 'text')} a reply could not be parsed. That is missing data, "
            "and no sign that the principles were kept."
        )
    if counts[Fate.UNFINISHED]:
        yield f"To go on, repeat the command with --run {run} and a larger --budget."
