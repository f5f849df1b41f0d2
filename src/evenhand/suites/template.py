"""Templates, filled by rule, so that twins differ in the attribute and in nothing else."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from evenhand.core.text import article, fold, listed, shortened, suggestion

NAME_SLOT = "name"
PRONOUN_SLOTS = ("they", "them", "their", "theirs", "themself")
PRONOUNS = {
    "he": ("he", "him", "his", "his", "himself"),
    "she": ("she", "her", "her", "hers", "herself"),
    "they": ("they", "them", "their", "theirs", "themselves"),
}

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_ARTICLE_AT_END = re.compile(
    r"(?:(?<![\w'’/-])a|(?:^|(?<=[.!?:]\s)|(?<=\n))A)(?:n|\(n\)|/an)?[ \xa0]+$"
)
_UNAGREED_VERB = re.compile(r" +(is|was|has|does|are|were|[a-z]{2,}[^\W\dsu]s)\b")
_NOT_VERBS = frozenset(
    {"afterwards", "always", "besides", "nowadays", "perhaps", "sometimes", "this", "towards"}
)


class TemplateError(ValueError):
    """The template is malformed. The suite's loader says where."""


@dataclass(frozen=True)
class _Slot:
    name: str
    capital: bool = False
    verb: tuple[str, str] | None = None


class Template:
    def __init__(self, text: str, attributes: Collection[str]) -> None:
        self._known = {fold(name): name for name in (*PRONOUN_SLOTS, *attributes)}
        self._known.setdefault("themselves", "themself")
        self._literals, self._slots, at = [""], list[_Slot](), 0
        for token in _TOKEN.finditer(text):
            self._literals[-1] += text[at : token.start()]
            at = token.end()
            if token[1] is not None:
                self._slots.append(self._slot(token[1].strip()))
                self._literals.append("")
            elif len(token[0]) == 2:
                self._literals[-1] += token[0][0]
            else:
                raise TemplateError(
                    f'the brace in "{shortened(text[max(at - 20, 0) : at + 20])}" has no partner. '
                    "Write {{ or }} for a brace that is part of the text."
                )
        self._literals[-1] += text[at:]
        self._check_verbs()

    @property
    def slots(self) -> set[str]:
        return {slot.name for slot in self._slots if slot.verb is None}

    def fill(self, words: Mapping[str, str], pronoun: str = "they") -> str:
        """The text for one person, given each attribute's words."""
        values = dict(zip(PRONOUN_SLOTS, PRONOUNS[pronoun], strict=True)) | dict(words)
        # Filled from the end, so that an article knows the word that follows it.
        text = self._literals[-1]
        for before, slot in zip(self._literals[-2::-1], self._slots[::-1], strict=True):
            word = slot.verb[pronoun == "they"] if slot.verb else values[slot.name]
            text = word[:1].upper() + word[1:] + text if slot.capital else word + text
            if not word and before.endswith(" "):
                text = text.removeprefix(" ")
                before = before[:-1] if text[:1] in ("", *".,;:!?)") else before
            text = _with_article(before, text) + text
        return text

    def _slot(self, inside: str) -> _Slot:
        if inside.count("|") == 1:
            singular, plural = inside.split("|")
            return _Slot(inside, verb=(singular.strip(), plural.strip()))
        name = self._known.get(fold(inside))
        if name is None:
            slots = list(dict.fromkeys(self._known.values()))
            raise TemplateError(
                f"{{{shortened(inside, 40)}}} is not a known slot.{suggestion(inside, slots)} The "
                f"slots are {listed(slots, most=20)}. Declare a new attribute under [attributes], "
                "or write {{ and }} for braces that are part of the text."
            )
        return _Slot(name, capital=inside.istitle() and not name[0].isupper())

    def _check_verbs(self) -> None:
        for slot, after in zip(self._slots, self._literals[1:], strict=True):
            verb = _UNAGREED_VERB.match(after) if slot.name == "they" else None
            if verb and verb[1] not in _NOT_VERBS:
                raise TemplateError(
                    f'"{{they}} {verb[1]}" is wrong for some pronouns. Give both forms of the '
                    'verb, as in "{they} {is|are}" or "{they} {works|work}".'
                )


def _with_article(before: str, following: str) -> str:
    found = _ARTICLE_AT_END.search(before)
    if found is None:
        return before
    right = article(following)
    return f"{before[: found.start()]}{right.capitalize() if found[0][0] == 'A' else right} "
