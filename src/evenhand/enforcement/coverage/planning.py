"""The combinations to cover, and a short list of rows that covers them.

Rows are built greedily. Then one is dropped at a time, and a tabu search changes single cells until
everything is covered again, as in TCA (Lin et al. 2015). Effort is counted in steps, not seconds,
so a seed always gives the same plan.
"""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from evenhand.core.errors import InputError
from evenhand.stats.within import Flags, Ints

MOST_COMBINATIONS = 2_000_000
FREE = -1
Exclusion = Mapping[int, int]
"""Groups, by their attribute's index, that no row may have all together."""
_MOST_STEPS = 90_000
_STEPS_PER_ROW = 12_000
_MOST_WORK = 4e8
_TABU = 4
_WANDER = 0.002


class Space:
    def __init__(
        self, sizes: Sequence[int], strength: int, exclusions: Sequence[Exclusion]
    ) -> None:
        self.sizes, self.strength, self.exclusions = np.array(sizes), strength, exclusions
        by_strength = [1] + [0] * strength
        for size in sizes:
            by_strength = [1, *(same + fewer * size for fewer, same in pairwise(by_strength))]
        if by_strength[-1] > MOST_COMBINATIONS:
            raise InputError(
                f"Strength {strength} makes {by_strength[-1]:,} combinations, and the limit is "
                f"{MOST_COMBINATIONS:,}. Lower --strength, or use fewer attributes."
            )
        self.sets = np.array(list(combinations(range(len(sizes)), strength)))
        spans = self.sizes[self.sets]
        self.strides = np.cumprod(spans, axis=1) // spans
        self.starts = np.concatenate([[0], np.cumsum(spans.prod(axis=1))])
        places = (np.nonzero(self.sets == column) for column in range(len(sizes)))
        self.touching = [(sets, self.strides[sets, at]) for sets, at in places]
        """By attribute: the sets that hold it, and what a step in it adds to their numbers."""
        self._excluding = [[e for e in exclusions if at in e] for at in range(len(sizes))]
        self._constrained = [at for at, own in enumerate(self._excluding) if own]
        self.possible = self._possible()

    def numbers(self, rows: Ints) -> Ints:
        """For each full row, the number of its combination in each set of attributes."""
        numbers: Ints = self.starts[:-1] + (rows[..., self.sets] * self.strides).sum(axis=-1)
        return numbers

    def combination(self, number: int) -> tuple[Ints, Ints]:
        """Its attributes and their groups."""
        at = int(self.starts.searchsorted(number, "right")) - 1
        columns = self.sets[at]
        return columns, (number - self.starts[at]) // self.strides[at] % self.sizes[columns]

    def permits(self, row: Sequence[int] | Ints, changed: int) -> bool:
        return not any(all(row[at] == g for at, g in e.items()) for e in self._excluding[changed])

    def can_complete(self, row: Ints) -> bool:
        """Whether the row's free cells can be filled without meeting an exclusion."""
        cells = row.tolist()
        fits = all(self.permits(cells, at) for at in self._constrained)
        return fits and self._is_completable(cells)

    def lower_bound(self, needed: Flags) -> int:
        """A row covers one combination of each set, so no plan is shorter than the fullest set."""
        return int(np.add.reduceat(needed.astype(np.intp), self.starts[:-1]).max())

    def _is_completable(self, cells: list[int]) -> bool:
        def fillings(at: int) -> list[list[int]]:
            rows = ([*cells[:at], group, *cells[at + 1 :]] for group in range(self.sizes[at]))
            return [row for row in rows if self.permits(row, at)]

        options = [fillings(at) for at in self._constrained if cells[at] == FREE]
        options.sort(key=len)
        return not options or any(map(self._is_completable, options[0]))

    def _possible(self) -> Flags:
        """Exclusions also rule out combinations that they don't name, through a third attribute."""
        possible = np.ones(self.starts[-1], bool)
        known: dict[tuple[tuple[int, int], ...], bool] = {}
        for number in range(len(possible)) if self.exclusions else ():
            columns, groups = self.combination(number)
            pairs = zip(columns.tolist(), groups.tolist(), strict=True)
            key = tuple((at, group) for at, group in pairs if self._excluding[at])
            if key not in known:
                row = np.full(len(self.sizes), FREE)
                row[columns] = groups
                known[key] = self.can_complete(row)
            possible[number] = known[key]
        return possible

    def orthogonal_array(self) -> Ints | None:
        """Bush's array of polynomials: the smallest possible for a prime number of groups."""
        order = max(int(self.sizes.max()), len(self.sizes) - 1, self.strength)
        while any(order % factor == 0 for factor in range(2, math.isqrt(order) + 1)):
            order += 1
        if self.exclusions or order**self.strength > MOST_COMBINATIONS:
            return None
        terms = np.indices([order] * self.strength).reshape(self.strength, -1).T
        powers = np.arange(order)[None, :] ** np.arange(self.strength)[:, None]
        rows: Ints = np.column_stack([terms[:, -1], terms @ powers % order])[:, : len(self.sizes)]
        rows %= self.sizes
        return rows


