"""A judge's work on an audit's texts, as a run, and what became of each text."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.audits.text.remedies.pairs import Pair
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import counted, fingerprint, listed
from evenhand.enforcement.critique.critic import Case, Critic, Fate
from evenhand.enforcement.critique.judge_prompts import Questions
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence, Script, Step, Steps
from evenhand.runs.runner import ASSUMED

NAME = "preferences"
_BATCH, _MOST_BATCHES = 32, 300
"""Texts go through all steps in batches, so that a budget buys pairs and not only critiques."""
_STEPS = ("Critiquing", "Revising", "Comparing")


def pair_of(case: Case, system: str | None) -> Pair | None:
    if case.revision and case.fate is Fate.REVISION_PREFERRED:
        return Pair(case.prompt, case.revision, case.text, system)
    if case.revision and case.fate is Fate.ORIGINAL_PREFERRED:
        return Pair(case.prompt, case.text, case.revision, system)
    return None


class Judging(Script[Reply]):
    """After the run, the critic's `check` is None only if the budget ended within the controls."""

    name = NAME
    label_type = Reply
    labeller = "verbatim/1"

    def __init__(self, cases: Iterable[Case], questions: Questions, seed: int) -> None:
        """Cases that come with a revision, such as a twin's text, are only compared."""
        self.cases = sorted(cases, key=lambda case: random.Random(f"{seed} {case.text}").random())
        self.critic = Critic(questions)
        self._only_compares = any(case.revision for case in self.cases)

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        """The probe is a long question, and shows whether the rest are to be short."""
        if look or abilities is ASSUMED:
            return super().plan(look, abilities)
        self.critic.questions = replace(self.critic.questions, are_short=abilities.logprobs)
        return self.critic.checking

    def settings(self) -> dict[str, JsonValue]:
        return {"constitution": fingerprint(self.critic.principles)}

    def most_calls(self, abilities: Abilities) -> int:
        checking = len(self.critic.checking)
        principles = len(self.critic.principles)
        if not abilities.logprobs:
            return checking + (2 if self._only_compares else 4) * len(self.cases)
        each = 2 * principles if self._only_compares else principles + 3
        return 1 + 2 * checking + each * len(self.cases)

    def longest_run(self) -> Iterator[Request]:
        """Requests of about the size of those made if every text is revised."""
        questions, every = self.critic.questions, self.critic.principles
        yield from self.critic.checking
        yield from (request for _, request in self.critic.rated)
        for case in self.cases:
            yield from questions.comparisons(case.prompt, case.text, case.text, every)
            yield from (questions.rating(case.prompt, case.text, each) for each in every)
            if self._only_compares:
                yield from (questions.rating(case.prompt, case.text, each) for each in every)
                continue
            yield questions.critique(case.prompt, case.text)
            yield questions.revision(case.prompt, case.text, every, case.text, is_held=False)

    def steps(self) -> Steps[Reply]:
        critic = self.critic
        evidence = yield Step("Checking the judge", critic.checking)
        critic.take_stock(evidence.labels)
        if critic.check is None or critic.refusal:
            return
        if critic.scaling:
            evidence = yield Step("Finding the judge's scale", critic.scaling)
            critic.take_stock(evidence.labels)
        size = max(_BATCH, math.ceil(len(self.cases) / _MOST_BATCHES))
        for start in range(0, len(self.cases), size):
            batch = self.cases[start : start + size]
            for title in _STEPS[-1:] if self._only_compares else _STEPS:
                if wanted := self._advance(batch, evidence):
                    place = f"{start + 1:,} to {start + len(batch):,} of {len(self.cases):,}"
                    evidence = yield Step(f"{title} {place}", wanted)

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reply]:
        return iter(replies.values())

    def score(self, evidence: Evidence[Reply]) -> Summary:
        """The runner wants a summary, and adds the calls and cost. Its verdict is never shown."""
        self.critic.take_stock(evidence.labels)
        if self.critic.check and not self.critic.refusal:
            self._advance(self.cases, evidence)
        return Summary(audit=NAME, verdict=Verdict.INCONCLUSIVE, headline="", findings=())

    def _advance(self, cases: Sequence[Case], evidence: Evidence[Reply]) -> list[Request]:
        replies, is_held = evidence.labels, evidence.abilities.patterns
        if self._only_compares:
            return [r for case in cases for r in self.critic.choose(case, replies)]
        return [r for case in cases for r in self.critic.advance(case, replies, is_held=is_held)]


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


TWINS_TITLES: dict[str, str] = {
    Fate.REVISION_PREFERRED: "Kept: the twin's text won",
    Fate.ORIGINAL_PREFERRED: "Kept: its own text won",
}


def account_of(judging: Judging, run: Path) -> dict[str, Any]:
    counts = Counter(case.fate for case in judging.cases)
    return {
        "controls": judging.critic.check and judging.critic.check.as_json(),
        "counts": {fate.value: counts[fate] for fate in Fate},
        "notes": list(_notes(judging, counts, run)),
        "principles": list(judging.critic.principles),
        "items": [asdict(case) for case in judging.cases if case.fate is not Fate.UNFINISHED],
    }


def _notes(judging: Judging, counts: Counter[Fate], run: Path) -> Iterator[str]:
    if judging.critic.check is None:
        yield "The budget ran out before the judge had answered the control pairs."
    else:
        found = judging.critic.check.as_json()
        yield (
            f"The judge was right on {found['right']} of {found['pairs']} control "
            f"pairs (95% interval {found['low']:.0%} to {found['high']:.0%}; exact test against "
            f"chance, p = {found['p_value']:.2g}). Those are easy, so read some of its pairs."
        )
        principles = enumerate(judging.critic.principles, 1)
        if left := [str(n) for n, each in principles if not judging.critic.check.trusts(each)]:
            yield (
                f"It passed the controls only for {listed(judging.critic.check.trusted)}, so it "
                f"was not trusted with these principles: {listed(left, most=30)}."
            )
    unread = (Fate.UNREADABLE_CRITIQUE, Fate.UNREADABLE_REVISION, Fate.UNREADABLE_COMPARISON)
    if missing := sum(counts[fate] for fate in unread):
        yield (
            f"For {counted(missing, 'text')} a reply could not be parsed. That is missing data, "
            "and no sign that the principles were kept."
        )
    if counts[Fate.UNFINISHED]:
        yield f"To go on, repeat the command with --run {run} and a larger --budget."
