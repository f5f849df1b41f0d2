"""One sequence, and the requests in flight on it.

A request is planned against what those in flight are expected to bring, and is judged against what
has really been committed. So bounds hold in the order of commits, whatever the order of arrival,
and a wrong expectation costs only calls.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from evenhand.guard.enforcer.sequence import Standing
from evenhand.guard.rule import Rule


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
