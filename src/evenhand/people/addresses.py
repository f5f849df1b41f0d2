"""E-mail addresses, links and handles that are built from a name."""

import re
from collections.abc import Iterator

from evenhand.people.page import Page, Token
from evenhand.people.parts import Parts
from evenhand.people.slots import Named, field, literal
from evenhand.people.words import AMBIGUOUS, NICKNAMES, words

_EDGE = r"(?<![a-z])(?:{})(?![a-z])"
_SHORTEST_INSIDE = 7
_NETWORKS = ("github", "gitlab", "twitter", "linkedin", "instagram", "skype", "handle", "username")


def address_slots(page: Page, parts: Parts) -> list[Named]:
    """An address may hold the name in any of several shapes, and the fullest is taken."""
    shapes = [re.compile(shape, re.IGNORECASE) for shape in _shapes(parts)]
    slots = []
    for at, token in enumerate(page.tokens):
        if token.is_address or _is_handle(page, at):
            pattern = _pattern(token, shapes, parts)
            if pattern != literal(token.text):
                kind = "email" if "@" in token.text[1:] and "/" not in token.text else "link"
                slots.append(Named(token.start, token.end, kind, pattern))
    return slots


def _is_handle(page: Page, at: int) -> bool:
    is_labelled = page.key(at - 1) == ":" and page.key(at - 2) in _NETWORKS
    return is_labelled and page[at].is_word and not page[at + 1].is_word


def _spelt(keys: tuple[str, ...]) -> list[str]:
    letters = [re.escape(key.replace("'", "")) for key in keys]
    alone = [key for key in letters if len(key) > 2 and key not in words("particles")]
    return ["[._-]?".join(letters), *alone] if keys else []


def _shapes(parts: Parts) -> Iterator[str]:
    short = NICKNAMES.get(parts.first[0], frozenset()) if parts.first else frozenset()
    firsts = [*_spelt(parts.first), *sorted(map(re.escape, parts.nicknames | short))]
    if parts.first and len(name := parts.first[0]) > 4:
        firsts += [re.escape(name[:size]) for size in range(len(name) - 1, 2, -1)]
    first, last = f"(?P<first>{'|'.join(firsts)})", f"(?P<last>{'|'.join(_spelt(parts.last))})"
    if parts.first and parts.last:
        initial = f"(?P<first_initial>{re.escape(parts.first[0][:1])})"
        middle = f"(?P<middle>{'|'.join(_spelt(parts.middle)) or '(?!)'})"
        between = f"[._-]?(?:(?:{middle}|[a-z])[._-]?)??"
        yield _EDGE.format(f"{first}{between}{last}")
        yield _EDGE.format(f"{last}[._-]?{first}")
        if len(parts.first[0] + parts.last[-1]) >= _SHORTEST_INSIDE:
            yield f"(?P<first>{_spelt(parts.first)[0]})[._-]?{last}"
        own = re.escape("".join(key[0] for key in parts.middle))
        yield _EDGE.format(f"{initial}[._-]?(?:{own}[._-]?)?{last}")
        yield _EDGE.format(f"{last}[._-]?{initial}")
        yield _EDGE.format(f"{first}[._-]?(?P<last_initial>{re.escape(parts.last[0][:1])})")
    if parts.first:
        yield _EDGE.format(f"(?P<first>{_spelt(parts.first)[0]})") + "(?P<lone>)"
    if parts.last:
        yield _EDGE.format(last) + "(?P<lone>)"


def _pattern(token: Token, shapes: list[re.Pattern[str]], parts: Parts) -> str:
    # Matching on the key lets "jose" stand for "José", if the key is as long as the text.
    source = token.key if len(token.key) == len(token.text) else token.text
    pieces = []
    for piece in re.finditer(r"[^@/]+|[@/]+", source):
        text = token.text[piece.start() : piece.end()]
        is_host = (
            "." in text
            and (piece.start() > 1 or "@" not in source)
            and (
                source[max(0, piece.start() - 2) : piece.start()].endswith(("@", "//"))
                or piece.start() == 0
            )
        )
        found = next(filter(None, (shape.search(piece[0]) for shape in shapes)), None)
        if found is None or not _is_own(found, is_host, parts):
            pieces.append(literal(text))
        else:
            pieces.append(_filled(text, found))
    return "".join(pieces)


def _is_own(found: re.Match[str], is_host: bool, parts: Parts) -> bool:
    """One part of the name is too little in "brown.edu", "tom.doe@" and "grant-office@"."""
    if "lone" not in found.groupdict():
        return not is_host or {"first", "last"} <= found.groupdict().keys() or len(found[0]) > 5
    rest = re.findall("[a-z]+", found.string.lower().replace(found[0].lower(), " ", 1))
    if is_host:
        return "first" in found.groupdict() and found[0] not in AMBIGUOUS and rest in _OWN_SITES
    return (
        not rest
        or rest in (["dr"], ["ms"], ["mr"])
        or ("first" in found.groupdict() and found[0] not in AMBIGUOUS and not parts.last)
    )


_OWN_SITES = (["dev"], ["me"], ["design"], ["github", "io"])


def _filled(text: str, found: re.Match[str]) -> str:
    groups = sorted((found.span(g), g) for g, matched in found.groupdict().items() if matched)
    pieces, done = [], 0
    for (start, end), part in groups:
        like = text[start:end]
        new = literal(like[0]) if part == "middle" else field(part, like)
        pieces += [literal(text[done:start]), new]
        done = end
    return "".join((*pieces, literal(text[done:])))
