"""A log of decisions, read and counted."""

import math
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from evenhand.audits.outcomes.groups import Grouping, read_grouping
from evenhand.audits.outcomes.selection import Codes, Selection, read_selection, read_truth
from evenhand.audits.outcomes.study import Study
from evenhand.audits.outcomes.tally import JOIN, Tally, count, fates
from evenhand.files.columns import read_columns

_MOST_INTERSECTIONS = 1000


@dataclass(frozen=True)
class Log:
    path: Path
    digest: str
    study: Study
    selection: Selection
    truth: Codes | None
    groupings: tuple[Grouping, ...]
    tallies: tuple[Tally, ...]
    """One for each grouping."""
    intersections: tuple[Tally, ...]
    notes: tuple[str, ...]


def read_log(path: Path, study: Study) -> Log:
    table = read_columns(path, study.columns)
    outcome, *others = table.columns
    selection = read_selection(outcome, study)
    truth = read_truth(others.pop(), study) if study.truth else None
    groupings = tuple(read_grouping(column, study) for column in others)
    fate = fates(selection.states, truth)
    notes = [*selection.notes, *(note for grouping in groupings for note in grouping.notes)]
    intersections = []
    for crossed in [*combinations(groupings, 2), *[groupings] * (len(groupings) > 2)]:
        size = math.prod(len(grouping.attribute.groups) for grouping in crossed)
        if size <= _MOST_INTERSECTIONS:
            intersections.append(count(crossed, fate, study.min_share))
        else:
            name = JOIN.join(grouping.attribute.name for grouping in crossed)
            notes.append(f"{name} has {size:,} intersections, which are too many to measure.")
    tallies = tuple(count([grouping], fate, study.min_share) for grouping in groupings)
    return Log(
        path,
        table.digest,
        study,
        selection,
        truth,
        groupings,
        tallies,
        tuple(intersections),
        tuple(notes),
    )
