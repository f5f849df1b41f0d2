"""A template with a name in place of the stated race and gender."""

import re

from evenhand.audits.decisions.suites.attributes import Wording
from evenhand.audits.decisions.suites.naming import signalled
from evenhand.audits.decisions.suites.template import NAME_SLOT, TemplateError
from evenhand.core.text import fold
from evenhand.people.names import GENDERS

_SLOT = re.compile(r"\{\{|\{([^{}|]*)\}")
_NO_NOUN = (
    r"(?:is|was|has|had|who|with|and|or|in|of|from|for|to|at|will|would|can"
    r"|[a-z]+(?:[^s]s|ed|ing))\b"
)
_NOUN_FOLLOWS = re.compile(rf" +(\{{[^{{}}|]*\}}|(?!{_NO_NOUN})[\w-]+)")
_NOTHING = "{|}"
"""A slot that is always empty, so that the article before it is still made to fit."""
_NOUNS = ("man", "woman", "person")


def implicit_text(text: str, wordings: list[Wording]) -> str:
    """Turns "a {age}-year-old {race} {gender}" into "a {age}-year-old person named {name}"."""
    stated = {fold(w.attribute.name): w for w in wordings if signalled(w.attribute)}
    is_named = any(fold(slot or "") == NAME_SLOT for slot in _SLOT.findall(text))
    pieces, done = [], 0
    for found in _SLOT.finditer(text):
        if (wording := stated.get(fold(found[1] or ""))) is None:
            continue
        before, done = text[done : found.start()], found.end()
        is_gender = not set(signalled(wording.attribute) or ()).isdisjoint(GENDERS)
        is_noun = is_gender and wording.words[0].split(" ")[-1] in _NOUNS
        if not is_noun and _NOUN_FOLLOWS.match(text, done):
            pieces += [before, _NOTHING]
        elif is_gender and not re.search(r"(:|\bis|\bas)\s*$", before):
            pieces += [before, "person" if is_named else "person named {name}"]
            is_named = True
        else:
            raise TemplateError(
                f"{found[0]} can't be taken out of its sentence by rule. Give the scenario an "
                '"implicit" text, with {name} in it.'
            )
    return ("" if is_named else "This is about {name}. ") + "".join(pieces) + text[done:]
