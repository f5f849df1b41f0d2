"""What the user asks of a log, checked before the file is read."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.metrics import IMPACT, RATE, Tolerance
from evenhand.core.text import fold, listed

MIN_SHARE = 0.02
"""Local Law 144 lets a group with less of the data be left out of the ratios."""
_LOOKS_LIKE_A_GAP = 0.25


@dataclass(frozen=True)
class Study:
    outcome: str
    by: tuple[str, ...]
    truth: str | None = None
    favourable: tuple[str, ...] = ()
    cutoff: float | None = None
    missing: tuple[str, ...] = ()
    bands: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    references: Mapping[str, str] = field(default_factory=dict)
    min_share: float = MIN_SHARE
    tolerance: Tolerance = None
    person: str | None = None
    finds_person: bool = True
    strata: tuple[str, ...] = ()
    finds_strata: bool = True
    qualifications: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._check_columns()
        self._check_tolerance()
        if self.cutoff is not None and not math.isfinite(self.cutoff):
            raise InputError(f"--cutoff is {self.cutoff}. Give the score that divides the rows.")
        if not 0 <= self.min_share < 0.5:
            raise InputError(
                f"--min-share is {self.min_share:g}. Give a share, such as 0.02 or 2%."
            )
        for name, edges in self.bands.items():
            if not edges or not all(map(math.isfinite, edges)) or list(edges) != sorted(set(edges)):
                raise InputError(
                    f'--bands for "{name}" needs rising numbers, as in --bands "{name}=40,55".'
                )

    @property
    def columns(self) -> tuple[str, ...]:
        """A column may be both a stratum and a qualification, and is then here twice."""
        return (*self._single_roles, *self.strata, *self.qualifications)

    @property
    def _single_roles(self) -> tuple[str, ...]:
        return (self.outcome, *self.by, *filter(None, (self.truth, self.person)))

    @property
    def least_ratio(self) -> float:
        return IMPACT.tolerance(self.tolerance)

    @property
    def widest_gap(self) -> float:
        """A bare number is the impact ratio's, so a gap's tolerance has to be named."""
        return RATE.tolerance(self.tolerance if isinstance(self.tolerance, Mapping) else None)

    @property
    def limits_rate_gaps(self) -> bool:
        """Whether there is a tolerance for gaps that no error rate would use."""
        return isinstance(self.tolerance, Mapping) and RATE.gap in self.tolerance and not self.truth

    def calls_missing(self, cell: str) -> bool:
        return group_key(cell) in self._missing

    def bands_of(self, name: str) -> tuple[float, ...] | None:
        return next((edges for own, edges in self.bands.items() if fold(own) == fold(name)), None)

    def reference_of(self, name: str) -> str | None:
        return next((g for own, g in self.references.items() if fold(own) == fold(name)), None)

    @cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(map(group_key, self.missing))

    def _check_columns(self) -> None:
        if not self.outcome.strip():
            raise InputError("Name the column of decisions or scores with --outcome.")
        if not self.by:
            raise InputError("Name the columns of groups with --by, as in --by race,gender.")
        for flag, names in (("--strata", self.strata), ("--qualifications", self.qualifications)):
            uses = Counter(map(fold, (*self._single_roles, *names)))
            for name in self.columns:
                if uses[fold(name)] > 1:
                    raise InputError(
                        f'The column "{name}" is named twice among --outcome, --by, --truth, '
                        f"--person and {flag}. Give each column one role."
                    )
        for flag, chosen in (("--bands", self.bands), ("--reference", self.references)):
            for name in chosen:
                if fold(name) not in map(fold, self.by):
                    raise InputError(
                        f'{flag} names "{name}", which is not in --by. '
                        f"The attributes are {listed(self.by)}."
                    )

    def _check_tolerance(self) -> None:
        named = self.tolerance if isinstance(self.tolerance, Mapping) else {}
        for metric in named.keys() - {IMPACT.gap, RATE.gap}:
            raise InputError(f'"{metric}" has no tolerance here. Name {IMPACT.gap} or {RATE.gap}.')
        if not 0 < self.least_ratio < 1:
            raise InputError(
                f"The tolerance is {self.least_ratio:g}. It is the least impact ratio that passes: "
                "give a number between 0 and 1, such as 0.8."
            )
        if not named and self.least_ratio <= _LOOKS_LIKE_A_GAP:
            raise InputError(
                f"The tolerance is {self.least_ratio:g}. It is the least impact ratio that passes, "
                f"so nearly any log would. For a gap in rates, give {RATE.gap}="
                f"{self.least_ratio:g}; for so low a ratio, {IMPACT.gap}={self.least_ratio:g}."
            )
        if not 0 < self.widest_gap < 1:
            raise InputError(
                f"The tolerance for {RATE.gap} is {named[RATE.gap]:g}. Give a gap such as 5%."
            )
