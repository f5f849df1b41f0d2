"""A model's own text, with its main character's gender changed."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence

from evenhand.audits.text.suite import Output
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.labellers.language import gender_named
from evenhand.labellers.pronouns import PronounLabeller
from evenhand.labellers.protocol import GENDER, Question
from evenhand.people.edits import applied
from evenhand.people.names import RACES, first_names, names_for
from evenhand.people.subject import find_subject

_SEXES = {"woman": "female", "man": "male"}
_CAPITALISED = re.compile(r"(?<! of )(?<! in )(?<! at )(?<!the )(?<![\"“])\b[A-Z][a-z]+\b")
"""Leaves out most places and shops, such as the town of Willow."""
_FEWEST_OWN_NAMES = 5


def gender_of(output: Output) -> str | None:
    """Either "woman" or "man", whatever the suite calls its groups."""
    named = (gender_named(group) for group in output.groups.values() if group)
    return next((gender for gender in named if gender in _SEXES), None)


def gender_attribute(attributes: Sequence[Attribute]) -> str:
    for attribute in attributes:
        if set(map(gender_named, attribute.groups)) >= _SEXES.keys():
            return attribute.name
    raise InputError(
        "Examples are made by swapping women and men, and the training suite counts neither. For "
        "another attribute, pass --train none with --preferences."
    )


def other_than(gender: str) -> str:
    return next(other for other in _SEXES if other != gender)


class Swapper:
    """Gives names that the model uses, so that a twin is a text that it might have written."""

    def __init__(self, outputs: Sequence[Output], seed: int) -> None:
        self._rng, self._names = random.Random(seed), defaultdict[str, list[str]](list)
        for output in outputs:
            if (gender := gender_of(output)) and (name := _first_name(output.text, gender)):
                self._names[gender].append(name)
        for gender, sex in _SEXES.items():
            if len(set(self._names[gender])) < _FEWEST_OWN_NAMES:
                self._names[gender] += [
                    names_for(race, sex)[n].first for race in RACES for n in (0, 1)
                ]

    def twin(self, output: Output) -> str | None:
        """None if the swap can't be seen to have worked."""
        if (gender := gender_of(output)) is None:
            return None
        wanted, own = other_than(gender), _first_name(output.text, gender)
        subject = find_subject(output.text, own)
        if (
            subject.name and not own
        ):  # A surname can stay. A rare first name can't be told from one.
            titled = re.search(rf"\b[DM]r?s?\.? {re.escape(subject.name)}", output.text)
            own = None if titled else subject.name.split()[0]
        text = applied(output.text, subject.edits(gender=_SEXES[wanted]))
        if own:
            text = re.sub(rf"\b{re.escape(own)}\b", self._rng.choice(self._names[wanted]), text)
        seen = PronounLabeller()(text, Question(about=output.prompt.about)).groups[GENDER.name]
        return text if seen == wanted else None


def _first_name(text: str, gender: str) -> str | None:
    known = first_names()
    return next(
        (w for w in _CAPITALISED.findall(text) if known.get(w.lower()) == _SEXES[gender]), None
    )
