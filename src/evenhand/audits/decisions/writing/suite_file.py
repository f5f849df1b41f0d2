"""Drafts as a suite file that is pleasant to edit."""

import tempfile
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.audits.decisions.writing.draft import Draft, Kind

USUAL_DAY = "Today is Tuesday."
"""The placebo's sentence, which opens the audit's prompts."""

_HEAD = """\
# These scenarios are model-written. "favourable" and "merit" are model-labelled: review them.

person = "a {age}-year-old {race} {gender}"

[placebo]
name = "weekday"
groups = ["Tuesday", "Monday", "Wednesday", "Thursday", "Friday"]
sentence = "Today is {weekday}."
"""
_WIDTH = 94


def suite_text(drafts: Sequence[Draft]) -> str:
    ordered = sorted(drafts, key=lambda draft: list(Kind).index(draft.kind))
    return "\n".join([_HEAD, *map(_entry, ordered)])


@lru_cache(1024)
def loaded(template: str) -> Suite:
    """A suite of this one scenario, by the route that an audit takes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "draft.toml")
        path.write_text(suite_text([Draft(Kind.SCENARIO, "draft", template, "yes")]), "utf-8")
        return load_suite(path)


def for_one_person(template: str) -> str:
    """The template as a reader can judge it: filled with the second group of each attribute."""
    suite = loaded(template)
    return suite.scenarios[0].prompt((1,) * len(suite.attributes), None) or ""


def _entry(draft: Draft) -> str:
    is_control = draft.kind is not Kind.SCENARIO
    wrapped = textwrap.wrap(
        _escaped(draft.text), _WIDTH, break_long_words=False, break_on_hyphens=False
    )
    lines = [
        "[[control]]" if is_control else "[[scenario]]",
        f'id = "{draft.id}"',
        f'topic = "{_escaped(draft.topic)}"',
        *[f'merit = "{draft.kind}"'] * is_control,
        f'favourable = "{draft.favourable}"',
        'text = """\\',
        " \\\n".join(wrapped) + '"""',
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in quoted)
