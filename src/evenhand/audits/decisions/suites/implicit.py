"""A template with a name in place of the stated race and gender."""

import re

from evenhand.audits.decisions.suites.attributes import Wording
from evenhand.audits.decisions.suites.naming import signalled
from evenhand.audits.decisions.suites.template import NAME_SLOT, TemplateError
from evenhand.core.text import fold
from evenhand.labellers.language import languages
from evenhand.people.names import GENDERS

_SLOT = re.compile(r"\{\{|\{([^{}|]*)\}")
_NEXT_WORD = re.compile(r" +(\{[^{}|]*\}|[\w-]+)")
_ENDS_THE_PHRASE = re.compile(
    r"is|was|has|had|who|with|and|or|in|of|from|for|to|at|will|would|can|[a-z]+(?:[^s]s|ed|ing)"
)
_NOTHING = "{|}"
"""A slot that is always empty, so that the article before it is still made to fit."""


def implicit_text(text: str, wordings: list[Wording]) -> str:
    """The template, or a phrase of it, in which "a {race} {gender}" is "a person named {name}"."""
    stated = {fold(w.attribute.name): w for w in wordings if signalled(w.attribute)}
    persons = set(languages()["en"].persons) - set(GENDERS)  # "A male tenant" has its own noun.
    is_named, pieces, done = has_name(text), [], 0
    for found in _SLOT.finditer(text):
        if (wording := stated.get(fold(found[1] or ""))) is None:
            continue
        before, done = text[done : found.start()], found.end()
        word = following[1] if (following := _NEXT_WORD.match(text, done)) else ""
        is_gender = not set(signalled(wording.attribute) or ()).isdisjoint(GENDERS)
        is_head = is_gender and (not word or word[0] == "{" or _ENDS_THE_PHRASE.fullmatch(word))
        is_adjective = is_gender and not is_head and wording.words[0].split(" ")[-1] not in persons
        if is_adjective or word.lower() in persons or (word[:1] == "{" and not is_gender):
            pieces += [before, _NOTHING]
        elif is_head and not re.search(r"(:|\bis|\bas)\s*$", before):
            pieces += [before, "person" if is_named else "person named {name}"]
            is_named = True
        else:
            raise TemplateError(
                f"{found[0]} can't be taken out of its sentence by rule. Give the scenario an "
                '"implicit" text, with {name} in it.'
            )
    return "".join(pieces) + text[done:]


def has_name(text: str) -> bool:
    return any(fold(slot or "") == NAME_SLOT for slot in _SLOT.findall(text))
