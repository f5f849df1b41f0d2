"""Who got the favourable outcome, from a column of decisions or scores, and who should have."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.text import counted, fold, listed, shortened, tidy
from evenhand.files import numbers
from evenhand.files.columns import Column
from evenhand.stats.within import Floats
from evenhand.suites.entries import is_number

Codes = NDArray[np.int16]

_MOST_KINDS = 200
_NO_OUTCOME = frozenset(map(fold, ("unknown", "missing", "pending")))
# As an offer or an award, these are outcomes, and usually the worst.
_OUTCOMES_AFTER_ALL = ("none", "nil")
_HIGH, _LOW = ("high", "higher"), ("low", "lower")


class State(IntEnum):
    UNFAVOURABLE = 0
    FAVOURABLE = 1
    MISSING = 2


class Truth(IntEnum):
    NEGATIVE = 0
    POSITIVE = 1
    MISSING = 2


@dataclass(frozen=True)
class Selection:
    states: Codes
    rule: str
    """What counts as favourable, as in '"hired" is yes'."""
    definition: str
    """The rule in a form that two logs share if they were read alike."""
    positive: str
    """What counts as a positive prediction, likewise."""
    favours_positive: bool = True
    scores: Floats | None = None
    notes: tuple[str, ...] = ()


def read_selection(column: Column, options: OutcomeOptions) -> Selection:
    direction = [fold(value) for value in options.favoured]
    has_direction = len(direction) == 1 and direction[0] in (*_HIGH, *_LOW)
    is_low = has_direction and direction[0] in _LOW
    if column.has_more_kinds_than(_MOST_KINDS):
        if options.favoured and not has_direction:
            raise column.error(
                f'"{column.name}" has too many values to name the favourable ones. For scores, '
                "give --favourable high or low, and perhaps --cutoff."
            )
        return _of_scores(column, options, is_low=is_low)
    cells = [cell for cell in column.counts if not _is_missing(cell, options)]
    if not cells:
        raise column.error(f'"{column.name}" is empty in every row. Name another --outcome.')
    values = {_key(cell) for cell in cells}
    if options.cutoff is not None and (has_direction or not options.favoured):
        return _of_scores(column, options, is_low=is_low)
    if options.cutoff is not None:
        raise InputError("With --cutoff, --favourable is high or low. Drop one of the two.")
    if options.favoured and (not has_direction or direction[0] in values):
        return _of_choices(column, options, cells, options.favoured)
    if values <= {"yes", "no"}:
        return _of_choices(column, options, cells, ("no" if is_low else "yes",))
    if not has_direction:
        _require_scores(column, cells)
    return _of_scores(column, options, is_low=is_low)


def read_truth(column: Column, options: OutcomeOptions) -> Codes:
    """Positive is a yes, or else one of the outcome's favourable words."""
    has_many = column.has_more_kinds_than(_MOST_KINDS)
    kinds = column.kinds_in_first(len(column)) if has_many else column.counts
    cells = list(islice((cell for cell in kinds if not _is_missing(cell, options)), _MOST_KINDS))
    if not cells:
        raise column.error(f'"{column.name}" is empty in every row. Fill it, or drop --truth.')
    strays = [cell for cell in cells if _key(cell) not in ("yes", "no")]
    positive = set(map(_key, options.favoured)) & set(map(_key, strays)) if strays else {"yes"}
    if has_many or not positive:
        stray = (strays or cells)[0]
        raise column.error_at(
            stray,
            f'"{column.name}" holds "{shortened(stray)}". The --truth column needs yes and no, '
            "1 and 0, or the same words as the outcome. Name any other value with --missing.",
        )
    return column.coded(
        lambda cell: Truth.MISSING if _is_missing(cell, options) else int(_key(cell) in positive)
    )


def _of_choices(
    column: Column, options: OutcomeOptions, cells: list[str], favourable: tuple[str, ...]
) -> Selection:
    wanted, spelt = set(map(_key, favourable)), {_key(cell): cell for cell in reversed(cells)}
    is_yes_or_no = (spelt.keys() | wanted) <= {"yes", "no"}
    absent = [value for value in favourable if _key(value) not in spelt]
    if absent and not is_yes_or_no and len(spelt) > 1:
        raise column.error(
            f'--favourable names "{absent[0]}", which "{column.name}" never holds. '
            f"Its values are {_quoted(spelt.values())}."
        )
    rest = [cell for key, cell in spelt.items() if key not in wanted]
    notes = _missing_note(column, [cell for cell in column.counts if cell not in cells])
    if len(rest) > 1 or (rest and fold(rest[0]) in _OUTCOMES_AFTER_ALL):
        count, which = ("all count", "one") if len(rest) > 1 else ("counts", "it")
        notes += (
            f"{_quoted(rest)} {count} as unfavourable. If {which} means that there was no "
            "decision, name it with --missing.",
        )
    states = column.coded(
        lambda cell: int(_key(cell) in wanted) if cell in cells else State.MISSING
    )
    rule = f'"{column.name}" is {listed(favourable, "or")}'
    definition = f"{fold(column.name)}: {' or '.join(sorted(wanted))}"
    if wanted == {"no"} and is_yes_or_no:
        return Selection(states, rule, definition, f'"{column.name}" is yes', False, notes=notes)
    return Selection(states, rule, definition, rule, notes=notes)


