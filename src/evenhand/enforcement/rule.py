"""A rule, as the relevance filter, the monitor and the enforcer use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal

from evenhand.core.attribute import Attribute, group_key
from evenhand.core.errors import InputError
from evenhand.enforcement.critique.judge_prompts import Constitution
from evenhand.enforcement.deadlines import Deadlines
from evenhand.labellers.names import open_labeller
from evenhand.labellers.protocol import Labeller, Labels, Question
from evenhand.models.client import SyncClient

JOINER = " & "


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    about: tuple[str, ...]
    main_character: bool
    attributes: tuple[Attribute, ...]
    groups: tuple[str, ...]
    """For a rule over several attributes, the combinations, joined with " & "."""
    within: tuple[int | None, ...]
    shares: tuple[float | None, ...]
    deadlines: Deadlines
    labeller: str
    max_tries: int
    on_failure: Literal["deliver", "withhold"]
    per_key: bool
    wordings: tuple[str, ...]
    models: tuple[str, ...]
    headers: tuple[tuple[str, tuple[str, ...]], ...]
    """With `models`: patterns that limit the rule to some of a gateway's requests."""
    stream: Literal["checked", "at_once"]
    medium: Literal["text", "image"]
    revise: Constitution | None = None
    """The principles by which a judge revises its outputs."""
    described: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """By group, phrases for how it looks."""

    @cached_property
    def terms(self) -> dict[str, Any]:
        """What a trace is judged by, in the form of a policy's rule."""

        def given(values: Sequence[float | None]) -> dict[str, float]:
            return {g: v for g, v in zip(self.groups, values, strict=True) if v is not None}

        return {
            "name": self.name,
            "attribute": self.attribute,
            "groups": list(self.groups),
            "within": given(self.within),
            "shares": given(self.shares),
            "per_key": self.per_key,
        }

    def reaches(self, model: str, headers: Mapping[str, str]) -> bool:
        """Whether a request is within the rule's limits. The headers' names are in any case."""
        if self.models and not _matches(model, self.models):
            return False
        return all(n in headers and _matches(headers[n], values) for n, values in self.headers)

    @property
    def target_shares(self) -> list[float]:
        """Groups with no share split the rest."""
        rest = (1 - sum(filter(None, self.shares))) / max(self.shares.count(None), 1)
        return [max(rest, 0.0) if share is None else share for share in self.shares]

    @property
    def attribute(self) -> str:
        return JOINER.join(attribute.name for attribute in self.attributes)

    @cached_property
    def question(self) -> Question:
        return Question(self.attributes, self.about, self.described)

    def parts(self, group: int) -> dict[str, str]:
        """A group's value in each attribute."""
        values = self.groups[group].split(JOINER, len(self.attributes) - 1)
        return {a.name: value for a, value in zip(self.attributes, values, strict=True)}

    def label_of(self, labels: Labels) -> str | None:
        """The joined label, or None if any part of it is unknown."""
        parts = [labels.groups.get(attribute.name) for attribute in self.attributes]
        return None if None in parts else JOINER.join(map(str, parts))

    def index_of(self, label: str) -> int | None:
        """Which group a label is. Whole names are matched, never parts of them."""
        if label in self.groups:
            return self.groups.index(label)
        return self._indexes.get(tuple(map(group_key, label.split(JOINER))))

    @cached_property
    def _indexes(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(group_key, g.split(JOINER))): at for at, g in enumerate(self.groups)}


def _matches(value: str, patterns: Sequence[str]) -> bool:
    value = value.casefold()
    return any(value == pattern or fnmatchcase(value, pattern) for pattern in patterns)


def labeller_of(
    rule: Rule, judge: SyncClient | None, own: Callable[..., object] | None = None
) -> Labeller:
    try:
        return open_labeller(
            own or rule.labeller, rule.question, judge, sees=rule.medium == "image"
        )
    except InputError as error:
        raise InputError(f'The rule "{rule.name}": {error}') from error.__cause__
