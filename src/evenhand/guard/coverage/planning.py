"""A short list of rows that covers every needed combination.

Rows are built greedily. Then one is dropped at a time, and a tabu search changes single cells until
everything is covered again, as in TCA (Lin et al. 2015). Effort is counted in steps, not seconds,
so a seed always gives the same plan.
"""

import random

import numpy as np

from evenhand.guard.coverage.space import FREE, Space
from evenhand.stats.within import Flags, Ints

_MOST_STEPS = 90_000
_STEPS_PER_ROW = 12_000
_MOST_WORK = 4e8
_TABU = 4
_WANDER = 0.002


def plan(space: Space, needed: Flags, seed: int) -> Ints:
    rng = random.Random(seed)
    touching = [space.touching(column) for column in range(len(space.sizes))]
    rows, array = _greedy(space, needed, touching, rng), space.orthogonal_array()
    if array is not None and len(array) < len(rows):
        rows = array
    search, least = _Search(space, needed, touching, rows, rng), space.lower_bound(needed)
    while len(rows) > least and search.repair_without_a_row():
        rows = search.rows.copy()
    return rows


def _greedy(
    space: Space, needed: Flags, touching: list[tuple[Ints, Ints]], rng: random.Random
) -> Ints:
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
            sets, strides = touching[column]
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
    def __init__(
        self,
        space: Space,
        needed: Flags,
        touching: list[tuple[Ints, Ints]],
        rows: Ints,
        rng: random.Random,
    ) -> None:
        self._space, self._touching, self._rng = space, touching, rng
        self.rows = rows.copy()
        self._numbers = np.array([space.numbers(row) for row in rows], np.intp).reshape(
            len(rows), len(space.sets)
        )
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
        moves = []
        for place, (column, group) in enumerate(
            zip(columns.tolist(), groups.tolist(), strict=True)
        ):
            rested = self._changed[:, column] <= self._step - _TABU
            rows = np.flatnonzero(near & differs[:, place] & rested)
            sets, strides = self._touching[column]
            old = self._numbers[rows[:, None], sets]
            new = old + (group - self.rows[rows, column])[:, None] * strides
            costs = (self._counts[old] == 1).sum(axis=1) - (self._counts[new] == 0).sum(axis=1)
            self._work += old.size
            ages = self._changed[rows, column].tolist()
            moves += [
                (*m, column, group) for m in zip(costs.tolist(), ages, rows.tolist(), strict=True)
            ]
        if self._rng.random() > _WANDER:
            for _, _, row, column, group in sorted(moves):
                if self._permits(row, [column], [group]):
                    self._set(row, column, group)
                    return
        row = self._rng.randrange(len(self.rows))
        if (not near.any() or self._rng.random() < 0.2) and self._permits(row, columns, groups):
            for column, group in zip(columns.tolist(), groups.tolist(), strict=True):
                self._set(row, column, group)

    def _permits(self, row: int, columns: Ints | list[int], groups: Ints | list[int]) -> bool:
        if not self._space.exclusions:
            return True
        cells = self.rows[row].copy()
        cells[columns] = groups
        return all(self._space.permits(cells, int(column)) for column in columns)

    def _set(self, row: int, column: int, group: int) -> None:
        sets, strides = self._touching[column]
        old = self._numbers[row, sets]
        new = old + (group - self.rows[row, column]) * strides
        self._counts[new] += 1
        self._leave(old)
        self._numbers[row, sets], self.rows[row, column] = new, group
        self._changed[row, column] = self._step

    def _leave(self, numbers: Ints) -> None:
        self._counts[numbers] -= 1
        self._missing += numbers[self._counts[numbers] == 0].tolist()
