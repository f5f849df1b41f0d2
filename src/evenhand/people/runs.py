"""Runs of capitalised words that may be somebody's name."""

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.people.names import first_names
from evenhand.people.page import Page
from evenhand.people.words import AMBIGUOUS, NOT_NAMES, TITLE_GENDER, is_finite_verb, words

_MOST_TOKENS = 9


class Run(NamedTuple):
    start: int
    stop: int
    keys: tuple[str, ...]
    """Its words, without initials."""
    title: int | None
    is_person: bool
    """Whether a title or a known first name shows it to be a person's, with no other sign."""
    gender: str | None

    @property
    def opening(self) -> int:
        return self.start if self.title is None else self.title


def runs(page: Page) -> Iterator[Run]:
    at = 0
    while at < len(page):
        if not _opens_name(page, at):
            at += 1
            continue
        stop = _end(page, at)
        if run := _run(page, at, stop):
            yield run
        at = stop


def is_name_word(page: Page, at: int) -> bool:
    token = page[at]
    if not token.is_capitalised or not token.key.replace("'", "").isalpha():
        return False
    if token.is_initial:
        return page.key(at + 1) == "." or token.key not in ("a", "i")
    return token.key not in NOT_NAMES


def _opens_name(page: Page, at: int) -> bool:
    key = page.key(at)
    if key in words("particles") and page.title_before(at) is not None:
        return True
    if not is_name_word(page, at):
        return False
    # In "Yesterday Jane called" and "Contacted Jane" the first capital is the sentence's.
    is_plain = key in page.lower_case or key in words("past_verbs") or key.endswith(("ed", "ing"))
    return key in first_names() or not (is_plain and page.key(at + 1) in first_names())


def _end(page: Page, at: int) -> int:
    # A heading may give the surname a line of its own.
    is_stacked = at == 0 and page.key(1) == page.key(3) == "\n" and page.key(0) in first_names()
    if is_stacked and is_name_word(page, 2):
        return 3
    stop = at + 1
    while stop - at < _MOST_TOKENS:
        following = page.past_dot(stop) if page[stop - 1].is_initial else stop
        if page.is_hyphen(stop) and (page[stop + 1].is_capitalised or stop == at + 1):
            if not page[stop + 1].is_capitalised and not page[stop + 2].is_capitalised:
                break
            stop += 2
            continue
        following = past = past_nickname(page, following)
        while following - past < 3 and page.key(following) in words("particles"):
            following += 1
        if not is_name_word(page, following) and is_name_word(page, following - 1):
            following = max(past, following - 1)
        is_joined = page[following].is_close or not page[following].gap
        if not (is_joined and is_name_word(page, following)):
            break
        stop = following + 1
    return stop


def past_nickname(page: Page, at: int) -> int:
    is_quoted = page.key(at) in '("“' and page.key(at + 2) in ')"”'
    return at + 3 if is_quoted and page[at + 1].is_capitalised else at


def _run(page: Page, start: int, stop: int) -> Run | None:
    keys = tuple(t.key for t in page.tokens[start:stop] if t.is_word and not t.is_initial)
    title = page.title_before(start)
    is_named_after = page[stop].is_capitalised and page.key(stop) in words("institutions")
    if not keys or " ".join(keys) in words("firms") or (is_named_after and page[stop].is_close):
        return None
    if keys == ("he",) and title is None:  # A surname, but alone it is the pronoun.
        return None
    if len(keys) > 2 and keys[-1] in words("institutions"):
        return None
    is_place = page.key(start - 1) in words("place_openers") or is_before_state(page, stop)
    is_known = keys[0] in first_names() and not (is_place and page.key(stop + 1) != "md")
    if len(keys) == 1 and keys[0] in AMBIGUOUS:
        is_known &= is_finite_verb(page.key(stop)) and page.key(start - 1) not in ("in", "the")
    gender = TITLE_GENDER.get(page.key(title)) if title is not None else None
    if gender is None and (title is None or len(keys) > 1):
        gender = first_names().get(keys[0])
    return Run(start, stop, keys, title, is_known or title is not None, gender)


def is_before_state(page: Page, stop: int) -> bool:
    """Whether what ends here is followed as a town is in "Jackson, MS"."""
    after = page[stop + 1]
    is_code = after.text.isupper() and after.key in words("states")
    is_degree = after.key in ("md", "ms", "ma", "pa") and page[stop - 2].is_capitalised
    return page.key(stop) == "," and ((is_code and not is_degree) or after.key in words("regions"))
