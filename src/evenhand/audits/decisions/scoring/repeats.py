"""Telling that a model always repeats itself, so that asking again would add nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.stats.noise import codes, ranks_within

_FEWEST_REPEATS = 100
_ANSWERS_PER_GROUP = 60
"""Sixty answers miss one that comes up one time in twenty less than 5% of the time."""


def repeats_needed(seen: Observations, prompts: int) -> int:
    """How many of so many prompts must give the same answer again."""
    groups = max((len(each.groups) for each in seen.attributes if not each.numeric), default=2)
    return min(prompts, max(_FEWEST_REPEATS, _ANSWERS_PER_GROUP * groups - prompts))


def without_copies(measures: Sequence[Observations]) -> Sequence[Observations]:
    """The measures with one answer for each prompt, if all repeats came to the same.

    Copies would pass for proof that there is no noise, though a reworded prompt would still move
    the answer. With a single attribute they stay, as the only check on a case's own gap.
    """
    seen = measures[0]
    if seen.seats > 1:
        return measures
    names = [] if seen.names is None else [seen.names]
    prompt = codes(np.column_stack([seen.scenario, seen.groups, *names]))
    is_first = ranks_within(prompt) == 0
    prompts = int(is_first.sum())
    if len(prompt) - prompts < repeats_needed(seen, prompts):
        return measures
    first = np.empty(prompts, np.intp)
    first[prompt[is_first]] = np.flatnonzero(is_first)
    values = (each.answers.value for each in measures)
    if not all(np.array_equal(each, each[first[prompt]], equal_nan=True) for each in values):
        return measures
    kept = is_first | (len(seen.attributes) == 1)
    return [replace(each.of_rows(kept), repeats_itself=True) for each in measures]
