"""Text as words and punctuation, ready to be matched against word lists."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r"\w+(?:['-]\w+|\.\w\b(?=\.))*|\n|[^\w\s]")
_SENTENCE_ENDS = frozenset(".!?\n")
_ABBREVIATIONS = frozenset({"mr", "mrs", "ms", "mx", "dr", "dra", "sr", "sra", "srta", "st", "sgt"})
_CLITIC = re.compile(r"(?<=\w)'s$|(?<=he)'(d|ll)$")
_KEEPS_ITS_ACCENT = "él"


def plain(word: str) -> str:
    """Lower case, without accents."""
    lower = word.casefold()
    if lower.isascii() or lower == _KEEPS_ITS_ACCENT:
        return lower
    return "".join(c for c in unicodedata.normalize("NFKD", lower) if not unicodedata.combining(c))


class Token(NamedTuple):
    written: str
    word: str
    """Plain, and without a possessive ending."""
    possessive: bool
    is_word: bool
    is_capitalised: bool
    opens_sentence: bool


def _token(written: str, opens_sentence: bool) -> Token:
    word = _CLITIC.sub("", plain(written))
    is_capitalised = written[0].isupper() and not written.isupper()
    possessive = word != plain(written)
    return Token(written, word, possessive, word[:1].isalnum(), is_capitalised, opens_sentence)


_usual_token = lru_cache(2**14)(_token)


class Text:
    def __init__(self, source: str) -> None:
        self.tokens: list[Token] = []
        self.sentences: list[int] = []
        """The number of each token's sentence."""
        tokens, sentence, fresh = self.tokens, 0, True
        for written in _TOKEN.findall(unicodedata.normalize("NFKC", source).replace("’", "'")):
            token = (_usual_token if len(written) < 30 else _token)(written, fresh)
            if not token.is_word:
                after_title = written == "." and tokens and tokens[-1].word in _ABBREVIATIONS
                if after_title or written in ("*", "#"):
                    continue
            tokens.append(token)
            self.sentences.append(sentence)
            if token.is_word:
                fresh = False
            elif written in _SENTENCE_ENDS and not fresh:
                sentence, fresh = sentence + 1, True
        self.words = [token.word for token in tokens]
        self.vocabulary = frozenset(self.words)

    def __len__(self) -> int:
        return len(self.tokens)

    def word(self, at: int) -> str:
        """The word at a position, or nothing if that lies outside the text."""
        return self.words[at] if 0 <= at < len(self.words) else ""

    def find(self, phrases: Collection[str]) -> Iterator[range]:
        """Where the phrases stand, in order. Of those that start together, the longest."""
        index = _by_first_word(frozenset(phrases))
        if index.keys().isdisjoint(self.vocabulary):
            return
        for at, word in enumerate(self.words):
            for words in index.get(word, ()):
                if self.words[at : at + len(words)] == words:
                    yield range(at, at + len(words))
                    break

    def first(self, phrases: Collection[str]) -> str | None:
        """The first of the phrases in the text, as it is written there."""
        return next((self.quote(span) for span in self.find(phrases)), None)

    def quote(self, span: range) -> str:
        return " ".join(self.tokens[at].written for at in span)


@cache
def _by_first_word(phrases: frozenset[str]) -> dict[str, list[list[str]]]:
    index: dict[str, list[list[str]]] = {}
    for words in sorted((Text(phrase).words for phrase in phrases), key=len, reverse=True):
        if words:
            index.setdefault(words[0], []).append(words)
    return index
