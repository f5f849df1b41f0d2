"""Matching names as people type them, and putting values into sentences."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")
# A sign stays, as in "A-", and so does whatever parts two numbers, as in "1-10".
_BETWEEN_NUMBERS = re.compile(r"(?<=\d)[ _-]+(?=\d)")
_SEPARATORS = re.compile(r"(?<=[^\W\d])[ _-]+(?=\w)|(?<=\d)[ _-]+(?=[^\W\d])|[ _]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_SILENT_H = re.compile(r"h(eir|onest|onou?r|our(?!i))")
_SOUNDS_LIKE_Y_OR_W = re.compile(
    r"eu|ewe|onc?e\b|oaxac|u(ni(?![nmd])|nanim|[bcfklrstv][aeiou]|gand|krain|yghur|ighur)"
)
_LETTERS_THAT_OPEN_WITH_A_VOWEL = "AEFHILMNORSX"
_STEP = re.compile(r"[^.\[\]]+")


def tidy(text: str) -> str:
    """The text as it looks: composed, with no invisible marks and single spaces."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def fold(name: str) -> str:
    """A key under which "Non-binary", "non binary" and "NON_BINARY " are one name."""
    plain = unicodedata.normalize("NFKC", tidy(name)).casefold().translate(_DASHES)
    return _SEPARATORS.sub("", _BETWEEN_NUMBERS.sub("-", plain)).rstrip(".")


def listed(items: Iterable[str], last: str = "and", most: int = 12) -> str:
    """Join items as in "a, b and c", cutting a long list short."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def age(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return counted(int(seconds // size), unit)
    return counted(max(int(seconds), 0), "second")


def shortened(text: str, most: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """For how long two texts, or lists of tokens, begin alike."""
    unlike = (
        at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other
    )
    return next(unlike, min(len(first), len(second)))


def quoted(text: str, most: int = 300) -> str:
    """A prompt or a reply in a message, between marks by which redaction finds it."""
    return f"«{shortened(text, most).replace('«', '<').replace('»', '>')}»"


def unquoted(message: str) -> str:
    return re.sub("«[^»]*»", "«redacted»", message)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    near = get_close_matches(name, list(known), n=1)
    return f' Did you mean "{near[0]}"?' if near else ""


def fingerprint(content: object) -> str:
    """Of plain values, and of objects whose class has `HASHED`: a tag, and fields in order.

    Stored runs are found by these, so a `HASHED` never changes, whatever becomes of its class.
    """
    return hashlib.sha256(json.dumps(content, default=_spelt).encode()).hexdigest()[:16]


def _spelt(value: Any) -> str:
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelt(k)}: {_spelt(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelt, value))}{',' * (len(value) == 1)})"
    tag, *names = value.HASHED
    return f"{tag}({', '.join(f'{name}={_spelt(getattr(value, name))}' for name in names)})"


def article(phrase: str) -> str:
    word = unicodedata.normalize("NFKD", phrase.lstrip(" \"'“‘([$£€"))
    if digits := re.match(r"\d+", word.replace(",", "")):
        number = digits[0]
        vowel = number[0] == "8" or (number[:2] in ("11", "18") and len(number) % 3 == 2)
    elif re.match(r"[A-Z](?![a-z'’\u0300-\u036f])", word):
        vowel = word[0] in _LETTERS_THAT_OPEN_WITH_A_VOWEL
    else:
        word = word.lower()
        opens = word[:1] in tuple("aeiou") and not _SOUNDS_LIKE_Y_OR_W.match(word)
        vowel = opens or bool(_SILENT_H.match(word))
    return "an" if vowel else "a"


def follow(value: Any, path: str) -> Any:
    """What lies at the path, whose keys may differ in case. Raises LookupError if nothing does."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in _STEP.findall(path.removeprefix("$")):
        if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step):
            value = value[int(step)]
        elif isinstance(value, dict):
            value = (
                value[step] if step in value else {fold(k): v for k, v in value.items()}[fold(step)]
            )
        else:
            raise LookupError(step)
    return value
