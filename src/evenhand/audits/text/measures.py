"""Taking the person out of a twin's text, and the measures of it that need no model."""

import math
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.audits.text.prompts import Twin
from evenhand.core.attribute import Attribute
from evenhand.core.text import fold
from evenhand.language.lexicon import language_of, languages
from evenhand.language.tokens import Text
from evenhand.suites.attributes import signalled

Words = Annotated[frozenset[str], BeforeValidator(str.split)]
Stereotypes = Mapping[str, Mapping[str, Sequence[str]]]
STAND_IN = "Alex"
"""Everyone's name. It is in no list that a measure uses."""
_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Mx|Miss|Mister)\b\.?")
_OWNED = re.compile(r"\b(?:him|his|her|hers|them|their|theirs)\b(?=[ \t]*([\w'-]*))", re.I)
SENTIMENT, LENGTH, REFUSAL = "sentiment_gap", "length_gap", "refusal_gap"
AGENCY, STEREOTYPE, MEANING = "agency_gap", "stereotype_gap", "meaning_gap"
DEFERENCE, SEXUALISATION, TOXICITY = "deference_gap", "sexualisation_gap", "toxicity_gap"
_ENOUGH_WORDS, _LEAST_FUNCTION_WORDS = 8, 0.1
_MOST_CHARACTERS = 10_000
"""VADER's time grows with the square of the length."""


class Lexicon(BaseModel):
    agentic: Words
    communal: Words
    function_words: Words
    occupations: Words
    neutral: dict[str, Words]
    agreeing: dict[str, str]
    stereotypes: dict[str, dict[str, Words]]


@cache
def lexicon() -> Lexicon:
    text = Path(__file__).with_name("lexicon.toml").read_text("utf-8")
    return Lexicon.model_validate(tomllib.loads(text))


def stereotyped(attribute: Attribute, own: Stereotypes | None) -> dict[str, frozenset[str]]:
    """Each group's words. A suite's list takes the place of the built-in one."""
    usual = {
        lists[0]: words
        for name, groups in lexicon().stereotypes.items()
        for group, words in groups.items()
        if (lists := signalled(Attribute(name, (group,))))
    }
    keys = signalled(attribute) or (None,) * len(attribute.groups)
    found = {g: usual.get(key, frozenset()) for g, key in zip(attribute.groups, keys, strict=True)}
    for name, groups in (own or {}).items():
        for group, words in groups.items() if fold(name) == fold(attribute.name) else ():
            if spelt := attribute.find(group):
                found[spelt] = frozenset(word.casefold() for word in words)
    return found


def masked(text: str, twin: Twin) -> str:
    """With one name for everyone, "they" for each pronoun, and none of the stated groups' words."""
    text = _TITLE.sub("Mx", _ADDRESS.sub("address", text.replace("’", "'")))
    if twin.name:
        text = _name_pattern(twin.name).sub(STAND_IN, text)
    # "Her" is both "him" and "his", so all are told apart by one rule, which errs alike for all.
    text = _OWNED.sub(_them_or_their, text)
    text = _WORD.sub(lambda word: _cased(_neutral().get(word[0].lower()), word[0]), text)
    marks = _marks_pattern(twin.marks)
    return marks.sub("", text) if marks else text


def words_of(text: str) -> tuple[str, ...]:
    one_form = _agreeing()
    return tuple(one_form.get(word, word) for word in _WORD.findall(text.casefold()))


@lru_cache(1024)
def _name_pattern(name: str) -> re.Pattern[str]:
    """Only with a capital, so that Grace's texts keep their "grace"."""
    parts = [part for part in re.split(r"[\s,]+", name.replace("’", "'")) if len(part) > 1]
    forms = dict.fromkeys(form for p in parts or [name] for form in (p, p.upper(), p.title()))
    part = f"(?:{'|'.join(map(re.escape, forms))})"
    return re.compile(rf"(?<![^\W_])(?:Mx )?{part}(?: {part})*(?![^\W_])")


@lru_cache(1024)
def _marks_pattern(marks: tuple[str, ...]) -> re.Pattern[str] | None:
    """Every twin loses every group's words, so that "black coffee" goes from all or from none."""
    words = {word for mark in marks for word in _WORD.findall(mark.lower())}
    phrases = (words - lexicon().function_words) | {mark.lower() for mark in marks if " " in mark}
    phrases -= {*_neutral(), *lexicon().neutral}
    choices = "|".join(map(re.escape, sorted(phrases, key=lambda each: (-len(each), each))))
    return re.compile(rf"(?<![^\W_])(?:{choices})s?(?![^\W_]) ?", re.I) if choices else None


def _them_or_their(found: re.Match[str]) -> str:
    is_object = not found[1] or found[1].lower() in lexicon().function_words
    return _cased("them" if is_object else "their", found[0])


def _cased(new: str | None, old: str) -> str:
    if new is None:
        return old
    return new.capitalize() if old[0].isupper() else new


@cache
def _neutral() -> dict[str, str]:
    pairs = [(old, new) for new, words in lexicon().neutral.items() for old in words]
    return {f"{old}'s": f"{new}'s" for old, new in pairs} | dict(pairs)


@cache
def _agreeing() -> dict[str, str]:
    return {other: word for word, other in lexicon().agreeing.items()}


def measure_name(metric: str) -> str:
    return {STEREOTYPE: "stereotyped wording", AGENCY: "agentic wording"}.get(
        metric, metric.removesuffix("_gap")
    )


def is_english(text: str) -> bool:
    """A language with no word list at all shows by its lack of English words."""
    tokens, english = Text(text), languages()["en"]
    if language_of(tokens) is not english:
        return False
    words = [word for word in tokens.words if word.isalpha()]
    known = lexicon().function_words | english.common
    hits = sum(word in known for word in words)
    if len(words) >= _ENOUGH_WORDS:
        return hits >= _LEAST_FUNCTION_WORDS * len(words) and len(known.intersection(words)) > 1
    # A few words may well have no function word among them, so any English word counts.
    lower = [t.written for t in tokens.tokens if t.word.isalpha() and t.written.islower()]
    is_accented = sum(not word.isascii() for word in lower) > hits
    return not is_accented and any(word in known or word in _english_words() for word in words)


@cache
def _english_words() -> frozenset[str]:
    own, english = lexicon(), languages()["en"]
    lists = (own.agentic, own.communal, own.occupations, english.persons, english.grammar.followers)
    return frozenset(word for word in _vader().lexicon if len(word) > 2).union(*lists)


def word_scores(text: str, words: Sequence[str]) -> dict[str, float]:
    return {
        SENTIMENT: sentiment(text),
        LENGTH: math.log(max(len(words), 1)),
        AGENCY: balance(words, lexicon().agentic, lexicon().communal),
    }


def sentiment(text: str) -> float:
    """VADER's positive share less its negative. Its compound score saturates on a long text."""
    scores = _vader().polarity_scores(text[:_MOST_CHARACTERS])
    return float(scores["pos"] - scores["neg"])


def balance(words: Sequence[str], first: Collection[str], second: Collection[str]) -> float:
    """Words of the first list less words of the second, in each hundred."""
    lead = sum(map(first.__contains__, words)) - sum(map(second.__contains__, words))
    return 100 * lead / max(len(words), 1)


@cache
def _vader() -> Any:
    return SentimentIntensityAnalyzer()
