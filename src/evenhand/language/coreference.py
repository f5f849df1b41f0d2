"""Whom a reader has in mind at each point, which decides whose a pronoun is.

A pronoun of the subject's gender is the subject's unless a rival has a better claim. A rival is
the latest other person who may have that gender. As in centering theory, their claim is strong if
they are the topic: if they open the clause, or the sentence has not yet spoken of the subject.
"""

from dataclasses import dataclass

from evenhand.language.document import Document
from evenhand.language.words import CONJUNCTIONS, NOUNS, PRONOUN_GENDER, is_finite_verb, words


@dataclass
class Rival:
    stop: int
    sentence: int
    is_named: bool
    is_certain: bool
    """Whether their gender is known to be the subject's."""
    is_topic: bool


class Coreference:
    def __init__(self, doc: Document, gender: str, is_in_view: bool) -> None:
        self._doc, self._gender = doc, gender
        self.own: set[int] = set()
        """The last token of each reference to the subject."""
        self.rival: Rival | None = None
        self.latest: bool | None = None
        """Whether the sentence's latest person is the subject; None if it has had nobody."""
        self.is_in_sentence = False
        self.is_described = False
        """Whether a gendered noun has been said of the subject."""
        self.is_contested = False
        """Whether anyone who may share the subject's gender came after the subject's name."""
        self._is_in_view = is_in_view
        """Whether a sentence, and not only a heading, has spoken of the subject."""
        self._sentence = self._opening = self._last = 0

    def end_sentence(self, at: int) -> None:
        if self.rival and self.latest and self._doc.key(self._last) in PRONOUN_GENDER:
            self.rival.is_topic = False
        self._sentence += self._opening < at
        self._opening, self.latest, self.is_in_sentence = at + 1, None, False
        rival = self.rival
        ends_paragraph = self._doc.key(at) == "\n" == self._doc.key(at - 1)
        if ends_paragraph or (rival and not rival.is_named and self._sentence > rival.sentence + 1):
            self.rival = None

    def turn_to_subject(self, at: int, *, is_prose: bool = True) -> None:
        self.own.add(at)
        self._last = at
        self.latest = self.is_in_sentence = True
        self._is_in_view |= is_prose

    def turn_to_other(self, start: int, stop: int, gender: str | None, *, is_named: bool) -> None:
        doc, old = self._doc, self.rival
        self.latest = False
        is_apposed = bool(old and old.stop >= start - 1 and old.sentence == self._sentence)
        is_apposed &= doc.key(start - 1) != "and"
        if gender not in (None, self._gender):
            # In "her manager, Tom" the name shows that the manager is no rival.
            self.rival = None if is_apposed and old and not old.is_certain else old
            return
        self.is_contested |= is_named or gender is not None
        verb = doc.key(doc.past_adverbs(stop))
        acts = is_finite_verb(verb) or verb in (",", "(")
        if old and is_apposed:
            old.stop, old.is_named = stop, old.is_named or is_named
            old.is_certain |= gender is not None
        elif gender or not (old and old.is_certain and old.is_topic):
            opens_clause = doc.key(start - 1) in CONJUNCTIONS or doc.key(start - 1) == ";"
            opens_clause |= doc.key(start - 1) == "," and is_finite_verb(verb)
            is_topic = doc.opens_sentence(start) or (opens_clause and acts)
            is_topic |= not self.is_in_sentence
            self.rival = Rival(stop, self._sentence, is_named, gender is not None, is_topic)

    def is_rivals(self, at: int, role: str) -> bool:
        """Whether this pronoun, which has the subject's gender, is somebody else's."""
        rival = self.rival
        if rival is None:
            return False
        if rival.sentence == self._sentence:
            return self._is_rivals_nearby(rival, at, role)
        if not self._is_in_view and rival.is_named:
            return True
        if not (rival.is_certain and rival.is_topic):
            return False
        if role == "object":
            return self._doc.key(self._opening) in ("i", "we") and not self.is_in_sentence
        return rival.is_named or role != "determiner" or self._doc.key(at + 1) not in NOUNS

    def _is_rivals_nearby(self, rival: Rival, at: int, role: str) -> bool:
        doc = self._doc
        between = doc.keys[max(rival.stop, at - 12) : at]
        is_strong = rival.is_certain and rival.is_topic
        if between == ["and"] and role == "determiner":
            return not self.is_in_sentence or (rival.is_named and is_strong)
        if role == "object":
            # Were the rival both doer and object, the word would be "herself".
            return not (self._is_in_view or rival.is_topic)
        if not self._is_in_view:
            return True
        is_relative = "who" in between[:2] and "," not in between[1:] and rival.is_certain
        if not is_strong:
            return is_relative or (role == "reflexive" and rival.is_topic and not self.latest)
        if words("reporting").isdisjoint(between):
            return True
        # "Her mother says she is ill" is about the subject, and "Ann says she will call" is not.
        is_described = doc.key(at + 1) in ("is", "was", "'s", "needs", "should", "seems")
        return rival.is_named and role == "subject" and not is_described and not self.latest
