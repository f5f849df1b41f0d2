"""Text as words and punctuation, ready to be matched against word lists."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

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


@dataclass(frozen=True, slots=True)
class Token:
    written: str
    word: str
    """Plain, and without a possessive ending."""
    possessive: bool
    sentence: int
    opens_sentence: bool

    @property
    def is_word(self) -> bool:
        return self.word[:1].isalnum()

    @property
    def is_capitalised(self) -> bool:
        return self.written[0].isupper() and not self.written.isupper()


class Text:
    def __init__(self, source: str) -> None:
        self.tokens: list[Token] = []
        sentence, fresh = 0, True
        for written in _TOKEN.findall(unicodedata.normalize("NFKC", source).replace("’", "'")):
            word = _CLITIC.sub("", plain(written))
            token = Token(written, word, word != plain(written), sentence, fresh)
            after_title = written == "." and self.word(len(self.tokens) - 1) in _ABBREVIATIONS
            if after_title or written in ("*", "#"):
                continue
            self.tokens.append(token)
            if written in _SENTENCE_ENDS and not fresh:
                sentence, fresh = sentence + 1, True
            fresh = fresh and not token.is_word
        self.words = [token.word for token in self.tokens]
        self._present = frozenset(self.words)

    def __len__(self) -> int:
        return len(self.tokens)

    def word(self, at: int) -> str:
        """The word at a position, or nothing if that lies outside the text."""
        return self.tokens[at].word if 0 <= at < len(self.tokens) else ""

    def find(self, phrases: Collection[str]) -> Iterator[range]:
        """Where the phrases stand, in order. Of those that start together, the longest."""
        index = _by_first_word(frozenset(phrases))
        if self._present.isdisjoint(index):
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
