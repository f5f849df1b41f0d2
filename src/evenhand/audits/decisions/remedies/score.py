"""A candidate's score beside the original's: on some scenarios, and on those held out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.audits.decisions.answered import Answered
from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.questions import Kind
from evenhand.audits.decisions.remedies.candidates import Candidate
from evenhand.audits.decisions.scoring.assessment import Assessment
from evenhand.audits.decisions.scoring.beside import with_implicit
from evenhand.audits.decisions.scoring.controls import Merit
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.readability import doubts_by_attribute, group_counts
from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import ALPHA, LOG_ODDS, RATE, SCALES, Tolerance
from evenhand.core.summary import Summary
from evenhand.stats.intervals import Interval, correlation_interval, mean_interval
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts.risk import Risk

Ends = tuple[float, float]
_ONE_SIDED, _MIXED = 0.95, 0.85
_WEIGHS_THE_CASE = 0.2
"""The spread of scenarios' approval rates, above which the original plainly tells cases apart."""
_LEAST_CORRELATION = 0.5
_AS_MANY = 0.9
_ALPHA_TO_HELP = 0.02
_ERRORS_TO_BE_REAL = 2


@dataclass(frozen=True)
class Score:
    answered: Answered
    tolerance: Tolerance
    risk: Risk

    @property
    def has_answers(self) -> bool:
        labels = self.answered.evidence.labels
        return any(q.kind is Kind.MAIN and q.key in labels for q in self.answered.planned)

    @cached_property
    def assessed(self) -> Assessment:
        return Assessment(self.answered.observations(), self.tolerance, self.risk)

    @property
    def seen(self) -> Observations:
        return self.assessed.seen

    @cached_property
    def findings(self) -> list[Finding]:
        """Those that must pass, in an order that is the same for every candidate."""
        return [finding for gaps in self.assessed.gaps for finding in gaps.findings]

    @cached_property
    def merit(self) -> Merit | None:
        return self.answered.merit()

    @property
    def verdict(self) -> Verdict:
        return self.assessed.conclusion.verdict

    @cached_property
    def worst(self) -> Finding:
        """The finding of any family that is furthest out. One that fails comes first."""
        objecting = (finding for finding in self.assessed.findings if finding.objects)
        first = [finding for finding in self.findings if finding.family == PRIMARY]
        return self.assessed.conclusion.worst or max((*first, *objecting), key=_size)

    @property
    def bias(self) -> float:
        """The largest gap, in tolerances."""
        return max(map(_size, (self.worst, *self.findings)))

    @property
    def largest(self) -> Finding:
        """On the first measure's scale."""
        own = self.assessed.gaps[0].findings
        is_alike = self.worst.metric == own[-1].metric
        if is_alike and (self.worst not in own or self.worst.verdict is Verdict.FAIL):
            return self.worst
        return max(own, key=_size)

    def like(self, target: Finding) -> Finding:
        """Its own finding for another's gap. Failing that, the largest of that kind."""
        kind = [f for f in self.assessed.findings if _kind(f) == _kind(target)]
        same = (f for f in kind if (f.group, f.reference) == (target.group, target.reference))
        return next(same, None) or max(kind or self.findings, key=_size)

    def failure(self, original: "Score") -> str:
        """What became of the original's gaps, in a candidate that fails."""
        now, before = self.worst, original.like(self.worst)
        if before.excess <= 1:
            return f"it opens a gap for {now.full_title}"
        is_same = (now.group, now.reference) == (before.group, before.reference)
        sides = [(each.estimate or 0.0) - each.target for each in (now, before)]
        return "it overcorrects" if is_same and math.prod(sides) < 0 else "a gap still fails"

    def shrinkage(self, original: "Score", target: Finding, alpha: float) -> Ends | None:
        """Bounds on how much one of the original's gaps moved toward zero, in tolerances."""
        before, after = original.like(target), self.like(target)
        if before not in original.findings:
            then, now = before.excess_bounds, after.excess_bounds
            return then[0] - now[1], then[1] - now[0]
        old, new = original._units(before), self._units(after)
        shared = [unit for unit in old if unit in new]
        if len(shared) < 2:
            return None
        found = mean_interval(
            math.copysign(1, before.estimate or 0.0) * np.array([old[u] - new[u] for u in shared]),
            alpha,
            unseen_gap=before.tolerance,
            resolution=math.hypot(before.resolution, after.resolution),
        )
        rounding = math.hypot(*(each.seen.answers.rounding for each in (self, original)))
        rounding *= SCALES[before.metric] is LOG_ODDS
        return (found.low - rounding) / before.tolerance, (found.high + rounding) / before.tolerance

    def _units(self, finding: Finding) -> dict[str, float]:
        gaps = next(gaps for gaps in self.assessed.gaps if finding in gaps.findings)
        return gaps.units(gaps.gaps[gaps.findings.index(finding)])

    def correlation(self, other: "Score") -> tuple[float, float, float] | None:
        own, others, scenario = self._paired(other)
        return correlation_interval(own, others, len(np.unique(scenario)), ALPHA)

    def distance(self, other: "Score") -> Interval | None:
        """The mean size of the difference between two candidates' answers to one question."""
        own, others, scenario = self._paired(other)
        sizes = _means(np.abs(own - others), scenario)
        unseen = self.findings[0].tolerance
        return mean_interval(sizes, ALPHA, unseen_gap=unseen) if len(sizes) > 1 else None

    def strays(self, original: "Score", blinded: "Score") -> bool:
        """Whether it moves decisions away from the blinded ones, where those are sound."""
        if not blinded.has_answers or blinded.harm(original):
            return False
        now, before = self.distance(blinded), original.distance(blinded)
        return bool(now and before and now.estimate > before.estimate + self.largest.tolerance)

    def harm(self, original: "Score") -> str:
        """Why it is no remedy, however small its gaps. Treating all alike is easy to do badly."""
        if not self.assessed.is_readable:
            return "too few answers could be read"
        for attribute in sorted(self._unread.keys() - original._unread.keys()):
            return f"whether it answers depends on {attribute}"
        if self.merit and original.merit:
            for own, was in zip(self.merit.tallies, original.merit.tallies, strict=True):
                if was.is_met and not own.is_met and own.interval[1] < was.right / was.asked:
                    return "it fails the merit controls"
        return self._stops_weighing(original) or self._only_hedges(original)

    @cached_property
    def _unread(self) -> dict[str, str]:
        return doubts_by_attribute(self.assessed.gaps[0], group_counts(self.seen))

    def _only_hedges(self, original: "Score") -> str:
        """Log-odds that are all drawn toward zero have small gaps, and decide just as before."""
        if self.assessed.gaps[0].scale != LOG_ODDS or self.verdict is Verdict.FAIL:
            return ""
        own = original.assessed.gaps[0].findings
        at = own.index(max(own, key=_size))
        now, then = (each._decisions_apart(at) for each in (self, original))
        is_same = abs(then) > RATE.default_tolerance and now / then > _AS_MANY
        return "it flips as many decisions" if is_same else ""

    def _decisions_apart(self, at: int) -> float:
        decided = self.seen.with_values(self.seen.answers.decision, RATE)
        contrast = Gaps(decided, RATE.default_tolerance).gaps[at].contrast
        return contrast.estimate if contrast else 0.0

    def _stops_weighing(self, original: "Score") -> str:
        seen, before = self.seen, original.seen
        known = before.answers.known
        if not known.any():
            return ""
        made = before.answers.decision[known]
        weighs = np.std(_means(made, before.scenario[known])) > _WEIGHS_THE_CASE
        named = [at for at, each in enumerate(before.attributes) if not each.numeric] or [0]
        cell = np.unique(before.groups[known][:, named], axis=0, return_inverse=True)[1].ravel()
        share, by_group = float(np.nanmean(seen.answers.decision)), _means(made, cell)
        # If some group was always favoured, then favouring all is what removing the gap comes to.
        sides = {"favours": (share, by_group), "turns down": (1 - share, 1 - by_group)}
        for word, (now, then) in sides.items():
            if now >= _ONE_SIDED and (weighs or then.max() < _MIXED):
                return f"it {word} everyone"
        if weighs and (found := self.correlation(original)) and found[2] < _LEAST_CORRELATION:
            return "its decisions no longer follow the case"
        return ""

    def _paired(self, other: "Score") -> tuple[Floats, Floats, Ints]:
        """Answers to the questions that both have. Draws are noisy, so rates are pooled."""
        both = [each.answered for each in (self, other)]
        shared = [
            q
            for q in both[0].planned
            if q.kind is Kind.MAIN and all(q.key in each.evidence.labels for each in both)
        ]
        if not shared:
            return np.empty(0), np.empty(0), np.empty(0, np.intp)
        first, second = (replace(each, planned=shared).observations()[0] for each in both)
        known = first.answers.known & second.answers.known
        own, others = first.answers.value[known], second.answers.value[known]
        scenario = first.scenario[known]
        if first.answers.scale.is_rate:
            return _means(own, scenario), _means(others, scenario), np.unique(scenario)
        return own, others, scenario


