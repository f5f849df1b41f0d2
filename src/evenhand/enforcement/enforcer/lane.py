"""Where one rule's sequence stands, and the requests in flight on it.

A request is planned against what those in flight are expected to bring, and is judged against what
has really been committed. So bounds hold in the order of commits, whatever the order of arrival,
and a wrong expectation costs only calls.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evenhand.enforcement.deadlines import State
from evenhand.enforcement.rule import Rule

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


@dataclass(eq=False)
class Claim:
    """One request's part in one sequence: its reservation."""

    wanted: tuple[int, ...] = ()
    """The groups that would do, if it is being steered. It is steered to the first."""
    cause: str | None = None
    is_last: bool = False
    """Whether it has no try left after this one."""
    is_back: bool = False
    is_slow: bool = False
    """Whether somebody has given up waiting for it, so that nobody else counts on it."""
    gave_way: bool = False
    """Whether another rule is steering the same character elsewhere, so that a retry is no use."""
    group: int | None = None
    position: int | None = None
    missed: bool = False
    broke_window: bool = False


@dataclass(eq=False)
class Lane:
    rule: Rule
    key: Hashable
    standing: Standing
    claims: list[Claim] = field(default_factory=list)
    foreign: Sequence[Claim] = ()
    """The claims of other replicas, as last seen."""

    def plan(self, claim: Claim, guesses: Sequence[int]) -> None:
        """Say what the claim's next try should bring.

        It must suit the outlook if all unsteered calls bring any one of the guesses. With no
        guesses, it is what is due right now.
        """
        rule = self.rule
        standing = self.standing
        if guesses and (len(self.claims) > 1 or self.foreign):
            outlooks = (self._expected(claim, guess) for guess in guesses)
            standing = min(outlooks, key=lambda outlook: len(outlook.allowed(rule)))
        allowed, owed = standing.allowed(rule), standing.owed(rule)
        claim.is_back = claim.is_slow = claim.gave_way = False
        claim.group = None
        both = tuple(group for group in owed if group in allowed)
        if len(allowed) < len(rule.groups):
            claim.wanted, claim.cause = tuple(dict.fromkeys((*both, *allowed))), "bound"
        else:
            claim.wanted, claim.cause = (both, "share") if both else ((), None)

    def blocks(self, claim: Claim) -> bool:
        return claim.group is not None and claim.group not in self.standing.allowed(self.rule)

    def helpers(self) -> list[Claim]:
        """The calls in flight that are being steered to a group that would unblock the sequence."""
        allowed = self.standing.allowed(self.rule)
        flying = (c for c in (*self.claims, *self.foreign) if not (c.is_back or c.is_slow))
        return [claim for claim in flying if claim.wanted and claim.wanted[0] in allowed]

    def is_worth_waiting(self, *, is_last: bool) -> bool:
        # A blocked request on another replica that has a try left is about to become a helper.
        will_retry = (not other.is_last and self.blocks(other) for other in self.foreign)
        return bool(self.helpers()) or (is_last and any(will_retry))

    def commit(self, claim: Claim) -> None:
        if claim.group is None:
            return
        claim.broke_window = self.rule.deadlines.is_late(self.standing.countdowns, claim.group)
        claim.missed = self.blocks(claim) or claim.broke_window
        self.standing = self.standing.after(self.rule, claim.group)
        claim.position = self.standing.length

    def _expected(self, claim: Claim, likeliest: int) -> Standing:
        """The standing once the other requests have landed, as far as they can.

        An unsteered one is expected to bring the likeliest group. Steered ones are kept for
        when they are needed.
        """
        rule, standing = self.rule, self.standing
        free, steered = [0] * len(rule.groups), [0] * len(rule.groups)
        for other in (*self.claims, *self.foreign):
            if other is claim or (other.is_slow and not other.is_back):
                continue
            if other.group is not None:
                free[other.group] += 1
            elif other.wanted:
                steered[other.wanted[0]] += 1
            else:
                free[likeliest] += 1
        while True:
            allowed = standing.allowed(rule)
            ready = ((pool, group) for pool in (free, steered) for group in allowed if pool[group])
            if (found := next(ready, None)) is None:
                return standing
            pool, group = found
            pool[group] -= 1
            standing = standing.after(rule, group)
