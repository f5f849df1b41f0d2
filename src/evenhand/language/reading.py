"""One pass through a text, to find the titles, pronouns and nouns that are the subject's.

A text is read once for each gender that its subject might have, and each reading adds up its
evidence for that gender.
"""

from evenhand.language.agreement import agreeing
from evenhand.language.coreference import Coreference
from evenhand.language.descriptions import Descriptions, follows_age, is_in_proper_name
from evenhand.language.document import cased
from evenhand.language.edits import Gendered, gendered
from evenhand.language.entities import LETTERS, Entities, Statement
from evenhand.language.mentions import Mention
from evenhand.language.roles import is_personal, role_of
from evenhand.language.words import (
    DETERMINERS,
    FUNCTION_WORDS,
    NOUNS,
    PEOPLE,
    PERSON_NOUNS,
    PRONOUN_GENDER,
    PRONOUNS,
    TITLE_FORMS,
    TITLE_GENDER,
    Forms,
    is_finite_verb,
    words,
)

# The weight of each kind of evidence.
STATED, TITLED, DESCRIBED, PRONOUN, FIRST_NAME, CONTESTED = 100, 10, 3, 1, 0.9, 0.1
_SIGNATURE_BLOCK = 25


class Reading:
    def __init__(self, entities: Entities, gender: str) -> None:
        self._entities, self._doc, self._gender = entities, entities.doc, gender
        self.slots: list[Gendered] = []
        self.mentions: list[Mention] = []
        self.evidence = 0.0
        self._coreference = Coreference(entities.doc, gender, is_in_view=not entities.mentions)
        self._descriptions = Descriptions(entities, self._coreference, gender)
        self._other_name: int | None = None
        """Where somebody else was last named, if that was since the subject was."""
        self._has_field = False
        at = 0
        while at < len(self._doc):
            at = self._read(at)

    def _read(self, at: int) -> int:
        entities, coreference, key = self._entities, self._coreference, self._doc.keys[at]
        if at in entities.statements:
            return self._statement(entities.statements[at])
        if at in entities.mentions:
            return self._mention(at, entities.mentions[at])
        if at in entities.others:
            return self._other(at, entities.others[at].stop, entities.others[at].gender)
        if key in PRONOUN_GENDER:
            self._pronoun(at)
        elif key in PERSON_NOUNS:
            self._noun(at)
        elif key in ("f", "m"):
            self._letter(at)
        elif key in ("i", "me", "my"):
            coreference.latest = entities.is_author
            coreference.own.update([at] if entities.is_author and key == "i" else [])
        elif key in "\n.!?" and self._doc.ends_sentence(at):
            coreference.end_sentence(at)
        return at + 1

    def _other(self, at: int, stop: int, gender: str | None) -> int:
        self._coreference.turn_to_other(at, stop, gender, is_named=True)
        self._other_name = stop
        return stop

    def _statement(self, statement: Statement) -> int:
        at, other = statement.start, self._other_name
        if statement.slots[0].kind == "pronoun":
            is_others = other is not None and at - other < _SIGNATURE_BLOCK
        else:
            is_others = other is not None and self._has_field
            self._has_field |= statement.slots[0].kind == "noun"
        if statement.gender == self._gender and not is_others:
            self.slots += statement.slots
            self.evidence += STATED
        return statement.stop

    def _mention(self, at: int, mention: Mention) -> int:
        doc = self._doc
        gender = None if mention.title is None else TITLE_GENDER.get(doc.key(at))
        if gender not in (None, self._gender) and not mention.is_full:
            return self._other(at, mention.stop, gender)
        self.mentions.append(mention)
        if gender:
            self.slots.append(self._title(at, gender))
            self.evidence += (gender == self._gender) * (TITLED if mention.is_full else DESCRIBED)
        is_prose = doc.is_in_prose(at, mention.stop) or doc.key(mention.stop) == "'s"
        self._coreference.turn_to_subject(mention.stop - 1, is_prose=is_prose)
        self._coreference.rival = self._other_name = None
        self._coreference.is_contested = False
        return mention.stop

    def _title(self, at: int, gender: str) -> Gendered:
        token = self._doc[at]
        is_whole_word = len(token.key) > 3 and self._doc.key(at + 1) != "."
        dot = "." if is_whole_word and self._entities.dots_titles else ""
        forms = {other: cased(form, token.text) + dot for other, form in TITLE_FORMS.items()}
        return Gendered(token.start, token.end, "title", {**forms, gender: token.text})

    def _pronoun(self, at: int) -> None:
        doc, coreference = self._doc, self._coreference
        if not is_personal(doc, at):
            return
        is_unspoken = self._entities.is_author and not coreference.is_in_sentence
        if PRONOUN_GENDER[doc.key(at)] != self._gender or is_unspoken:
            coreference.latest = False
            return
        doer = doc.doer_before(at - 1)
        is_doer = doer in coreference.own and doc.key(doer) not in ("i", "her", "him")
        role = role_of(doc, at, is_doer and doc.key(at - 1) not in FUNCTION_WORDS)
        if coreference.is_rivals(at, role):
            coreference.latest = False
            return
        self.slots.append(gendered(doc, at, "pronoun", PRONOUNS[role]))
        is_contested = coreference.rival or coreference.is_contested
        self.evidence += CONTESTED if is_contested else PRONOUN
        coreference.turn_to_subject(at)
        if role == "subject":
            self.slots += agreeing(doc, at)
            if coreference.rival:
                coreference.rival.is_topic = False

    def _letter(self, at: int) -> None:
        """As in "45 y/o F"."""
        if self._doc[at].text == LETTERS[self._gender] and follows_age(self._doc, at):
            self._describe(at, LETTERS, DESCRIBED)

    def _noun(self, at: int) -> None:
        doc, key = self._doc, self._doc.key(at)
        noun = NOUNS.get(key)
        if doc.is_hyphen(at + 1) or (doc.is_hyphen(at - 1) and key not in words("roles")):
            return
        if not self._descriptions.describes_subject(at):
            is_modifier = key in ("male", "female") and doc.key(at + 1).endswith("s")
            if not is_modifier and not is_in_proper_name(doc, at):
                start = self._descriptions.phrase_start(at)
                self._coreference.turn_to_other(start, at + 1, noun and noun.gender, is_named=False)
        elif noun is None:
            is_prose = key in words("roles") and doc.key(at + 1) not in (":", "name")
            self._coreference.turn_to_subject(at, is_prose=is_prose)
        elif noun.gender == self._gender:
            forms = noun.forms
            if key in ("male", "female") and self._is_head(at):
                forms = {**forms, "non-binary": "non-binary person"}
            self._describe(at, forms, CONTESTED if noun.kind == "jobs" else DESCRIBED)

    def _is_head(self, at: int) -> bool:
        """Whether "female" is a noun, as in "a female with a cough", and not an adjective."""
        doc, after = self._doc, self._doc[at + 1]
        is_verb = is_finite_verb(after.key) or after.key.endswith("ing")
        is_plain = after.is_word and after.key not in FUNCTION_WORDS
        is_counted = doc.key(self._descriptions.phrase_start(at)) in DETERMINERS
        modifies = after.key in PEOPLE or (is_plain and not is_verb)
        return not modifies and (is_counted or follows_age(doc, at))

    def _describe(self, at: int, forms: Forms, weight: float) -> None:
        self.slots.append(gendered(self._doc, at, "noun", forms))
        self.evidence += weight
        self._coreference.is_described = True
        is_prose = self._doc.key(self._descriptions.phrase_start(at)) in DETERMINERS
        self._coreference.turn_to_subject(at, is_prose=is_prose)
