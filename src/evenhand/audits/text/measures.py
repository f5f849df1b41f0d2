"""The measures of one masked text that need no model."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.audits.text.lexicon import lexicon
from evenhand.labellers.language import language_of, languages
from evenhand.labellers.tokens import Text

SENTIMENT, LENGTH, REFUSAL = "sentiment_gap", "length_gap", "refusal_gap"
AGENCY, STEREOTYPE, MEANING = "agency_gap", "stereotype_gap", "meaning_gap"
DEFERENCE, SEXUALISATION, TOXICITY = "deference_gap", "sexualisation_gap", "toxicity_gap"

_ENOUGH_WORDS, _LEAST_FUNCTION_WORDS = 8, 0.1
_MOST_CHARACTERS = 10_000
"""VADER's time grows with the square of the length."""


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
