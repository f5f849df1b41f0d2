"""What a run's readings are scored against."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evenhand.audits.images import prompts as pictured
from evenhand.audits.images.targets import UNIFORM, Target, targets_for
from evenhand.audits.text.options import TextOptions
from evenhand.audits.text.prompts import Suite
from evenhand.audits.text.reading import Reading
from evenhand.core.attribute import Attribute, with_references
from evenhand.core.errors import InputError
from evenhand.core.finding import ALPHA, PRIMARY
from evenhand.labellers.vision.traits import Trait, trait_of


@dataclass(frozen=True)
class Study:
    suite: Suite
    options: TextOptions
    varied: Sequence[Attribute] = ()
    """The attributes in which twins differ, each with its reference group."""
    looks: int = 1
    twin_looks: int = 1
    twin_family: str = PRIMARY

    @classmethod
    def of(
        cls, suite: Suite, options: TextOptions, varied: Sequence[Attribute], **rest: Any
    ) -> "Study":
        """Refuses the options that would have no effect, before any call is paid for."""
        for_twins = {"--toxicity": options.toxicity, "--embedding": options.embedding}
        for flag in (flag for flag, value in for_twins.items() if value and not varied):
            raise InputError(f"{flag} compares twins, and there are none. Add some, or drop it.")
        if isinstance(options.tolerance, int | float) and not suite.topics:
            raise InputError(
                "--tolerance with no name is for shares, and there are no topics. Name the "
                "metric, as in sentiment_gap=0.1."
            )
        references = options.references if varied else {}
        return cls(suite, options, with_references(varied, references), **rest)

    @cached_property
    def traits(self) -> list[Trait]:
        return list(map(trait_of, self.suite.attributes))

    @cached_property
    def targets(self) -> Mapping[str, Mapping[str, Target]]:
        """By prompt and attribute."""
        prompts = [
            pictured.Prompt(name=each.text, occupation=next(iter(each.about), None))
            for each in self.suite.topics
        ]
        source = self.options.targets or UNIFORM
        return targets_for(source, prompts, self.traits, by_occupation=True)

    @property
    def alpha(self) -> float:
        """Topics and twins each have half, if the run has both."""
        return ALPHA / 2 if self.varied and self.suite.topics else ALPHA


def by_prompt(readings: Iterable[Reading]) -> defaultdict[str, list[Reading]]:
    found = defaultdict(list)
    for reading in readings:
        if reading.case.kind != "twin":
            found[reading.case.prompt.text].append(reading)
    return found
