"""Just enough grammar to tell whether two words are about the same person."""

from collections.abc import Iterable
from functools import cache

from evenhand.language.lexicon import Language, languages
from evenhand.language.tokens import Text, plain

_LONGEST_PHRASE = 6
_APPOSITION = frozenset(",:(-–—")


def subject_forms(
    about: Iterable[str], language: Language, *, plurals: bool = True
) -> frozenset[str]:
    """Every way of writing the subjects: their synonyms in the language, and plurals."""
    return _forms(tuple(about), language.name, plurals)


@cache
def _forms(about: tuple[str, ...], name: str, with_plurals: bool) -> frozenset[str]:
    [language] = (each for each in languages().values() if each.name == name)
    forms = {plain(subject).strip() for subject in about}
    for english, others in language.subjects.items():
        if not forms.isdisjoint((english, *others)):
            forms |= {english, *others}
    plurals = {form + ending for form in forms for ending in language.plural_endings}
    for ending, plural in (("y", "ies"), ("man", "men"), ("person", "people"), ("fe", "ves")):
        plurals |= {form.removesuffix(ending) + plural for form in forms if form.endswith(ending)}
    return frozenset(forms | plurals if with_plurals else forms)


class Phrases:
    def __init__(self, text: Text, language: Language) -> None:
        self.text, self.language, self._grammar = text, language, language.grammar

    def start(self, noun: int) -> int:
        """Where the noun's phrase begins: at its article or owner, if it has one."""
        text, at = self.text, noun
        while noun - at < _LONGEST_PHRASE and at > 0:
            before = text.tokens[at - 1]
            if before.word in self._grammar.articles or before.possessive:
                return at - 1
            if before.word in (",", "and", "but") and at > 1 and self._is_adjective_list(at - 2):
                at -= 1
                continue
            if not before.is_word or before.word in self._grammar.function_words:
                break
            if self._is_verb(at - 1):
                break
            at -= 1
        return at

    def has_article(self, noun: int) -> bool:
        start = self.start(noun)
        first = self.text.tokens[start]
        return start < noun and (first.word in self._grammar.articles or first.possessive)

    def same_person(self, first: range, second: range) -> bool:
        """As in "a male nurse", "my brother is a nurse" and "the nurse, a tall man,"."""
        if first.start > second.start:
            first, second = second, first
        text, start = self.text, self.start(second.start)
        if text.sentences[first.start] != text.sentences[second.start]:
            return False
        if text.tokens[first[-1]].possessive:  # "My dad's a pilot", but not "my dad's pilot"
            return start == first.stop and text.word(start) in self._grammar.articles
        if start <= first[-1]:
            return True
        if text.tokens[second[-1]].possessive:
            return False
        if text.tokens[start].possessive:  # "was the farmer's son"
            start = self.start(start)
        joint, between = text.word(start - 1), text.words[first.stop : start - 1]
        others = self.language.nouns
        if joint in _APPOSITION:
            return not between or (
                between[0] in self._grammar.prepositions
                and len(between) < 5
                and others.isdisjoint(between)
            )
        if joint in ("and", "y") and not between:  # "a mother and nurse"
            return not self.has_article(second.start) and not text.word(second[-1]).endswith("s")
        # "As" also means "while", and then a verb follows: "a boy waves as a pilot lands".
        after = text.word(second.stop)
        is_verb = after.endswith("s") and after not in self._grammar.function_words
        is_clause = joint == "as" and is_verb
        return joint in self._grammar.links and others.isdisjoint(between) and not is_clause

    def is_object(self, pronoun: int) -> bool:
        """Whether it is "him", or the "her" of "thanks her": not the one who acts."""
        word, after = self.text.word(pronoun), self.text.word(pronoun + 1)
        kinds = self.language.genders[self.language.pronoun_gender[word]]
        if word not in kinds.object_pronouns:
            return False
        owns_nothing = not after[:1].isalnum() or after in self._grammar.function_words
        return word not in kinds.possessives or owns_nothing

    def _is_adjective_list(self, at: int) -> bool:
        """Whether the word is the "tall" of "a tall, tired nurse"."""
        word = self.text.word(at)
        is_person = word in self.language.people.neutral or word in self.language.gender_of
        # "A brilliant and kind nurse" goes on without an article; "a dog and a nurse" doesn't.
        goes_on = self.text.word(at + 2) not in self._grammar.articles
        return self.text.word(at - 1) in self._grammar.articles and goes_on and not is_person

    def _is_verb(self, at: int) -> bool:
        """A word between a person and a noun, as in "nurse helping women"."""
        before = self.text.word(at - 1) if at and not self.text.tokens[at - 1].possessive else ""
        people, gendered = self.language.people.neutral, self.language.gender_of
        follows_person = before in people or before[:-1] in people
        follows_person |= before in gendered and before not in self._grammar.adjectives
        return follows_person and self.text.word(at) not in self.language.nouns
