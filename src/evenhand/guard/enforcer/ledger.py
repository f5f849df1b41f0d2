"""The sequences and the requests in flight on them. It does no locking and no waiting.

A request is planned against what those in flight are expected to bring, and is judged against what
has really been committed. So bounds hold in the order of commits, whatever the order of arrival.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from evenhand.guard.enforcer.sequence import Standing
from evenhand.guard.rule import Rule


@dataclass(eq=False)
class Tally:
    """One rule's counts, over all of its sequences."""

    delivered: list[int]
    unsteered: list[int]
    """The labels of unsteered first tries: the generator's own skew."""
    events: dict[str, int] = field(default_factory=dict)
    outside: dict[str, int] = field(default_factory=dict)

    def note(self, event: str, times: int = 1) -> None:
        self.events[event] = self.events.get(event, 0) + times


@dataclass(eq=False)
class Lane:
    rule: Rule
    tally: Tally
    standing: Standing
    claims: list["Claim"] = field(default_factory=list)


@dataclass(eq=False)
class Claim:
    """One request's part in one sequence."""

    lane: Lane
    wanted: tuple[int, ...] = ()
    """The groups that would do, if it is being steered. It is steered to the first."""
    cause: str | None = None
    is_back: bool = False
    gave_way: bool = False
    """Whether another rule is steering the same character elsewhere, so that a retry is no use."""
    group: int | None = None
    position: int | None = None
    missed: bool = False

    @property
    def is_blocked(self) -> bool:
        lane = self.lane
        return self.group is not None and self.group not in lane.standing.allowed(lane.rule)


class Step(Enum):
    DELIVER = auto()
    WITHHOLD = auto()
    RETRY = auto()
    WAIT = auto()


class Ledger:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.tallies = {r: Tally([0] * len(r.groups), [0] * len(r.groups)) for r in rules}
        self.lanes: dict[tuple[Rule, Hashable], Lane] = {}

    def open(self, rule: Rule, key: Hashable) -> Claim:
        if (rule, key) not in self.lanes:
            self.lanes[rule, key] = Lane(rule, self.tallies[rule], Standing.start(rule))
        claim = Claim(self.lanes[rule, key])
        claim.lane.claims.append(claim)
        return claim

    def close(self, claim: Claim) -> None:
        if claim in claim.lane.claims:
            claim.lane.claims.remove(claim)

    def plan(self, claim: Claim, *, insist: bool, is_last: bool = False) -> None:
        """Say what the claim's next try should bring. With `insist`, what is due right now."""
        lane, rule = claim.lane, claim.lane.rule
        counts = lane.tally.unsteered
        guesses = sorted(range(len(counts)), key=lambda group: -counts[group])
        # A last try can't be repeated, so it allows for any run of one group among the others.
        outlooks = (_expected(claim, guess) for guess in guesses[: None if is_last else 1])
        standing = lane.standing if insist else min(outlooks, key=lambda s: len(s.allowed(rule)))
        allowed, owed = standing.allowed(rule), standing.owed(rule)
        claim.is_back, claim.gave_way, claim.group = False, False, None
        both = tuple(group for group in owed if group in allowed)
        if len(allowed) < len(rule.groups):
            claim.wanted, claim.cause = tuple(dict.fromkeys((*both, *allowed))), "bound"
        else:
            claim.wanted, claim.cause = (both, "share") if both else ((), None)

    def judge(self, claims: Sequence[Claim], *, tries: int, can_wait: bool) -> Step:
        """What to do with an output whose labels are in its claims. Delivering commits it."""
        blocked = [claim for claim in claims if claim.is_blocked]
        if blocked and can_wait and all(map(_help_is_coming, blocked)):
            return Step.WAIT
        unpaid = [c for c in claims if c.cause == "share" and c.group not in (None, *c.wanted)]
        if any(tries < c.lane.rule.max_tries and not c.gave_way for c in (*blocked, *unpaid)):
            return Step.RETRY
        if any(claim.lane.rule.on_failure == "withhold" for claim in blocked):
            for claim in blocked:
                claim.missed = True
            return Step.WITHHOLD
        for claim in claims:
            _commit(claim)
        return Step.DELIVER


def _commit(claim: Claim) -> None:
    lane, group = claim.lane, claim.group
    if group is None:
        return
    is_late = lane.rule.deadlines.is_late(lane.standing.countdowns, group)
    claim.missed = claim.is_blocked or is_late
    lane.tally.note("broken_windows", is_late)
    lane.tally.delivered[group] += 1
    lane.standing = lane.standing.after(lane.rule, group)
    claim.position = lane.standing.length


def _help_is_coming(claim: Claim) -> bool:
    """Whether a call in flight is being steered to a group that would unblock the sequence."""
    lane = claim.lane
    allowed = lane.standing.allowed(lane.rule)
    return any(not c.is_back and c.wanted and c.wanted[0] in allowed for c in lane.claims)


def _expected(claim: Claim, likeliest: int) -> Standing:
    """The standing once the other requests have landed, as far as they can.

    An unsteered one is expected to bring the likeliest group. Steered ones are kept for
    when they are needed.
    """
    lane, rule = claim.lane, claim.lane.rule
    free, steered = list[int](), list[int]()
    for other in lane.claims:
        if other.is_back and other.group is not None and other is not claim:
            free.append(other.group)
        elif not other.is_back and other is not claim:
            (steered if other.wanted else free).append(
                other.wanted[0] if other.wanted else likeliest
            )
    standing = lane.standing
    while free or steered:
        allowed = standing.allowed(rule)
        pool = next((p for p in (free, steered) if not set(p).isdisjoint(allowed)), None)
        if pool is None:
            break
        standing = standing.after(
            rule, pool.pop(next(i for i, g in enumerate(pool) if g in allowed))
        )
    return standing
