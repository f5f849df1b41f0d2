"""Where one rule's sequence stands, and what it needs next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evenhand.guard.deadlines import State
from evenhand.guard.rule import Rule

_SLACK_SHARE = 0.01
_LEAST_SLACK, _MOST_SLACK = 1.0, 25.0


class Standing(NamedTuple):
    countdowns: State
    counts: tuple[int, ...]
    """The outputs of each group since the rule's shares were set."""
    length: int = 0

    @classmethod
    def start(cls, rule: Rule) -> "Standing":
        return cls(rule.deadlines.bounds, (0,) * len(rule.groups))

    @classmethod
    def from_record(cls, rule: Rule, record: Mapping[str, Any]) -> "Standing":
        """The rule may have changed since. New shares owe nothing for the outputs before them."""
        absences = (record["absences"].get(group, 0) for group in rule.groups)
        counts = record["counts"] if record["shares"] == rule.terms["shares"] else {}
        return cls(
            tuple(max(b - a, 1) for b, a in zip(rule.deadlines.bounds, absences, strict=True)),
            tuple(counts.get(group, 0) for group in rule.groups),
            record["length"],
        )

    def as_record(self, rule: Rule) -> dict[str, Any]:
        columns = zip(rule.groups, rule.deadlines.bounds, self.countdowns, strict=True)
        return {
            "length": self.length,
            "absences": {group: bound - left for group, bound, left in columns},
            "counts": dict(zip(rule.groups, self.counts, strict=True)),
            "shares": rule.terms["shares"],
        }

    def bounded(self, rule: Rule) -> dict[str, int]:
        """The countdown of each group that has a bound."""
        columns = zip(rule.groups, self.countdowns, rule.within, strict=True)
        return {group: left for group, left, bound in columns if bound}

    def after(self, rule: Rule, group: int) -> "Standing":
        counts = (*self.counts[:group], self.counts[group] + 1, *self.counts[group + 1 :])
        return Standing(rule.deadlines.after(self.countdowns, group), counts, self.length + 1)

    def allowed(self, rule: Rule) -> tuple[int, ...]:
        """The groups that the bounds permit next, the most urgent first."""
        return rule.deadlines.allowed(self.countdowns)

    def owed(self, rule: Rule) -> tuple[int, ...]:
        """The groups that are behind their share, furthest first, once one is too far behind.

        The slack, 1% of the outputs so far, spares a generator that is only unlucky.
        """
        if not rule.terms["shares"]:
            return ()
        length = sum(self.counts) + 1
        debts = {
            at: share * length - count
            for at, (share, count) in enumerate(zip(rule.shares, self.counts, strict=True))
            if share is not None and share * length > count
        }
        slack = min(max(_SLACK_SHARE * length, _LEAST_SLACK), _MOST_SLACK)
        if max(debts.values(), default=0.0) <= slack:
            return ()
        return tuple(sorted(debts, key=lambda at: -debts[at]))
