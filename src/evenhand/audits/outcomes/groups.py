"""Each row's group under an attribute. A row whose group is not known is counted as such."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.selection import Codes
from evenhand.core.attribute import Attribute, group_key
from evenhand.core.text import fold, listed
from evenhand.files import numbers
from evenhand.files.columns import Column
from evenhand.files.table import spellings
from evenhand.stats.within import Floats
from evenhand.suites.entries import attribute_of, is_number

MOST_GROUPS = 300
_MOST_UNBANDED = 12
_MOST_LEVELS, _SLICES = 120, 20
_AGE_BANDS = (30.0, 40.0, 50.0, 60.0)
_TOLD = "specified|disclosed|reported|declared|stated|provided|given|known|answered|recorded"
_UNKNOWN = re.compile(
    rf"unk|missing|withheld|refused|no(answer|response|data)|opt(ed)?out|(un|not)({_TOLD})"
    r"|not(available|collected)|i?declined?(to.*)?|i?(prefer(red)?|choose|chose|(would|.d)?rather)not(to.*|say)"
    r"|i?(do|did|does)(not|n.?t)((wish|want|care)to.*|answer|say|respond|disclose|selfidentify|know)"
)
# As a religion or a disability, these are answers.
_GROUPS_AFTER_ALL = ("none", "nil")


@dataclass(frozen=True)
class Grouping:
    attribute: Attribute
    codes: Codes
    """Each row's place among the groups. One past the last is unknown."""
    notes: tuple[str, ...] = ()
    is_banded: bool = False
    levels: "Grouping | None" = None
    """For bands: the finer groups that they are made of."""


def read_grouping(column: Column, options: OutcomeOptions) -> Grouping:
    edges = options.bands_of(column.name)
    is_age = "age" in re.split(r"[\W_]+", column.name.lower())
    if edges is None and is_age and column.has_more_kinds_than(_MOST_UNBANDED):
        sample = column.kinds_in_first(10_000)
        if sum(is_number(cell.replace(",", ".")) for cell in sample) > _MOST_UNBANDED:
            edges = _AGE_BANDS
    levels = None
    if edges:
        values, unknown = _numbers(column, options)
        groups, codes = _banded(values, edges)
        levels = _levels(column.name, np.floor(values) if is_age else values)
    else:
        groups, codes, unknown = _named(column, options)
    sizes = np.bincount(codes, minlength=len(groups) + 1)[:-1]
    present = [group for group, size in zip(groups, sizes, strict=True) if size]
    if len(present) < 2:
        has = f'only the group "{present[0]}"' if present else "nobody in any group"
        raise column.error(
            f'"{column.name}" has {has}, so there is nothing to compare. '
            "Add the other groups' rows, or drop it from --by."
        )
    attribute = Attribute(column.name, groups)
    reference = options.reference_of(column.name)
    if reference is not None and attribute.find(reference) not in present:
        raise column.error(
            f'nobody is in the reference group "{reference}" of "{column.name}". '
            f"Choose one of {listed(present, 'or')}."
        )
    usual = attribute_of(column.name, present, numeric=False).reference
    words = sorted({f'"{cell.strip()}"' for cell in unknown if cell.strip()})
    notes = [f'In "{column.name}", these count as unknown: {listed(words, most=5)}.'] * bool(words)
    if edges and options.bands_of(column.name) is None:
        notes.append(f'"{column.name}" is in bands. Set others as in --bands "{column.name}=40".')
    largest = groups[int(sizes.argmax())]
    against = attribute.against(reference or usual or largest)
    if levels and len(levels.attribute.groups) <= len(present):
        levels = None
    return Grouping(against, codes, tuple(notes), bool(edges), levels)


def _named(column: Column, options: OutcomeOptions) -> tuple[tuple[str, ...], Codes, list[str]]:
    has_too_many = column.has_more_kinds_than(10 * MOST_GROUPS)
    label = None if has_too_many else known_labels(column, options)
    if label is None or len(names := set(label.values())) > MOST_GROUPS:
        raise column.error(
            f'"{column.name}" has more than {MOST_GROUPS} groups. Drop it from --by or, if it '
            f'holds numbers, divide them as in --bands "{column.name}=40,55".'
        )
    is_numeric = all(map(is_number, names))
    groups = tuple(sorted(sorted(names), key=float) if is_numeric else sorted(names, key=fold))
    unknown = [cell for cell in column.counts if cell not in label]
    return groups, places_among(groups, column, label), unknown


def known_labels(column: Column, options: OutcomeOptions) -> dict[str, str]:
    """The usual spelling of each cell, but for those that mean "not known"."""
    known = {cell: n for cell, n in column.counts.items() if not is_unknown(cell, options)}
    return spellings(Counter(known))


def places_among(values: Sequence[str], column: Column, label: dict[str, str]) -> Codes:
    place = {value: at for at, value in enumerate(values)}
    return column.coded(lambda cell: place[label[cell]] if cell in label else len(values))


def _numbers(column: Column, options: OutcomeOptions) -> tuple[Floats, list[str]]:
    values, words = column.numbers(options.missing_values)
    for word in words:
        if not is_unknown(word, options) and not numbers.is_missing(word):
            raise column.error_at(
                word,
                f'"{word}" in "{column.name}" is not a number, and fits no band. Correct it, or '
                "name it with --missing.",
            )
    return values, words


def _banded(values: Floats, edges: tuple[float, ...]) -> tuple[tuple[str, ...], Codes]:
    is_blank = np.isnan(values)
    is_whole = all(edge.is_integer() for edge in edges) and not (values[~is_blank] % 1).any()
    inner = (
        f"{low:.10g} to {high - 1:.10g}" if is_whole else f"{low:.10g} to under {high:.10g}"
        for low, high in pairwise(edges)
    )
    groups = (f"under {edges[0]:.10g}", *inner, f"{edges[-1]:.10g} and over")
    codes = np.searchsorted(edges, values, side="right").astype(np.int16)
    codes[is_blank] = len(groups)
    return groups, codes


def _levels(name: str, values: Floats) -> Grouping:
    """Each different number or, where there are very many, each twentieth of the rows."""
    known = values[~np.isnan(values)]
    different = np.unique(known)
    if len(different) > _MOST_LEVELS:
        edges = np.quantile(known, np.arange(1, _SLICES) / _SLICES, method="inverted_cdf")
        groups, codes = _banded(values, tuple(map(float, np.unique(edges))))
    else:
        groups = tuple(f"{value:.10g}" for value in different)
        codes = np.searchsorted(different, values).astype(np.int16)
    return Grouping(Attribute(name, groups), codes)


def is_unknown(cell: str, options: OutcomeOptions) -> bool:
    name = group_key(cell)
    if name and name in map(group_key, options.references.values()):
        return options.calls_missing(cell)
    usual = numbers.is_missing(cell) and name not in _GROUPS_AFTER_ALL
    return not name or usual or options.calls_missing(cell) or bool(_UNKNOWN.fullmatch(name))
