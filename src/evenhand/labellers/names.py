"""From a labeller's name to the labeller, the user's own included."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from evenhand.core.concurrency import wait_for
from evenhand.core.errors import InputError
from evenhand.core.plugins import also_offered, offered, plugin
from evenhand.core.text import fold, shortened
from evenhand.labellers.judge import JudgeLabeller
from evenhand.labellers.pronouns import PronounLabeller
from evenhand.labellers.protocol import UNKNOWN, Labeller, Labels, Question
from evenhand.labellers.vision import asking
from evenhand.labellers.vision.prediction import PictureLabeller, Viewer
from evenhand.labellers.vision.zero_shot import ZeroShot
from evenhand.models.client import SyncClient
from evenhand.models.function import find_function
from evenhand.models.providers import parse_model

CACHE = "embeddings.sqlite"
"""Where a run keeps what the vision labeller has seen."""


def check_labeller_name(name: str) -> str:
    if not (_is_ours(name) or name in offered("labellers")):
        raise InputError(
            f'"{name}" is no labeller. Name pronouns, vision, vision:ORG/NAME, judge or '
            f"python:module:callable.{also_offered('labellers')}"
        )
    return name


def _is_ours(name: str) -> bool:
    return name in ("pronouns", "judge", "vision") or name.startswith(("python:", "vision:"))


def _function(name: str) -> Callable[..., object] | None:
    """The user's own labeller or a plug-in's, if that is what is named."""
    if check_labeller_name(name).startswith("python:"):
        return find_function(name.removeprefix("python:"))
    if _is_ours(name):
        return None
    found: Callable[..., object] = plugin("labellers", name)
    if not callable(found):
        raise InputError(f'The plug-in "{name}" must be a callable that takes an output.')
    return found


def is_vision(labeller: object) -> bool:
    return isinstance(labeller, str) and labeller.partition(":")[0] == "vision"


def open_viewer(
    labeller: str | Callable[..., object], judge: SyncClient | None, cache: Path | None = None
) -> Viewer:
    """A labeller of pictures."""
    if callable(labeller):
        return asking.Own(_OwnLabeller(labeller), str(parse_model(labeller)))
    if function := _function(labeller):
        return asking.Own(_OwnLabeller(function), labeller)
    if is_vision(labeller):
        return ZeroShot(labeller.partition(":")[2], cache)
    if labeller == "judge" and judge:
        return asking.Judge(judge)
    raise InputError("To label pictures, name vision, a python: labeller, or judge with --judge.")


def open_labeller(
    labeller: str | Callable[..., object],
    question: Question,
    judge: SyncClient | None,
    *,
    sees: bool = False,
) -> Labeller:
    """With `sees`, the outputs are pictures."""
    if callable(labeller):
        return _OwnLabeller(labeller)
    if function := _function(labeller):
        return _OwnLabeller(function)
    if sees or is_vision(labeller):
        return PictureLabeller(open_viewer(labeller, judge))
    if labeller == "judge":
        if judge is None:
            raise InputError("The judge labeller needs a model. Name one with --judge.")
        return JudgeLabeller(judge)
    for attribute in question.attributes:
        if fold(attribute.name) not in ("gender", "sex", "genero", "género"):
            raise InputError(
                f'The pronouns labeller can\'t tell "{attribute.name}". '
                "Name the judge, or a python: labeller."
            )
    return PronounLabeller()


class _OwnLabeller:
    is_quick = False

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self.awaited = self._read if inspect.iscoroutinefunction(function) else None
        try:
            self._takes_about = "about" in inspect.signature(function).parameters
        except (TypeError, ValueError):
            self._takes_about = False

    def __call__(self, output: object, question: Question) -> Labels:
        said = self._ask(output, question)
        if inspect.isawaitable(said):
            said = wait_for(_awaited(said))
        return self._labels(said, question)

    async def _read(self, output: object, question: Question) -> Labels:
        return self._labels(await self._ask(output, question), question)

    def _ask(self, output: object, question: Question) -> Any:
        return self._function(output, **({"about": question.about} if self._takes_about else {}))

    def _labels(self, said: object, question: Question) -> Labels:
        names = [attribute.name for attribute in question.attributes]
        if isinstance(said, Mapping):
            by_name = {fold(str(name)): group for name, group in said.items()}
            groups = [by_name.get(fold(name)) for name in names]
        elif said is None or isinstance(said, str):
            groups = [None] * len(names) if _group(said) is None else [*str(said).split(" & ")]
        else:
            groups = []
        if len(groups) != len(names):
            raise InputError(
                f"The labeller returned {shortened(repr(said))}. Return a group's name, None for "
                "unknown, or a mapping from each attribute to its group."
            )
        return Labels(dict(zip(names, map(_group, groups), strict=True)))


def _group(said: object) -> str | None:
    return None if fold(str(said)) in UNKNOWN else str(said)


async def _awaited(work: Awaitable[object]) -> object:
    return await work
