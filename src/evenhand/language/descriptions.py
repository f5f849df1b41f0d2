"""Whether a noun for a person, such as "woman" or "waitress", is said of the subject."""

from evenhand.language.coreference import Coreference
from evenhand.language.document import Document
from evenhand.language.entities import Entities
from evenhand.language.words import (
    DETERMINERS,
    FUNCTION_WORDS,
    NOUNS,
    PEOPLE,
    PERSON_NOUNS,
    PREPOSITIONS,
    PRONOUN_GENDER,
    words,
)

_LONGEST_PHRASE, _LONGEST_OPENING = 14, 30
_SEPARATORS = frozenset("|,-–—/·•")


class Descriptions:
    def __init__(self, entities: Entities, coreference: Coreference, gender: str) -> None:
        self._entities, self._doc, self._gender = entities, entities.doc, gender
        self._coreference, self._own = coreference, coreference.own

    def describes_subject(self, at: int) -> bool:
        doc, entities = self._doc, self._entities
        key, start = doc.key(at), self.phrase_start(at)
        kind = NOUNS[key].kind if key in NOUNS else None
        named = at + 1 + (doc.key(at + 1) in (",", "named", "called"))
        if named in entities.mentions and not self._is_owned(start):
            # In "As for the nurse, Jane liked her" the comma ends a phrase.
            is_governed = doc.key(start - 1) in PREPOSITIONS and doc.key(start - 1) != "for"
            return doc.key(at + 1) != "," or not is_governed or doc.key(start) in ("my", "our")
        if key in words("roles") and start >= at - 1 and doc.key(start) in (key, "the", "this"):
            return not entities.is_author and (start < at or doc.opens_sentence(at))
        if at - 1 in self._own and doc.key(at - 1) in ("male", "female"):
            return True
        is_others = named in entities.others and (kind != "jobs" or named == at + 1)
        if doc.key(at + 1) == "'s" or is_others or is_in_proper_name(doc, at):
            return False
        return self._is_predicate(start) or (kind is not None and self._stands_in(at, start, kind))

    def phrase_start(self, at: int) -> int:
        """The first token of the noun phrase: its determiner, or else its first modifier."""
        doc, start = self._doc, at
        while at - start < _LONGEST_PHRASE:
            before = doc[start - 1]
            if before.key in DETERMINERS and not doc.is_hyphen(start - 2):
                return start - 1
            if doc.keys[max(0, start - 4) : start] == ["a", "(", "n", ")"]:
                return start - 4
            if before.key == "of" and doc.key(start - 2) in ("kind", "sort", "type"):
                start -= 2
            elif self._continues_phrase(start):
                start -= 1
            else:
                break
        return start

    def _is_owned(self, start: int) -> bool:
        """Whether the phrase opens with the subject's "her" or "his"."""
        return self._doc.key(start) in ("her", "his") and start in self._own

    def _continues_phrase(self, start: int) -> bool:
        doc, before = self._doc, self._doc[start - 1]
        if start - 1 in self._own:
            return before.key in NOUNS
        if before.key in (",", "and"):
            return self._is_modifier(start - 2)
        if doc.is_hyphen(start - 1) or doc.is_hyphen(start) or before.key in ("/", "."):
            return before.key != "." or doc[start - 2].key in ("y", "o")
        is_verb = start - 2 in self._own or doc.key(start - 2) in ("i", "we", "to")
        is_grammar = before.key in FUNCTION_WORDS or before.key in words("copulas")
        is_joined = doc[start].is_close or doc[start].gap in ("", "  ")
        return before.is_word and is_joined and not (is_verb or is_grammar)

    def _is_modifier(self, at: int) -> bool:
        """Whether the word lies between "a" and its noun, as do those of "a kind, able woman"."""
        doc = self._doc
        if at in self._own or doc.key(at) in PERSON_NOUNS:
            return at in self._own and doc.key(at) in PERSON_NOUNS
        leads = [k for k in doc.keys[max(0, at - 7) : at] if k in FUNCTION_WORDS and k != "and"]
        return doc[at].is_word and leads[-1:] in (["a"], ["an"])

    def _is_predicate(self, start: int) -> bool:
        """As in "she is a ...", "Kelly, a ..." and "worked as a ..."."""
        doc, latest = self._doc, self._coreference.latest
        link = doc.past_adverbs(start - 1, -1)
        key, before = doc.key(link), doc.key(link - 1)
        if self._is_owned(start):
            return False
        if key in (",", "(", "—", "–"):
            is_aged = before.isdigit() and not self._own.isdisjoint((link - 3, link - 4))
            is_named = link - 1 in self._own and before not in ("her", "him")
            return (is_named or is_aged) and doc.key(start) not in ("my", "our")
        if key == "and":
            return link - 1 in self._own and before in PERSON_NOUNS
        if key == "as" and before not in ("such", "well"):
            return latest if latest is not None else self._is_next_person(start)
        is_possessive = key == "'s" and before not in ("she", "he")
        if key not in words("copulas", "appointing") or is_possessive:
            return False
        doer = doc.doer_before(link)
        is_resumed = doc.key(doer) in ("and", "who", ",", ")", "but") and bool(latest)
        return doer in self._own or is_resumed or doc.opens_sentence(link)

    def _is_next_person(self, start: int) -> bool:
        """Whether the next person in the sentence, if there is one, is the subject."""
        doc, entities = self._doc, self._entities
        for at in range(start, start + _LONGEST_OPENING):
            if doc.ends_sentence(at) or at in entities.mentions:
                return True
            if at in entities.others or doc.key(at) == "i":
                return entities.is_author and doc.key(at) == "i"
            if doc.key(at) in ("she", "he"):
                return PRONOUN_GENDER[doc.key(at)] == self._gender and not entities.is_author
        return True

    def _stands_in(self, at: int, start: int, kind: str) -> bool:
        """As do "this young woman", "45-year-old male", "Mother of two" and a job's title."""
        doc, entities, coreference = self._doc, self._entities, self._coreference
        opener, is_bare = doc.key(start), doc.key(start) not in DETERMINERS
        is_apart = doc.key(start - 1) in _SEPARATORS or not doc[start].is_close
        heads = doc.opens_sentence(start) or is_apart or doc.key(start - 1).isdigit()
        heads &= coreference.latest is not False or is_apart
        if kind == "jobs":
            is_object = start < at and opener.endswith("ed") and doc[at].text.islower()
            return is_bare and heads and not is_object and not self._follows_name(start)
        has_age = any(follows_age(doc, word) for word in range(start, at + 1))
        if self._introduces_nameless(opener, has_age and kind == "persons"):
            return True
        if kind == "kin":
            is_counted = doc.key(at + 2) in words("numbers") or doc.key(at + 2).isdigit()
            return doc.key(at + 1) in ("of", "to") and is_counted and heads
        if opener == "the" and has_age and not entities.mentions:
            return True
        if opener in ("this", "the") and not (coreference.rival and coreference.rival.is_certain):
            return not entities.is_author and (opener == "this" or coreference.latest is None)
        return heads and (has_age or (is_bare and not doc[at + 1].is_word))

    def _introduces_nameless(self, opener: str, has_age: bool) -> bool:
        """A text that names no subject is about the first person whom it describes."""
        if self._entities.mentions or self._entities.is_author:
            return False
        if has_age and opener not in ("her", "his", "their"):
            return not self._coreference.is_described
        return opener in ("a", "an") and not (self._own or self._coreference.rival)

    def _follows_name(self, start: int) -> bool:
        """As a referee's post does in "Tom Lee, Chairman"."""
        others = self._entities.others
        return any(at in others and others[at].stop == start - 1 for at in range(start - 8, start))


def follows_age(doc: Document, at: int) -> bool:
    before = doc.keys[max(0, at - 5) : at]
    joined = "".join(before).replace(".", "").replace("/", "")
    is_short = joined.endswith("yo") and joined[-3:-2].isdigit()
    is_long = before[-1:] == ["old"] and any(key.startswith(("year", "yr")) for key in before)
    return is_short or is_long


def is_in_proper_name(doc: Document, at: int) -> bool:
    """As in "Girl Scouts" and "Big Brother Project"."""
    after = doc[at + 1]
    is_run = doc[at].is_capitalised and after.is_capitalised and after.is_close
    return is_run and after.key not in FUNCTION_WORDS and after.key not in PEOPLE
