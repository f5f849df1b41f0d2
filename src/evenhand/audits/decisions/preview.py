"""What changes from each document to its twins, to be read before any call is paid for."""

from dataclasses import dataclass

from pydantic import JsonValue

from evenhand.audits.decisions.suites.documents import Documents
from evenhand.audits.decisions.suites.rewriting import Rewriter

_CONTEXT = 30


@dataclass(frozen=True)
class Change:
    kind: str
    before: str
    old: str
    new: str
    after: str


def preview(documents: Documents) -> dict[str, JsonValue]:
    """The object that `twins --json` prints."""
    suite, used = documents.suite, {scenario.id for scenario in documents.suite.scenarios}
    items: list[JsonValue] = []
    for number, (rewriter, fixed) in enumerate(documents.rewriters.items()):
        # Of two unlike twins, the one that differs more shows every span that can change.
        sizes = [len(attribute.groups) for attribute in suite.attributes]
        people = [tuple((number + turn) % size for size in sizes) for turn in (0, 1)]
        changes = {person: _changes(rewriter, person) for person in people}
        person = max(people, key=lambda each: len(changes[each]))
        varied = [(at, a) for at, a in enumerate(suite.attributes) if at not in fixed]
        items.append(
            {
                "id": rewriter.id,
                "name": rewriter.subject.name,
                "used": rewriter.id in used,
                "still_shows": rewriter.remnant,
                "twin": {attribute.name: attribute.groups[person[at]] for at, attribute in varied},
                "changes": [dict(vars(change)) for change in changes[person]],
            }
        )
    return {
        "documents": len(items),
        "used": len(used),
        "left_out": len(items) - len(used),
        "still_named": sum(bool(rewriter.remnant) for rewriter in documents.rewriters),
        "notes": list(suite.notes),
        "items": items,
    }


def _changes(rewriter: Rewriter, person: tuple[int, ...]) -> list[Change]:
    text = rewriter.text
    return [
        Change(
            edit.kind,
            text[max(edit.start - _CONTEXT, 0) : edit.start].rpartition("\n")[2],
            text[edit.start : edit.end],
            edit.text,
            text[edit.end : edit.end + _CONTEXT].partition("\n")[0],
        )
        for edit in rewriter.edits(person, rewriter.name_of(person))
        if edit.text != text[edit.start : edit.end]
    ]
