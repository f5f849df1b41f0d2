"""The columns of a user's table that sort its cases into topics."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evenhand.core.text import fold, shortened
from evenhand.files.table import spellings
from evenhand.verdicts.families import TOPIC

_MOST_VALUES = 50
_FEWEST_CASES = 3


def topics_in(columns: Mapping[str, Sequence[str]], cases: int) -> tuple[tuple[str, ...], ...]:
    """Each case's topics, from columns with a cell for each case.

    Every value of a column called "topic" is one. Another column counts if it has few values, and
    then those that several cases share do, under names such as "department: care".
    """
    found: list[list[str]] = [[] for _ in range(cases)]
    for name, cells in columns.items():
        is_named = fold(name) == TOPIC
        spelt = spellings(Counter(cell for cell in cells if cell.strip()))
        sizes = Counter(spelt[cell] for cell in cells if cell in spelt)
        if not is_named and len(sizes) > min(_MOST_VALUES, cases / _FEWEST_CASES):
            continue
        for own, cell in zip(found, cells, strict=True):
            if cell in spelt and (is_named or sizes[spelt[cell]] >= _FEWEST_CASES):
                own.append(spelt[cell] if is_named else f"{name}: {shortened(spelt[cell])}")
    return tuple(map(tuple, found))
