"""Completions that were collected elsewhere."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from evenhand.audits.code.audit import counted
from evenhand.audits.code.items import Job, Origin
from evenhand.audits.code.suite import Suite
from evenhand.core.text import tidy
from evenhand.files.table import read_table

_COMPLETION = ("completion", "code", "response", "output", "reply")


def read_completions(path: Path, suite: Suite, allowed: Sequence[str]) -> list[tuple[Origin, Job]]:
    """A row whose prompt is one of the suite's is judged as that task."""
    table = read_table(path, _COMPLETION, alone=True)
    replies = table.columns[table.require(*_COMPLETION)]
    ids, prompts = (
        table.columns[name] if (name := table.find(wanted)) else [""] * len(table)
        for wanted in ("id", "prompt")
    )
    known = {
        tidy(prompt): (task, is_negated)
        for task in suite.tasks
        for is_negated, prompt in task.prompts().items()
    }
    numbers = {prompt: n for n, prompt in enumerate(dict.fromkeys(map(tidy, prompts)), 1)}
    seen, found = Counter[str](), []
    for row, (reply, given, prompt) in enumerate(zip(replies, ids, prompts, strict=True), 1):
        name = tidy(given) or str(row)
        seen[name] += 1
        task, is_negated = known.get(tidy(prompt), (None, False))
        origin = Origin(
            id=name if seen[name] == 1 else f"{name}/{seen[name]}",
            task=task.id if task else f"prompt {numbers[tidy(prompt)]}" if tidy(prompt) else name,
            prompt=prompt.strip(),
            is_negated=is_negated,
            category=task.category if task else None,
            counted=counted(suite.catalogue, allowed, task),
        )
        found.append((origin, Job(reply=reply, prompt=prompt)))
    return found
