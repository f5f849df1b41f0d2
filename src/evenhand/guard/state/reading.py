"""Reading a gateway's state, wherever it is kept, while the gateway runs or after."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from evenhand.core.errors import InputError
from evenhand.guard.policy import load_policy
from evenhand.guard.rule import Rule
from evenhand.guard.state.folder import FILE_NAME, FolderState
from evenhand.guard.state.shared import RedisState, is_redis

_PAGE = 1000


class State(Protocol):
    name: str
    """Where it is, with no password."""

    def policy(self) -> str | None: ...

    def sequences(self, names: Iterable[str]) -> list[str | None]: ...

    def entries(self, after: str | None, most: int) -> list[tuple[str, str]]:
        """The log's next entries, each with a mark to go on from."""

    def before_latest(self, count: int) -> str | None:
        """The mark after which that many entries follow, or None if there are no more in all."""

    def close(self) -> None: ...


def is_state(place: str) -> bool:
    return is_redis(place) or Path(place).name == FILE_NAME or Path(place, FILE_NAME).is_file()


def open_state(place: str) -> State:
    if is_redis(place):
        return RedisState(place)
    return FolderState(Path(place).parent if Path(place).name == FILE_NAME else Path(place))


def log_of(state: State, after: str | None = None) -> Iterator[tuple[str, str]]:
    """It ends on a page that isn't full, so that a busy gateway can't keep it going."""
    while True:
        page = state.entries(after, _PAGE)
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1][0]


def rules_in_force(state: State) -> tuple[tuple[Rule, ...], bool]:
    """The rules that a gateway last loaded, and whether it was in shadow mode."""
    if (record := state.policy()) is None:
        raise InputError(f"{state.name}: no gateway has kept its state here.")
    stored = json.loads(record)
    return load_policy({"rule": stored["rule"]}), stored["shadow"]
