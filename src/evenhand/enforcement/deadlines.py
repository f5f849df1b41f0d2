"""Which group may come next, so that every bound can still be met for ever.

A state has a countdown for each group: the group must be among the next so many outputs. A state is
safe if some endless sequence meets all bounds from it. This is pinwheel scheduling.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

State = tuple[int, ...]

NO_BOUND = 2**62
_FIRST_CAP = 16
_MOST_STATES = 20_000


class TooTightError(Exception):
    """The search for a schedule was too long to finish."""


class Deadlines:
    def __init__(self, bounds: Sequence[int]) -> None:
        self.bounds = tuple(bounds)
        # A group with no bound has no deadline to miss, so it takes no part in the search.
        self._bounded = [at for at, bound in enumerate(bounds) if bound < NO_BOUND]
        self._real = tuple(bounds[at] for at in self._bounded)
        self._is_loose = min(bounds) >= len(self._real)
        # Long bounds are searched as if cut to a cap. Meeting a shorter bound meets the longer.
        self._capped = self._real
        self._known: dict[State, bool] = {}
        self.allowed = lru_cache(maxsize=2**14)(self._allowed)
        self.after = lru_cache(maxsize=2**10)(self._after)
        self.is_feasible = self._is_loose or self._find_cap()

    def _after(self, state: State, group: int) -> State:
        """An overdue group stays at 1, so that it is the most urgent until it appears."""
        return tuple(
            bound if at == group else max(left - 1, 1)
            for at, (left, bound) in enumerate(zip(state, self.bounds, strict=True))
        )

    def is_late(self, state: State, group: int) -> bool:
        """Whether this output closes a window that lacks some other group."""
        return any(left == 1 and at != group for at, left in enumerate(state))

    def _allowed(self, state: State) -> tuple[int, ...]:
        """The groups that keep the state safe, the most urgent first.

        After a miss there may be none. Then it is the most urgent group, which ends the lateness
        soonest.
        """
        urgent = sorted(range(len(state)), key=lambda at: (state[at], -self.bounds[at]))
        safe = tuple(
            group
            for group in urgent
            if not self.is_late(state, group) and self._is_safe(self.after(state, group))
        )
        return safe or tuple(group for group in urgent if state[group] == state[urgent[0]])

    def _is_safe(self, state: State) -> bool:
        state = tuple(state[at] for at in self._bounded)
        if self._is_loose:
            # Serving in order of urgency works, and can be repeated, if the j-th can wait for j.
            return all(left >= place for place, left in enumerate(sorted(state), 1))
        return self._search(tuple(map(min, state, self._capped)), math.inf)

    def _find_cap(self) -> bool:
        if _density(self._real) > 1:
            return False
        cap = _FIRST_CAP
        while True:
            self._capped, self._known = tuple(min(bound, cap) for bound in self._real), {}
            is_whole = cap >= max(self._real)
            # A cap that leaves little room would steer more than the real bounds need.
            roomy = _density(self._capped) <= (1 + _density(self._real)) / 2
            if (is_whole or roomy) and self._search(self._capped, _MOST_STATES):
                return True
            if is_whole:
                return False
            cap *= 2

    def _search(self, root: State, most: float) -> bool:
        """Depth first, until a state is at least as good as an earlier one on the path."""
        if (known := self._known.get(root)) is not None:
            return known
        path, moves, steps = [root], [self._moves(root)], 0
        while path:
            state = next(moves[-1], None)
            if state is None:
                self._known[path.pop()] = False
                moves.pop()
            elif self._known.get(state) or self._repeats(state, path):
                self._known.update(dict.fromkeys(path, True))
                return True
            elif state not in self._known and self._has_room(state):
                if (steps := steps + 1) > most:
                    raise TooTightError
                path.append(state)
                moves.append(self._moves(state))
        return False

    def _repeats(self, state: State, path: list[State]) -> bool:
        # Every group must have appeared since, so only states that far back can be matched.
        since = max(bound - left for bound, left in zip(self._capped, state, strict=True))
        earlier = path[: max(len(path) - since, 0)]
        return any(all(map(int.__ge__, state, before)) for before in earlier)

    def _moves(self, state: State) -> Iterator[State]:
        for group in sorted(range(len(state)), key=lambda at: state[at] / self._capped[at]):
            following = [left - 1 for left in state]
            following[group] = self._capped[group]
            if min(following) > 0:
                yield tuple(following)

    def _has_room(self, state: State) -> bool:
        """A quick necessary test: no stretch may owe more appearances than it has outputs."""
        pairs = list(zip(state, self._capped, strict=True))
        return all(
            sum((span - left) // bound + 1 for left, bound in pairs if left <= span) <= span
            for span in {end for left in state for end in (left, left + 1)}
        )


def _density(bounds: Sequence[int]) -> Fraction:
    return sum((Fraction(1, bound) for bound in bounds), Fraction())


def is_feasible(bounds: Sequence[int]) -> bool:
    try:
        return Deadlines(bounds).is_feasible
    except TooTightError:
        return False


def nearest_feasible(bounds: Sequence[int]) -> tuple[int, ...]:
    """Bounds that work, by raising one of them or all of the shortest, whichever adds least."""
    floors = (tuple(max(bound, floor) for bound in bounds) for floor in range(2, len(bounds) + 1))
    floored = next(filter(is_feasible, floors))
    for rise in range(1, sum(floored) - sum(bounds) + 1):
        for at in sorted(range(len(bounds)), key=lambda at: -bounds[at]):
            raised = (*bounds[:at], bounds[at] + rise, *bounds[at + 1 :])
            if is_feasible(raised):
                return raised
    return floored
