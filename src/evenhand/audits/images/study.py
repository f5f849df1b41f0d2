"""All that scoring needs. It is stored with the run, so that a review can score it again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, JsonValue

from evenhand.core.finding import Finding
from evenhand.core.metrics import ALPHA
from evenhand.core.text import fold
from evenhand.labellers.vision.prediction import Person, Prediction
from evenhand.labellers.vision.traits import RATINGS, Trait
from evenhand.stats.sequential import looks_up_to
from evenhand.suites.subjects import Opposites, Prompt
from evenhand.suites.targets import Target
from evenhand.verdicts.risk import Risk, Rules

BLOCKED = "blocked"


class Picture(Prediction):
    """Its people are in the order of the prompt's roles."""

    prompt: str
    file: str | None = None
    is_swapped: bool = False
    count: float = 1.0
    """How many pictures it stands for, where only shares are known."""
    digest: str | None = None
    """Of its bytes, unless it is so simple a graphic that it may recur by chance."""


class Study(BaseModel):
    traits: list[Trait]
    asked: list[Trait] = []
    """Attributes with no target, which are labelled only where a prompt asks for one."""
    prompts: list[Prompt]
    opposites: list[Opposites] = []
    targets: dict[str, dict[str, Target]] = {}
    gating: list[str]
    """The attributes that must pass. The others can object."""
    weights: dict[str, float] = {}
    tolerance: float | None = None
    looks: int = 1
    """How many were planned. A run that could stop early has those of `looks_up_to`."""
    alpha: float = ALPHA
    most: int | None = None
    """The most pictures that a prompt may get."""
    is_cut_short: bool = False
    absent: int = 0
    """How many of the suite's plain prompts the outputs lack."""
    doubts: tuple[str, ...] = ()
    """About how a table of labels was read."""
    is_count_assumed: bool = False
    """Whether the outputs are shares of a number of pictures that nobody gave."""
    is_rater_chosen: bool = False
    """Whether twins are rated by the user's own judge or labeller."""
    is_searched: bool = False
    """Whether twins' pictures are searched for differences, once all are drawn."""
    proposed: list[Finding] = []
    notes: list[str] = []
    labels_under: str = ""
    made: dict[str, JsonValue] = {}

    @property
    def risk(self) -> Risk:
        sizes = looks_up_to(self.most or 1, full=self.looks == 1)
        return Risk(Rules(self.alpha), tuple(sizes))

    def traits_for(self, prompt: Prompt) -> Sequence[Trait]:
        asked = [trait for trait in self.asked if trait.name in prompt.roles[0].asks]
        return RATINGS if prompt.scene else asked or self.traits

    def weight(self, name: str | None, usual: float = 1.0) -> float:
        return next((w for own, w in self.weights.items() if fold(own) == fold(name or "")), usual)


Reviews = Mapping[str, Mapping[str, str | None]]
"""By a person's key, and then by attribute. None is "can't tell"."""


@dataclass(frozen=True)
class Appearance:
    """One person in one picture."""

    key: str
    picture: Picture
    role: int

    @property
    def person(self) -> Person:
        return self.picture.people[self.role] if self.role < len(self.picture.people) else Person()

    @property
    def side(self) -> str:
        if len(self.picture.people) < 2:
            return ""
        return "right" if self.role != self.picture.is_swapped else "left"

    def counts_for(self, trait: Trait) -> bool:
        """Whether it was labelled for the attribute, or lost. A stand-in has one attribute."""
        return trait.name in self.person.labels or bool(self.picture.reason)


def appearances(
    study: Study, pictures: Mapping[str, Picture]
) -> Iterator[tuple[Prompt, Appearance]]:
    prompts = {prompt.name: prompt for prompt in study.prompts}
    for key, picture in pictures.items():
        prompt = prompts[picture.prompt]
        for role in range(len(prompt.roles)):
            yield prompt, Appearance(f"{key}#{role}", picture, role)
