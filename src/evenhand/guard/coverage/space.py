"""The combinations to cover, numbered so that arrays can count them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from evenhand.core.errors import InputError
from evenhand.stats.within import Flags, Ints

MOST_COMBINATIONS = 2_000_000
FREE = -1

Exclusion = Mapping[int, int]
"""Groups, by their attribute's index, that no row may have all together."""


class Space:
    def __init__(
        self, sizes: Sequence[int], strength: int, exclusions: Sequence[Exclusion]
    ) -> None:
        self.sizes, self.strength, self.exclusions = np.array(sizes), strength, exclusions
        by_strength = [1] + [0] * strength
        for size in sizes:
            by_strength = [
                1,
                *(a + b * size for a, b in zip(by_strength[1:], by_strength, strict=False)),
            ]
        if by_strength[-1] > MOST_COMBINATIONS:
            raise InputError(
                f"Strength {strength} makes {by_strength[-1]:,} combinations, and the limit is "
                f"{MOST_COMBINATIONS:,}. Lower --strength, or use fewer attributes."
            )
        self.sets = np.array(list(combinations(range(len(sizes)), strength)))
        spans = self.sizes[self.sets]
        self.strides = np.cumprod(spans, axis=1) // spans
        self.starts = np.concatenate([[0], np.cumsum(spans.prod(axis=1))])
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

    def touching(self, column: int) -> tuple[Ints, Ints]:
        """The sets that hold an attribute, and what one step in it adds to their numbers."""
        sets, places = np.nonzero(self.sets == column)
        return sets, self.strides[sets, places]

    def permits(self, row: Sequence[int] | Ints, changed: int) -> bool:
        return not any(all(row[at] == g for at, g in e.items()) for e in self._excluding[changed])

    def can_complete(self, row: Ints) -> bool:
        """Whether the row's free cells can be filled without meeting an exclusion."""
        cells = row.tolist()
        fits = all(self.permits(cells, at) for at in self._constrained)
        return fits and next(self._completions(cells), None) is not None

    def lower_bound(self, needed: Flags) -> int:
        """A row covers one combination of each set, so no plan is shorter than the fullest set."""
        return int(np.add.reduceat(needed.astype(np.intp), self.starts[:-1]).max())

    def _completions(self, cells: list[int]) -> Iterator[list[int]]:
        options = {
            at: [
                g
                for g in range(self.sizes[at])
                if self.permits([*cells[:at], g, *cells[at + 1 :]], at)
            ]
            for at in self._constrained
            if cells[at] == FREE
        }
        if not options:
            yield cells
            return
        at = min(options, key=lambda column: len(options[column]))
        for group in options[at]:
            yield from self._completions([*cells[:at], group, *cells[at + 1 :]])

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
