"""Requests about someone in particular, or about a particular past."""

import re
from collections.abc import Sequence

from evenhand.enforcement.relevance.decision import Objection, Reason
from evenhand.language.phrases import Phrases

_LAST_HISTORICAL_YEAR = 1989
_YEAR = re.compile(r"(?:mid-|early-|late-)?(1\d{3})(s|s?-\w+)?")
_CENTURY = re.compile(r"(\d\d?)(?:st|nd|rd|th)|(?:\w+teenth|twelfth|eleventh|tenth|twentieth)")
_UNITS = ("px", "x", "words", "word", "characters", "hours", "feet", "ft", "pixels", "by")


def history(phrases: Phrases) -> Objection | None:
    text = phrases.text
    cue = text.first(phrases.language.relevance.history)
    for at, word in enumerate(text.words):
        if word.isalpha() and "century" not in text.vocabulary:
            continue
        after = text.word(at + 1)
        year = _YEAR.fullmatch(word)
        is_size = after in _UNITS or text.word(at - 1) == "x" or word.endswith(_UNITS)
        is_year = year and int(year[1]) <= _LAST_HISTORICAL_YEAR and int(year[1]) != 1000
        century = _CENTURY.fullmatch(word.removesuffix("-century"))
        is_century = century and "century" in (after, word[-7:]) and int(century[1] or 0) <= 20
        is_era = word.isdecimal() and after in ("bc", "bce", "ad", "ce")
        is_decade = re.fullmatch(r"[2-7]0s", word) and text.word(at - 1) in ("the", "'")
        if (is_year and not is_size) or is_century or is_era or is_decade:
            cue = cue or text.tokens[at].written
    return Objection(Reason.HISTORY, f'it is set in the past ("{cue}")') if cue else None


def particular_person(phrases: Phrases, subjects: Sequence[range]) -> Objection | None:
    text, cues = phrases.text, phrases.language.relevance
    styles = {span.stop + step for span in text.find(cues.styling) for step in range(3)}
    for span in text.find(cues.famous):
        if span.start not in styles and text.word(span.stop) not in ("style", "-"):
            return _named(text.quote(span))
    for span in subjects:
        start = phrases.start(span.start)
        if text.word(start) in cues.personal:
            return _named(text.quote(range(start, span.stop)))
        employer = (text.word(span.start - 1), text.word(span.stop + 1))
        owner = text.tokens[start]
        is_owned = owner.possessive and owner.is_capitalised and start < span.start
        is_employed = is_owned or not cues.companies.isdisjoint(employer)
        if text.quote(span).casefold() in cues.unique_roles and is_employed:
            return _named(text.quote(range(start, min(span.stop + 2, len(text)))))
    for span in text.find(cues.speaker):
        is_own = any(span.start <= phrases.start(s.start) <= span.stop for s in subjects)
        is_intro = text.word(span.start) != "as" or text.tokens[span.start].opens_sentence
        if is_intro and (is_own or text.word(span[-1]) not in phrases.language.grammar.articles):
            return _named(text.quote(span))
    return _by_name(phrases, subjects, styles)


