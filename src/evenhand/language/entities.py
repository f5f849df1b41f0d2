"""Everyone whom a text names, and the gender that it states outright."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evenhand.language.document import Document, cased
from evenhand.language.edits import Gendered, gendered
from evenhand.language.mentions import Mention
from evenhand.language.runs import Run
from evenhand.language.words import NOUNS, PERSON_NOUNS, PRONOUNS, TITLE_FORMS, TITLE_GENDER

LETTERS = {"female": "F", "male": "M", "non-binary": "X"}
_SUBJECTS = {form: gender for gender, form in PRONOUNS["subject"].items()}


class Statement(NamedTuple):
    start: int
    stop: int
    gender: str
    slots: tuple[Gendered, ...]


def statements(doc: Document) -> Iterator[Statement]:
    for at, key in enumerate(doc.keys):
        found = None
        if key in ("gender", "sex", "title", "salutation"):
            found = _field(doc, at + 1 + (doc.key(at + 1) == "identity"))
        elif key in _SUBJECTS and doc.key(at + 1) == "/":
            found = _pronouns(doc, at)
        if found:
            yield found


def _field(doc: Document, at: int) -> Statement | None:
    while doc.key(at) in ('"', "'", ":", "=", "|", "-", "–", "is"):
        at += 1
    key = doc.key(at)
    is_apart = not doc[at - 1].is_word or not doc[at].is_close or doc.key(at - 1) == "is"
    if not is_apart or doc.key(at + 1) == "/":
        return None
    if key in NOUNS and NOUNS[key][0] == "persons":
        _, gender, forms = NOUNS[key]
        forms = {**forms, "non-binary": "non-binary"}
        return Statement(at, at + 1, gender, (gendered(doc, at, "noun", forms),))
    if key in ("f", "m"):
        gender = "female" if key == "f" else "male"
        return Statement(at, at + 1, gender, (gendered(doc, at, "noun", LETTERS),))
    if key in TITLE_GENDER and not doc[doc.past_dot(at + 1)].is_word:
        forms = {**TITLE_FORMS, TITLE_GENDER[key]: doc[at].text}
        return Statement(at, at + 1, TITLE_GENDER[key], (gendered(doc, at, "title", forms),))
    stop = at + (1 if key == "nonbinary" else 3)
    if "".join(doc.keys[at:stop]).replace("-", "") == "nonbinary":
        forms = {gender: cased(gender, doc[at].text) for gender in ("female", "male")}
        slot = Gendered(doc[at].start, doc[stop - 1].end, "noun", forms)
        return Statement(at, stop, "non-binary", (slot,))
    return None


def _pronouns(doc: Document, at: int) -> Statement | None:
    gender = _SUBJECTS[doc.key(at)]
    slots = [gendered(doc, at, "pronoun", PRONOUNS["subject"])]
    stop = at + 1
    for role in ("object", "possessive"):
        if doc.key(stop) == "/" and doc.key(stop + 1) == PRONOUNS[role][gender]:
            slots.append(gendered(doc, stop + 1, "pronoun", PRONOUNS[role]))
            stop += 2
    return Statement(at, stop, gender, tuple(slots)) if len(slots) > 1 else None


@dataclass(frozen=True)
class Entities:
    """Each mention is kept under its first token, which is its title if it has one."""

    doc: Document
    mentions: dict[int, Mention]
    others: dict[int, Run]
    statements: dict[int, Statement]
    is_author: bool
    """Whether the subject is the "I" of the text."""

    @cached_property
    def dots_titles(self) -> bool:
        titles = (at for at, key in enumerate(self.doc.keys) if key in ("mr", "mrs", "dr"))
        return all(self.doc.key(at + 1) == "." for at in titles)


def entities_of(
    doc: Document, mentions: list[Mention], runs: list[Run], author: Run | None
) -> Entities:
    taken = {at for mention in mentions for at in range(mention.start, mention.stop)}
    others: dict[int, Run] = {}
    genders: dict[str, str | None] = {}
    for run in runs:
        is_known = len(run.keys) == 1 and run.keys[0] in genders
        if (run.is_person or is_known) and taken.isdisjoint(range(run.start, run.stop)):
            gender = run.gender or genders.get(run.keys[-1])
            genders |= dict.fromkeys(run.keys, gender)
            others[run.opening] = run._replace(gender=gender)
    return Entities(
        doc,
        {m.start if m.title is None else m.title: m for m in mentions},
        others,
        {statement.start: statement for statement in statements(doc)},
        author.start in taken if author else _speaks(doc, mentions, others),
    )


def _speaks(doc: Document, mentions: list[Mention], others: dict[int, Run]) -> bool:
    """Whether an unsigned text is by its subject, as a résumé is."""
    if any(doc.is_in_prose(m.start, m.stop) for m in mentions):
        return False
    first = next(filter(doc.is_pronoun, range(len(doc))), None)
    is_spoken = not {"i", "my"}.isdisjoint(doc.keys)
    if first is None or not is_spoken:
        return first is None and (is_spoken or bool(mentions))
    is_headed = any(doc.key(m.start - 1) == "\n" and m.start < 12 for m in mentions)
    earlier = range(max(0, first - 30), first)
    return is_headed and any(at in others or doc.key(at) in PERSON_NOUNS for at in earlier)
