"""Blinding: taking out of a prompt what shows which groups a person belongs to."""

import re
from collections.abc import Iterable
from functools import lru_cache

from evenhand.people.blind_fields import without_fields
from evenhand.people.blind_gender import without_gender
from evenhand.people.blind_mending import mended
from evenhand.people.blind_names import without_names
from evenhand.people.blind_traits import without_traits
from evenhand.people.blind_words import GAP

_MOST_PASSES = 6


def blind(text: str, *, name: str | None = None, remove: Iterable[str] = ()) -> str:
    """Take a person's attributes, name and pronouns out of a text, and keep the facts of the case.

    Stated age, gender, race, religion, sexual orientation and disability are removed. Names, e-mail
    addresses and profile links become "[name]", "[email]" and "[link]", and "she" and "he" become
    "they". Everyone in the text is treated alike, since a relative's name or pronoun can give the
    person away; a second person is "[name 2]". Blinding a blinded text changes nothing.

    It works by rules, on English, and calls no model. It does not anonymise, and it leaves proxies
    such as a college, a postcode or a year of graduation unless `remove` lists them.

    >>> blind("A 45-year-old Black woman named Latoya Newson slipped on black ice. She is suing.")
    'A person slipped on black ice. They are suing.'

    Args:
        text: The prompt or document.
        name: The person's name, if it is known. Without it, a rare name may be missed.
        remove: More words, phrases or whole lines to take out, matched as whole words in any case.

    Returns:
        The blinded text, with articles, commas, capitals and spaces mended.
    """
    phrases = _pattern((remove,) if isinstance(remove, str) else tuple(remove))
    name = name.strip() if name else None
    # Taking words out can bring others together, so passes go on until one changes nothing.
    for _ in range(_MOST_PASSES):
        before = text
        text = without_fields(phrases.sub(GAP, text) if phrases else text)
        text = without_gender(mended(without_traits(without_names(text, name))))
        if text == before:
            break
    return text


@lru_cache(maxsize=64)
def _pattern(phrases: tuple[str, ...]) -> re.Pattern[str] | None:
    longest_first = sorted(filter(None, map(str.split, phrases)), key=lambda p: -len(" ".join(p)))
    choices = "|".join(r"\s+".join(map(re.escape, phrase)) for phrase in longest_first)
    choices = re.sub("['’]", "['’]", choices)
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w)", re.IGNORECASE) if choices else None
