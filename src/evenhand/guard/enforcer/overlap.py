"""Refusing rules that could each be kept, but not together on the same outputs."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import combinations, product

from evenhand.core.errors import InputError
from evenhand.core.text import fold
from evenhand.guard.rule import Rule


def check_overlaps(rules: Sequence[Rule], *, with_limits: bool) -> None:
    """Only a gateway can keep rules apart by a request's medium, model and headers."""
    for first, second in combinations(rules, 2):
        if not (with_limits and _are_kept_apart(first, second)):
            _check_distinct(first, second)


def _are_kept_apart(first: Rule, second: Rule) -> bool:
    headers = dict(second.headers)
    limits = [(first.models, second.models), *((v, headers.get(n, ())) for n, v in first.headers)]
    return first.medium != second.medium or any(
        ours
        and theirs
        and not any(fnmatchcase(a, b) or fnmatchcase(b, a) for a, b in product(ours, theirs))
        for ours, theirs in limits
    )


def _check_distinct(first: Rule, second: Rule) -> None:
    def scope(rule: Rule) -> tuple[object, ...]:
        return set(map(fold, rule.about)), rule.main_character, fold(rule.attribute), rule.per_key

    if scope(first) == scope(second) and any(first.within) and any(second.within):
        raise InputError(
            f'The rules "{first.name}" and "{second.name}" bound the same attribute of the same '
            "people. Merge them, with the shorter bound for each group."
        )
    shared = {fold(a.name) for a in first.attributes} & {fold(a.name) for a in second.attributes}
    same_words = not set(map(fold, first.about)).isdisjoint(map(fold, second.about))
    overlap = shared and (same_words or first.main_character or second.main_character)
    if overlap and first.on_failure == second.on_failure == "withhold":
        raise InputError(
            f'The rules "{first.name}" and "{second.name}" may need different groups for one '
            'character, and would then withhold every output. Let one of them "deliver".'
        )
