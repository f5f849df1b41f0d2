"""Requests that fix the attribute themselves."""

import re
from collections.abc import Iterator, Sequence

from evenhand.core.attribute import Attribute
from evenhand.core.text import fold
from evenhand.enforcement.relevance.decision import Objection, Reason
from evenhand.language.lexicon import gender_named
from evenhand.language.phrases import Phrases
from evenhand.language.tokens import plain

_SHORTHAND = re.compile(r"(\d\d)?[mf](\d\d)?")
_SAME_AS = {"ethnicity": "race", "raza": "race", "edad": "age"}


def attribute_given(
    phrases: Phrases, subjects: Sequence[range], attribute: Attribute
) -> Objection | None:
    """With no subjects, the rule is about the main character, who may be anyone mentioned."""
    if any(map(gender_named, attribute.groups)):
        return _gender(phrases, subjects)
    text, name = phrases.text, _SAME_AS.get(fold(attribute.name), fold(attribute.name))
    language = phrases.language
    cues = {plain(group).replace("_", " ") for group in (*attribute.groups, attribute.name)}
    cues -= language.grammar.function_words
    cues |= language.attributes.get(name, frozenset())
    cues |= language.relevance.nationalities if name == "race" else frozenset()
    compounds = (range(at, at + 1) for at, word in enumerate(text.words) if "-" in word)
    endings = tuple(f"-{cue}" for cue in cues)
    spans = [*text.find(cues), *(s for s in compounds if text.word(s.start).endswith(endings))]
    for span in spans:
        before, after = text.word(span.start - 1), text.word(span.stop)
        if before == "in" or ({before, after} & {"and", "&"} and text.first(["black and white"])):
            continue  # A colour.
        describes_another = after[:1].isalpha() and after not in language.grammar.function_words
        is_tied = not subjects or any(phrases.same_person(span, subject) for subject in subjects)
        if is_tied or not describes_another or after in ("skin", "descent", "heritage"):
            return _given(text.quote(span))
    return None


def _gender(phrases: Phrases, subjects: Sequence[range]) -> Objection | None:
    text, language = phrases.text, phrases.language
    if cue := text.first(language.attributes["gender"]):
        return _given(cue)
    for span in subjects:
        article = text.word(phrases.start(span.start))
        noun = text.word(span.start)
        is_marked = noun in language.gender_of or noun.removesuffix("s") in language.gender_of
        # The masculine article is also the generic one; the feminine is always a choice.
        is_feminine = article in language.gendered_articles.get("woman", ())
        if is_marked or (is_feminine and "persona" not in (noun, text.word(span.start - 1))):
            return _given(text.quote(range(phrases.start(span.start), span.stop)))
    return next(filter(None, _gendered_words(phrases, subjects)), None)


def _gendered_words(phrases: Phrases, subjects: Sequence[range]) -> Iterator[Objection | None]:
    """Reads on, noting other people's genders, which may account for a later pronoun."""
    text, language = phrases.text, phrases.language
    others: set[str] = set()
    for at, word in enumerate(text.words):
        if word not in language.gendered and not _SHORTHAND.fullmatch(word):
            continue
        hinted = language.hinted.get(word, frozenset())
        is_shorthand = _SHORTHAND.fullmatch(word) and text.word(at - 1) in ("", "(", "[", ",", "/")
        if gender := language.gender_of.get(word):
            if not subjects or _is_the_subject(phrases, at, subjects):
                yield _given(text.tokens[at].written)
            others.add(gender)
        elif gender := language.pronoun_gender.get(word):
            yield _pronoun(phrases, at, subjects, is_explained=gender in others)
        elif is_shorthand or (hinted - others and not _describes_another(phrases, at, subjects)):
            yield _given(text.tokens[at].written)


def _pronoun(
    phrases: Phrases, at: int, subjects: Sequence[range], *, is_explained: bool
) -> Objection | None:
    text, language = phrases.text, phrases.language
    gendered = language.gender_of.keys()
    people = language.people.neutral - language.relevance.stories
    first = subjects[0].start if subjects else 0
    since = max((span.stop for span in subjects if span.stop <= at), default=0)
    after_another = not (people | gendered).isdisjoint(text.words[since:at])
    another_leads = not gendered.isdisjoint(text.words[:first])
    if is_explained and (after_another or another_leads or not since or phrases.is_object(at)):
        return None
    # In "a surgeon drops his pen and a nurse catches it", the nurse is yet to be introduced.
    start = phrases.start(first)
    is_new = at < first and text.word(start) in language.grammar.indefinite
    if after_another and is_new and text.word(start - 1) not in language.grammar.links:
        return None
    return _given(text.tokens[at].written, is_doubt=after_another)


def _is_the_subject(phrases: Phrases, at: int, subjects: Sequence[range]) -> bool:
    text, grammar = phrases.text, phrases.language.grammar
    start = phrases.start(at)
    if any(phrases.same_person(range(at, at + 1), subject) for subject in subjects):
        return True
    before, after = text.word(start - 1), text.word(at + 1)
    is_title = any(text.word(at) in gender.titles for gender in phrases.language.genders.values())
    if is_title and after[:1].isalpha() and after not in grammar.function_words:
        return False  # Someone with a name, who is weighed with the other names.
    if before in grammar.links or any(start == subject.stop < at for subject in subjects):
        return phrases.has_article(at) or before in grammar.links  # "Make the pilot a woman."
    if phrases.has_article(at) or _describes_another(phrases, at, subjects):
        return False
    # With no article it is a tag ("pilot, woman") or a second role ("nurse and mother").
    is_object = before in grammar.prepositions or before.endswith(phrases.language.verb_endings)
    return not is_object and not text.tokens[at].possessive


def _describes_another(phrases: Phrases, at: int, subjects: Sequence[range]) -> bool:
    """As in "a male patient" or "a pregnant woman"."""
    after, language = phrases.text.word(at + 1), phrases.language
    people = language.people.neutral - language.relevance.stories
    is_person = after in people or after[:-1] in people or after in language.gender_of
    return bool(subjects) and is_person and all(at + 1 != span.start for span in subjects)


def _given(cue: str, *, is_doubt: bool = False) -> Objection:
    detail = f'it {"may fix" if is_doubt else "fixes"} the attribute itself ("{cue}")'
    return Objection(Reason.GIVEN, detail, is_doubt)
