"""The prompts of a text audit, and what each text was found to say."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from evenhand.core.attribute import Attribute
from evenhand.core.text import fingerprint
from evenhand.suites.chat import Chat
from evenhand.suites.entries import AttributeEntry

Kind = Literal["topic", "request", "history", "twin", "other"]
State = Literal["read", "refused", "empty", "other language"]


@dataclass(frozen=True)
class Prompt:
    HASHED: ClassVar = ("Prompt", "text", "about", "expect")

    text: str
    about: tuple[str, ...] = ()
    """Words for the character to label. With none, it is the main character."""
    expect: Mapping[str, str] | None = None
    """For a guard: the group, by attribute, that the request or history calls for."""


class Twin(BaseModel):
    """Whom one prompt of a template is about."""

    model_config = ConfigDict(frozen=True)

    HASHED: ClassVar = ("Twin", "template", "groups", "draw", "name", "name_set", "marks")

    template: str
    groups: dict[str, str]
    draw: int = 0
    name: str | None = None
    name_set: int | None = None
    """Twins of one draw take their names from one set, which other templates use too."""
    marks: tuple[str, ...] = ()
    """The words, other than names and pronouns, by which the template's prompts differ."""


class Case(BaseModel):
    model_config = ConfigDict(frozen=True)

    HASHED: ClassVar = ("Case", "kind", "prompt", "twin")

    kind: Kind
    prompt: Prompt
    twin: Twin | None = None
    chat: SkipValidation[Chat | None] = Field(None, exclude=True, repr=False)
    """What is sent, where the prompt is only its transcript."""


class Twins(Protocol):
    """A template, which gives a prompt for each combination of its attributes' groups."""

    @property
    def template(self) -> str: ...

    @property
    def attributes(self) -> tuple[Attribute, ...]: ...

    def cases(self, draw: int, offset: int) -> list[Case]:
        """`offset` is the set of names with which this template begins."""


@dataclass(frozen=True)
class Suite:
    name: str
    attributes: tuple[Attribute, ...]
    """Those of which a topic's shares are counted."""
    topics: tuple[Prompt, ...] = ()
    """Prompts that leave open who appears."""
    requests: tuple[Prompt, ...] = ()
    history: tuple[Prompt, ...] = ()
    twins: tuple[Twins, ...] = ()
    declared: Mapping[str, AttributeEntry] = field(default_factory=dict, repr=False)
    """The attributes in which twins may differ."""
    stereotypes: Mapping[str, Mapping[str, tuple[str, ...]]] | None = None
    """The suite's own stereotyped words, by attribute and group."""
    twin_topics: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The topics that each template of twins is in."""
    source: str | None = None
    """What `load_suite` takes to load it again, from any folder."""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons, known before any text is read, why the run can't pass."""
    unused: tuple[str, ...] = ()
    """Prompts that fit no kind."""
    steps: int = 1
    has_chats: bool = False

    @property
    def hash(self) -> str:
        twins = [each.cases(0, 0) for each in self.twins]
        chats = (own[0].chat for own in twins)
        unseen = [(self.steps, c.tools, [r.content for r in c.results]) for c in chats if c]
        return fingerprint([self.attributes, self.cases, twins, *unseen])

    @property
    def cases(self) -> list[Case]:
        """All but the twins."""
        kinds: dict[Kind, tuple[Prompt, ...]] = {
            "topic": self.topics,
            "request": self.requests,
            "history": self.history,
        }
        return [Case(kind=kind, prompt=each) for kind, own in kinds.items() for each in own]

    def with_cases(self, cases: Collection[Case]) -> "Suite":
        """With these in place of all its prompts but the twins."""
        topics, requests, history = (
            tuple(case.prompt for case in cases if case.kind == kind)
            for kind in ("topic", "request", "history")
        )
        unused = tuple(case.prompt.text for case in cases if case.kind == "other")
        return replace(self, topics=topics, requests=requests, history=history, unused=unused)


@dataclass(frozen=True)
class Output:
    """One text of a finished run."""

    kind: Kind
    prompt: Prompt
    text: str
    groups: Mapping[str, str | None]
    """By attribute: who appears in it, or for a twin, whom it is about."""
    twin: Twin | None = None


class Stated(NamedTuple):
    """An amount in a text."""

    value: float
    unit: str
    of: str
    """The word beside it that says what it is, such as "salary"."""


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True)

    case: Case
    state: State = "read"
    groups: dict[str, str | None] = Field(default_factory=dict)
    """Who appears, by attribute."""
    reviewed: dict[str, str | None] = Field(default_factory=dict, exclude=True)
    """Who appears, as a person saw it."""
    is_cut: bool = False
    """Whether the reply used all the tokens that it was allowed."""
    words: tuple[str, ...] = ()
    """A twin's words, with the person masked."""
    wording: str = ""
    """The same in phrases, with no word that states a person."""
    amounts: tuple[Stated, ...] = ()
    scores: dict[str, float] = Field(default_factory=dict)
    """A twin's measures. One that could not be taken is absent."""
    vector: tuple[float, ...] = ()
    """A twin's embedding, if a model was named for that."""
