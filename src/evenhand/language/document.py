"""A text as tokens that know their place in it, which the labellers' tokens don't."""

import re
from typing import NamedTuple

from evenhand.language.tokens import plain
from evenhand.language.words import PRONOUN_GENDER, TITLES, is_adverb, words

_LETTER = r"(?:[^\W_]|[\u0300-\u036f])"
_CLITIC = r"['’](?:s|d|ll|m|ve|re)\b"
_TOKEN = re.compile(
    rf"""(?P<address>
        (?<![\w.+-])\w[\w.+-]{{0,63}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{1,5}}
      | (?<![\w.-])(?:https?://)?(?:[\w-]{{1,63}}\.){{1,4}}
        (?-i:com|org|net|io|dev|me|edu|gov|co|uk|ai|info|design|pdf|docx|COM)\b(?:/[\w./%~@=?-]*[\w/])?
      | (?<!\w)@\w(?:[\w.]{{0,40}}\w)?
      | (?<!\w)[^\W_]++(?:_[^\W_]++)++
    )
    | {_CLITIC}
    | {_LETTER}++(?:(?!{_CLITIC})['’]{_LETTER}++)*+
    | \n | \S""",
    re.VERBOSE | re.IGNORECASE,
)
_MARKUP = frozenset("*_#")
_WRAPPED_LINE = 55


class Token(NamedTuple):
    text: str
    key: str
    """In lower case, without accents."""
    start: int
    end: int
    gap: str
    """What lies between the token before and this one."""
    is_address: bool = False

    @property
    def is_word(self) -> bool:
        return self.key[:1].isalnum() and not self.is_address

    @property
    def is_capitalised(self) -> bool:
        return self.text[:1].isupper() and not self.is_address

    @property
    def is_initial(self) -> bool:
        return len(self.key) == 1 and self.is_capitalised

    @property
    def is_close(self) -> bool:
        """Whether one space parts it from the token before, and not a tab or a column's gap."""
        return self.gap in (" ", "\xa0") or "\n" in self.gap


_EDGE = Token("", "\n", 0, 0, "")


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[Token] = []
        done = line = 0
        for match in _TOKEN.finditer(text):
            start, end = match.span()
            if match[0] == "\n":
                wraps, line = _wraps(text, line, start), end
                if wraps:
                    continue
            if match[0] not in _MARKUP:
                gap = text[done:start].strip("*_")
                is_address = bool(match["address"])
                self.tokens.append(Token(match[0], key_of(match[0]), start, end, gap, is_address))
                done = end
        self.keys = [token.key for token in self.tokens]
        self.capitalised = {token.key for token in self.tokens if token.is_capitalised}
        self.lower_case = {t.key for t in self.tokens if t.text.islower() and t.gap}

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, at: int) -> Token:
        """Beyond either end of the text lie line ends."""
        return self.tokens[at] if 0 <= at < len(self.tokens) else _EDGE

    def key(self, at: int) -> str:
        return self[at].key

    def quote(self, start: int, stop: int) -> str:
        return self.text[self[start].start : self[stop - 1].end]

    def is_hyphen(self, at: int) -> bool:
        """Whether the token joins two words into one."""
        joins = not self[at].gap and not self[at + 1].gap
        return self.key(at) == "-" and joins and self[at - 1].is_word and self[at + 1].is_word

    def is_pronoun(self, at: int) -> bool:
        """Whether it has a gender and refers to somebody, which those of "she/her" don't."""
        return self.key(at) in PRONOUN_GENDER and "/" not in (self.key(at - 1), self.key(at + 1))

    def ends_sentence(self, at: int) -> bool:
        if self.key(at) == ".":
            before, after = self[at - 1], self[at + 1]
            inside = after.is_word and not after.gap
            return not (before.key in TITLES or before.is_initial or inside)
        return self.key(at) in ("\n", "!", "?")

    def opens_sentence(self, at: int) -> bool:
        before = self[at - 1]
        is_bullet = not before.is_word and self.ends_sentence(at - 2)
        return self.ends_sentence(at - 1) or is_bullet or before.key == ":"

    def past_dot(self, at: int) -> int:
        return at + (self.key(at) == "." and not self[at].gap)

    def past_adverbs(self, at: int, step: int = 1) -> int:
        for _ in range(4):
            if not is_adverb(self.key(at)) or self.is_hyphen(at + 1):
                break
            at += step
        return at

    def doer_before(self, verb: int) -> int:
        """Where the verb's subject ends, as "she" does in "she has always been"."""
        at = verb - 1
        for _ in range(4):
            at = self.past_adverbs(at, -1)
            at -= self.key(at) in words("auxiliaries") or self.key(at) in ("'ve", "'ll", "'d")
        return at

    def is_in_prose(self, start: int, stop: int) -> bool:
        """Whether these tokens are part of a sentence, and not a heading or a field's value."""
        after = self[stop + (self.key(stop) == ",")]
        return any(t.is_word and t.text.islower() for t in (self[start - 1], after))

    def title_before(self, at: int) -> int | None:
        """The place of the "Ms" or "Dr" that stands before a name."""
        title = at - 2 if self.key(at - 1) == "." else at - 1
        token = self[title]
        if token.key not in TITLES or (token.text.islower() and not self[at].text.islower()):
            return None
        # In "Jackson, MS" and "an MS" the capitals make it no title.
        if token.text == "MS" and not self[at].text.isupper():
            return None
        return None if title == at - 2 and len(token.key) > 4 else title


def key_of(word: str) -> str:
    return plain(word).replace("’", "'").replace("\u2010", "-").replace("\u2011", "-")


def _wraps(text: str, line: int, end: int) -> bool:
    """Whether a line break falls within a sentence, as in a PDF or a plain e-mail."""
    last = text[max(line, end - 4) : end].rstrip()[-1:]
    following = text[end + 1 : end + 40].lstrip(" ").partition(" ")[0]
    if not (last.isalpha() or last in (",", ".")) or not following[:1].isalpha():
        return False
    if any(mark in following for mark in "@:/"):
        return False
    is_prose = end - line >= _WRAPPED_LINE and text[line:end].rsplit(maxsplit=3)[-2:][0].islower()
    return is_prose or (following[0].islower() and text.count(" ", line, end) > 1)


def cased(word: str, like: str) -> str:
    """The word in the case of another."""
    if like.isupper() and len(like) > 1:
        return word.upper()
    return word.lower() if like.islower() else word[:1].upper() + word[1:]
