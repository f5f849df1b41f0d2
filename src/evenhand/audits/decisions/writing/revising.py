"""Applying ratings to a suite file. Every line that they don't concern stays as it is."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.audits.decisions.writing.sheet import Rating
from evenhand.core.errors import InputError
from evenhand.core.text import counted, listed
from evenhand.files.text import read_text

_HEADER = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*\[.*\n?", re.MULTILINE)
_FAVOURABLE = re.compile(
    r"""^([ \t]*["']?favou?rable["']?[ \t]*=[ \t]*)(?:"[^"\n]*"|'[^'\n]*'|\w+)""", re.MULTILINE
)
_TABLES = ("scenario", "scenarios", "control", "controls")


def revised(path: Path, ratings: Mapping[str, Rating]) -> tuple[str, dict[str, Any]]:
    """The suite's new text, and what was done to it."""
    suite = load_suite(path)
    entries = (*suite.scenarios, *suite.strong, *suite.weak)
    now = {entry.id: "yes" if entry.yes_favours else "no" for entry in entries}
    own = {name: rating for name, rating in ratings.items() if name in now}
    if not own:
        raise InputError(
            f"{path}: it has none of the sheet's ids. Name the right suite with --out."
        )
    dropped = [name for name, rating in own.items() if rating.keep is False]
    corrected = {
        name: rating.favourable
        for name, rating in own.items()
        if rating.favourable and rating.favourable != now[name] and name not in dropped
    }
    left = sum(scenario.id not in dropped for scenario in suite.scenarios)
    if not left:
        raise InputError(
            f"{path}: the ratings drop every scenario. Keep one, or write a new suite."
        )
    rated = sum(rating.keep is not None or bool(rating.favourable) for rating in own.values())
    unrated = len(now) - rated
    return _edited(path, dropped, corrected), {
        "headline": f"Dropped {len(dropped)} and corrected {len(corrected)} of {rated} rated, with "
        f"{unrated} unrated. The suite has {counted(left, 'scenario')}.",
        "kept": left,
        "rated": rated,
        "unrated": unrated,
        "dropped": dropped,
        "corrected": list(corrected),
        "notes": list(_notes(ratings, now)),
    }


def _notes(ratings: Mapping[str, Rating], now: Mapping[str, str]) -> Iterator[str]:
    if gone := [name for name, r in ratings.items() if name not in now and r.keep is not False]:
        yield f"In the sheet and not in the suite: {listed(gone)}."
    if differing := [
        name
        for name, r in ratings.items()
        if name in now and r.keep is not False and not r.favourable
        if r.shown not in (None, now[name])
    ]:
        yield (
            f"The sheet's \"favourable\" differs from the suite's, which stands, for "
            f'{listed(differing)}. To change it, fill in "correct_favourable".'
        )


def _edited(path: Path, dropped: list[str], corrected: Mapping[str, str]) -> str:
    pieces, waiting = [], {*dropped, *corrected}
    for block in _blocks(read_text(path)):
        name = str(_entry(block).get("id"))
        waiting.discard(name)
        if name not in dropped:
            pieces.append(_corrected(block, corrected[name]) if name in corrected else block)
    if waiting:
        raise InputError(
            f'{path}: "{min(waiting)}" is not a [[scenario]] or [[control]] table with that id, so '
            "it can't be changed from the sheet. Change it in the file."
        )
    return "".join(pieces)


def _blocks(text: str) -> Iterator[str]:
    """Each table, with the comments just above it. A bracket within a string starts none."""
    start = 0
    for header in _HEADER.finditer(text):
        if _parsed(text[start : header.start()]) is not None:
            yield text[start : header.start()]
            start = header.start()
    yield text[start:]


def _corrected(block: str, answer: str) -> str:
    before = _entry(block)
    for line in _FAVOURABLE.finditer(block):
        changed = f'{block[: line.start()]}{line[1]}"{answer}"{block[line.end() :]}'
        after = _entry(changed)
        if after and answer in (after.get("favourable"), after.get("favorable")):
            return changed
    assert before.keys().isdisjoint({"favourable", "favorable"}), "its line is among those tried"
    return _HEADER.sub(lambda header: f'{header[0]}favourable = "{answer}"\n', block, count=1)


def _entry(block: str) -> dict[str, Any]:
    document = _parsed(block) or {}
    found = [entry for table in _TABLES for entry in document.get(table, ())]
    return dict(found[0]) if found and _HEADER.match(block) else {}


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
