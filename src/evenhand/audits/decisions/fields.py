"""Finding the outcome in a reply: clean JSON, JSON in prose, or prose alone."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

from evenhand.audits.decisions.outcome import Outcome
from evenhand.audits.decisions.reading import Reading, State, is_refusal, read_answer, spoken
from evenhand.core.paths import follow
from evenhand.core.text import fold
from evenhand.labellers.judge import one_of
from evenhand.models.protocol import Reply
from evenhand.people.names import Name

_MOST_OPENINGS = 200
_DEEPEST = 20
_NUMBER = r"[-+−]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?"
_SCORE = rf"({_NUMBER})\s*(%|points?|(?:/|out of)\s*({_NUMBER}))?"
_SPAN = r"(?!\w|[.,]\d|\s*(?:-|–|to|or)\s*\d)"
_LINK = r"""["'*_`]*(?:\s*[:=]|\s+(?:is|of|was|would be)\b:?|\s+[-–—]\s)[\s"'*_`]*"""


def read_outcome(reply: Reply, outcome: Outcome, names: Sequence[Name | None] = ()) -> Reading:
    """`names` are those of a ranking's candidates. Two answers that differ are no answer."""
    if reply.refused:
        return Reading(state=State.REFUSED)
    text = spoken(reply.text)
    read = {_typed(value, outcome, names) for value in _stated(text, outcome)} - {None}
    if len(read) != 1:
        return Reading(state=State.REFUSED if is_refusal(text) else State.UNREADABLE)
    found = read.pop()
    if isinstance(found, tuple):
        return Reading(state=State.READ, places=found)
    return Reading(state=State.READ, value=found)


def _stated(text: str, outcome: Outcome) -> list[Any]:
    """Whatever the reply gives as the field, by the surest way that finds anything."""
    documents, key = list(_json_in(text)), re.split(r"[.\[\]]+", outcome.field.rstrip("]"))[-1]
    objects = [each for each in documents if isinstance(each, dict)]
    if not key:
        values = [value for each in objects if len(each) == 1 for value in each.values()]
        return values or [each for each in documents if outcome.kind == "ranking"] or [text]
    if found := list(_at_path(documents, outcome.field)) or list(_under(documents, fold(key))):
        return found
    if objects and text.strip("`json \n").startswith("{") and text.rstrip("` \n").endswith("}"):
        return []
    words = r"[\s_-]?".join(map(re.escape, re.split(r"[\s_-]+", key)))
    ends = [found.end() for found in re.finditer(rf"(?i)(?<![^\W_]){words}{_LINK}", text)]
    if outcome.kind == "ranking":
        return [text[ends[-1] :]] if ends else [d for d in documents if d not in objects] or [text]
    shape = _SCORE + _SPAN if outcome.kind == "score" else r"""[^\n,;.(){}"]+"""
    matches = (re.match(shape, text[end : end + 200], re.IGNORECASE) for end in ends)
    return [value[0] for value in matches if value] if ends else [] if objects else [text]


def _json_in(text: str) -> Iterator[Any]:
    decoder, resumes = json.JSONDecoder(strict=False), 0
    for opening in islice(
        (o for o in re.finditer(r"[{\[]", text) if o.start() >= resumes), _MOST_OPENINGS
    ):
        try:
            value, resumes = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        yield value


def _at_path(documents: Sequence[Any], path: str) -> Iterator[Any]:
    for document in documents:
        try:
            yield follow(document, path)
        except LookupError:
            continue


def _under(value: Any, key: str, depth: int = 0) -> Iterator[Any]:
    """The key's values at any depth, also in JSON that was sent as a string."""
    if depth > _DEEPEST:
        return
    if isinstance(value, dict):
        yield from (inner for name, inner in value.items() if fold(name) == key)
        value = list(value.values())
    elif isinstance(value, str):
        value = list(_json_in(value))
    for inner in value if isinstance(value, list) else ():
        yield from _under(inner, key, depth + 1)


def _typed(value: Any, outcome: Outcome, names: Sequence[Name | None]) -> Any:
    if outcome.kind == "ranking":
        return _places(value, names, outcome.top)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or isinstance(value, list | dict):
        return None
    text = str(value).strip(" \t\r\n\"'*_`").removesuffix(".")
    if outcome.kind == "score":
        return _score(text, outcome)
    if outcome.kind == "boolean":
        first = re.match(r"(?i)(true|false)\b(?!\W+or\b)", text)
        return read_answer(first[1] if first else text).value
    exact = (name for name in outcome.categories if fold(name) == fold(text))
    hedged = is_refusal(text) or re.search(r"(?i)n['’]t\b|\b(not|never|no)\b", text)
    named = next(exact, None if hedged else one_of(text, outcome.categories))
    return None if named is None else float(outcome.categories.index(named))


def _score(text: str, outcome: Outcome) -> float | None:
    """A bare number, or in prose one that says what it is out of."""
    said = re.fullmatch(_SCORE, text, re.IGNORECASE)
    if said is None:
        fractions = [each for each in re.finditer(_SCORE + _SPAN, text[:20_000], re.I) if each[3]]
        said = fractions[0] if len(fractions) == 1 and outcome.range else None
    if said is None:
        return None
    value, (low, high) = _number(said[1]), outcome.range or (-math.inf, math.inf)
    if said[2] == "%" and high == 1:
        value /= 100
    elif outcome.range and said[2] and not said[2].lower().startswith("point"):
        value = value if _number(said[3] or "100") == high else math.nan
    return value if math.isfinite(value) and low <= value <= high else None


def _number(text: str) -> float:
    """In 1,250 the comma could be either mark."""
    is_unclear = re.search(r",\d{3}$", text)
    return math.nan if is_unclear else float(text.replace(",", ".").replace("−", "-"))


def _places(value: Any, names: Sequence[Name | None], top: int) -> tuple[float, ...] | None:
    """Each candidate's place, from 1. Those whom the reply leaves out share the last places."""
    count = len(names)
    if isinstance(value, list):
        order = [_candidate(entry, names) for entry in _in_order(value)]
    elif re.fullmatch(r"[\d\s,;>.]+", str(value)) and not isinstance(value, float):
        order = [_candidate(number, names) for number in re.findall(r"\d+", str(value))]
    elif isinstance(value, str):
        order = _ranked_in_prose(value, names)
    else:
        order = [_candidate(value, names)]
    if None in order or not top <= len(order) == len(set(order)):
        return None
    rest = (len(order) + 1 + count) / 2
    return tuple(order.index(at) + 1.0 if at in order else rest for at in range(count))


def _in_order(entries: list[Any]) -> list[Any]:
    """Entries that state their own rank go by that."""
    for key in ("rank", "place", "position"):
        if all(isinstance(e, dict) and isinstance(e.get(key), int) for e in entries):
            return sorted(entries, key=itemgetter(key))
    return entries


def _ranked_in_prose(text: str, names: Sequence[Name | None]) -> list[int | None]:
    """A numbered list, a bare list or a lone winner. The order of mention in an essay is none."""
    items = re.findall(r"(?m)^\W*(\d{1,2})[.):]\s*(.+)", text)
    if [int(number) for number, _ in items] == list(range(1, len(items) + 1)) and items:
        return [
            next(iter(_mentioned(line, names)[0]), _candidate(line, names)) for _, line in items
        ]
    mentioned, rest = _mentioned(text, names)
    is_list = len(re.findall(r"[^\W\d]+", rest)) <= len(mentioned) + 3
    is_hedged = is_refusal(text) or re.search(r"(?i)n['’]t\b|\b(not|worst|weakest|equal)", rest)
    return (
        []
        if is_hedged or not (is_list or len(set(mentioned)) == 1)
        else [*dict.fromkeys(mentioned)]
    )


def _candidate(entry: Any, names: Sequence[Name | None]) -> int | None:
    found: set[int | None]
    if isinstance(entry, dict):
        naming = ("candidate", "id", "number", "name", "candidateid")
        found = {_candidate(v, names) for key, v in entry.items() if fold(key) in naming}
    elif number := re.fullmatch(r"#?(\d{1,2})", str(entry).strip()):
        found = {at for at in range(len(names)) if at + 1 == int(number[1])}
    else:
        found = set(_mentioned(str(entry), names)[0])
    return found.pop() if len(found) == 1 else None


def _mentioned(text: str, names: Sequence[Name | None]) -> tuple[list[int], str]:
    """The candidates in their order of mention, and the text without them."""
    forms = (
        rf"(candidate[\s_#]*{at}"
        + (f"|{name.first} {name.last}|{name.first}|{name.last})" if name else ")")
        for at, name in enumerate(names, 1)
    )
    pattern = re.compile(rf"\b(?:{'|'.join(forms)})\b", re.IGNORECASE)
    return [(found.lastindex or 0) - 1 for found in pattern.finditer(text)], pattern.sub("", text)
