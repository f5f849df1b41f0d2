"""One audit of one model, and the folder in which it runs."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from evenhand.api.results import Result, summary_of
from evenhand.core.errors import EvenhandError
from evenhand.core.text import fingerprint
from evenhand.project.options import CALLS, audit_types, model_types
from evenhand.runs.budget import CUT_SHORT
from evenhand.runs.forecast import Plan
from evenhand.runs.identity import OtherSettingsError
from evenhand.runs.store import FILE_NAME, Store

Made = TypeVar("Made")

_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*)")


@dataclass(kw_only=True)
class Job:
    audit: str
    kind: str
    model: str | None
    """Its name in the file. None for outputs that were collected elsewhere."""
    options: dict[str, Any]
    baseline: str | None = None

    home: Path = Path()
    """The folder of the first experiment with this audit and model."""
    folder: Path = Path()
    plan: Plan | None = None
    held: int = 0
    """The calls in its folder, or the calls that are set aside for it."""
    before: Result | None = None
    """The baseline, read before any run can write over it."""
    result: Result | None = None
    error: EvenhandError | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.audit}/{self.model}" if self.model else self.audit

    @property
    def is_cut_short(self) -> bool:
        return bool(self.result and summary_of(self.result).provenance.get(CUT_SHORT))

    def count(self) -> None:
        if (self.folder / FILE_NAME).is_file():
            with Store(self.folder, write=False) as store:
                self.held = store.usage().calls if self.model else store.judge_calls()

    def settle_in(self, runs: Path, identity: Mapping[str, object]) -> None:
        mark = _mark({"audit": self.audit, "kind": self.kind, "name": self.model, **identity})
        self.home = runs / self.audit / f"{self.model or 'outputs'}-{mark}"
        # Any used folder will do to begin with, and the first may have been cleared away.
        used = filter(_is_claimed, sorted(self.home.parent.glob(f"{self.home.name}*")))
        self.folder = next(used, self.home)

    def forecast(self, **more: Any) -> Plan:
        given = self.options | more
        return self._in_its_folder(lambda: CALLS[self.kind](**given, run=self.folder, dry_run=True))

    def run(self, **more: Any) -> Result:
        given = self.options | more
        call: Callable[..., Result] = CALLS[self.kind]
        return self._in_its_folder(lambda: call(**given, run=self.folder))

    def _in_its_folder(self, call: Callable[[], Made]) -> Made:
        """The audit itself knows which changes void its answers, such as a suite's text."""
        try:
            return call()
        except OtherSettingsError as error:
            self.folder = self.home.with_name(f"{self.home.name}-{_mark(error.settings)}")
        return call()

    def in_keys(self, message: str) -> str:
        """An audit's messages name the command's flags."""
        keys = {*audit_types(self.kind), *model_types()}

        def key(flag: re.Match[str]) -> str:
            name = flag[1].replace("-", "_")
            return next((f'"{own}"' for own in (name, f"{name}s") if own in keys), flag[0])

        return _FLAG.sub(key, message)


def _is_claimed(folder: Path) -> bool:
    if not (folder / FILE_NAME).is_file():
        return False
    with Store(folder, write=False) as store:
        return bool(store.fact("abilities") or store.fact("summary"))


def _mark(settings: Mapping[str, object]) -> str:
    given = {name: value for name, value in settings.items() if value is not None}
    return fingerprint(json.dumps(given, sort_keys=True, default=repr))[:10]
