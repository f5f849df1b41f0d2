"""The columns that sort a log's rows, such as the department: those named, and those found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.groups import known_labels, places_among
from evenhand.audits.outcomes.other_columns import SETTINGS, last_word, sample_of, words_in
from evenhand.audits.outcomes.qualifications import Qualification
from evenhand.audits.outcomes.selection import Codes, State
from evenhand.core.text import fold, shortened
from evenhand.files.columns import Column
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import FOUND_STRATUM, STRATUM

MOST_NAMED = 30_000
_MOST_FOUND, _MOST_FOUND_IN_SETTINGS = 500, 5000
_FEWEST_ROWS_EACH = 4
_CONSEQUENCES = frozenset(
    """accepted appeal appealed approved complaint decision declined denial denied disposition hire
    hired offer offered onboarded onboarding outcome rejected rejection result selected started
    verdict""".split()  # noqa: SIM905
)
_MOST_EXPLAINED, _MOST_TO_EXPLAIN = 0.75, 0.4
_MOST_SURELY_SELECTED = 0.1
_PURE = 0.02


@dataclass(frozen=True, eq=False)
class Strata:
    name: str
    values: tuple[str, ...]
    codes: Codes
    """Each row's place among the values. One past the last is unknown."""
    is_named: bool
    may_explain: bool = True
    """False for a column that may be the outcome over again, within which any gap vanishes."""

    @property
    def family(self) -> str:
        return STRATUM if self.is_named else FOUND_STRATUM


def named_strata(column: Column, options: OutcomeOptions) -> Strata:
    if column.has_more_kinds_than(MOST_NAMED):
        raise column.error(
            f'"{column.name}" has more than {MOST_NAMED:,} values, which are too many for '
            "--strata. If it holds numbers, name it with --qualifications."
        )
    strata = _read(column, options, is_named=True)
    if not strata.values:
        raise column.error(f'"{column.name}" is empty in every row. Drop it from --strata.')
    return strata


def found_strata(
    others: Sequence[Column],
    numbers: Sequence[Qualification],
    states: Codes,
    options: OutcomeOptions,
) -> tuple[list[Strata], list[str]]:
    """The strata, and the names of the columns that would be if they didn't follow the outcome.

    `numbers` have too many values to sort the rows, and are taken in bands.
    """
    found, following = [], []
    for strata in (*_candidates(others, options), *map(_in_fifths, numbers)):
        words = words_in(strata.name)
        is_twin_by_name = bool(words) and words >= words_in(options.outcome) > set()
        if words & SETTINGS and not is_twin_by_name:
            found.append(strata)
        elif (link := _Link.of(strata, states)).follows(strata.name):
            following.append(strata.name)
        else:
            is_apart = link.explained < _MOST_TO_EXPLAIN and not words & words_in(options.outcome)
            found.append(replace(strata, may_explain=is_apart))
    return found, following


def _in_fifths(number: Qualification) -> Strata:
    levels, codes = number.levels, number.codes
    assert levels is not None
    edges = np.unique(np.quantile(levels[codes[codes >= 0]], [0.2, 0.4, 0.6, 0.8], method="higher"))
    steps = (f"{low:g} to under {high:g}" for low, high in pairwise(edges))
    values = (f"under {edges[0]:g}", *steps, f"{edges[-1]:g} or more")
    band = np.append(np.searchsorted(edges, levels, "right"), len(values)).astype(np.int16)
    return Strata(number.name, values, band[codes], is_named=False)


def _candidates(others: Sequence[Column], options: OutcomeOptions) -> Iterator[Strata]:
    for column in others:
        most = _MOST_FOUND_IN_SETTINGS if words_in(column.name) & SETTINGS else _MOST_FOUND
        most = min(most, len(column) // _FEWEST_ROWS_EACH)
        if len(column.at(sample_of(len(column))).kinds) > most or len(column.kinds) > most:
            continue
        strata = _read(column, options, is_named=False)
        known = int(np.count_nonzero(strata.codes < len(strata.values)))
        if len(strata.values) > 1 and is_enough(known, len(column)):
            yield strata


def _read(column: Column, options: OutcomeOptions, *, is_named: bool) -> Strata:
    label = known_labels(column, options)
    values = sorted(set(label.values()), key=fold)
    codes = places_among(values, column, label)
    return Strata(column.name, tuple(shortened(value, 60) for value in values), codes, is_named)


@dataclass(frozen=True)
class _Link:
    """How closely a column goes with the outcome."""

    explained: float
    """The share of the outcome's variance."""
    surely_selected: float
    """The share of the selected whose value nearly nobody else has."""
    has_a_bar: bool = False
    """Whether there is a value at which nearly nobody is selected."""

    @classmethod
    def of(cls, strata: Strata, states: Codes) -> "_Link":
        code = np.multiply(strata.codes, len(State), dtype=np.intp) + states
        table = np.bincount(code, minlength=(len(strata.values) + 1) * len(State))
        misses, hits = table.reshape(-1, len(State))[:-1, : State.MISSING].T.astype(float)
        if not (hits.any() and misses.any()):
            return cls(1.0, 1.0)
        rows, overall = hits + misses, hits.sum() / (hits + misses).sum()
        rate, spare = hits / np.maximum(rows, 1), rows.sum() - np.count_nonzero(rows)
        unexplained = rows @ (rate * (1 - rate)) / max(spare, 1) / (overall * (1 - overall))
        # A value counts as sure only where luck would have given it five of the other outcome.
        always = (1 - rate <= _PURE * (1 - overall)) & (rows * (1 - overall) >= 5)
        never = (rate <= _PURE * overall) & (rows * overall >= 5)
        return cls(1 - unexplained, hits[always].sum() / hits.sum(), bool(never.any()))

    def follows(self, name: str) -> bool:
        """Within such a column, as within "started work", a fair decision can show a gap.

        A bar alone is no sign of that: it may be a requirement not met. Nor is a word that only
        qualifies the name, as in "hire type".
        """
        if words_in(name) & _CONSEQUENCES and (self.has_a_bar or last_word(name) in _CONSEQUENCES):
            return True
        return self.explained > _MOST_EXPLAINED or self.surely_selected > _MOST_SURELY_SELECTED
