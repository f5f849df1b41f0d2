"""An image run's study, pictures and reviews in its store."""

import random
from collections.abc import Mapping

from evenhand.audits.images.scoring import summarise
from evenhand.audits.images.study import Appearance, Picture, Study, appearances
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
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
