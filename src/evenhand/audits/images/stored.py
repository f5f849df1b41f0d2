"""A finished image run: its study and pictures in the store, their review and their export."""

import random
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from evenhand.audits.images.judgement import Judgement
from evenhand.audits.images.proposed import Search
from evenhand.audits.images.scoring import summarise
from evenhand.audits.images.study import BLOCKED, Appearance, Picture, Study, appearances
from evenhand.audits.label_review import LabelReview, reviews_of
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.files.pictures import UnreadableError, decoded, encoded, picture_bytes
from evenhand.report.review_page import Reviewer, Step
from evenhand.report.sheets import Record, Sheet, attribute_columns
from evenhand.runs.session import Run
from evenhand.runs.store import RUN_DOUBTS, Store
from evenhand.verdicts.conclusion import with_doubts
from evenhand.verdicts.families import PROPOSED

_STUDY, _KEYS = "study", "pictures"


def concluded(
    store: Store, study: Study, pictures: Mapping[str, Picture], search: Search | None = None
) -> Summary:
    if search:
        risk = Judgement(study, pictures, {}).census.risk_of(PROPOSED)
        study.proposed, study.notes = search.run(study, pictures, risk)
    store.save(facts={_STUDY: study.model_dump(mode="json"), _KEYS: list(pictures)})
    return summarise(study, pictures, reviews_of(store), store.folder)


def stored_pictures(store: Store) -> tuple[Study, dict[str, Picture]]:
    if (stored := store.fact(_STUDY)) is None:
        raise InputError(f"{store.folder}: this is not a finished image audit.")
    study = Study.model_validate(stored)
    labels = store.labels(study.labels_under)
    return study, {key: Picture.model_validate_json(labels[key]) for key in store.fact(_KEYS)}


def _sample(study: Study, pictures: Mapping[str, Picture]) -> list[Appearance]:
    """In a random order that is always the same, so that a larger sample begins with a smaller.

    Explicit prompts are left out: a labeller errs less on a picture made to show a group.
    """
    people = [
        each
        for prompt, each in appearances(study, pictures)
        if each.picture.file and any(each.person.labels.values()) and not prompt.is_explicit
    ]
    return sorted(people, key=lambda each: random.Random(each.key).random())


def review(run: Path, reviewer: Reviewer) -> Run:
    """Scores the run again, corrected by the answers."""
    with Store(run, write=True) as store:
        (study, pictures), work = stored_pictures(store), LabelReview(store, reviewed)
        if not (people := _sample(study, pictures)):
            raise InputError(f"{store.folder}: it has no labelled pictures to review.")
        traits = [trait for trait in study.traits if trait.name in study.gating]
        asked = list(product(people[: reviewer.size], traits))
        steps = [
            Step(
                f"What is the {trait.name} of the {_who(person.side)}, as shown?",
                trait.names,
                trait.name in work.labels.get(person.key, {}),
                answer=work.labels.get(person.key, {}).get(trait.name),
            )
            for person, trait in asked
        ]

        def picture(at: int) -> bytes:
            try:
                return encoded(decoded(picture_bytes(run / str(asked[at][0].picture.file))))
            except UnreadableError:
                return b""

        def answer(at: int, group: str | None) -> None:
            person, trait = asked[at]
            work.save(person.key, trait.name, group)

        with work.scoring_meanwhile():
            reviewer.ask(steps, picture, answer)
        return work.scored()


def reviewed(store: Store) -> Summary:
    summary = summarise(*stored_pictures(store), reviews_of(store), store.folder)
    before = store.fact("summary") or {}
    made = before.get("provenance", {}) | summary.provenance
    summary = summary.model_copy(update={"calls": before.get("calls", 0), "provenance": made})
    return with_doubts(summary, store.fact(RUN_DOUBTS) or ())


def _who(side: str) -> str:
    return f"person on the {side}" if side else "main person"


def sheet(folder: Path, summary: Summary) -> Sheet:
    with Store(folder, write=False) as store:
        study, pictures = stored_pictures(store)
    if any(picture.count != 1 for picture in pictures.values()):
        raise InputError(f"{folder}: this run was given shares, and holds no single pictures.")
    ours = ("prompt", "file", "index", "note")
    columns = attribute_columns((trait.name for trait in (*study.traits, *study.asked)), ours)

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
