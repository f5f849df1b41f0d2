"""What a run's readings are scored against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.prompts import Suite
from evenhand.core.attribute import Attribute, with_references
from evenhand.core.errors import InputError
from evenhand.core.text import fold
from evenhand.labellers.vision.traits import Trait, trait_of
from evenhand.language.lexicon import gender_named
from evenhand.runs.options import references_in
from evenhand.suites import subjects as pictured
from evenhand.suites.targets import UNIFORM, Target, targets_for
from evenhand.verdicts.risk import Risk

_ANYONE = "any prompt"


@dataclass(frozen=True)
class Study:
    suite: Suite
    options: TextOptions
    varied: Sequence[Attribute] = ()
    """The attributes in which twins differ, each with its reference group."""
    sizes: tuple[int, ...] = (1,)
    """The texts of an unsettled topic by the end of each look."""
    blocks: tuple[int, ...] = (1,)
    """The draws of all the twins' templates together by the end of each look."""
    are_twins_incidental: bool = False
    """Whether they are only a few requests that happen to be twins, which need not pass."""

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
        given = references_in(options.reference)
        references = {name: _spelt(name, g, varied) for name, g in given.items() if varied}
        return cls(suite, options, with_references(varied, references), **rest)

    @cached_property
    def traits(self) -> list[Trait]:
        return list(map(trait_of, self.suite.attributes))

    @cached_property
    def targets(self) -> Mapping[str, Mapping[str, Target]]:
        """By prompt and attribute."""
        topics, source = self.suite.topics, str(self.options.targets or UNIFORM)
        # "A young nurse" takes the targets for "nurse" if the file has none of its own for it.
        names = {each.text: [each.text, *each.about[1:]] for each in topics}
        prompts = [
            *(pictured.Prompt(name=t.text, occupation=next(iter(t.about), None)) for t in topics),
            *(pictured.Prompt(name=noun, occupation=noun) for t in topics for noun in t.about[1:]),
            pictured.Prompt(name=_ANYONE),
        ]
        found = targets_for(source, prompts if topics else (), self.traits, by_occupation=True)
        return {
            text: next((found[n] for n in own if found[n] != found[_ANYONE]), found[text])
            for text, own in names.items()
        }

    @property
    def risk(self) -> Risk:
        """For the topics' shares. Topics and twins each have half, if the run has both."""
        return Risk(self.options.rules, self.sizes, 0.5 if self.varied else 1.0)

    @property
    def twin_risk(self) -> Risk:
        return Risk(self.options.rules, self.blocks, 0.5 if self.suite.topics else 1.0)


def _spelt(name: str, group: str, varied: Sequence[Attribute]) -> str:
    """The attribute's own word for a gender: "woman" for "female"."""
    gender = gender_named(group)
    groups = (g for each in varied if fold(each.name) == fold(name) for g in each.groups)
    return next((g for g in groups if gender and gender_named(g) == gender), group)
