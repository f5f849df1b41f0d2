"""Which candidates the user asked for."""

from collections.abc import Sequence

from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed


def chosen(names: Sequence[str], only: Sequence[str], skip: Sequence[str]) -> set[str]:
    own = {fold(name): name for name in names}
    if len(own) < len(names):
        raise InputError("Two system prompt files have the same name. Rename one.")
    for name in (name for name in (*only, *skip) if fold(name) not in own):
        raise InputError(f'"{name}" is no candidate. They are {listed(names, most=30)}.')
    kept = {own[fold(name)] for name in only or names} - {own[fold(name)] for name in skip}
    if not kept:
        raise InputError("No candidate is left to try. Skip fewer.")
    return kept
