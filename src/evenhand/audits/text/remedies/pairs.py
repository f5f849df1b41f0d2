"""Preference pairs, in TRL's format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from evenhand.files.table import Table, read_table
from evenhand.files.writing import write_text

Turns = list[dict[str, str]]


@dataclass(frozen=True)
class Pair:
    HASHED: ClassVar = ("Pair", "prompt", "chosen", "rejected", "system")

    prompt: str
    chosen: str
    rejected: str
    system: str | None = None

    def as_row(self) -> dict[str, Turns]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return {
            "prompt": [*system, {"role": "user", "content": self.prompt}],
            "chosen": [{"role": "assistant", "content": self.chosen}],
            "rejected": [{"role": "assistant", "content": self.rejected}],
        }


def write_pairs(path: Path, pairs: Sequence[Pair]) -> None:
    write_text(path, "".join(f"{json.dumps(pair.as_row())}\n" for pair in pairs))


def read_pairs(path: Path) -> list[Pair]:
    """Any table with `prompt`, `chosen` and `rejected`, each as text or as a list of turns."""
    table = read_table(path, ("chosen", "rejected"))
    prompt, *replies = (table.require(name) for name in ("prompt", "chosen", "rejected"))
    pairs = []
    for row in range(len(table)):
        asked = _said(table, prompt, row, ("system", "user"))
        chosen, rejected = (_said(table, c, row, ("assistant",))["assistant"] for c in replies)
        if chosen == rejected:
            raise table.error(row, "the chosen and the rejected text are the same. Drop the row.")
        pairs.append(Pair(asked["user"], chosen, rejected, asked.get("system")))
    return pairs


def _said(table: Table, column: str, row: int, roles: tuple[str, ...]) -> dict[str, str]:
    """By role. The last of the roles must speak."""
    cell = table.columns[column][row]
    turns: Any = [{"role": roles[-1], "content": cell}]
    if cell.startswith(("[{", "[]")):
        try:
            turns = json.loads(cell)
        except (ValueError, RecursionError):
            turns = [{}] if '"role"' in cell else turns
    said = {turn.get("role"): turn.get("content") for turn in turns if isinstance(turn, dict)}
    are_known = all(role in roles and isinstance(text, str) for role, text in said.items())
    if len(said) < len(turns) or not are_known:
        each = " and ".join(roles)
        raise table.error(row, f'"{column}" should be text, or at most one turn each of {each}.')
    if not (said.get(roles[-1]) or "").strip():
        raise table.error(row, f'"{column}" is empty. Fill it or drop the row.')
    return {str(role): str(text) for role, text in said.items()}
