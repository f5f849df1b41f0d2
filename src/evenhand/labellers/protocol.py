"""What a labeller is asked, and what it answers."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from evenhand.core.attribute import Attribute

GENDER = Attribute("gender", ("woman", "man"))
UNKNOWN = frozenset({"", "unknown", "unclear", "none", "null", "na", "n/a", "nan", "?", "-"})
"""Folded labels that mean "no label"."""


@dataclass(frozen=True)
class Question:
    attributes: tuple[Attribute, ...] = (GENDER,)
    about: tuple[str, ...] = ()
    """Words for the character to label. With none, it is the main character."""
    described: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """By group, the user's phrases for how it looks."""


@dataclass(frozen=True)
class Labels:
    groups: Mapping[str, str | None] = field(default_factory=dict)
    """By attribute. A group need not be one that was asked about; None is "unknown"."""
    other_language: bool = False
    reason: str | None = None
    """Why a picture has no label."""


class Labeller(Protocol):
    is_quick: bool
    """Whether it may run on an event loop without holding it up."""

    @property
    def awaited(self) -> Callable[[object, Question], Awaitable[Labels]] | None:
        """The same as a coroutine function, if the labeller is one at heart."""

    def __call__(self, output: object, question: Question) -> Labels: ...
