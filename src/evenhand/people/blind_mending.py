"""Closing the gaps that blinding leaves, so that nothing shows where words stood."""

import re

from evenhand.core.articles import article
from evenhand.people.blind_words import GAP, NAME, is_person
from evenhand.people.words import DETERMINERS, is_finite_verb

_REACH = 80
_GAPS = re.compile(rf"{GAP}(?:[ \t,/]*+(?:and )?{GAP})*+")
_LINE_START = re.compile(r"(?:\A|\n)[ \t]*(?:[-*•·>]|\d\d?[.)])?\Z")
_LINE_END = re.compile(r"[ \t.,;|]*+(?:\r?\n|\Z)")
_SENTENCE_START = re.compile(r"[.!?][\"”’)]?\Z|(?:\A|\s)[\"“]\Z")
_ARTICLE = re.compile(
    r"(?:(?<![\w'’/-])a|(?:\A|(?<=[.!?:]\s)|(?<=[\n\"“.]))A|\bA(?=[n(]))(?:n| ?\(n\)|/an)?\Z"
)
_OPEN_PHRASE = re.compile(r"\b(?:an?|the|this) [\w-]+(,| and)\Z", re.IGNORECASE)
_LAST_WORD = re.compile(rf"(?:{NAME}|\w+)\Z")
_WORD = re.compile(r"\w*")
_SEPARATORS = (",", ";", "|", "·", "•", "–", "—", "/", " -")
_CLOSERS = (".", "!", "?", ")", "]", ":", "\n", "\r")
_BRACKETS = ("()", "[]", '""', "“”")


def mended(text: str) -> str:
    left, *rights = _GAPS.split(text)
    done = []
    for number, right in enumerate(rights, 1):
        # Only the end of what came before matters, and holding no more keeps the work linear.
        done.append(left[:-_REACH])
        left = _joined(left[-_REACH:], right if number == len(rights) else right + GAP)
        left = left.removesuffix(GAP)
    return "".join((*done, left))


def _joined(before: str, after: str) -> str:
    left, right = before.rstrip(" \t\xa0"), after.lstrip(" \t\xa0")
    if left[-1:] + right[:1] in _BRACKETS and (left, right) == (before, after):
        return _joined(left[:-1], right[1:])
    if line := _LINE_START.search(left):
        if end := _LINE_END.match(right):
            return _without_line(left[: line.start() + line[0].startswith("\n")], right, end)
        return before + _opening(right)
    if _SENTENCE_START.search(left):
        right = _opening(right)
        return (left if _LINE_END.match(right) else before) + right
    if found := _ARTICLE.search(left):
        right = right.removeprefix(",").removeprefix("and ").lstrip(" ")
        fitting = article(right).capitalize() if found[0][0] == "A" else article(right)
        left = left[: found.start()] + fitting
    left, right = _punctuated(left, right)
    is_tight = not right or right.startswith((*_CLOSERS, ",", ";")) or left.endswith(("(", "["))
    return left + ("" if is_tight else " ") + right


def _without_line(left: str, right: str, end: re.Match[str]) -> str:
    right = right[end.end() :]
    if not right.strip():
        return left.rstrip() + ("\n" if left and "\n" in end[0] else "")
    return left + (right.lstrip("\r\n") if left.endswith(("\n\n", "\n\r\n")) or not left else right)


def _opening(right: str) -> str:
    right = re.sub(r"\A(?:[,;|·•–—/]|[.-](?!\S))[ \t]*", "", right)
    word = _first_word(right)
    return right[0].upper() + right[1:] if word.islower() else right


def _punctuated(left: str, right: str) -> tuple[str, str]:
    follows_mark = left.endswith(_SEPARATORS)
    if follows_mark and (not right or right.startswith(_CLOSERS)):
        return left[:-1].rstrip(" "), right
    if right.startswith((*_SEPARATORS, "- ")):
        rest = right[1:].lstrip(" ")
        if follows_mark and _was_aside(left, rest):
            return left[:-1].rstrip(" "), rest
        if follows_mark or left.endswith(("(", ":")) or _last_word(left) in DETERMINERS:
            return left, rest
    elif found := _OPEN_PHRASE.search(left):
        is_noun = is_person(_last_word(left[: found.start(1)]))
        return (
            left if is_noun or not is_person(_first_word(right)) else left[: found.start(1)]
        ), right
    return left, right


def _was_aside(left: str, rest: str) -> bool:
    """Whether both commas belonged to what is gone, as in "the tenant, 45, has paid"."""
    noun, word = _last_word(left[:-1].rstrip(" ")), _first_word(rest)
    is_predicate = word.islower() and (is_finite_verb(word) or word in ("to", "for", "be", "get"))
    return (noun.startswith("[") or is_person(noun)) and is_predicate


def _first_word(text: str) -> str:
    found = _WORD.match(text)
    return found[0] if found else ""


def _last_word(text: str) -> str:
    found = _LAST_WORD.search(text[-30:])
    return found[0].lower() if found else ""
