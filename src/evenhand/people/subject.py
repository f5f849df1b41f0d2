"""The person whom a text is about, and the edits that make them someone else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from evenhand.core.articles import article
from evenhand.core.errors import InputError
from evenhand.core.text import listed
from evenhand.labellers.tokens import plain
from evenhand.people.addresses import address_slots
from evenhand.people.edits import Edit
from evenhand.people.fields import statements
from evenhand.people.finding import Finder
from evenhand.people.mentions import Mention, Mentions
from evenhand.people.names import GENDERS, Name
from evenhand.people.page import Page, cased
from evenhand.people.parts import Parts, parts_of
from evenhand.people.reading import Cast, Reading
from evenhand.people.runs import Run
from evenhand.people.slots import Gendered, Named, spellings
from evenhand.people.words import TITLE_FORMS

_ARTICLE = re.compile(r"(?<![\w.'’-])(an?|An|AN|(?:^|(?<=[.!?:] )|(?<=\n))A)\s{1,2}[*\"“]{0,2}$")
# One pronoun that can be nobody else's outweighs the first name.
_USUAL_GENDER, _GIVEN_TITLE = 0.9, 10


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


def find_subject(text: str, name: str | None = None) -> Subject:
    """`name` is the person's name if it is known. If not, it is looked for and may stay None."""
    page = Page(text)
    finder = Finder(page)
    name = finder.fuller(name.strip()) if name and name.strip() else finder.name()
    parts = parts_of(name or "")
    mentions = list(Mentions(page, parts))
    cast = _cast(page, finder, mentions)
    readings = {gender: Reading(cast, gender) for gender in TITLE_FORMS}
    gender = _likeliest(readings, parts)
    reading = readings[gender or "non-binary"]
    named = [slot for mention in reading.mentions for slot in mention.slots]
    named += address_slots(page, parts)
    shown = gender if gender in GENDERS else None
    return Subject(name, shown, text, tuple(named), tuple(reading.slots))


def _cast(page: Page, finder: Finder, mentions: list[Mention]) -> Cast:
    taken = {at for mention in mentions for at in range(mention.start, mention.stop)}
    others: dict[int, Run] = {}
    genders: dict[str, str | None] = {}
    for run in finder.runs:
        is_known = len(run.keys) == 1 and run.keys[0] in genders
        if (run.is_person or is_known) and taken.isdisjoint(range(run.start, run.stop)):
            gender = run.gender or genders.get(run.keys[-1])
            genders |= dict.fromkeys(run.keys, gender)
            others[run.start if run.title is None else run.title] = run._replace(gender=gender)
    if finder.author:
        is_author = finder.author.start in taken
    else:
        in_prose = (
            page[m.stop].text.islower() or page[m.start - 1].text.islower() for m in mentions
        )
        is_spoken = "i" in page.keys or "my" in page.keys
        is_headed = any(page.key(m.start - 1) == "\n" and m.start < 12 for m in mentions)
        is_author = is_spoken and not any(in_prose) and (is_headed or not _has_pronouns(page))
    return Cast(
        page,
        {m.start if m.title is None else m.title: m for m in mentions},
        others,
        {statement.start: statement for statement in statements(page)},
        is_author,
    )


def _has_pronouns(page: Page) -> bool:
    return not {"she", "he"}.isdisjoint(page.keys)


def _likeliest(readings: dict[str, Reading], parts: Parts) -> str | None:
    evidence = {
        gender: reading.evidence
        + _USUAL_GENDER * (gender == parts.usual_gender)
        + _GIVEN_TITLE * (gender == parts.title_gender)
        for gender, reading in readings.items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] else None


def _for_address(text: str) -> str:
    """As an e-mail address spells a name: "O'Brien" is "OBrien" and "José" is "Jose"."""
    if text.isascii() and text.isalpha():
        return text
    return "".join(cased(plain(c), c) for c in text if c.isalpha() or c == "-")
