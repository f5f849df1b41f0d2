"""Reviewing a sample of a run's labels, and scoring the run again."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from evenhand.api.results import Result
from evenhand.api.running import finished
from evenhand.audits.images.stored import Review
from evenhand.core.errors import InputError
from evenhand.files.pictures import UnreadableError, decoded, encoded, picture_bytes
from evenhand.report.review_page import ReviewServer, Step
from evenhand.runs.baseline import read_summary
from evenhand.runs.store import Store


def review(run: Path, size: int, port: int, listening: Callable[[str], None]) -> Result:
    """Serves the page until the user finishes, there or with Ctrl-C."""
    if read_summary(run).audit != "images" or not run.is_dir():
        raise InputError(f"{run}: only the folder of an image audit can be reviewed.")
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

        with (
            ReviewServer(steps, picture, answer, port) as server,
            contextlib.suppress(KeyboardInterrupt),
        ):
            listening(server.url)
            server.serve_forever(0.1)
        return finished(store, work.summary())


def _who(side: str) -> str:
    return f"person on the {side}" if side else "main person"
