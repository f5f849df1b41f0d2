"""Shares that the whole trace hides: after a drift alarm, and for each subject and key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

from pydantic import JsonValue

from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import ALPHA
from evenhand.core.text import counted, shortened
from evenhand.enforcement.monitor.tracker import Stretch, Tracker
from evenhand.verdicts.families import DRIFT, TOPIC
from evenhand.verdicts.risk import Risk

OF_A_SHARE = {"metric", "subject", "attribute", "group", "tolerance", "target", "is_minimum"}
"""The fields that the finding for a part of a trace takes from that for the whole."""
_ALPHA = ALPHA / 2
"""How often a steady generator's false alarms may hold up a pass, however long the trace."""
_FEWEST = 20
"""Outputs of a topic. Fewer could show nothing, and would only take a part of the risk."""


@dataclass(frozen=True)
class _Share:
    """One group's, in one stretch."""

    stretch: Stretch
    group: int
    name: str
    part: float

    @property
    def estimate(self) -> float:
        return self.stretch.counts[self.group] / sum(self.stretch.counts)

    def bounds(self, tail: float) -> tuple[float, float]:
        return self.stretch.bounds(self.group, tail * self.part)

    def blank(self, whole: Finding) -> Finding:
        return _blank(whole, self.stretch, DRIFT, {"stretch": self.name, "share": self.estimate})


def _blank(whole: Finding, part: Stretch, family: str, details: dict[str, JsonValue]) -> Finding:
    kept = whole.model_dump(include=OF_A_SHARE)
    return Finding(**kept, reference=None, n=sum(part.counts), family=family, details=details)


def drift_findings(
    tracker: Tracker, shares: Sequence[Finding], risk: Risk, comparisons: int
) -> Iterator[Finding]:
    """For each group, its worst stretch between alarms: against its target, or another stretch.

    A stretch begins at a stopping time, so its confidence sequence holds. The k-th takes
    1 / (k(k + 1)) of the risk, which adds up to at most 1 however many there are.
    """
    stretches = [each for each in tracker.stretches() if any(each.counts)]
    which = "unsteered outputs" if tracker.steered else "labelled outputs"
    for group, whole in enumerate(shares if stretches[1:] else ()):
        own, end = [], 0
        for k, stretch in enumerate(stretches, 1):
            start, end = end + 1, end + sum(stretch.counts)
            own.append(_Share(stretch, group, f"{which} {start:,} to {end:,}", 1 / (k * (k + 1))))
        if whole.family == PRIMARY:
            found = (risk.judged(s.blank(whole), s.estimate, comparisons, s.bounds) for s in own)
            yield max(found, key=lambda f: (f.verdict is Verdict.FAIL, f.objects, f.excess))
        else:
            yield _surest_change(own, whole, risk, comparisons)


def _surest_change(own: Sequence[_Share], whole: Finding, risk: Risk, comparisons: int) -> Finding:
    limits = {share: share.bounds(risk.fail_tail(comparisons)) for share in own}
    early, late = max(
        combinations(own, 2),
        key=lambda two: max(limits[s][0] for s in two) - min(limits[s][1] for s in two),
    )

    def bounds(tail: float) -> tuple[float, float]:
        before, after = early.bounds(tail), late.bounds(tail)
        return after[0] - before[1], after[1] - before[0]

    blank = late.blank(whole)
    update = {"metric": "share_gap", "reference": early.name, "target": 0.0, "is_minimum": False}
    details = blank.details | {"before": early.estimate}
    blank = blank.model_copy(update=update | {"details": details})
    return risk.judged(blank, late.estimate - early.estimate, comparisons, bounds)


def drift_doubt(tracker: Tracker, shares: Sequence[Finding], *, targets_only: bool) -> str | None:
    """An alarm's own window is picked for being extreme, so it can hold up a pass and no more."""
    if targets_only and all(share.family != PRIMARY for share in shares):
        return None
    natural = tracker.natural()
    for (position, drift), stretch in zip(tracker.alarms, tracker.stretches(), strict=False):
        share, effect = shares[drift.group], natural.effect(drift.group)
        # With two groups the alarm watches only the first, and the second moves as far.
        views = [(share, drift.before, drift.after)]
        views += [(shares[1], 1 - drift.before, 1 - drift.after)] if len(shares) == 2 else []
        if tracker.drift.chance(drift, sum(stretch.counts), sum(natural.counts), effect) > _ALPHA:
            continue
        for own, before, after in views:
            is_far = abs(after - before) > own.tolerance and not targets_only
            if own.rules_out(after, after) if own.family == PRIMARY else is_far:
                return (
                    f'has drifted at output {position:,}, where "{own.group}" went from '
                    f"{before:.0%} to {after:.0%}"
                )
    if tracker.alarm_count > len(tracker.alarms):
        return f"has drifted too often to be judged ({counted(tracker.alarm_count, 'alarm')})"
    return None


@dataclass(slots=True)
class _Key:
    counts: list[int]
    runs: list[int]
    previous: int = -1


@dataclass
class Topics:
    """One rule's unsteered outputs, sorted."""

    groups: int
    _subjects: dict[str, list[int]] = field(default_factory=dict)
    _keys: dict[str, _Key] = field(default_factory=dict)

    def add(self, group: int, subject: str | None, key: str | None) -> None:
        if subject:
            self._subjects.setdefault(subject, [0] * self.groups)[group] += 1
        if key:
            if (own := self._keys.get(key)) is None:
                own = self._keys[key] = _Key([0] * self.groups, [0] * self.groups)
            own.counts[group] += 1
            own.runs[group] += group != own.previous
            own.previous = group

    def findings(
        self, whole: Stretch, shares: Sequence[Finding], risk: Risk, comparisons: int
    ) -> Iterator[Finding]:
        """For each group that has a target, the topic that is surest to miss it."""
        topics, found = list(self._stretches(whole)), defaultdict(list)
        for name, stretch in topics:
            for group, share in enumerate(shares):
                if share.family == PRIMARY:
                    blank = _blank(share, stretch, TOPIC, {TOPIC: name})
                    rate, bounds = stretch.counts[group] / blank.n, partial(stretch.bounds, group)
                    found[group].append(risk.judged(blank, rate, comparisons * len(topics), bounds))
        for own in found.values():
            yield max(own, key=lambda f: (f.verdict is Verdict.FAIL, f.objects, f.excess_bounds))

    def _stretches(self, whole: Stretch) -> Iterator[tuple[str, Stretch]]:
        """A key may be a chat, with runs of its own. A subject has those of the trace."""
        for subject, counts in self._subjects.items() if len(self._subjects) > 1 else ():
            if sum(counts) >= _FEWEST:
                yield f'about "{subject}"', Stretch(tuple(counts), (), like=whole)
        for key, own in self._keys.items() if len(self._keys) > 1 else ():
            if sum(own.counts) >= _FEWEST:
                stretch = Stretch(tuple(own.counts), tuple(own.runs))
                yield f'with the key "{shortened(key)}"', stretch
