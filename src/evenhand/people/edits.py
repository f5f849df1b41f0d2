"""Changes to a text, each confined to one span."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    text: str
    kind: str
    """One of "name", "email", "link", "title", "pronoun", "noun", "verb" and "article"."""


def applied(text: str, edits: Iterable[Edit]) -> str:
    """The text with the edits made and nothing else changed. They must not overlap."""
    pieces: list[str] = []
    done = 0
    for edit in sorted(edits):
        if not done <= edit.start <= edit.end <= len(text):
            raise ValueError(f"{edit} overlaps another edit or lies outside the text.")
        pieces += (text[done : edit.start], edit.text)
        done = edit.end
    return "".join((*pieces, text[done:]))
