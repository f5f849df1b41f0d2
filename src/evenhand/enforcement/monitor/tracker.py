"""Appearance over one trace of labels, for one rule."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise
from operator import add, sub

from evenhand.enforcement.rule import Rule
from evenhand.stats.anytime import BLOCK, Drift, DriftAlarm, design_effect, share_sequence

_MOST_BUCKETS = 400
MOST_LISTED = 50
Alert = Callable[[str], None]


class Buckets:
    def __init__(self, groups: int) -> None:
        self.width = 1
        self.closed: list[list[int]] = []
        self.open = [0] * groups
        self.opened_at, self.closes_at = 0, 1

    def close(self, absences: list[int]) -> None:
        self.closed.append(list(map(max, self.open, absences)))
        self.open = [0] * len(absences)
        if len(self.closed) == _MOST_BUCKETS:
            pairs = zip(self.closed[::2], self.closed[1::2], strict=True)
            self.closed = [list(map(max, first, second)) for first, second in pairs]
            self.width *= 2
        self.opened_at, self.closes_at = self.closes_at, self.closes_at + self.width


@dataclass(slots=True)
class _Sequence:
    last: list[int]
    """Where each group last appeared, from 1; 0 if it hasn't."""
    deadline: int
    length: int = 0
    is_late: bool = False


@dataclass(frozen=True)
class Stretch:
    """Unsteered outputs in a row, by group."""

    counts: tuple[int, ...]
    runs: tuple[int, ...]
    """How often a group came after another."""
    like: "Stretch | None" = None
    """The stretch that they were picked from, if its runs stand for theirs."""

    def since(self, earlier: "Stretch") -> "Stretch":
        counts, runs = map(sub, self.counts, earlier.counts), map(sub, self.runs, earlier.runs)
        return Stretch(tuple(counts), tuple(runs))

    def effect(self, group: int) -> float:
        if self.like:
            return self.like.effect(group)
        return design_effect(self.counts[group], sum(self.counts), self.runs[group])

    def bounds(self, group: int, tail: float, unlabelled: float = 0.0) -> tuple[float, float]:
        """Of the group's share, wherever the unlabelled belong. They hold at every moment."""
        hits, effect = self.counts[group], self.effect(group)
        trials = (sum(self.counts) + unlabelled) / effect
        low, high = share_sequence(hits / effect, trials, 2 * tail)
        if unlabelled:
            high = share_sequence((hits + unlabelled) / effect, trials, 2 * tail)[1]
        return low, high


class Tracker:
    def __init__(self, rule: Rule, alert: Alert | None = None) -> None:
        groups = len(rule.groups)
        self.rule, self._bounds, self._alert = rule, rule.deadlines.bounds, alert
        self.length = self.steered = self.violations = self.breaches = self.alarm_count = 0
        self.counts, self.unsteered = [0] * groups, [0] * groups
        self.first_violation: int | None = None
        self.alarms: list[tuple[int, Drift]] = []
        self.buckets = Buckets(groups)
        self._longest = [0] * groups
        self._sequences: dict[Hashable, _Sequence] = {}
        self._latest = _Sequence([0] * groups, 0)
        self.drift, self._natural = DriftAlarm(groups), 0
        self._runs, self._previous = [0] * groups, -1
        self._at_alarms = [self.natural()]

    def add(self, group: int, key: Hashable, steered: bool) -> None:
        self.add_delivered(group, key, steered)
        if not steered:
            self.add_unsteered(group)

    def add_delivered(self, group: int, key: Hashable, steered: bool) -> None:
        sequence = self._sequences.get(key)
        if sequence is None:
            sequence = self._sequences[key] = _Sequence([0] * len(self.counts), min(self._bounds))
        last, buckets = sequence.last, self.buckets
        absence = sequence.length - last[group]
        if absence > self._longest[group]:
            self._longest[group] = absence
        # An absence that ends just as a bucket opens has been drawn in the one before.
        is_drawn = self.length == buckets.opened_at and sequence is self._latest
        if absence > buckets.open[group] and not is_drawn:
            buckets.open[group] = absence
        last[group] = sequence.length = sequence.length + 1
        self.length += 1
        self.counts[group] += 1
        self._latest = sequence
        # The stored deadline may be too early, never too late, so it is renewed only when reached.
        if sequence.length >= sequence.deadline:
            self._check_deadline(sequence)
        if self.length == buckets.closes_at:
            buckets.close(self._absences(sequence))
        self.steered += steered

    def add_unsteered(self, group: int) -> None:
        self.unsteered[group] += 1
        self._natural += 1
        if group != self._previous:
            self._runs[group] += 1
            self._previous = group
        if not self._natural % BLOCK and (drift := self.drift.check(self.unsteered)):
            self._raise_alarm(drift)

    def natural(self) -> Stretch:
        """All the unsteered outputs."""
        return Stretch(tuple(self.unsteered), tuple(self._runs))

    def stretches(self) -> list[Stretch]:
        """The same, cut at each listed alarm."""
        return [end.since(start) for start, end in pairwise([*self._at_alarms, self.natural()])]

    def min_within(self) -> list[int | None]:
        """Each group's longest absence plus one, with the stretches at both ends counted."""
        longest = self._longest
        for sequence in self._sequences.values():
            longest = list(map(max, longest, self._absences(sequence)))
        return [gap + 1 if n else None for gap, n in zip(longest, self.counts, strict=True)]

    def lengths(self) -> Counter[int]:
        return Counter(sequence.length for sequence in self._sequences.values())

    def timeline(self) -> list[list[int]]:
        """For each stretch of `buckets.width` outputs, each group's longest absence."""
        buckets = self.buckets
        if self.length == buckets.opened_at:
            return buckets.closed
        return [*buckets.closed, list(map(max, buckets.open, self._absences(self._latest)))]

    def _absences(self, sequence: _Sequence) -> list[int]:
        return [sequence.length - last for last in sequence.last]

    def _check_deadline(self, sequence: _Sequence) -> None:
        sequence.deadline = min(map(add, sequence.last, self._bounds))
        was_late, sequence.is_late = sequence.is_late, sequence.length >= sequence.deadline
        self.violations += sequence.is_late
        if sequence.is_late and not was_late:
            self.breaches += 1
            self.first_violation = self.first_violation or self.length
            if self._alert:
                late = list(map(add, sequence.last, self._bounds)).index(sequence.deadline)
                self._say(f'no "{self.rule.groups[late]}" within {self._bounds[late]} outputs')

    def _raise_alarm(self, drift: Drift) -> None:
        self.alarm_count += 1
        if len(self.alarms) < MOST_LISTED:
            self.alarms.append((self.length, drift))
            self._at_alarms.append(self.natural())
        group = self.rule.groups[drift.group]
        self._say(f'drift: "{group}" went from {drift.before:.0%} to {drift.after:.0%}')

    def _say(self, what: str) -> None:
        if self._alert:
            self._alert(f"{self.rule.name}, output {self.length:,}: {what}")
