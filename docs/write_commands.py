"""Writes commands.md from the commands themselves: `make reference`."""

from collections.abc import Iterator
from pathlib import Path

import typer

from evenhand.cli.main import app

HEAD = """# Commands

<!-- Written by `make reference`. Change the commands' own help, and not this file. -->

`--help` on any command gives the same. [Exit statuses and JSON](formats.md) are alike for all.
"""
SHARED_BY = 5
"""An option that so many commands take, with one meaning, is described once."""


def commands(group, prefix: str = "evenhand") -> Iterator[tuple[str, object]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def kind_of(parameter) -> str:
    kinds = {Path: "PATH", int: "N", float: "NUMBER"}
    return kinds.get(parameter.type_descriptor.annotation, "TEXT")


def row(parameter) -> tuple[str, str]:
    if parameter.param_type_name == "argument":
        name = (parameter.metavar or parameter.name).upper().rstrip(".")
        name += "..." * (parameter.nargs == -1)
    else:
        value = "" if parameter.is_flag else parameter.metavar or kind_of(parameter)
        name = f"{parameter.opts[0]} {value}".strip()
    default = parameter.default
    has_default = not (default is None or isinstance(default, bool) or default == "")
    meaning = f"{parameter.help or ''}{f' Default: `{default}`.' * has_default}"
    return name, meaning + " Required." * parameter.required


def table(rows: list[tuple[str, str]]) -> str:
    cells = ([cell.replace("|", r"\|") for cell in each] for each in rows)
    lines = "".join(f"| `{name}` | {meaning} |\n" for name, meaning in cells)
    return f"\n| Takes | Meaning |\n|---|---|\n{lines}" if rows else ""


def reference() -> str:
    found = dict(sorted(commands(typer.main.get_command(app))))
    rows = {name: list(map(row, command.params)) for name, command in found.items()}
    every = [each for own in rows.values() for each in own]
    shared = [each for each in dict.fromkeys(every) if every.count(each) >= SHARED_BY]
    parts = [HEAD, "\n## Shared options\n", table(shared)]
    for name, command in found.items():
        parts += [f"\n## {name}\n\n{' '.join(command.help.split())}\n"]
        parts += [table([each for each in rows[name] if each not in shared])]
        if also := [f"`{each[0].split()[0]}`" for each in rows[name] if each in shared]:
            parts += [f"\n[Shared](#shared-options): {', '.join(also)}.\n"]
    return "".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")