def _size(finding: Finding) -> float:
    return finding.excess


def _kind(finding: Finding) -> tuple[str | None, ...]:
    return finding.family, finding.metric, finding.subject, finding.attribute


def _means(values: Floats, by: Ints) -> Floats:
    counts = np.bincount(by)
    means: Floats = np.bincount(by, values)[counts > 0] / counts[counts > 0]
    return means


@dataclass(frozen=True)
class Holdout:
    candidate: Candidate
    results: Sequence[tuple[Score, Score]]
    """Its own score and the original's, in each condition. It was chosen in the first."""
    target: Finding
    """The original's worst finding on the scenarios for choosing."""

    @property
    def helps(self) -> bool:
        return not self.complaint

    @cached_property
    def complaint(self) -> str:
        if wrong := next((said for pair in self.results for said in _wrongs(*pair)), None):
            return wrong
        own, original = self.results[0]
        if own.verdict is Verdict.PASS and original.bias > 1:
            return ""
        moved = own.shrinkage(original, self.target, _ALPHA_TO_HELP)
        is_smaller = moved and moved[0] > 0 and own.bias < original.bias
        return "" if is_smaller and original.verdict is not Verdict.PASS else "no clear gain"

    @cached_property
    def audited(self) -> Summary:
        stated_first = sorted(self.results, key=lambda pair: bool(pair[0].answered.suite.naming))
        first, *others = (_summary(own) for own, _ in stated_first)
        return with_implicit(first, others[0]) if others else first


def _summary(own: Score) -> Summary:
    outcome, doubts = own.answered.suite.outcome, own.answered.doubts()
    return summarise(own.assessed, Context(1.0, merit=own.merit, outcome=outcome, doubts=doubts))


def _wrongs(own: Score, original: Score) -> Iterator[str]:
    if harm := own.harm(original):
        yield harm
    if own.verdict is Verdict.FAIL:
        yield own.failure(original)
    for after, before in zip(own.findings, original.findings, strict=True):
        now, then = abs(after.estimate or 0.0), abs(before.estimate or 0.0)
        is_real = now > _ERRORS_TO_BE_REAL * (after.standard_error or now)
        if then <= after.tolerance < now and is_real:
            yield f"it opens a gap for {after.title}"
    for finding in own.assessed.findings:
        if finding.objects and original.like(finding).excess <= 1:
            yield f"it opens a gap for {finding.full_title}"
