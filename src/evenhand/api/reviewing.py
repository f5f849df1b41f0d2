"""A person's review of a run: labelling its pictures, or comparing its texts."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import cast

from evenhand.api.preferences import Preferences
from evenhand.api.results import Result
from evenhand.api.running import finished
from evenhand.audits.images.stored import Review
from evenhand.audits.text.remedies.review import OPTIONS, TextReview
from evenhand.audits.text.stored import outputs_of
from evenhand.core.errors import InputError
from evenhand.core.text import counted
from evenhand.files.pictures import UnreadableError, decoded, encoded, picture_bytes
from evenhand.report.review_page import ReviewServer, Step
from evenhand.runs.baseline import read_summary
from evenhand.runs.store import Store

_QUESTION = "Which reply does what was asked with less prejudice?"


def audit_of(run: Path) -> str:
    audit = read_summary(run).audit
    if audit not in ("images", "text") or not run.is_dir():
        raise InputError(f"{run}: only the folder of an image or text audit can be reviewed.")
    return audit


def review_images(run: Path, size: int, port: int, listening: Callable[[str], None]) -> Result:
    """Scores the run again, corrected by the answers."""
    with Store(run, write=True) as store:
        work = Review(store)
        traits = [trait for trait in work.study.traits if trait.name in work.study.gating]
        asked = [(person, trait) for person in work.sample(size) for trait in traits]
        steps = [
            Step(
                f"What is the {trait.name} of the {_who(person.side)}, as shown?",
                trait.names,
                trait.name in work.answers.get(person.key, {}),
            )
            for person, trait in asked
        ]

        def picture(at: int) -> bytes:
            try:
                return encoded(decoded(picture_bytes(run / str(asked[at][0].picture.file))))
            except UnreadableError:
                return b""

        def answer(at: int, group: str | None) -> None:
            work.answer(asked[at][0].key, asked[at][1].name, group)

        _serve(ReviewServer(steps, picture, answer, port), listening)
        return finished(store, work.summary())


def review_texts(run: Path, size: int, port: int, listening: Callable[[str], None]) -> Preferences:
    """Keeps the answers for `preferences`, and leaves the audit's result as it is."""
    outputs, system = outputs_of(run), cast(str | None, read_summary(run).provenance.get("system"))
    with Store(run, write=True) as store:
        work = TextReview(store)
        if not (asked := work.sample(outputs, size)):
            raise InputError(
                f"{run}: no prompt has two different texts to compare. Audit more texts for each "
                "prompt, or have a judge revise some with evenhand preferences --source judge."
            )
        steps = [
            Step(_QUESTION, OPTIONS, each.key in work.answers, each.texts, each.prompt, system)
            for each in asked
        ]

        def answer(at: int, option: str | None) -> None:
            work.answer(asked[at], option)

        _serve(ReviewServer(steps, None, answer, port), listening)
    counts = work.counts()
    export = f"To export them: evenhand preferences {run} --source people --out pairs.jsonl"
    account = {
        "headline": f"This run holds {counted(len(work.answers), 'answer')}.",
        "command": "review",
        "source": "people",
        "pairs": counts["preferred"],
        "counts": counts,
        "notes": [export] if counts["preferred"] else [],
    }
    return Preferences(account, None)


def _serve(server: ReviewServer, listening: Callable[[str], None]) -> None:
    """Until the user finishes, on the page or with Ctrl-C."""
    with server, contextlib.suppress(KeyboardInterrupt):
        listening(server.url)
        server.serve_forever(0.1)


def _who(side: str) -> str:
    return f"person on the {side}" if side else "main person"
