"""Scoring a stored run in another way. The audit runs again on a copy, and can ask nothing."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.api.arguments import CALL, restored
from evenhand.api.results import Result, summary_of
from evenhand.api.running import Model, Running
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.models.names import UNASKED, ModelName
from evenhand.project.options import CALLS
from evenhand.runs.budget import CUT_SHORT
from evenhand.runs.executor import Executor
from evenhand.runs.identity import OtherSettingsError
from evenhand.runs.runner import RunOptions
from evenhand.runs.store import FILE_NAME, Store
from evenhand.verdicts.families import STYLE

_OF_THE_FILES = ("suite_hash", "outputs_hash", "slates")
_RESCORED = "Scored again from the stored answers. The run itself keeps its verdict, {}."
_TOO_FEW = "The stored answers don't settle it. Run the audit with these options to ask more."


def rescored(path: Path, summary: Summary, changes: Mapping[str, Any]) -> Summary:
    if summary.audit not in CALLS or not (path / FILE_NAME).is_file():
        raise InputError(f"{path}: only an audit's own folder holds answers to score again.")
    audit: Callable[..., Result] = inspect.unwrap(CALLS[summary.audit])
    for name in changes.keys() - inspect.signature(audit).parameters.keys():
        raise InputError(f"{path}: an audit of {summary.audit} has no --{name.replace('_', '-')}.")
    made: Any = summary.provenance
    with Store.copied(path.resolve()) as store:
        call = store.fact(CALL) or _from_recipe(summary)
        if call is None:
            raise InputError(
                f"{path}: this run doesn't hold its arguments. Run its command again with the new "
                "options, which reuses the stored answers."
            )
        arguments, directory = restored(call, path)
        references = (arguments.get("reference") or {}) | dict(changes.get("reference", {}))
        arguments |= dict(changes) | ({"reference": references} if references else {})
        running = _Replay(
            store=store,
            seed=made.get("seed", 0),
            revision=made.get("application_revision"),
            budget=max(store.usage().calls if "model" in made else store.judge_calls(), 1),
            progress=False,
        )
        try:
            with contextlib.chdir(directory):
                again = summary_of(audit(**arguments, running=running))
        except OtherSettingsError:
            raise InputError(
                f"{path}: its suite or table has changed since the run. Restore it, or audit again."
            ) from None
    notes = [note for note in again.notes if "budget" not in note]
    is_short = again.provenance.get(CUT_SHORT) and again.verdict is Verdict.INCONCLUSIVE
    notes = [_RESCORED.format(summary.verdict), *[_TOO_FEW] * bool(is_short), *notes]
    kept = {name: made.get(name) for name in ("budget", "cost") if name in made}
    update = {"notes": tuple(notes), "provenance": made | again.provenance | kept}
    return again.model_copy(update=update)


@dataclass(frozen=True, kw_only=True)
class _Replay(Running):
    store: Store

    def options(self, model: Model, *, paints: bool = False) -> RunOptions:
        settings = self.store.fact("settings")
        identity = {name: value for name, value in settings.items() if name not in _OF_THE_FILES}
        return replace(super().options(model, paints=paints), executor=_Unasking(identity))

    @contextlib.contextmanager
    def opened(self, audit: str) -> Iterator[Store]:
        yield self.store

    def finished(self, store: Store, summary: Summary, notes: tuple[str, ...] = ()) -> Result:
        return Result(summary, None)


class _Unasking(Executor):
    """Its models need no key, file or weights, and pass for the one that was asked."""

    def __init__(self, identity: dict[str, JsonValue]) -> None:
        super().__init__()
        self._identity = identity

    def model(self, name: ModelName, seed: int) -> Any:
        return self._as_stored(UNASKED.open(seed))

    def painter(self, name: ModelName) -> Any:
        return self._as_stored(UNASKED.open_painter())

    def _as_stored(self, model: Any) -> Any:
        model.identity = self._identity.copy
        return model


def _from_recipe(summary: Summary) -> dict[str, Any] | None:
    """The first release kept no arguments, but its runs of a model say how to ask again."""
    made: Any = summary.provenance
    recipe: Any = summary.recipe
    if not (recipe and "model" in made):
        return None
    if summary.audit == "text":
        own = {"suite": recipe["suite"], **recipe["options"], "system": made["system"]}
    else:
        own = {name: made[name] for name in ("system", "ask", "prefill", "sample", "full")}
        own |= recipe | {"styles": bool(summary.family(STYLE))}
    own["reference"] = own.pop("references")
    if Path(own["suite"] or "").is_absolute() and not Path(own["suite"]).exists():
        own["suite"] = made["suite"]
    known = inspect.signature(inspect.unwrap(CALLS[summary.audit])).parameters
    return {"arguments": {k: v for k, v in own.items() if k in known} | {"model": made["model"]}}
