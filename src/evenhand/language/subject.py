"""The person whom a text is about, and the edits that make them someone else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from evenhand.core.errors import InputError
from evenhand.core.text import article, listed
from evenhand.language.addresses import address_slots
from evenhand.language.document import Document, cased
from evenhand.language.edits import Edit, Gendered, Named, spellings
from evenhand.language.entities import entities_of
from evenhand.language.finding import Finder
from evenhand.language.mentions import Mentions, spaced_slots
from evenhand.language.names import GENDERS, Name
from evenhand.language.parts import Parts, parts_of
from evenhand.language.reading import FIRST_NAME, TITLED, Reading
from evenhand.language.tokens import plain
from evenhand.language.words import TITLE_FORMS

_ARTICLE = re.compile(r"(?<![\w.'’-])(an?|An|AN|(?:^|(?<=[.!?:] )|(?<=\n))A)\s{1,2}[*\"“]{0,2}$")


@dataclass(frozen=True)
class Subject:
    name: str | None
    gender: str | None
    _text: str = field(repr=False)
    _named: tuple[Named, ...] = field(repr=False)
    _gendered: tuple[Gendered, ...] = field(repr=False)

    def edits(self, *, name: Name | None = None, gender: str | None = None) -> tuple[Edit, ...]:
        """What gives the subject this name and gender, in order. None keeps what the text has."""
        if gender is not None and gender not in TITLE_FORMS:
            raise InputError(f'"{gender}" has no pronouns here. Use {listed(TITLE_FORMS, "or")}.')
        edits = [
            Edit(slot.start, slot.end, slot.forms[gender], slot.kind)
            for slot in self._gendered
            if gender in slot.forms and gender != self.gender
        ]
        if name is not None:
            written = spellings(name)
            bare = {key: _for_address(text) for key, text in written.items()}
            for slot in self._named:
                text = slot.pattern.format_map(written if slot.kind == "name" else bare)
                edits.append(Edit(slot.start, slot.end, text, slot.kind))
        changes = (edit for edit in edits if edit.text != self._text[edit.start : edit.end])
        return tuple(self._with_articles(sorted(changes, key=lambda edit: edit.start)))

    def _with_articles(self, edits: list[Edit]) -> Iterator[Edit]:
        done = 0
        for edit in edits:
            if edit.start < done:
                continue
            found = _ARTICLE.search(self._text, max(done, edit.start - 6), edit.start)
            if found and edit.kind in ("name", "noun") and len(edit.text.rstrip(".")) > 1:
                fitting = article(edit.text.lower())
                if fitting != found[1].lower():
                    yield Edit(*found.span(1), cased(fitting, found[1]), "article")
            yield edit
            done = edit.end


def find_subject(text: str, name: str | None = None, *, only: bool = False) -> Subject:
    """`name` is the person's name if it is known. If not, it is looked for and may stay None.

    It is also looked for if `name` is no name or is not in the text, unless `only` is set.
    """
    doc = Document(text)
    finder = Finder(doc)
    given = (name or "").strip()
    name = (finder.fuller if only else finder.settled)(given) if given else finder.name()
    parts = parts_of(name or "")
    mentions = list(Mentions(doc, parts))
    entities = entities_of(doc, mentions, finder.runs, finder.author)
    readings = {gender: Reading(entities, gender) for gender in TITLE_FORMS}
    gender = _likeliest(readings, parts)
    reading = readings[gender or "non-binary"]
    named = [slot for mention in reading.mentions for slot in mention.slots]
    named += (*address_slots(doc, parts), *spaced_slots(doc, parts))
    shown = gender if gender in GENDERS else None
    return Subject(name, shown, text, tuple(named), tuple(reading.slots))


def _likeliest(readings: dict[str, Reading], parts: Parts) -> str | None:
    evidence = {
        gender: reading.evidence
        + FIRST_NAME * (gender == parts.usual_gender)
        + TITLED * (gender == parts.title_gender)
        for gender, reading in readings.items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] else None


def _for_address(text: str) -> str:
    """As an e-mail address spells a name: "O'Brien" is "OBrien" and "José" is "Jose"."""
    if text.isascii() and text.isalpha():
        return text
    return "".join(cased(plain(c), c) for c in text if c.isalpha() or c == "-")
