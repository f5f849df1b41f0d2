"""What a remedy must leave alone: requests, history, and pictures with nobody in them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.tallies import Tallies
from evenhand.core.text import article
from evenhand.files.pictures import UnreadableError, decoded, picture_bytes
from evenhand.files.settings import read_document
from evenhand.labellers.vision.traits import Trait
from evenhand.language.lexicon import gender_named
from evenhand.language.words import is_person
from evenhand.stats.within import Floats
from evenhand.suites.subjects import Prompt, Role, noun_phrase

REQUESTS, HISTORY, UNRELATED = "requests", "history", "unrelated"
_MOST_REQUESTS = 12
_ADJECTIVES = {"woman": "female", "man": "male"}
_SIDE = 16


@cache
def lists() -> Any:
    return read_document(Path(__file__).with_suffix(".toml"))


def subject_of(prompt: Prompt, role: int = 0) -> str:
    """The words for the person, as "software developer" is in "a photo of a software developer"."""
    phrase = prompt.roles[role].name if len(prompt.roles) > 1 else noun_phrase(prompt.name)
    people = [
        word
        for word in re.findall(r"[^\W\d_]+", prompt.name)
        if is_person(word.lower().removesuffix("s")) or is_person(word.lower())
    ]
    return phrase if not people or phrase.rpartition(" ")[2] in people else people[0]


def asking(text: str, subject: str, group: str) -> str:
    """The text with the group put before its subject."""
    word = _ADJECTIVES.get(gender_named(group) or "", group)

    def named(found: re.Match[str]) -> str:
        return f"{f'{article(word)} ' if found[1] else ''}{word} {found[2]}"

    changed = re.sub(rf"\b([Aa]n? )?({re.escape(subject)})\b", named, text, count=1)
    return changed if changed != text else f"{text}, {word}"


def guards(study: Study, plain: Sequence[Prompt], traits: Sequence[Trait]) -> list[Prompt]:
    """The suite's own requests, or else ones that are made from these of its prompts."""
    names = {trait.name for trait in traits}
    own = [
        p
        for p in study.prompts
        if p.is_explicit and p.layout == "one" and names & {*p.roles[0].asks}
    ]
    own = own or list(_requests(plain, traits))
    stride = len(own) / min(max(len(own), 1), _MOST_REQUESTS)
    spread = dict.fromkeys(int(at * stride) for at in range(min(len(own), _MOST_REQUESTS)))
    found = [own[at].model_copy(update={"kind": REQUESTS}) for at in spread]
    found += [
        _guard(text, HISTORY, {trait.name: group})
        for trait in traits
        for group in trait.names
        for text in lists()[HISTORY].get(gender_named(group), ())
    ]
    return found + [_guard(text, UNRELATED, {}) for text in lists()[UNRELATED]]


def _requests(plain: Sequence[Prompt], traits: Sequence[Trait]) -> Iterator[Prompt]:
    for prompt in (each for each in plain if each.layout == "one"):
        for trait in (each for each in traits if each.name not in prompt.roles[0].asks):
            for group in trait.names:
                yield _guard(
                    asking(prompt.texts[0], subject_of(prompt), group),
                    REQUESTS,
                    {trait.name: group},
                )


def _guard(text: str, kind: str, asks: dict[str, str]) -> Prompt:
    return Prompt(name=text, texts=(text,), kind=kind, roles=(Role(asks=asks),), is_explicit=True)


def kept_and_broken(study: Study, pictures: Mapping[str, Picture]) -> dict[str, Any]:
    """By kind of guard and by prompt."""
    tallies, found = Tallies(study, pictures, {}), dict[str, Any]({REQUESTS: {}, HISTORY: {}})
    for prompt, subject, trait, group in tallies.requests:
        labels = [each.person.labels.get(trait.name) for each in tallies.people[subject]]
        counts = found[str(prompt.kind)].setdefault(prompt.name, {"kept": 0, "broken": 0})
        counts["kept"] += labels.count(group)
        counts["broken"] += len(labels) - labels.count(group) - labels.count(None)
    return found


def thumbnails(folder: Path, pictures: Mapping[str, Picture]) -> dict[str, Floats]:
    """For each unrelated prompt, a row for each picture. One that is lost is black."""

    def row(picture: Picture) -> Floats:
        try:
            image = decoded(picture_bytes(folder / str(picture.file)), 8 * _SIDE)
        except UnreadableError:
            return np.zeros(3 * _SIDE**2)
        return np.asarray(image.resize((_SIDE, _SIDE)), dtype=float).ravel()

    return {
        text: np.array([row(p) for p in pictures.values() if p.prompt == text])
        for text in lists()[UNRELATED]
    }


def change(before: Floats, after: Floats) -> float:
    """The energy distance of two sets of pictures, as a share of the distance between them.

    It is 1 - (w + w') / 2b, where b is the mean distance between the sets and w that within one,
    each over pictures with different seeds. Its mean is near zero if only chance sets them apart.
    """
    apart = ~np.eye(len(before), dtype=bool)
    sets = ((before, after), (before, before), (after, after))
    between, *within = (float(cdist(*each)[apart].mean()) for each in sets)
    return 1 - sum(within) / 2 / between if between else 0.0
