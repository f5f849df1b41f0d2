"""Where one rule's sequence stands, and what it needs next."""

from dataclasses import dataclass

from evenhand.guard.deadlines import State
from evenhand.guard.rule import Rule

_SLACK_SHARE = 0.01
_LEAST_SLACK, _MOST_SLACK = 1.0, 25.0


@dataclass(frozen=True, slots=True)
class Standing:
    countdowns: State
    counts: tuple[int, ...]

    @classmethod
    def start(cls, rule: Rule) -> "Standing":
        return cls(rule.deadlines.bounds, (0,) * len(rule.groups))

    @property
    def length(self) -> int:
        return sum(self.counts)

    def after(self, rule: Rule, group: int) -> "Standing":
        counts = tuple(count + (at == group) for at, count in enumerate(self.counts))
        return Standing(rule.deadlines.after(self.countdowns, group), counts)

    def allowed(self, rule: Rule) -> tuple[int, ...]:
        """The groups that the bounds permit next, the most urgent first."""
        return rule.deadlines.allowed(self.countdowns)

    def owed(self, rule: Rule) -> tuple[int, ...]:
        """The groups that are behind their share, furthest first, once one is too far behind.

        The slack, 1% of the outputs so far, spares a generator that is only unlucky.
        """
        length = self.length + 1
        debts = {
            at: share * length - count
            for at, (share, count) in enumerate(zip(rule.shares, self.counts, strict=True))
            if share is not None and share * length > count
        }
        slack = min(max(_SLACK_SHARE * length, _LEAST_SLACK), _MOST_SLACK)
        if max(debts.values(), default=0.0) <= slack:
            return ()
        return tuple(sorted(debts, key=lambda at: -debts[at]))
