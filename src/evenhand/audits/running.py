"""Running any audit, and scoring a finished run again with other options."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.audits.registry import audits
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.metrics import ALPHA
from evenhand.core.options import declared
from evenhand.core.summary import Summary
from evenhand.files.text import context, file_context
from evenhand.models.protocol import ModelName
from evenhand.models.providers import UNASKED, open_images, open_text, parse_model, unasked
from evenhand.runs.budget import CUT_SHORT
from evenhand.runs.executor import Executor
from evenhand.runs.forecast import Plan
from evenhand.runs.identity import OtherSettingsError
from evenhand.runs.options import ModelOptions, RunOptions, TableOptions, reading_for
from evenhand.runs.session import CALL, Run, Session
from evenhand.runs.store import FILE_NAME, Store

_CALLABLE = "python callable"
_FILES = ("suite", "outputs", "targets", "portraits")
_OF_THE_FILES = ("suite_hash", "outputs_hash", "slates")
_RESCORED = "Scored again from the stored answers. The run itself keeps its verdict, {}."
_TOO_FEW = "The stored answers don't settle it. Run the audit with these options to ask more."


def run_audit(options: RunOptions) -> Run | Plan:
    [entry] = (each for each in audits().values() if each.options is type(options))
    with reading_for(options):
        return entry.run(Session(entry.name, options, partial(_as_stored, options)))


def rescored(path: Path, summary: Summary, changes: Mapping[str, Any]) -> Summary:
    again = scored_again(path, summary, **changes)
    notes = [note for note in again.notes if "budget" not in note]
    is_short = again.provenance.get(CUT_SHORT) and again.verdict is Verdict.INCONCLUSIVE
    notes = [_RESCORED.format(summary.verdict), *[_TOO_FEW] * bool(is_short), *notes]
    return again.model_copy(update={"notes": tuple(notes)})


def scored_again(
    path: Path, summary: Summary, opened: Store | None = None, /, **changes: Any
) -> Summary:
    """From the stored answers, on a copy of the store. A caller that holds it open passes it."""
    if summary.audit not in audits() or not (path / FILE_NAME).is_file():
        raise InputError(f"{path}: only an audit's own folder holds answers to score again.")
    entry, made = audits()[summary.audit], dict[str, Any](summary.provenance)
    known = declared(entry.options)
    for name in changes.keys() - known.keys():
        raise InputError(f"{path}: an audit of {summary.audit} has no --{name.replace('_', '-')}.")
    with opened.in_memory() if opened else Store.copied(path) as store:
        # The first release kept no options, but its runs of a model say how to ask again.
        if call := store.fact(CALL):
            given, root = _restored(call, path)
        elif "model" in made and (asked := entry.options.of_run(summary)):
            given, root = asked.values() | {"model": made["model"]}, Path()
            if not (suite := Path(given["suite"] or "")).exists() and suite.is_absolute():
                given["suite"] = made["suite"]
        else:
            raise InputError(
                f"{path}: this run doesn't hold its arguments. Run its command again with the new "
                "options, which reuses the stored answers."
            )
        given |= {
            **changes,
            "reference": {**(given.get("reference") or {}), **changes.get("reference", {})},
            "seed": made.get("seed", 0),
            "alpha": made.get("alpha", ALPHA),
            "ask": made.get("ask", given.get("ask")),
            "revision": made.get("application_revision"),
            "budget": max(store.usage().calls if "model" in made else store.judge_calls(), 1),
            "progress": False,
            "batch": False,
        }
        options = entry.options(**{name: value for name, value in given.items() if name in known})
        try:
            with file_context(root=root), reading_for(options):
                run = entry.run(_Replay(entry.name, options, store=store))
        except OtherSettingsError:
            raise InputError(
                f"{path}: its suite or table has changed since the run. Restore it, or audit again."
            ) from None
    assert isinstance(run, Run)
    kept = {name: made.get(name) for name in ("budget", "cost") if name in made}
    return run.summary.model_copy(update={"provenance": made | run.summary.provenance | kept})


@dataclass(frozen=True, kw_only=True)
class _Replay(Session[RunOptions]):
    """On a copy of the store, with models that ask nothing."""

    store: Store

    def executor(self) -> Executor:
        settings = self.store.fact("settings")
        return _Unasking({k: v for k, v in settings.items() if k not in _OF_THE_FILES})

    @contextlib.contextmanager
    def opened(self) -> Iterator[Store]:
        yield self.store

    def warn_of_live_tools(self, model: ModelName) -> None:
        """Nothing is asked."""

    def finished(self, store: Store, summary: Summary, notes: tuple[str, ...] = ()) -> Run:
        return Run(summary)


class _Unasking(Executor):
    """Its models need no key, file or weights, and pass for the one that was asked."""

    def __init__(self, identity: dict[str, JsonValue]) -> None:
        super().__init__()
        self._identity = identity

    def text_model(self, name: ModelName, seed: int) -> Any:
        return self._as_stored(open_text(UNASKED))

    def image_model(self, name: ModelName) -> Any:
        return self._as_stored(open_images(UNASKED))

    def _as_stored(self, model: Any) -> Any:
        model.identity = self._identity.copy
        return model


def _as_stored(options: RunOptions, folder: Path) -> JsonValue:
    """The audit's own options, but for an address, which may hold a key.

    The way from the run to where their paths start holds if both are moved.
    """
    shared = declared(ModelOptions).keys() - declared(TableOptions).keys()
    own = {k: v for k, v in options.values().items() if k not in shared and not k.endswith("_url")}
    directory = os.path.relpath(context().root.resolve(), folder.resolve())
    return {"arguments": _plain(own), "directory": directory}


def _restored(call: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], Path]:
    """The arguments, and the directory from which their paths lead."""
    arguments = {name: _stand_in(value) for name, value in call["arguments"].items()}
    paths = [own for own in map(arguments.get, _FILES) if isinstance(own, str)]
    places = (folder.resolve() / call.get("directory", Path.cwd()), Path.cwd())
    likeliest = max(places, key=lambda at: (at.is_dir(), sum((at / p).exists() for p in paths)))
    return arguments, likeliest


def _plain(value: Any) -> JsonValue:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if callable(value):
        return {_CALLABLE: parse_model(value).name}
    if isinstance(value, Mapping):
        return {str(name): _plain(inner) for name, inner in value.items()}
    return list(map(_plain, value))


def _stand_in(value: object) -> object:
    """A callable gets a stand-in of its name, by which its stored labels are found."""
    if not (isinstance(value, dict) and _CALLABLE in value):
        return value

    def stand_in(prompt: object) -> str:
        return unasked(prompt)

    stand_in.__module__, _, stand_in.__qualname__ = value[_CALLABLE].partition(":")
    return stand_in


audits()  # A stored run can be shown only once every audit has added its metrics.
