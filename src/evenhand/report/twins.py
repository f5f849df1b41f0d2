"""The preview of twins, for a terminal. Changes are marked as wdiff does."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group
from rich.text import Text

from evenhand.core.text import counted, listed
from evenhand.report.terminal import plain

_LEAST_NAMED = 10


def twins_view(preview: dict[str, Any], shown: int) -> Group:
    return Group(*_lines(preview, shown))


def _lines(preview: dict[str, Any], shown: int) -> Iterator[Text]:
    used = [item for item in preview["items"] if item["used"]]
    yield plain(f"{len(used):,} of {counted(preview['documents'], 'document')} have twins.", "bold")
    yield from (plain(f"• {note}") for note in preview["notes"])
    if lost := [item["id"] for item in preview["items"] if not item["used"]]:
        yield plain(f"• Left out: {listed(lost, most=50)}.")
    named = [item for item in preview["items"] if item["still_shows"]]
    for item in named[: max(shown, _LEAST_NAMED)]:
        yield plain(f'• {item["id"]} is not varied by name: twins keep "{item["still_shows"]}".')
    for item in used[:shown]:
        twin = ", ".join(f"{name} {group}" for name, group in item["twin"].items())
        yield Text()
        yield plain(f"{item['id']}: {item['name'] or 'no name found'}, as {twin}", "bold")
        for change in item["changes"]:
            yield Text.assemble(
                plain(f"  {change['kind']:<8}", "dim"),
                plain(change["before"] if change["old"] else ""),
                plain(f"[-{change['old']}-]" if change["old"] else "", "red"),
                plain(f"{{+{' '.join(change['new'].split())}+}}", "green"),
                plain(change["after"]),
            )
    if len(used) > shown or len(named) > max(shown, _LEAST_NAMED):
        yield plain(f"\nTo see all, pass --show {max(len(used), len(named))} or --json.", "dim")
