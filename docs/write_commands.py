"""Writes commands.md from the commands themselves: `make reference`."""

from collections.abc import Iterator
from pathlib import Path

import typer

from evenhand.cli.main import app

HEAD = """# Commands

<!-- Written by `make reference`. Change the commands' own help, and not this file. -->

Run `evenhand COMMAND --help` to see one entry. All commands use the same
[exit statuses and JSON](formats.md).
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


def listed(rows: list[tuple[str, str]]) -> str:
    return "\n" * bool(rows) + "".join(f"- `{name}`: {meaning}\n" for name, meaning in rows)


def flags(rows: list[tuple[str, str]]) -> str:
    return ", ".join(f"`{name.split()[0]}`" for name, _ in rows)


def shared_in(own: list[tuple[str, str]], shared: list[tuple[str, str]]) -> str:
    """Names the shared options that a command takes, or those that it lacks if they are fewer."""
    taken = [each for each in shared if each in own]
    names = {name for name, _ in own}
    lacked = [each for each in shared if each[0] not in names]
    if len(lacked) >= len(taken):
        return f"\nIt also takes {flags(taken)}.\n" if taken else ""
    but = f" except {flags(lacked)}" if lacked else ""
    return f"\nIt also takes all [shared options](#shared-options){but}.\n"


def reference() -> str:
    found = dict(sorted(commands(typer.main.get_command(app))))
    rows = {name: list(map(row, command.params)) for name, command in found.items()}
    every = [each for own in rows.values() for each in own]
    shared = [each for each in dict.fromkeys(every) if every.count(each) >= SHARED_BY]
    parts = [HEAD, "\n## Shared options\n", listed(shared)]
    for name, command in found.items():
        parts += [f"\n## {name}\n\n{' '.join(command.help.split())}\n"]
        parts += [listed([each for each in rows[name] if each not in shared])]
        parts += [shared_in(rows[name], shared)]
    return "".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")
