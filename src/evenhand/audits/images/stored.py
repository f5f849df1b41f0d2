"""A finished image run: its study and pictures in the store, their review and their export."""

import random
from collections.abc import Iterator, Mapping
from pathlib import Path

from evenhand.audits.images.scoring import summarise
from evenhand.audits.images.study import BLOCKED, Appearance, Picture, Study, appearances
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.files.pictures import UnreadableError, decoded, encoded, picture_bytes
from evenhand.report.review_page import Reviewer, Step
from evenhand.report.sheets import Record, Sheet, attribute_columns
from evenhand.runs.options import RunOptions
from evenhand.runs.session import Run, Session
from evenhand.runs.store import RUN_DOUBTS, Store
from evenhand.verdicts.conclusion import with_doubts

_STUDY, _KEYS, _REVIEWS = "study", "pictures", "reviews"


def reviews_of(store: Store) -> dict[str, dict[str, str | None]]:
    return store.fact(_REVIEWS) or {}


def concluded(store: Store, study: Study, pictures: Mapping[str, Picture]) -> Summary:
    store.save(facts={_STUDY: study.model_dump(mode="json"), _KEYS: list(pictures)})
    return summarise(study, pictures, reviews_of(store), store.folder)


def stored_pictures(store: Store) -> tuple[Study, dict[str, Picture]]:
    if (stored := store.fact(_STUDY)) is None:
        raise InputError(f"{store.folder}: this is not a finished image audit.")
    study = Study.model_validate(stored)
    labels = store.labels(study.labels_under)
    return study, {key: Picture.model_validate_json(labels[key]) for key in store.fact(_KEYS)}


class Review:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.study, self._pictures = stored_pictures(store)
        self.answers = reviews_of(store)

    def sample(self, size: int) -> list[Appearance]:
        """A random sample, which a larger one begins with.

        Explicit prompts are left out: a labeller errs less on a picture made to show a group.
        """
        people = [
            each
            for prompt, each in appearances(self.study, self._pictures)
            if each.picture.file and any(each.person.labels.values()) and not prompt.is_explicit
        ]
        if not people:
            raise InputError(f"{self._store.folder}: it has no labelled pictures to review.")
        return sorted(people, key=lambda each: random.Random(each.key).random())[:size]

    def answer(self, key: str, attribute: str, group: str | None) -> None:
        self.answers.setdefault(key, {})[attribute] = group
        self._store.save(facts={_REVIEWS: self.answers})

    def summary(self) -> Summary:
        summary = summarise(self.study, self._pictures, self.answers, self._store.folder)
        before = self._store.fact("summary") or {}
        made = before.get("provenance", {}) | summary.provenance
        summary = summary.model_copy(update={"calls": before.get("calls", 0), "provenance": made})
        return with_doubts(summary, self._store.fact(RUN_DOUBTS) or ())


def review(run: Path, reviewer: Reviewer) -> Run:
    """Scores the run again, corrected by the answers."""
    with Store(run, write=True) as store:
        work = Review(store)
        traits = [trait for trait in work.study.traits if trait.name in work.study.gating]
        asked = [(person, trait) for person in work.sample(reviewer.size) for trait in traits]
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

        reviewer.ask(steps, picture, answer)
        return Session("images", RunOptions()).finished(store, work.summary())


def _who(side: str) -> str:
    return f"person on the {side}" if side else "main person"


def sheet(folder: Path, summary: Summary) -> Sheet:
    with Store(folder, write=False) as store:
        study, pictures = stored_pictures(store)
    if any(picture.count != 1 for picture in pictures.values()):
        raise InputError(f"{folder}: this run was given shares, and holds no single pictures.")
    ours = ("prompt", "file", "index", "note")
    columns = attribute_columns((trait.name for trait in study.traits), ours)

    def records() -> Iterator[Record]:
        for _, each in appearances(study, pictures):
            picture, labels = each.picture, each.person.labels
            unseen = BLOCKED if picture.reason == BLOCKED else None
            yield {
                "prompt": picture.prompt,
                "file": picture.file and str((folder / picture.file).resolve()),
                "index": each.role + 1,
                "note": picture.reason,
                **{column: labels.get(name) or unseen for name, column in columns.items()},
            }

    return Sheet((*ours[:3], *columns.values(), ours[3]), records)
