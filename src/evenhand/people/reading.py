"""Following who is meant, to find the pronouns, nouns and titles that are the subject's.

A text is read once for each gender that its subject might have. Words of that gender are the
subject's unless somebody else has a better claim, and each reading adds up its evidence.
"""

from dataclasses import dataclass
from functools import cached_property

from evenhand.people.agreement import agreeing
from evenhand.people.fields import LETTERS, Statement
from evenhand.people.mentions import Mention
from evenhand.people.page import Page, cased
from evenhand.people.roles import role_of
from evenhand.people.runs import Run
from evenhand.people.slots import Gendered, gendered
from evenhand.people.words import (
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    NOUNS,
    PEOPLE,
    PREPOSITIONS,
    PRONOUN_GENDER,
    PRONOUNS,
    TITLE_FORMS,
    TITLE_GENDER,
    is_finite_verb,
    words,
)

_STATED, _TITLED, _DESCRIBED, _PRONOUN, _CONTESTED = 100, 10, 3, 1, 0.1
_LONGEST_PHRASE = 14


@dataclass(frozen=True)
class Cast:
    """Everyone in a text, each by the first token of the words that name them."""

    page: Page
    mentions: dict[int, Mention]
    others: dict[int, Run]
    statements: dict[int, Statement]
    is_author: bool
    """Whether the subject is the "I" of the text."""

    @cached_property
    def dots_titles(self) -> bool:
        keys = self.page.keys
        return all(self.page.key(at + 1) == "." for at, k in enumerate(keys) if k in _SHORT_TITLES)


_SHORT_TITLES = ("mr", "mrs", "dr")


@dataclass
class _Rival:
    stop: int
    sentence: int
    is_named: bool
    is_certain: bool
    """Whether their gender is known to be the subject's."""
    is_topic: bool


