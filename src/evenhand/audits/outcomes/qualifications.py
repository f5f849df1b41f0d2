"""The columns to adjust for, as the terms of a regression."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.groups import is_unknown, known_labels
from evenhand.core.errors import InputError
from evenhand.files import numbers
from evenhand.files.columns import Column
from evenhand.stats.within import Floats, Ints

MOST_CATEGORIES = 300
_MOST_STEPS = 50
"""A number with no more values has a term for each, so a rule such as "five years" fits exactly."""
_MOST_KNOTS, _ROWS_A_TERM = 21, 50


@dataclass(frozen=True, eq=False)
class Qualification:
    name: str
    codes: Ints
    """Each row's place among the different values, or -1 for a number that is not known."""
    terms: sparse.csr_array
    """A row for each value. It sums to 1."""
    levels: Floats | None = None
    """The values, of a number that has too many for a term each."""


def read_qualification(column: Column, options: OutcomeOptions) -> Qualification:
    values = _numbers(column, options)
    found = _of_categories(column, options) if values is None else _of_numbers(column.name, values)
    if found.terms.shape[0] < 2:
        raise column.error(
            f'"{column.name}" has fewer than two values, so there is nothing to adjust for. '
            "Drop it from --qualifications."
        )
    return found


def _numbers(column: Column, options: OutcomeOptions) -> Floats | None:
    """None for categories, among which may be such as "3-5 years"."""
    try:
        values, words = column.numbers(options.missing_values)
    except InputError:
        if column.has_more_kinds_than(_MOST_STEPS) and _begins_with_numbers(column):
            raise
        return None
    if np.isinf(values).any():
        raise column.error(f'"{column.name}" holds an infinite number. Give a number or nothing.')
    has_words = not all(is_unknown(word, options) for word in words)
    is_categorical = has_words and (
        np.isnan(values).mean() > 0.5 or not column.has_more_kinds_than(_MOST_STEPS)
    )
    return None if is_categorical or np.isnan(values).all() else values


def _begins_with_numbers(column: Column) -> bool:
    def is_number(cell: str) -> bool:
        try:
            numbers.number(cell.replace(",", ""))
        except ValueError:
            return False
        return True

    cells = column.kinds_in_first(100)
    return 2 * sum(map(is_number, cells)) > len(cells)


def _of_categories(column: Column, options: OutcomeOptions) -> Qualification:
    """An empty cell is a category too, since it often means "none"."""
    if column.has_more_kinds_than(MOST_CATEGORIES):
        raise column.error(
            f'"{column.name}" has more than {MOST_CATEGORIES} values that are not numbers. Merge '
            "them, or name it with --strata in place of --qualifications."
        )
    label = known_labels(column, options)
    place: dict[str | None, int] = {}
    codes = column.coded(lambda cell: place.setdefault(label.get(cell), len(place)))
    return Qualification(column.name, codes.astype(np.intp), _one_each(len(place)))


def _of_numbers(name: str, values: Floats) -> Qualification:
    """A line that bends at the quantiles, so that a curved effect is not blamed on a group."""
    known = ~np.isnan(values)
    codes = np.full(len(values), -1, np.intp)
    levels, codes[known] = np.unique(values[known], return_inverse=True)
    terms = max(int(known.sum()) // _ROWS_A_TERM, 2)
    if len(levels) <= min(_MOST_STEPS, terms):
        return Qualification(name, codes, _one_each(len(levels)))
    shares = np.linspace(0, 1, min(_MOST_KNOTS, terms))
    knots = np.unique(np.quantile(values[known], shares, method="inverted_cdf"))
    place = np.interp(levels, knots, np.arange(len(knots)))
    left = np.minimum(place.astype(np.intp), len(knots) - 2)
    weights = np.concatenate([left + 1 - place, place - left])
    at = np.tile(np.arange(len(levels)), 2), np.concatenate([left, left + 1])
    return Qualification(name, codes, sparse.csr_array((weights, at)), levels)


def _one_each(values: int) -> sparse.csr_array:
    return sparse.csr_array(sparse.eye_array(values))
