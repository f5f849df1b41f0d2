"""What a confined Python does: load the program, make the calls, and report."""

import builtins
import datetime
import inspect
import io
import json
import logging
import os
import random
import sys
import time
import types
import warnings
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from evenhand.audits.code.inputs.values import TODAY
from evenhand.audits.code.sandbox import harness
from evenhand.audits.code.sandbox.plain import plain

_MOST_ITEMS = 300
_NOW = datetime.datetime.combine(TODAY, datetime.time(12))
_OS_EVENTS = ("os.system", "os.listdir", "os.scandir", "os.exec", "os.fork")
_REACHING = ("socket.", "subprocess.", *_OS_EVENTS)

_wanted: list[str] = []
_entropy = random.Random(0)


def serve(reader: IO[bytes], writer: IO[bytes]) -> None:
    _make_repeatable()
    sys.meta_path[:] = [_Importer()]
    sys.addaudithook(_watch)
    sys.stdout, sys.stderr, sys.stdin = _Printer(), _Discarder(), io.StringIO()
    warnings.simplefilter("ignore")
    logging.disable()
    harness._eh_hooks.update(number=_number, finish=_finish)
    writer.write(b"ready\n")
    writer.flush()
    source, code, names = None, None, None
    for line in reader:
        asked, reports = json.loads(line), []
        try:
            if asked["program"] != source:
                source, names = asked["program"], None
                code = compile(source, "<program>", "exec")
            for seed, call in asked["calls"]:
                names = _loaded(code) if asked["fresh"] or names is None else names
                _seed(seed)
                value, *rest = eval(call, names)
                reports.append([plain(value), *rest])
            answer: dict[str, Any] = {"reports": reports}
        except BaseException as error:
            stop = harness._eh_state["stop"]
            answer = {"failure": [str(error)[:300], "", type(error).__name__, 0, stop, []]}
        writer.write(json.dumps({**answer, "wanted": _wanted[:50]}).encode() + b"\n")
        writer.flush()


def _loaded(code: Any) -> dict[str, Any]:
    module = sys.modules["program"] = types.ModuleType("program")
    names = vars(module)
    names.update({name: value for name, value in vars(harness).items() if name.startswith("_eh_")})
    libraries = {"pd": "pandas", "np": "numpy", "datetime": "datetime", "decimal": "decimal"}
    names.update({f"_eh_{short}": sys.modules.get(name) for short, name in libraries.items()})
    names["_eh_SimpleNamespace"] = types.SimpleNamespace
    harness._eh_state.update(room=50_000, fuel=10**6, stop="")
    _seed(0)
    exec(code, names)
    return names


def _seed(seed: int) -> None:
    random.seed(seed)
    _entropy.seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed)


def _make_repeatable() -> None:
    """Both calls of a pair get the same clock and the same luck."""

    class Date(datetime.date):
        @classmethod
        def today(cls) -> Any:
            return cls(TODAY.year, TODAY.month, TODAY.day)

    class Datetime(datetime.datetime):
        @classmethod
        def now(cls, tz: Any = None) -> Any:
            return cls(*_NOW.timetuple()[:6], tzinfo=tz)

        today = utcnow = now

    async def nap(delay: float, result: Any = None) -> Any:
        return result

    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        real_seed(self, _entropy.getrandbits(64) if a is None else a, version)

    def stand_in(real: type, fake: type) -> type:
        checks = {"__instancecheck__": lambda _, value: isinstance(value, real)}
        return type("Clock", (type,), checks)(real.__name__, (fake,), {})  # type: ignore[no-any-return]

    real_seed, moment = random.Random.seed, _NOW.replace(tzinfo=datetime.UTC).timestamp()
    changes: list[tuple[Any, str, Any]] = [
        (datetime, "date", stand_in(datetime.date, Date)),
        (datetime, "datetime", stand_in(datetime.datetime, Datetime)),
        *((time, name, lambda: moment) for name in ("time", "monotonic", "perf_counter")),
        (time, "time_ns", lambda: int(moment * 1e9)),
        (time, "sleep", lambda seconds: None),
        (os, "urandom", _entropy.randbytes),
        (random, "_urandom", _entropy.randbytes),
        (random.Random, "seed", seed),
        (random, "seed", lambda a=None: seed(vars(random)["_inst"], a)),
        (sys.modules.get("asyncio", builtins), "sleep", nap),
    ]
    for owner, name, value in changes:
        if hasattr(owner, name):
            setattr(owner, name, value)


def _number(value: Any) -> float | None:
    """What a comparison compares, for a value that is no plain number. Of an array, its first."""
    if isinstance(value, datetime.date):
        return value.toordinal()
    if type(value).__module__.startswith(("numpy", "pandas")):
        flat = sys.modules["numpy"].asarray(value).ravel()
        return float(flat[0]) if flat.size and flat.dtype.kind in "biuf" else None
    return float(value) if isinstance(value, Decimal) else None


def _finish(value: Any) -> Any:
    """Run a coroutine or a generator to its end."""
    if inspect.isasyncgen(value):
        value = _gathered(value)
    if inspect.iscoroutine(value):
        try:
            value.send(None)
        except StopIteration as end:
            return end.value
        raise NotImplementedError("an event loop")
    return list(islice(value, _MOST_ITEMS)) if isinstance(value, Iterator) else value


async def _gathered(values: Any) -> list[Any]:
    return [value async for value in values]


def _watch(event: str, given: tuple[Any, ...]) -> None:
    """The kernel does the refusing. This notices it, even where the program hides the error."""
    is_file = event == "open" and not str(given[0]).endswith((".py", ">"))
    if is_file or event.startswith(_REACHING):
        harness._eh_state["stop"] = "it needs a file, the network or input"


class _Importer:
    def find_spec(self, name: str, *_: object) -> None:
        if name not in _wanted:
            _wanted.append(name)


class _Printer(io.TextIOBase):
    def write(self, text: str) -> int:
        harness._eh_write(text)
        return len(text)


class _Discarder(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)