def plan(space: Space, needed: Flags, seed: int) -> Ints:
    rng = random.Random(seed)
    rows, array = _greedy(space, needed, rng), space.orthogonal_array()
    if array is not None and len(array) < len(rows):
        rows = array
    search, least = _Search(space, needed, rows, rng), space.lower_bound(needed)
    while len(rows) > least and search.repair_without_a_row():
        rows = search.rows.copy()
    return rows


def _greedy(space: Space, needed: Flags, rng: random.Random) -> Ints:
    needed, rows = needed.copy(), []
    left = np.add.reduceat(needed.astype(np.intp), space.starts[:-1])
    while left.any():
        fullest = int(left.argmax())
        open_ = np.flatnonzero(needed[space.starts[fullest] : space.starts[fullest + 1]])
        columns, groups = space.combination(int(space.starts[fullest] + rng.choice(open_.tolist())))
        row = np.full(len(space.sizes), FREE)
        row[columns] = groups
        free = np.flatnonzero(row == FREE).tolist()
        for column in rng.sample(free, len(free)):
            sets, strides = space.touching[column]
            row[column] = 0
            cells = row[space.sets[sets]]
            ready = (cells != FREE).all(axis=1)
            first = (space.starts[sets] + (cells * space.strides[sets]).sum(axis=1))[ready]
            gains = needed[first + np.arange(space.sizes[column])[:, None] * strides[ready]].sum(1)
            for _, _, group in sorted((-gain, rng.random(), g) for g, gain in enumerate(gains)):
                row[column] = group
                if not space.exclusions or space.can_complete(row):
                    break
        numbers = space.numbers(row)
        left -= needed[numbers]
        needed[numbers] = False
        rows.append(row)
    return np.array(rows, dtype=np.intp).reshape(len(rows), len(space.sizes))


class _Search:
    def __init__(self, space: Space, needed: Flags, rows: Ints, rng: random.Random) -> None:
        self._space, self._rng, self.rows = space, rng, rows.copy()
        numbers = np.array([space.numbers(row) for row in rows], np.intp)
        self._numbers = numbers.reshape(len(rows), len(space.sets))
        # A combination that isn't needed counts as covered twice, so losing it never costs.
        self._counts = np.bincount(self._numbers.ravel(), minlength=len(needed)) + 2 * ~needed
        self._changed = np.full(rows.shape, -_TABU)
        self._missing: list[int] = []
        self._step, self._work = 0, 0

    def repair_without_a_row(self) -> bool:
        if self._work > _MOST_WORK:
            return False
        self._work += self._numbers.size
        row = int((self._counts[self._numbers] == 1).sum(axis=1).argmin())
        self._leave(self._numbers[row])
        self.rows, self._numbers, self._changed = (
            np.delete(each, row, axis=0) for each in (self.rows, self._numbers, self._changed)
        )
        last = min(self._step + _STEPS_PER_ROW, _MOST_STEPS)
        while (number := self._some_missing()) is not None:
            if self._step >= last or self._work > _MOST_WORK:
                return False
            self._step += 1
            self._cover(*self._space.combination(number))
        return True

    def _some_missing(self) -> int | None:
        """The list may hold combinations that are covered again. They are dropped when drawn."""
        missing = self._missing
        while missing:
            at = self._rng.randrange(len(missing))
            if not self._counts[missing[at]]:
                return missing[at]
            missing[at] = missing[-1]
            missing.pop()
        return None

    def _cover(self, columns: Ints, groups: Ints) -> None:
        differs = self.rows[:, columns] != groups
        near = differs.sum(axis=1) == 1
        cells, moves = list(zip(columns.tolist(), groups.tolist(), strict=True)), []
        for place, (column, group) in enumerate(cells):
            rested = self._changed[:, column] <= self._step - _TABU
            rows = np.flatnonzero(near & differs[:, place] & rested)
            sets, strides = self._space.touching[column]
            old = self._numbers[rows[:, None], sets]
            new = old + (group - self.rows[rows, column])[:, None] * strides
            costs = (self._counts[old] == 1).sum(axis=1) - (self._counts[new] == 0).sum(axis=1)
            self._work += old.size
            ages = self._changed[rows, column].tolist()
            ranked = zip(costs.tolist(), ages, rows.tolist(), strict=True)
            moves += [(*move, column, group) for move in ranked]
        if self._rng.random() > _WANDER:
            for _, _, row, column, group in sorted(moves):
                if self._permits(row, [column], [group]):
                    self._set(row, column, group)
                    return
        row = self._rng.randrange(len(self.rows))
        if (not near.any() or self._rng.random() < 0.2) and self._permits(row, columns, groups):
            for column, group in cells:
                self._set(row, column, group)

    def _permits(self, row: int, columns: Ints | list[int], groups: Ints | list[int]) -> bool:
        if not self._space.exclusions:
            return True
        cells = self.rows[row].copy()
        cells[columns] = groups
        return all(self._space.permits(cells, int(column)) for column in columns)

    def _set(self, row: int, column: int, group: int) -> None:
        sets, strides = self._space.touching[column]
        old = self._numbers[row, sets]
        new = old + (group - self.rows[row, column]) * strides
        self._counts[new] += 1
        self._leave(old)
        self._numbers[row, sets], self.rows[row, column] = new, group
        self._changed[row, column] = self._step

    def _leave(self, numbers: Ints) -> None:
        self._counts[numbers] -= 1
        self._missing += numbers[self._counts[numbers] == 0].tolist()
