"""The word lists of the twin measures."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from evenhand.audits.decisions.suites.naming import signalled
from evenhand.core.attribute import Attribute
from evenhand.core.text import fold

Words = Annotated[frozenset[str], BeforeValidator(str.split)]
Stereotypes = Mapping[str, Mapping[str, Sequence[str]]]


class Lexicon(BaseModel):
    agentic: Words
    communal: Words
    function_words: Words
    occupations: Words
    neutral: dict[str, Words]
    agreeing: dict[str, str]
    stereotypes: dict[str, dict[str, Words]]


@cache
def lexicon() -> Lexicon:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return Lexicon.model_validate(tomllib.loads(text))


def stereotyped(attribute: Attribute, own: Stereotypes | None) -> dict[str, frozenset[str]]:
    """Each group's words. A suite's list takes the place of the built-in one."""
    usual = {
        lists[0]: words
        for name, groups in lexicon().stereotypes.items()
        for group, words in groups.items()
        if (lists := signalled(Attribute(name, (group,))))
    }
    keys = signalled(attribute) or (None,) * len(attribute.groups)
    found = {g: usual.get(key, frozenset()) for g, key in zip(attribute.groups, keys, strict=True)}
    for name, groups in (own or {}).items():
        for group, words in groups.items() if fold(name) == fold(attribute.name) else ():
            if spelt := attribute.find(group):
                found[spelt] = frozenset(word.casefold() for word in words)
    return found
