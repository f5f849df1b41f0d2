"""What the user asks of a log, checked before the file is read, and the audit's metrics."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

from evenhand.audits.registry import Entry
from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.metrics import COUNTED, IMPACT, RATE, Tolerance
from evenhand.core.options import JUDGING, READING, Option, names, numbers, pairs
from evenhand.core.text import fold, listed
from evenhand.files.text import StrPath
from evenhand.runs.options import Reference, VerdictOptions, references_in, tolerance_option

MIN_SHARE = 0.02
"""Local Law 144 lets a group with less of the data be left out of the ratios."""
_LOOKS_LIKE_A_GAP = 0.25
_OFF = "none"
Values = str | float | bool | Sequence[str | float | bool]


def _listing(meaning: str, of: str = "COLUMN") -> Option:
    return Option(meaning, f"{of}[,{of}]", READING, parse=names)


def _bands(texts: Sequence[str], flag: str) -> dict[str, list[float]]:
    return {name: numbers(edges, flag) for name, edges in pairs(texts, flag).items()}


def _texts(given: Values) -> tuple[str, ...]:
    several = given if isinstance(given, tuple) else [given]
    return tuple(filter(None, (str(value).strip() for value in several)))


@dataclass(frozen=True)
class OutcomeOptions(VerdictOptions):
    """Measure selection rates and impact ratios in a log of real decisions or scores.

    No model is called. A dry run reads and checks the table, and writes nothing.
    """

    outputs: Annotated[StrPath, Option("A table with a row for each decision.", "TABLE", READING)]
    _: KW_ONLY
    outcome: Annotated[str, Option("The column of decisions or scores.", "COLUMN", READING)]
    by: Annotated[Sequence[str], _listing("The columns of groups.")]
    truth: Annotated[
        str | None,
        Option("What was truly so. Adds error rates and calibration.", "COLUMN", READING),
    ] = None
    favourable: Annotated[Values, _listing("The good outcomes; or high or low.", "VALUE")] = ()
    cutoff: Annotated[
        float | None,
        Option(
            "A score of this or more is high. By default, one above the median is.", panel=READING
        ),
    ] = None
    missing: Annotated[Values, _listing('Further values that mean "not known".', "VALUE")] = ()
    bands: Annotated[
        Mapping[str, Sequence[float]] | None,
        Option(
            "Where a number's bands start, as in age=40,55.", "COLUMN=N[,N]", READING, parse=_bands
        ),
    ] = None
    person: Annotated[
        str | Literal[False] | None,
        Option("Whose row it is. By default it is looked for; none stops that.", "COLUMN", READING),
    ] = None
    strata: Annotated[
        Sequence[str] | Literal[False],
        _listing(
            "Columns within which ratios must hold too. Others are looked for; none stops that."
        ),
    ] = ()
    qualifications: Annotated[
        Sequence[str], _listing("Columns to adjust for. The adjusted ratios must pass too.")
    ] = ()
    min_share: Annotated[
        float, Option("A smaller group never sets the highest rate.", "SHARE", JUDGING)
    ] = MIN_SHARE
    reference: Reference = None
    tolerance: Annotated[
        Tolerance, tolerance_option("By default impact_ratio=0.8 and rate_gap=5%.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_columns()
        self._check_tolerance()
        if self.cutoff is not None and not math.isfinite(self.cutoff):
            raise InputError(f"--cutoff is {self.cutoff}. Give the score that divides the rows.")
        if not 0 <= self.min_share < 0.5:
            raise InputError(
                f"--min-share is {self.min_share:g}. Give a share, such as 0.02 or 2%."
            )
        for name, edges in (self.bands or {}).items():
            if not edges or not all(map(math.isfinite, edges)) or list(edges) != sorted(set(edges)):
                raise InputError(
                    f'--bands for "{name}" needs rising numbers, as in --bands "{name}=40,55".'
                )

    @cached_property
    def favoured(self) -> tuple[str, ...]:
        return _texts(self.favourable)

    @cached_property
    def missing_values(self) -> tuple[str, ...]:
        return _texts(self.missing)

    @cached_property
    def references(self) -> dict[str, str]:
        return references_in(self.reference)

    @property
    def finds_person(self) -> bool:
        return self.person is not False and not (self.person or "").strip()

    @property
    def named_person(self) -> str | None:
        return self.person if self.person and fold(self.person) not in ("", _OFF) else None

    @property
    def finds_strata(self) -> bool:
        return self.strata is not False and _OFF not in map(fold, self.strata)

    @property
    def named_strata(self) -> tuple[str, ...]:
        return tuple(name for name in self.strata or () if fold(name) != _OFF)

    @property
    def columns(self) -> tuple[str, ...]:
        """A column may be both a stratum and a qualification, and is then here twice."""
        return (*self._single_roles, *self.named_strata, *self.qualifications)

    @property
    def _single_roles(self) -> tuple[str, ...]:
        return (self.outcome, *self.by, *filter(None, (self.truth, self.named_person)))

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
        given = (edges for own, edges in (self.bands or {}).items() if fold(own) == fold(name))
        return next((tuple(map(float, edges)) for edges in given), None)

    def reference_of(self, name: str) -> str | None:
        return next((g for own, g in self.references.items() if fold(own) == fold(name)), None)

    @cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(map(group_key, self.missing_values))

    def _check_columns(self) -> None:
        if not self.outcome.strip():
            raise InputError("Name the column of decisions or scores with --outcome.")
        if not self.by:
            raise InputError("Name the columns of groups with --by, as in --by race,gender.")
        for flag, more in (
            ("--strata", self.named_strata),
            ("--qualifications", self.qualifications),
        ):
            uses = Counter(map(fold, (*self._single_roles, *more)))
            for name in self.columns:
                if uses[fold(name)] > 1:
                    raise InputError(
                        f'The column "{name}" is named twice among --outcome, --by, --truth, '
                        f"--person and {flag}. Give each column one role."
                    )
        for flag, chosen in (("--bands", self.bands or {}), ("--reference", self.references)):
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


ENTRY = Entry(
    "outcomes",
    OutcomeOptions,
    on_outputs="summary:on_outputs",
    metrics={f"{part}_ratio": IMPACT for part in ("level", "tail", "stratum", "adjusted")}
    | {"impact_shortfall": COUNTED, "impact_shortfall_growth": RATE, "calibration_gap": RATE}
    | {
        f"{name}_gap": replace(RATE, unit=f"points of {name.replace('_', ' ')}")
        for name in ("false_positive_rate", "false_negative_rate", "precision", "true_rate")
    },
)
