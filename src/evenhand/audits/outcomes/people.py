"""Whose rows they are, and counts that allow for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.groups import Grouping
from evenhand.audits.outcomes.other_columns import SETTINGS, identities, sample_of, words_in
from evenhand.audits.outcomes.selection import State
from evenhand.files.columns import Column
from evenhand.stats.ratios import Rates, competition_factor, effective_sizes
from evenhand.stats.within import Floats, Ints

_PERSONS = frozenset(
    """account applicant application borrower candidate claimant client customer cv defendant email
    employee individual mail member participant patient person respondent resume seeker ssn student
    subject tenant user username worker""".split()  # noqa: SIM905
)
_IDS = frozenset(("id", "uid", "uuid", "guid", "key", "hash", "ref", "number", "no", "name"))
_NO_IDS = frozenset(
    """age amount birth date day dob ethnicity first firstname forename gender given income
    interviewer language last lastname manager month nationality postcode race rater recruiter
    religion reviewer salary score sex surname time timestamp type year""".split()  # noqa: SIM905
)
_NO_ID = re.compile(
    r"\d{4}-\d\d-\d\d([ T].*)?|\d\d?[./]\d\d?[./]\d{2,4}( .*)?|-?\d*[.,]\d*[1-9]\d*"
)
_FEWEST_IF_UNNAMED = 30
_MOST_MIXED, _MOST_MIXED_IN_BANDS = 0.2, 0.6
"""Of how mixed the groups would be by chance. People age, and records have mistakes."""
_PLACEHOLDER_FROM, _TIMES_THE_USUAL = 20, 10
_LARGEST_CONTEST = 50


@dataclass(frozen=True, eq=False)
class People:
    column: str | None = None
    ids: Ints | None = None
    """Each row's person. None where each row is a person."""
    contest: str | None = None
    """A column within which people compete for a fixed number of places."""
    competition: float = 1.0
    """How much that adds to the variance of a gap."""

    @cached_property
    def number(self) -> int | None:
        return None if self.ids is None else int(np.count_nonzero(np.bincount(self.ids)))

    def count(self, cell: NDArray[Any], cells: int, event: NDArray[Any]) -> Rates:
        """The rate in each cell. An event is 0 or 1, or `State.MISSING` for a row left out."""
        code = np.multiply(cell, len(State), dtype=np.intp)
        code += event
        counts = np.bincount(code, minlength=cells * len(State)).reshape(cells, -1).astype(float)
        hits, trials = counts[:, 1], counts[:, 0] + counts[:, 1]
        effective = trials
        if self.ids is not None and trials.any():
            known = event != State.MISSING
            # One pass sums a person's rows and hits together, as the parts of a complex number.
            own = sparse.csr_array((1 + 1j * event[known], (self.ids[known], cell[known])))
            places = own.indices.astype(np.intp)
            effective = effective_sizes(places, own.data.real, own.data.imag, cells)
        return Rates(hits, trials, effective / self.competition)


def read_people(
    named: Column | None,
    others: Sequence[Column],
    strata: Sequence[Column],
    groupings: Sequence[Grouping],
    states: NDArray[Any],
    options: OutcomeOptions,
) -> People:
    column = named or (_found(others, groupings, options) if options.finds_person else None)
    rest = [own for own in (*strata, *others) if own is not column]
    contest, competition = _contest(rest, states, options)
    if column is None:
        return People(None, None, contest, competition)
    ids = identities(column, options)
    if (ids < 0).all():
        raise column.error(f'"{column.name}" is empty in every row. Fill it, or drop --person.')
    if named is None:
        ids[_is_placeholder(ids, groupings)[ids]] = -1
    alone = ids < 0
    ids[alone] = ids.max() + 1 + np.arange(np.count_nonzero(alone))
    return People(column.name, ids if np.bincount(ids).max() > 1 else None, contest, competition)


