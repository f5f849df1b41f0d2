"""Reading a gateway's state, in a folder or in Redis, while the gateway runs or afterwards."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from evenhand.core.errors import InputError, UnfinishedError, missing_extra
from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.folder import FILE_NAME, FolderState

FORMAT = 1
FACTS, SEQUENCES, REPLICAS, LOG, TRAFFIC = (
    f"evenhand:{name}" for name in ("facts", "sequences", "replicas", "log", "traffic")
)
TIMEOUT = 2.0
_PAGE = 1000


def is_redis(place: str) -> bool:
    return place.startswith(("redis://", "rediss://", "unix://"))


def without_secrets(url: str) -> str:
    parts = urlsplit(url.partition("://")[0] + "://" + url.rpartition("@")[2].split("://")[-1])
    return f"{parts.scheme}://{parts.netloc}{parts.path}"


def client_options() -> dict[str, Any]:
    """No command is sent twice: a commit whose answer was lost may well have been made."""
    return {
        "socket_timeout": TIMEOUT,
        "socket_connect_timeout": TIMEOUT,
        "decode_responses": True,
        "protocol": 2,
        "retry": None,
    }


class RedisState:
    def __init__(self, url: str) -> None:
        if find_spec("redis") is None:
            raise missing_extra("State in Redis", "redis")
        import redis

        self.name = "The Redis URL"
        try:
            self.name = without_secrets(url)
            self._redis: Any = redis.Redis.from_url(url, **client_options())
            stored = self._redis.hget(FACTS, "format")
        except (ValueError, TypeError):
            raise InputError(f"{self.name}: write it as redis://:PASSWORD@HOST:PORT/0.") from None
        except redis.RedisError as error:
            self.close()
            raise InputError(f"{self.name}: Redis can't be used ({error})") from None
        if int(stored or 0) > FORMAT:
            self.close()
            raise InputError(f"{self.name}: a newer Evenhand made this state. Upgrade Evenhand.")

    def close(self) -> None:
        self._redis.close()

    def policy(self) -> str | None:
        with self._errors():
            record: str | None = self._redis.hget(FACTS, "policy")
        return record

    def traffic(self) -> dict[str, str]:
        with self._errors():
            return dict(self._redis.hgetall(TRAFFIC))

    def sequences(self, names: Iterable[str]) -> list[str | None]:
        with self._errors():
            return list(self._redis.hmget(SEQUENCES, names)) if (names := list(names)) else []

    def entries(self, after: str | None, most: int) -> list[tuple[str, str]]:
        with self._errors():
            found = self._redis.xrange(LOG, f"({after}" if after else "-", "+", most)
        return [(mark, fields["entry"]) for mark, fields in found]

    def before_latest(self, count: int) -> str | None:
        with self._errors():
            if self._redis.xlen(LOG) <= count:
                return None
            mark = "+"
            for left in range(count + 1, 0, -1000):
                page = self._redis.xrevrange(LOG, mark, "-", min(left, 1000))
                mark = f"({page[-1][0]}" if page else mark
        return mark.lstrip("(+") or None

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        import redis

        try:
            yield
        except redis.RedisError as error:
            raise UnfinishedError(f"{self.name}: Redis can't be used ({error})") from None


class State(Protocol):
    name: str
    """Where it is, with no password."""

    def policy(self) -> str | None: ...

    def traffic(self) -> dict[str, str]:
        """Each process's counts of requests, by its name."""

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


def log_lines(place: str) -> Iterator[str]:
    with contextlib.closing(open_state(place)) as state:
        rules_in_force(state)
        yield from (entry for _, entry in log_of(state))
