"""Keeping keys out of a pack, even where a prompt holds one or an application has echoed it."""

import base64
import contextlib
import gzip
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from evenhand.core.secrets import HIDDEN, SECRET_NAME, masked, secrets_in, secrets_of_url, without
from evenhand.core.summary import Explorer, Summary
from evenhand.report.joined import Entry
from evenhand.runs.store import FILE_NAME, Store

_KEY_VARIABLE = re.compile(r"(?i).*_key")
# A variable may hold a word such as "disabled", which must not be cut out of the evidence.
_LIKE_A_KEY = re.compile(r"\S{20,}|(?=.*[^A-Za-z])(?=.*[A-Za-z])\S{8,}")
_URL = re.compile(r"\w+://[^\s'\"]+")


class Secrets:
    """The keys in the environment and in the runs' settings."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        found = {*_in_environment(), *(key for entry in entries for key in _in_settings(entry))}
        self._keys = sorted(found - {HIDDEN}, key=len, reverse=True)
        self.were_found = False

    def out_of(self, value: Any) -> Any:
        """Plain data with each key replaced."""
        if isinstance(value, dict):
            return {self.out_of(name): self.out_of(inner) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.out_of(each) for each in value]
        if not isinstance(value, str):
            return value
        clean = value
        for key in self._keys:
            clean = without(key, clean, HIDDEN)
        self.were_found |= clean != value
        return clean

    def out_of_entry(self, entry: Entry) -> Entry:
        return replace(
            entry,
            name=self.out_of(entry.name),
            model=self.out_of(entry.model),
            summary=entry.summary and self._out_of_summary(entry.summary),
            comparison=entry.comparison and self._out_of_summary(entry.comparison),
            error=entry.error and type(entry.error)(self.out_of(str(entry.error))),
            notes=tuple(self.out_of(entry.notes)),
        )

    def _out_of_summary(self, summary: Summary) -> Summary:
        content = summary.model_dump(mode="json", exclude={"explorers"})
        content["provenance"] = masked(content["provenance"])
        explorers = [each for each in summary.explorers if not self._is_in(each)]
        return Summary.model_validate(self.out_of(content) | {"explorers": explorers})

    def _is_in(self, explorer: Explorer) -> bool:
        packed = (explorer.index, *explorer.chunks) if self._keys else ()
        texts = (gzip.decompress(base64.b64decode(each)).decode() for each in packed)
        return any(self.out_of(text) != text for text in texts)


def _in_environment() -> Iterator[str]:
    for name, value in os.environ.items():
        is_named = SECRET_NAME.fullmatch(name) or _KEY_VARIABLE.fullmatch(name)
        if is_named and _LIKE_A_KEY.fullmatch(value.strip()):
            yield value.strip()


def _in_settings(entry: Entry) -> Iterator[str]:
    """The first release stored keys that were given as settings."""
    settings = entry.summary.provenance.get("settings") if entry.summary else None
    if entry.run and (entry.run / FILE_NAME).is_file():
        with Store(entry.run, write=False) as store:
            settings = (store.fact("settings") or {}).get("settings")
    yield from secrets_in(settings)
    for url in _URL.findall(str(settings)):
        with contextlib.suppress(ValueError):
            yield from secrets_of_url(url)