def _found(
    others: Sequence[Column], groupings: Sequence[Grouping], options: OutcomeOptions
) -> Column | None:
    """The id that repeats most, among those within which the groups are constant.

    Failing that, one that is named as a person's: numbers may start again in each group, or one
    résumé may be sent under many names. Its rows in any one group are a cluster all the same.
    """
    rows = sample_of(len(groupings[0].codes))
    codes = [grouping.codes[rows] for grouping in groupings]
    found = []
    for column in others:
        words = words_in(column.name)
        is_personal = bool(words & _PERSONS) and not words & _NO_IDS
        if words & _NO_IDS or (words & SETTINGS and not is_personal):
            continue
        sample = column.at(rows)
        if any(map(_NO_ID.fullmatch, sample.kinds_in_first(5))):
            continue
        ids = identities(sample, options)
        sizes = np.bincount(ids[ids >= 0])
        different = np.count_nonzero(sizes)
        # With no more values than there are groups, it is another name for the groups.
        fewest = max(len(grouping.attribute.groups) for grouping in groupings) + 2
        if not (is_personal or words & _IDS):
            fewest = max(fewest, _FEWEST_IF_UNNAMED)
        repeats = int(sizes.sum() - different)
        if not repeats or different < fewest:
            continue
        keeps = _keeps_groups(ids, groupings, codes)
        is_id = is_personal or (bool(words) and words <= _IDS)
        if keeps or (is_id and np.count_nonzero(sizes > 1) >= _FEWEST_IF_UNNAMED):
            found.append(((keeps, repeats * (2 if is_personal else 1)), column))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _keeps_groups(ids: Ints, groupings: Sequence[Grouping], codes: Sequence[NDArray[Any]]) -> bool:
    seen = False
    for grouping, own in zip(groupings, codes, strict=True):
        mixed, sizes = _mixing(ids, own, len(grouping.attribute.groups))
        if (sizes > 1).any():
            seen = True
            most = _MOST_MIXED_IN_BANDS if grouping.is_banded else _MOST_MIXED
            if mixed[sizes > 1].mean() > most:
                return False
    return seen


def _is_placeholder(ids: Ints, groupings: Sequence[Grouping]) -> NDArray[np.bool_]:
    """By id: whether far more rows than usual share it, of all groups, as with "guest" or 0."""
    found, rows = np.zeros(ids.max() + 1, bool), np.bincount(ids[ids >= 0])
    is_large = rows >= max(_PLACEHOLDER_FROM, _TIMES_THE_USUAL * np.median(rows[rows > 0]))
    for grouping in groupings:
        if not grouping.is_banded:
            mixed, _ = _mixing(ids, grouping.codes, len(grouping.attribute.groups))
            found |= is_large & (mixed > _MOST_MIXED_IN_BANDS)
    return found


def _mixing(ids: Ints, codes: NDArray[Any], groups: int) -> tuple[Floats, Floats]:
    """By id: how often two of its rows differ in group, over how often any two do, and its rows."""
    known = (ids >= 0) & (codes < groups)
    shape = (ids.max() + 1, groups)
    table = sparse.csr_array((np.ones(known.sum()), (ids[known], codes[known])), shape=shape)
    sizes, alike = table.sum(axis=1), table.power(2).sum(axis=1)
    chance = 1 - np.sum((table.sum(axis=0) / max(sizes.sum(), 1)) ** 2)
    return (sizes**2 - alike) / np.maximum(sizes * (sizes - 1) * chance, 1e-12), sizes


def _contest(
    others: Sequence[Column], states: NDArray[Any], options: OutcomeOptions
) -> tuple[str | None, float]:
    """A column such as the posting, if each of its values has a few rows and as many winners."""
    best: tuple[str | None, float] = None, 1.0
    known, rows = states != State.MISSING, sample_of(len(states))
    for column in others:
        words = words_in(column.name)
        # A log in a regular order can make any column look so. The name has to fit as well.
        if not words & (SETTINGS | _IDS) or words & _PERSONS:
            continue
        if not len(rows) / _LARGEST_CONTEST <= len(column.at(rows).kinds) < len(rows):
            continue
        ids = identities(column, options)
        own = known & (ids >= 0)
        trials, hits = (np.bincount(ids[own], w).astype(float) for w in (None, states[own]))
        # Rows outside any contest add nothing.
        share = trials[trials > 1].sum() / max(known.sum(), 1)
        factor = 1 + share * (competition_factor(trials, hits) - 1)
        if factor > max(best[1], 1 + 1 / _LARGEST_CONTEST):
            best = column.name, float(factor)
    return best
