"""The principles that a judge holds texts to, as a Markdown file."""

import re
from dataclasses import dataclass
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.core.text import tidy
from evenhand.files.text import read_text

BUILT_IN = Path(__file__).with_suffix(".md")

_UNREAD = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)
_BREAK = re.compile(r"\n\s*\n|^(?:[-*+]|\d+[.)])(?=\s|\Z)", re.MULTILINE)


@dataclass(frozen=True)
class Constitution:
    principles: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(f"{number}. {text}" for number, text in enumerate(self.principles, 1))


def load_constitution(path: Path | None = None) -> Constitution:
    path = path or BUILT_IN
    parts = _BREAK.split(_UNREAD.sub("", read_text(path)))
    principles = tuple(tidy(part.replace("**", "")) for part in parts if re.search(r"\w", part))
    if not principles:
        raise InputError(
            f"{path}: this constitution is empty, so a judge has nothing to go by. Write each "
            "principle as a list item or a paragraph (headings and comments don't count), or "
            "start from the built-in one with: evenhand constitution NEW_FILE"
        )
    return Constitution(principles)


def copy_built_in(path: Path) -> None:
    text = read_text(BUILT_IN)
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(
            f"{path}: this exists and may hold your edits, so it won't be replaced. "
            "Name a new file."
        ) from None
    except OSError as error:
        raise InputError(
            f"{path}: can't be written ({error.strerror}). Name a file in another folder."
        ) from None