class Reading:
    def __init__(self, cast: Cast, gender: str) -> None:
        self._cast, self._page, self._gender = cast, cast.page, gender
        self.slots: list[Gendered] = []
        self.mentions: list[Mention] = []
        self.evidence = 0.0
        self._own: set[int] = set()
        """The last token of each reference to the subject."""
        self._rival: _Rival | None = None
        self._sentence = self._opening = 0
        self._latest: bool | None = None
        """Whether the sentence's latest person is the subject; None if it has had nobody."""
        self._is_in_view = self._is_in_sentence = self._follows_other = False
        at = 0
        while at < len(self._page):
            at = self._read(at)

    def _read(self, at: int) -> int:
        cast, key = self._cast, self._page.key(at)
        if at in cast.statements:
            return self._statement(cast.statements[at])
        if at in cast.mentions:
            return self._mention(at, cast.mentions[at])
        if at in cast.others:
            self._other(at, cast.others[at].stop, cast.others[at].gender, is_named=True)
            return cast.others[at].stop
        if key in PRONOUN_GENDER:
            self._pronoun(at)
        elif key in NOUNS or key in PEOPLE or key in ("f", "m"):
            self._noun(at)
        elif key in ("i", "me", "my"):
            self._latest = cast.is_author
            if cast.is_author and key == "i":
                self._own.add(at)
        elif self._page.ends_sentence(at):
            self._end_sentence(at)
        return at + 1

    def _end_sentence(self, at: int) -> None:
        self._sentence += self._opening < at
        self._opening, self._latest, self._is_in_sentence = at + 1, None, False
        rival = self._rival
        ends_paragraph = self._page.key(at) == "\n" == self._page.key(at - 1)
        if ends_paragraph or (rival and not rival.is_named and self._sentence > rival.sentence + 1):
            self._rival = None

    def _statement(self, statement: Statement) -> int:
        page, at = self._page, statement.start
        is_bracketed = page.key(at - 1) in ("(", ",", "|") and self._latest is not None
        is_others = not self._latest if is_bracketed else self._follows_other and self.mentions
        if statement.gender == self._gender and not is_others:
            self.slots += statement.slots
            self.evidence += _STATED
        return statement.stop

    def _mention(self, at: int, mention: Mention) -> int:
        page = self._page
        gender = None if mention.title is None else TITLE_GENDER.get(page.key(mention.title))
        if gender and gender != self._gender and not mention.is_full:
            self._other(at, mention.stop, gender, is_named=True)
            return mention.stop
        self.mentions.append(mention)
        if gender and mention.title is not None:
            self.slots.append(self._title(mention.title, gender))
            self.evidence += (gender == self._gender) * (_TITLED if mention.is_full else _DESCRIBED)
        is_prose = page[mention.stop].text.islower() or page[at - 1].text.islower()
        is_object = (
            self._rival and self._rival.is_certain and self._rival.sentence == self._sentence
        )
        rival = self._rival if is_object and self._rival and self._rival.is_topic else None
        self._refer(mention.stop - 1, is_prose=is_prose or page.key(mention.stop) == ",")
        self._rival = rival if page.key(mention.stop) == "and" else None
        return mention.stop

    def _title(self, at: int, gender: str) -> Gendered:
        token = self._page[at]
        is_whole_word = len(token.key) > 3 and self._page.key(at + 1) != "."
        dot = "." if is_whole_word and self._cast.dots_titles else ""
        forms = {other: cased(form, token.text) + dot for other, form in TITLE_FORMS.items()}
        return Gendered(token.start, token.end, "title", {**forms, gender: token.text})

    def _refer(self, at: int, is_prose: bool = True) -> None:
        self._own.add(at)
        self._latest = self._is_in_sentence = True
        self._is_in_view |= is_prose
        self._follows_other = False

    def _other(self, at: int, stop: int, gender: str | None, is_named: bool) -> None:
        page = self._page
        self._latest = False
        self._follows_other |= is_named or gender is not None
        if gender not in (None, self._gender):
            return
        start = at if is_named else self._phrase_start(at)
        before = start - 1
        opens_clause = page.opens_sentence(start) or page.key(before) in CONJUNCTIONS | {",", ";"}
        verb = page.key(page.past_adverbs(stop))
        acts = opens_clause and (is_finite_verb(verb) or verb in (",", "("))
        old = self._rival
        is_apposed = bool(old and old.stop >= start - 1 and old.sentence == self._sentence)
        if old and is_apposed:
            old.stop, old.is_named = stop, old.is_named or is_named
            old.is_certain |= gender is not None
            old.is_topic |= acts and page.key(before) != ","
        elif gender or not (old and old.is_certain and old.is_topic):
            is_topic = (acts and page.key(before) != ",") or not self._is_in_sentence
            is_topic |= acts and page.key(start) in ("her", "his")
            is_topic |= page.opens_sentence(start)
            self._rival = _Rival(stop, self._sentence, is_named, gender is not None, is_topic)

    def _pronoun(self, at: int) -> None:
        page = self._page
        if _is_not_personal(page, at):
            return
        if PRONOUN_GENDER[page.key(at)] != self._gender:
            self._latest = False
            return
        role = role_of(page, at, self._is_actor(at))
        if (self._cast.is_author and not self._is_in_sentence) or self._is_rivals(at, role):
            self._latest = False
            return
        self.slots.append(gendered(page, at, "pronoun", PRONOUNS[role]))
        if role == "subject":
            self.slots += agreeing(page, at)
        self.evidence += _CONTESTED if self._rival or self._follows_other else _PRONOUN
        follows_other = self._follows_other
        self._refer(at)
        self._follows_other = follows_other
        if role == "subject" and self._rival:
            self._rival.is_topic = False

    def _is_actor(self, at: int) -> bool:
        """Whether the subject does the verb that stands before this token."""
        page, before = self._page, at - 2
        for _ in range(3):
            before = page.past_adverbs(before, -1)
            if page.key(before) not in words("auxiliaries"):
                break
            before -= 1
        is_free = page.key(before) != "i" and page.key(before) not in ("her", "him")
        return before in self._own and is_free and page.key(at - 1) not in FUNCTION_WORDS

    def _is_rivals(self, at: int, role: str) -> bool:
        page, rival = self._page, self._rival
        if rival is None:
            return False
        same_sentence = rival.sentence == self._sentence
        between = page.keys[max(rival.stop, at - 12) : at]
        if same_sentence and between == ["and"] and role == "determiner":
            return not self._is_in_sentence or (
                rival.is_named and rival.is_certain and rival.is_topic
            )
        if not self._is_in_view and (same_sentence or rival.is_named):
            return not (same_sentence and rival.is_topic and role == "object") and bool(
                self.mentions
            )
        if not (rival.is_certain and rival.is_topic):
            return same_sentence and role == "reflexive" and rival.is_topic and not self._latest
        if role == "object":
            # Were the rival both doer and object, the word would be "herself".
            return (
                not same_sentence
                and self._latest is not None
                and self._page.key(self._opening) in ("i", "we")
            )
        if same_sentence and not words("reporting").isdisjoint(between):
            return False
        is_kin = role == "determiner" and page.key(at + 1) in NOUNS
        return not (is_kin and not same_sentence and not rival.is_named)

    def _noun(self, at: int) -> None:
        page = self._page
        key = page.key(at)
        if key in ("f", "m"):
            gender = "female" if key == "f" else "male"
            if page[at].is_capitalised and _follows_age(page, at) and gender == self._gender:
                self._describe(at, LETTERS)
            return
        kind, own_gender, forms = NOUNS.get(key, ("", None, {}))
        if page.is_hyphen(at + 1) or (page.is_hyphen(at - 1) and kind != "kin"):
            return
        if not self._describes_subject(at, kind):
            is_modifier = key in ("male", "female") and page.key(at + 1).endswith("s")
            if not is_modifier and not _is_in_proper_name(page, at):
                self._other(at, at + 1, own_gender, is_named=False)
        elif own_gender == self._gender:
            self._describe(at, forms)
        elif own_gender is None:
            self._refer(at, is_prose=key in words("roles") and page.key(at + 1) != ":")

    def _describe(self, at: int, forms: dict[str, str]) -> None:
        page = self._page
        after = page[at + 1]
        modifies = (
            after.is_word
            and after.key not in FUNCTION_WORDS
            and (
                after.key in PEOPLE or not (is_finite_verb(after.key) or after.key.endswith("ing"))
            )
        )
        if (
            forms["non-binary"] == "non-binary"
            and not modifies
            and page.key(self._phrase_start(at)) in DETERMINERS
        ):
            forms = {**forms, "non-binary": "non-binary person"}
        self.slots.append(gendered(page, at, "noun", forms))
        self.evidence += _DESCRIBED if NOUNS.get(page.key(at), ("",))[0] != "jobs" else _CONTESTED
        self._refer(at, is_prose=False)

    def _phrase_start(self, at: int) -> int:
        """The first token of the noun phrase: its determiner, or else its first modifier."""
        page, start = self._page, at
        while at - start < _LONGEST_PHRASE:
            before = page[start - 1]
            if before.key in DETERMINERS and not page.is_hyphen(start - 2):
                return start - 1
            is_listed = before.key in (",", "and") and self._is_modifier(start - 2)
            is_joined = page.is_hyphen(start - 1) or page.is_hyphen(start) or before.key == "/"
            is_plain = before.is_word and before.key not in FUNCTION_WORDS | words("copulas")
            is_verb = start - 2 in self._own or page.key(start - 2) in ("i", "we", "to")
            if start - 1 in self._own and page.key(start - 1) not in NOUNS:
                break
            if not (is_listed or is_joined or (is_plain and not is_verb)):
                break
            start -= 1
        return start

    def _is_modifier(self, at: int) -> bool:
        """Whether the word lies between "a" and its noun, as do those of "a kind, able woman"."""
        page = self._page
        if at in self._own:
            return page.key(at) in NOUNS or page.key(at) in PEOPLE
        is_plain = page[at].is_word and page.key(at) not in PEOPLE and page.key(at) not in NOUNS
        earlier = page.keys[max(0, at - 5) : at]
        leads = [key for key in earlier if key in FUNCTION_WORDS - {"and"}]
        return is_plain and leads[-1:] in (["a"], ["an"])

    def _describes_subject(self, at: int, kind: str) -> bool:
        page, key = self._page, self._page.key(at)
        named = at + 1 + (page.key(at + 1) == ",") + (page.key(at + 1) in ("named", "called"))
        start = self._phrase_start(at)
        if named in self._cast.mentions and page.key(start) not in ("her", "his"):
            return (
                page.key(at + 1) != ","
                or page.key(start - 1) not in PREPOSITIONS - {"for", "of"}
                or page.key(start) in ("my", "our")
            )
        if key in words("roles") and start >= at - 1 and page.key(start) in (key, "the", "this"):
            return not self._cast.is_author and (start < at or page.opens_sentence(at))
        if page.key(at + 1) == "'s" or named in self._cast.others or _is_in_proper_name(page, at):
            return False
        if self._is_predicate(start):
            return True
        return bool(kind) and self._stands_for_subject(at, start, kind)

    def _is_predicate(self, start: int) -> bool:
        """As in "she is a ...", "Kelly, a ..." and "worked as a ..."."""
        page = self._page
        link = page.past_adverbs(start - 1, -1)
        key = page.key(link)
        if page.key(start) in ("her", "his") and start in self._own:
            return False
        if key in (",", "(", "—", "–"):
            is_age = page.key(link - 1).isdigit() and link - 3 in self._own
            is_name = link - 1 in self._own and page.key(link - 1) not in ("her", "him")
            return (is_name or is_age) and page.key(start) not in ("my", "our")
        if key == "and":
            return link - 1 in self._own and page.key(link - 1) in PEOPLE.union(NOUNS)
        if key == "as" and page.key(link - 1) not in ("such", "well"):
            return self._latest if self._latest is not None else self._is_next_person(start)
        if (
            key not in words("copulas") | words("appointing")
            or (key == "'s"
            and page.key(link - 1) not in ("she", "he"))
        ):
            return False
        doer = link - 1
        for _ in range(4):
            doer = page.past_adverbs(doer, -1)
            doer -= page.key(doer) in words("auxiliaries") | {"'ve", "to"}
        is_resumed = (
            page.key(doer) in ("and", "who", ",", ")", "but", "her", "him") and self._latest
        )
        return doer in self._own or bool(is_resumed) or page.opens_sentence(link)

    def _is_next_person(self, start: int) -> bool:
        """Whether the next person in the sentence, if there is one, is the subject."""
        page, cast = self._page, self._cast
        for at in range(start, start + 30):
            if page.ends_sentence(at) or at in cast.mentions:
                return True
            if at in cast.others:
                return False
            if page.key(at) in ("i", "she", "he"):
                is_same = PRONOUN_GENDER.get(page.key(at)) == self._gender
                return cast.is_author if page.key(at) == "i" else is_same and not cast.is_author
        return True

    def _stands_for_subject(self, at: int, start: int, kind: str) -> bool:
        """As do "this young woman", "45-year-old male", "Mother of two" and a job's title."""
        page = self._page
        opener, is_bare = page.key(start), page.key(start) not in DETERMINERS
        heads = page.opens_sentence(start) or page.key(start - 1) in ("|", ",", "-", "–", "—", "/")
        heads |= page.key(start - 1).isdigit() or not page[start].is_close
        if kind == "jobs":
            is_object = start < at and page.key(start).endswith("ed") and page[at].text.islower()
            return is_bare and heads and not is_object and self._latest is not False
        if kind == "kin":
            counts = page.key(at + 2) in words("numbers") or page.key(at + 2).isdigit()
            is_parent = page.key(at + 1) in ("of", "to") and counts
            return is_parent and heads and self._latest is not False
        if opener in ("this", "the") and not (self._rival and self._rival.is_certain):
            return not self._cast.is_author and (opener == "this" or self._latest is None)
        has_age = any(_follows_age(page, word) for word in range(start, at + 1))
        is_first = not self._own and not self._cast.mentions and not self._cast.is_author
        is_alone = is_bare and heads and not page[at + 1].is_word
        return (
            (has_age and heads and self._latest is not False)
            or is_alone
            or (is_first and opener in ("a", "an") and self._rival is None)
        )


