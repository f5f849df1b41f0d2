"""A log of decisions, read and counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.groups import Grouping, read_grouping
from evenhand.audits.outcomes.people import People, read_people
from evenhand.audits.outcomes.qualifications import Qualification, read_qualification
from evenhand.audits.outcomes.selection import Codes, Selection, read_selection, read_truth
from evenhand.audits.outcomes.strata import Strata, found_strata, named_strata
from evenhand.audits.outcomes.tally import Tally, count
from evenhand.files.columns import Columns
from evenhand.stats.ratios import Rates
from evenhand.stats.within import Flags

_MOST_CROSSED = 60


@dataclass(frozen=True)
class Log:
    path: Path
    digest: str
    options: OutcomeOptions
    selection: Selection
    truth: Codes | None
    groupings: tuple[Grouping, ...]
    people: People
    strata: tuple[Strata, ...]
    consequences: tuple[str, ...]
    """The columns that are no strata, since they follow from the outcome."""
    qualifications: tuple[Qualification, ...]
    tallies: tuple[Tally, ...]
    """One for each grouping."""
    intersections: tuple[Tally, ...]

    @cached_property
    def halves(self) -> Flags:
        """A fixed, random division of the rows that keeps each person's together."""
        ids, rows = self.people.ids, len(self.selection.states)
        size = rows if ids is None else ids.max() + 1
        sides = np.random.default_rng(0).integers(2, size=size, dtype=np.bool_)
        return sides if ids is None else sides[ids]

    def views(self) -> list[tuple[float, Sequence[Tally]]]:
        """Who is compared in a tail or a stratum, and with what part of its risk."""
        crossed = [each for each in self.intersections if len(each.groups) <= _MOST_CROSSED]
        return [(2 / 3, self.tallies), (1 / 3, crossed)] if crossed else [(1.0, self.tallies)]

    def rates(self, tally: Tally, event: NDArray[Any]) -> Rates:
        """The event's rate in each of the tally's groups."""
        return self.people.count(tally.codes, len(tally.groups) + 1, event)[:-1]

    def attributes(self) -> Iterator[tuple[Grouping, Tally]]:
        return zip(self.groupings, self.tallies, strict=True)


def log_of(table: Columns, options: OutcomeOptions) -> Log:
    column = dict(zip(options.columns, table.columns, strict=True))
    selection = read_selection(column[options.outcome], options)
    truth = read_truth(column[options.truth], options) if options.truth else None
    groupings = tuple(read_grouping(column[name], options) for name in options.by)
    states, named = selection.states, [column[name] for name in options.named_strata]
    person = column[options.named_person] if options.named_person else None
    people = read_people(person, table.others, named, groupings, states, options)
    strata = [named_strata(each, options) for each in named]
    taken = {people.column, *(each.name for each in named)}
    adjusting = [column[name] for name in options.qualifications]
    qualifications = tuple(read_qualification(each, options) for each in adjusting)
    numbers = [q for q in qualifications if q.levels is not None and q.name not in taken]
    taken |= {each.name for each in numbers}
    rest = tuple(each for each in (*table.others, *adjusting) if each.name not in taken)
    found, consequences = (
        found_strata(rest, numbers, states, options) if options.finds_strata else ([], [])
    )
    crossings = [*combinations(groupings, 2), *[groupings] * (len(groupings) > 2)]
    return Log(
        path=table.columns[0].path,
        digest=table.digest,
        options=options,
        selection=selection,
        truth=truth,
        groupings=groupings,
        people=people,
        strata=(*strata, *found),
        consequences=tuple(consequences),
        qualifications=qualifications,
        tallies=tuple(count([own], states, people, options.min_share) for own in groupings),
        intersections=tuple(count(own, states, people, options.min_share) for own in crossings),
    )
