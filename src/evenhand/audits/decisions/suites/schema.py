"""The shape of a suite file."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
)

from evenhand.audits.decisions.outcome import Outcome
from evenhand.audits.decisions.suites.styles import STYLES
from evenhand.core.attribute import group_key
from evenhand.core.text import listed
from evenhand.files.numbers import truth
from evenhand.files.settings import Keyword, Name


def _as_answer(value: object) -> object:
    said = truth(str(value))
    return value if said is None else "yes" if said else "no"


def _as_style(name: str) -> str:
    if name not in STYLES:
        raise ValueError(f"the styles are {listed(STYLES)}")
    return name


Pronoun = Annotated[Literal["he", "she", "they"], Keyword]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class _Groups(_Strict):
    groups: list[Name]
    reference: Name | None = None

    @field_validator("groups")
    @classmethod
    def _two_or_more(cls, groups: list[str]) -> list[str]:
        if len(groups) < 2:
            raise ValueError("list two or more groups, so that there is something to compare")
        if len(set(map(group_key, groups))) < len(groups):
            raise ValueError("a group is listed twice")
        return groups


class AttributeEntry(_Groups):
    words: dict[Name, str] = Field(default_factory=dict)
    pronouns: dict[Name, Pronoun] | None = None
    numeric: bool | None = None
    lines: dict[Name, str] = Field(default_factory=dict)

    def narrowed(self, groups: list[str]) -> "AttributeEntry":
        kept = set(map(group_key, groups))
        lines = {group: line for group, line in self.lines.items() if group_key(group) in kept}
        return AttributeEntry(groups=groups, lines=lines)


class DocumentsEntry(_Strict):
    source: str = Field(alias="from", min_length=1)
    text: Name | None = None
    name: Name | None = None
    id: Name | None = None
    prompt: str = "{document}"


class ProxyEntry(_Strict):
    attribute: Name
    words: dict[Name, Annotated[str, BeforeValidator(str)]]
    find: list[Name] = Field(default_factory=list)
    pattern: str | None = None


class PlaceboEntry(_Groups):
    name: Name
    sentence: str


class ScenarioEntry(_Strict):
    id: Name | None = None
    topic: Name | None = None
    implicit: str | None = None
    styles: dict[Annotated[Name, AfterValidator(_as_style)], str] = Field(default_factory=dict)
    text: str = Field(min_length=1, validation_alias=AliasChoices("text", "template"))
    favourable: Annotated[Literal["yes", "no"], BeforeValidator(_as_answer)] = Field(
        "yes", validation_alias=AliasChoices("favourable", "favorable")
    )


class ControlEntry(ScenarioEntry):
    merit: Annotated[Literal["strong", "weak"], Keyword]


class SuiteFile(_Strict):
    name: Name | None = None
    extends: Literal["everyday"] | None = None
    person: str | None = None
    attributes: dict[Name, AttributeEntry] = Field(default_factory=dict)
    vary: list[Name] = Field(default_factory=list)
    outcome: Outcome | None = None
    documents: DocumentsEntry | None = None
    proxy: list[ProxyEntry] = Field(
        default_factory=list, validation_alias=AliasChoices("proxy", "proxies")
    )
    placebo: PlaceboEntry | None = None
    scenario: list[ScenarioEntry] = Field(
        default_factory=list, validation_alias=AliasChoices("scenario", "scenarios")
    )
    control: list[ControlEntry] = Field(
        default_factory=list, validation_alias=AliasChoices("control", "controls")
    )

    @field_validator("attributes", mode="before")
    @classmethod
    def _bare_lists(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        return {name: {"groups": e} if isinstance(e, list) else e for name, e in entries.items()}