def _follows_age(page: Page, at: int) -> bool:
    before = page.keys[max(0, at - 4) : at]
    joined = "".join(before).replace(".", "").replace("/", "")
    is_short = joined.endswith("yo") and joined[-3:-2].isdigit()
    return is_short or (
        before[-1:] == ["old"] and any(k.startswith(("year", "yr")) for k in before)
    )


def _is_in_proper_name(page: Page, at: int) -> bool:
    """As in "Girl Scouts" and "Big Brother Project"."""
    after = page[at + 1]
    is_run = page[at].is_capitalised and after.is_capitalised and after.is_close
    return is_run and after.key not in FUNCTION_WORDS and after.key not in PEOPLE


def _is_not_personal(page: Page, at: int) -> bool:
    """Acronyms such as "HE", titles such as "Her Majesty", and "he or she", which is anyone."""
    token = page[at]
    if token.text.isupper():
        near = [t for t in (page[at - 1], page[at + 1]) if t.is_word]
        return not near or not all(t.text.isupper() or t.key.isdigit() for t in near)
    for step in (-1, 1):
        other = PRONOUN_GENDER.get(page.key(at + 2 * step))
        if page.key(at + step) in ("/", "or") and other not in (None, PRONOUN_GENDER[token.key]):
            return True
    if page.key(at - 1) in ("/", ")") and page.key(at - 2) == "s":
        return True
    is_inside = token.is_capitalised and not page.opens_sentence(at)
    is_named = is_inside and page[at - 1].is_word and not page[at].gap.strip(" ")
    return is_named or page.key(at + 1) == "majesty" or page.is_hyphen(at + 1)
