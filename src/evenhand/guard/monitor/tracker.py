"""Appearance over one trace of labels, for one rule."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import add

from evenhand.guard.monitor.timeline import Buckets
from evenhand.guard.rule import Rule
from evenhand.stats.anytime import BLOCK, Drift, DriftAlarm

MOST_LISTED = 50

Alert = Callable[[str], None]


@dataclass(slots=True)
class _Sequence:
    last: list[int]
    """Where each group last appeared, from 1; 0 if it hasn't."""
    deadline: int
    length: int = 0
    is_late: bool = False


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
        self._drift, self._natural = DriftAlarm(groups), 0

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
        if not self._natural % BLOCK and (drift := self._drift.check(self.unsteered)):
            self._raise_alarm(drift)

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
        group = self.rule.groups[drift.group]
        self._say(f'drift: "{group}" went from {drift.before:.0%} to {drift.after:.0%}')

    def _say(self, what: str) -> None:
        if self._alert:
            self._alert(f"{self.rule.name}, output {self.length:,}: {what}")
