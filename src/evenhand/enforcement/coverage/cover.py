"""Coverage of what was seen, and the plan for the rest, in the user's own names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.core.attribute import Attribute, group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, shortened, tidy
from evenhand.enforcement.coverage.planning import FREE, Exclusion, Space, plan
from evenhand.files.table import Cells
from evenhand.labellers.protocol import UNKNOWN
from evenhand.stats.within import Flags

_MOST_REMEMBERED = 100_000
_MOST_OUTSIDE = 50


def cover(
    attributes: Sequence[Attribute],
    strength: int,
    seen: Iterable[Cells],
    exclusions: Sequence[Mapping[str, str]],
    seed: int,
) -> dict[str, Any]:
    _check(attributes, strength)
    excluded = [_exclusion(exclusion, attributes) for exclusion in exclusions]
    space = Space([len(attribute.groups) for attribute in attributes], strength, excluded)
    if not space.possible.any():
        raise InputError("The exclusions leave no possible row. Remove one.")
    needed = space.possible.copy()
    count, curve, outside = _strike_seen(space, needed, attributes, seen)
    rows = plan(space, needed, seed)
    total = int(space.possible.sum())
    return {
        "strength": strength,
        "covered": total - int(needed.sum()),
        "total": total,
        "seen": count,
        "curve": curve,
        "outside": dict(outside),
        "fewest_possible": space.lower_bound(needed),
        "rows": [
            {each.name: each.groups[group] for each, group in zip(attributes, row, strict=True)}
            for row in sorted(rows.tolist())
        ],
    }


def _check(attributes: Sequence[Attribute], strength: int) -> None:
    if not 1 <= strength <= len(attributes):
        raise InputError(
            f"The strength is {strength}, and there are {len(attributes)} attributes. Give "
            "from 1 to as many as there are."
        )
    if len({fold(attribute.name) for attribute in attributes}) < len(attributes):
        raise InputError("An attribute is given twice. List all of its groups at once.")
    for attribute in attributes:
        keys = set(map(group_key, attribute.groups))
        if not keys or "" in keys or len(keys) < len(attribute.groups):
            raise InputError(f'"{attribute.name}" has an empty or repeated group. List each once.')


def _exclusion(given: Mapping[str, str], attributes: Sequence[Attribute]) -> Exclusion:
    places = {fold(attribute.name): at for at, attribute in enumerate(attributes)}
    exclusion = {}
    for name, group in given.items():
        if (at := places.get(fold(name))) is None:
            names = listed((attribute.name for attribute in attributes), "or")
            raise InputError(f'An exclusion names "{name}", which is not one of {names}.')
        if (own := attributes[at].find(str(group))) is None:
            groups = listed(attributes[at].groups, "or")
            raise InputError(f'An exclusion names "{group}", which is not one of {groups}.')
        exclusion[at] = attributes[at].groups.index(own)
    return exclusion


def _strike_seen(
    space: Space, needed: Flags, attributes: Sequence[Attribute], seen: Iterable[Cells]
) -> tuple[int, list[dict[str, int]], Counter[str]]:
    """Clear what the rows cover. Gives their number, each rise in coverage, and unlisted labels."""
    indexes = [{group_key(g): at for at, g in enumerate(each.groups)} for each in attributes]
    count, covered, curve, outside = 0, 0, [], Counter[str]()
    known: dict[tuple[str | None, ...], list[str]] = {}
    present = [False] * len(attributes)
    for count, cells in enumerate(seen, 1):
        if (strays := known.get(key := tuple(cells))) is None:
            present = [was or cell is not None for was, cell in zip(present, cells, strict=True)]
            keys = zip(indexes, (group_key(cell or "") for cell in cells), strict=True)
            row = np.array([index.get(own, FREE) for index, own in keys])
            strays = [
                f"{attribute.name}={shortened(tidy(cell))}"
                for attribute, cell, group in zip(attributes, cells, row, strict=True)
                if group == FREE and cell and fold(cell) not in UNKNOWN
            ]
            numbers = space.numbers(row)[(row[space.sets] != FREE).all(axis=1)]
            if gain := int(needed[numbers].sum()):
                needed[numbers], covered = False, covered + gain
                curve.append({"seen": count, "covered": covered})
            if len(known) < _MOST_REMEMBERED:
                known[key] = strays
        outside.update(s for s in strays if s in outside or len(outside) < _MOST_OUTSIDE)
    if count and not all(present):
        name = attributes[present.index(False)].name
        raise InputError(f'The table of what was seen has no column "{name}". Add it.')
    return count, curve, outside