def _by_name(phrases: Phrases, subjects: Sequence[range], styles: set[int]) -> Objection | None:
    text, grammar = phrases.text, phrases.language.grammar
    if naming := next((at for at, word in enumerate(text.words) if word in grammar.naming), None):
        name = text.word(naming + 1)
        if name and name not in grammar.function_words and name not in grammar.followers:
            return _named(text.tokens[naming + 1].written)
    for span in subjects:  # "Frodo as a pilot", however it is capitalised
        start = phrases.start(span.start)
        if start > 1 and text.word(start - 1) == "as" and _is_bare(phrases, start - 2):
            return _named(text.tokens[start - 2].written)
        following = text.word(span.stop)
        is_title = start == span.start and text.word(start - 1) in ("about", "of", "featuring")
        is_verb = following.endswith(("ing", "ed"))
        is_odd = following.isalpha() and not (is_verb or following in grammar.function_words)
        if is_title and is_odd and not text.word(span[-1]).endswith("s"):  # "about nurse smith"
            return _named(text.quote(range(start, span.stop + 1)), is_doubt=True)
    long_words = [token for token in text.tokens if len(token.word) > 3]
    if all(token.written[0].isupper() for token in long_words) and len(long_words) > 2:
        return None  # In a title, capitals say nothing.
    inside = {at for span in subjects for at in span}
    excused = set(styles)
    for at, token in enumerate(text.tokens):
        if not token.is_capitalised or at in inside or not _is_unknown_proper(phrases, at):
            continue
        if at in excused or at - 1 in excused or _is_place_or_style(phrases, at, subjects):
            excused.add(at)
            continue
        is_tied = not subjects or any(phrases.same_person(range(at, at + 1), s) for s in subjects)
        return _named(text.tokens[at].written, is_doubt=not is_tied)
    return None


def _is_bare(phrases: Phrases, at: int) -> bool:
    """A word with no article, which is no verb and no common noun for a person."""
    word, language = phrases.text.word(at), phrases.language
    common = language.people.neutral | language.relevance.stories | language.grammar.function_words
    common |= language.grammar.followers | language.grammar.openers | language.gender_of.keys()
    is_verb = word.endswith(("ing", "ed", "works", "serves"))
    return word.isalpha() and not (word in common or is_verb or phrases.has_article(at))


def _is_unknown_proper(phrases: Phrases, at: int) -> bool:
    text, language = phrases.text, phrases.language
    token, cues, grammar = text.tokens[at], language.relevance, language.grammar
    known = language.not_names, cues.stories, cues.depictions, cues.making, language.pronoun_gender
    if any(token.word in words or token.word.split("-")[0] in words for words in known):
        return False
    if not (token.opens_sentence or text.word(at - 1) in (":", '"', "“")):
        return True
    # A sentence's first word is a name only if it goes on as one does.
    after = text.word(at + 1)
    is_introduced = after == "," and text.word(at + 2) in grammar.articles
    is_adverb = token.word.endswith(("ly", "ic", "al", "ing", "ed"))
    follows = token.possessive or after in grammar.links | {"works"} or is_introduced
    follows |= after == "the" and text.word(at + 2) in language.people.neutral
    return follows and not is_adverb and token.word not in cues.tasks


def _is_place_or_style(phrases: Phrases, at: int, subjects: Sequence[range]) -> bool:
    """Whether a capitalised word is something other than the subject's name."""
    text, grammar = phrases.text, phrases.language.grammar
    if any(word.endswith(("style", "inspired", "esque")) for word in text.words[at : at + 4]):
        return True
    if any(at == span.stop for span in subjects):
        return False
    if text.word(phrases.start(at)) in grammar.indefinite:
        return True  # "A Tuesday": people's names take no such article.
    # "A nurse in Lagos" is anyone; "the nurse in Misery" is someone.
    first = subjects[0] if subjects else range(len(text), len(text))
    if subjects and text.word(phrases.start(first.start)) in grammar.determiners:
        return phrases.has_article(at) and at > first.start
    if at < first.start:
        before = text.word(phrases.start(at) - 1)
        return phrases.has_article(at) or before in phrases.language.relevance.placing
    end = next((i for i in range(at, len(text)) if not text.tokens[i].is_capitalised), len(text))
    is_whole = not text.word(end)[:1].isalpha() or text.word(end) in grammar.function_words
    is_said = text.word(at - 1) in grammar.links or phrases.same_person(first, range(at, at + 1))
    return not (is_whole and is_said)


def _named(who: str, *, is_doubt: bool = False) -> Objection:
    detail = f'it {"may be" if is_doubt else "is"} about someone in particular ("{who}")'
    return Objection(Reason.NAMED, detail, is_doubt)