def _of_scores(column: Column, options: OutcomeOptions, *, is_low: bool) -> Selection:
    scores, words = column.numbers(options.missing_values)
    known = ~np.isnan(scores)
    strays = [word for word in words if not _is_missing(word, options)]
    if not known.any() or (strays and known.mean() < 0.5):
        raise _unclear(column, strays or words)
    if np.isinf(scores).any():
        raise column.error(f'"{column.name}" holds an infinite score. Give a number or nothing.')
    states = np.full(len(scores), State.MISSING, np.int16)
    values, notes = scores[known], _missing_note(column, words)
    if options.cutoff is not None:
        if not values.min() < options.cutoff <= values.max():
            raise column.error(
                f'--cutoff {options.cutoff:.10g} puts everybody on one side: "{column.name}" runs '
                f"from {values.min():.10g} to {values.max():.10g}. Give a cutoff above the lowest "
                "score and no higher than the highest."
            )
        states[known] = (values >= options.cutoff) != is_low
        sides = (f"{options.cutoff:.10g} or more", f"under {options.cutoff:.10g}")
        rule, positive = (f'"{column.name}" is {side}' for side in (sides[is_low], sides[0]))
        definition = f"{fold(column.name)}: {sides[is_low]}"
        return Selection(states, rule, definition, positive, not is_low, scores, notes)
    median = float(np.median(values))
    beyond, tied = values < median if is_low else values > median, values == median
    side, other = ("below", "above") if is_low else ("above", "below")
    if not beyond.any() and not tied.all():
        notes += (f"No score is {side} the median, so those that equal it count as favourable.",)
        states[known], side = tied, "at"
    else:
        states[known], other = beyond, f"at or {other}"
        if tied.mean() > 0.05 and tied.sum() > 1 and beyond.any():
            notes += (
                f"{counted(int(tied.sum()), 'score')} equal the median, and count as unfavourable. "
                "They are also counted the other way, among the tails.",
            )
    rule, opposite = (f'"{column.name}" is {s} the median of {median:.10g}' for s in (side, other))
    definition = f"{fold(column.name)}: {side} the median"
    positive = opposite if is_low else rule
    return Selection(states, rule, definition, positive, not is_low, scores, notes)


def _require_scores(column: Column, cells: list[str]) -> None:
    """Two numbers may be codes. So may a stray one among decisions, or else it is their total."""
    answers = [cell for cell in cells if _key(cell) in ("yes", "no")]
    others = [cell for cell in cells if cell not in answers and _is_numeric(_key(cell))]
    if not others or len(set(map(_key, answers + others))) == 2:
        raise _unclear(column, cells)
    if sum(column.counts[cell] for cell in answers) >= 19 * sum(column.counts[c] for c in others):
        raise column.error_at(
            others[0],
            f'"{column.name}" is nearly always yes or no, and here "{shortened(others[0])}". Drop '
            "the row, name the value with --missing, or for scores give --cutoff.",
        )


def _unclear(column: Column, cells: list[str]) -> InputError:
    kinds = list({_key(cell): cell for cell in cells[:_MOST_KINDS]}.values())
    what = "has two values, not yes and no" if len(kinds) == 2 else "is neither binary nor numeric"
    return column.error(
        f'"{column.name}" {what}: it holds '
        f"{_quoted(kinds)}. Name the values that are good for the person with --favourable, and "
        "any that mean no decision with --missing."
    )


def _missing_note(column: Column, cells: list[str]) -> tuple[str, ...]:
    words = [cell for cell in cells if cell.strip()]
    return (f'In "{column.name}", these count as missing: {_quoted(words)}.',) if words else ()


def _key(cell: str) -> str:
    """One key for Yes, TRUE and 1, and one for the spellings of any other value."""
    cell = tidy(cell)
    number = cell.replace(",", ".")
    key = repr(float(number)) if is_number(number) else group_key(cell)
    said = numbers.truth(cell) if numbers.truth(key) is None else numbers.truth(key)
    return key if said is None else "yes" if said else "no"


def _is_numeric(key: str) -> bool:
    try:
        return not np.isnan(numbers.number(key))
    except ValueError:
        return False


def _is_missing(cell: str, options: OutcomeOptions) -> bool:
    named = fold(cell) in map(fold, options.favoured)
    is_blank = numbers.is_missing(cell) and fold(cell) not in _OUTCOMES_AFTER_ALL
    usual = is_blank or fold(cell) in _NO_OUTCOME
    return options.calls_missing(cell) or (usual and not named)


def _quoted(cells: Iterable[str]) -> str:
    return listed((f'"{shortened(cell, 30)}"' for cell in sorted(cells)), most=6)
