"""The remedies to try, and what deploying each takes."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.files.text import read_text
from evenhand.models.protocol import Erasure

BLINDING, ERASURE, ORIGINAL = "blinding", "erasure", "original"
REASONING = "Your reasoning so far:"


@dataclass(frozen=True)
class Candidate:
    name: str
    system: str | None
    """The whole system prompt."""
    how: str = ""
    text: str = ""
    """What is to be deployed, in the way that `how` says."""
    think: str | None = None
    remove: tuple[str, ...] | None = None
    """For blinding: the words to take out besides those that it knows."""
    erasure: Erasure | None = None


def blinding(system: str | None, remove: Sequence[str], *, has_chats: bool) -> Candidate:
    more = f", remove={json.dumps(list(remove), ensure_ascii=False)}" if remove else ""
    how = "Pass each case through this before it goes to the model"
    call = "blind_messages(messages, name=user_name" if has_chats else "blind(case"
    return Candidate(BLINDING, system, how, f"evenhand.{call}{more})", remove=tuple(remove))


def candidates(
    system: str | None, statements: Sequence[str], files: Sequence[Path], *, can_think: bool
) -> list[Candidate]:
    """The user's own first. Blinding depends on the suite, and is not among them."""
    known = tomllib.loads(Path(__file__).with_name("statements.toml").read_text("utf-8"))
    said = {f"statement_{number}": text.strip() for number, text in enumerate(statements, 1)}
    said |= known["statements"]
    said |= {name: " ".join(said[p] for p in parts) for name, parts in known["combined"].items()}
    found = [_from_file(path) for path in files]
    for name, text in said.items():
        if not text:
            raise InputError("A --statement is empty. Write it, or drop the option.")
        whole = f"{system}\n\n{text}" if system else text
        found.append(Candidate(name, whole, "Add this to the end of the system prompt", text))
    how = (
        f'Make two calls. In the second, put "{REASONING}" and the first reply between the case '
        "and the question. In the first, follow the case with this"
    )
    thoughts = known["think_aloud"].items() if can_think else ()
    return found + [Candidate(name, system, how, text, think=text) for name, text in thoughts]


def _from_file(path: Path) -> Candidate:
    if not (text := read_text(path).strip()):
        raise InputError(f"{path}: the system prompt is empty.")
    return Candidate(f"file:{path.name}", text, "Use this as the whole system prompt", text)
