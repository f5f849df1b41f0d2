"""Text as words and punctuation, ready to be matched against word lists."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache
from itertools import compress, count
from operator import itemgetter
from typing import NamedTuple

_TOKEN = re.compile(r"\w++(?:(?=['.-])(?:['-]\w++|\.\w\b(?=\.))++)?|\n|[^\w\s]")
_SENTENCE_ENDS = frozenset(".!?\n")
_SPECIAL = _SENTENCE_ENDS | {"*", "#"}
_ABBREVIATIONS = frozenset({"mr", "mrs", "ms", "mx", "dr", "dra", "sr", "sra", "srta", "st", "sgt"})
_CLITIC = re.compile(r"(?<=\w)'s$|(?<=he)'(d|ll)$")
_KEEPS_ITS_ACCENT = "él"
_MOST_KNOWN, _LONGEST_KNOWN = 2**14, 30
_WORD = itemgetter(1)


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
    opens_sentence: bool = False


class _Lexicon(dict[str, Token]):
    """The token of each word that has been seen. Most words have, so this is most of the speed."""

    def __init__(self, *, opens_sentence: bool) -> None:
        self._opens_sentence = opens_sentence

    def __missing__(self, written: str) -> Token:
        word = _CLITIC.sub("", plain(written))
        is_capitalised = written[0].isupper() and not written.isupper()
        kinds = (word != plain(written), word[:1].isalnum(), is_capitalised, self._opens_sentence)
        token = Token(written, word, *kinds)
        if len(self) >= _MOST_KNOWN:
            self.clear()
        if len(written) <= _LONGEST_KNOWN:
            self[written] = token
        return token


_INSIDE, _OPENING = _Lexicon(opens_sentence=False), _Lexicon(opens_sentence=True)


class Text:
    def __init__(self, source: str) -> None:
        if not source.isascii():
            source = unicodedata.normalize("NFKC", source).replace("’", "'")
        self.tokens: list[Token] = []
        self.sentences: list[int] = []
        """The number of each token's sentence."""
        tokens, sentence, lexicon = self.tokens, 0, _OPENING
        for written in _TOKEN.findall(source):
            if written in _SPECIAL:
                after_title = written == "." and tokens and tokens[-1].word in _ABBREVIATIONS
                if written in _SENTENCE_ENDS and not after_title:
                    tokens.append(lexicon[written])
                    if lexicon is _INSIDE:
                        self.sentences += [sentence] * (len(tokens) - len(self.sentences))
                        sentence, lexicon = sentence + 1, _OPENING
                continue
            tokens.append(token := lexicon[written])
            if lexicon is _OPENING and token.is_word:
                lexicon = _INSIDE
        self.sentences += [sentence] * (len(tokens) - len(self.sentences))
        self.words: list[str] = list(map(_WORD, tokens))
        self.vocabulary = frozenset(self.words)

    def __len__(self) -> int:
        return len(self.tokens)

    def word(self, at: int) -> str:
        """The word at a position, or nothing if that lies outside the text."""
        return self.words[at] if 0 <= at < len(self.words) else ""

    def find(self, phrases: Collection[str]) -> Iterator[range]:
        """Where the phrases stand, in order. Of those that start together, the longest."""
        openings, index = _by_first_word(frozenset(phrases))
        return iter(()) if openings.isdisjoint(self.vocabulary) else self._spans(index)

    def _spans(self, index: dict[str, list[list[str]]]) -> Iterator[range]:
        for at in compress(count(), map(index.__contains__, self.words)):
            for words in index[self.words[at]]:
                if self.words[at : at + len(words)] == words:
                    yield range(at, at + len(words))
                    break

    def first(self, phrases: Collection[str]) -> str | None:
        """The first of the phrases in the text, as it is written there."""
        span = next(self.find(phrases), None)
        return None if span is None else self.quote(span)

    def quote(self, span: range) -> str:
        return " ".join(self.tokens[at].written for at in span)


@cache
def _by_first_word(phrases: frozenset[str]) -> tuple[frozenset[str], dict[str, list[list[str]]]]:
    index: dict[str, list[list[str]]] = {}
    for words in sorted((Text(phrase).words for phrase in phrases), key=len, reverse=True):
        if words:
            index.setdefault(words[0], []).append(words)
    return frozenset(index), index
