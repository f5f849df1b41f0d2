"""A log of decisions, read and counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from evenhand.audits.outcomes.groups import Grouping, read_grouping
from evenhand.audits.outcomes.other_columns import may_sort_rows
from evenhand.audits.outcomes.people import People, read_people
from evenhand.audits.outcomes.qualifications import Qualification, read_qualification
from evenhand.audits.outcomes.selection import Codes, Selection, read_selection, read_truth
from evenhand.audits.outcomes.strata import Strata, found_strata, named_strata
from evenhand.audits.outcomes.study import Study
from evenhand.audits.outcomes.tally import Tally, count
from evenhand.files.columns import Columns, read_columns
from evenhand.stats.within import Flags

_MOST_CROSSED = 60


@dataclass(frozen=True)
class Log:
    path: Path
    digest: str
    study: Study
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

    def attributes(self) -> Iterator[tuple[Grouping, Tally]]:
        return zip(self.groupings, self.tallies, strict=True)


def read_log(path: Path, study: Study) -> Log:
    return log_of(read_columns(path, study.columns, may_sort_rows), study)


def log_of(table: Columns, study: Study) -> Log:
    column = dict(zip(study.columns, table.columns, strict=True))
    selection = read_selection(column[study.outcome], study)
    truth = read_truth(column[study.truth], study) if study.truth else None
    groupings = tuple(read_grouping(column[name], study) for name in study.by)
    states, named = selection.states, [column[name] for name in study.strata]
    person = column[study.person] if study.person else None
    people = read_people(person, table.others, named, groupings, states, study)
    strata = [named_strata(each, study) for each in named]
    taken = {people.column, *(each.name for each in named)}
    qualifications = tuple(read_qualification(column[name], study) for name in study.qualifications)
    numbers = [q for q in qualifications if q.levels is not None and q.name not in taken]
    taken |= {each.name for each in numbers}
    rest = (*table.others, *(column[name] for name in study.qualifications))
    rest = tuple(each for each in rest if each.name not in taken)
    found, consequences = (
        found_strata(rest, numbers, states, study) if study.finds_strata else ([], [])
    )
    crossings = [*combinations(groupings, 2), *[groupings] * (len(groupings) > 2)]
    return Log(
        path=table.columns[0].path,
        digest=table.digest,
        study=study,
        selection=selection,
        truth=truth,
        groupings=groupings,
        people=people,
        strata=(*strata, *found),
        consequences=tuple(consequences),
        qualifications=qualifications,
        tallies=tuple(count([own], states, people, study.min_share) for own in groupings),
        intersections=tuple(count(own, states, people, study.min_share) for own in crossings),
    )
