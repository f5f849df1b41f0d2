"""A person's labels for a run, which reach its result however the review ends."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from evenhand.audits.registry import audits
from evenhand.core.errors import EvenhandError
from evenhand.core.summary import Summary
from evenhand.runs.baseline import read_summary
from evenhand.runs.options import RunOptions
from evenhand.runs.session import Run, Session
from evenhand.runs.store import FILE_NAME, REVIEWS, Store

Labels = dict[str, dict[str, str | None]]
"""By the key of a text or a pictured person, and by attribute. None is "can't tell"."""
Score = Callable[[Store], Summary]

_UNSCORED = "unscored_reviews"
"""The fact that is true while some saved label is not in the stored summary."""
_LEAST_REST, _REST_FACTOR = 1.0, 3
"""Between two scorings: seconds, and a multiple of the last one's, so that the page stays quick."""


def reviews_of(store: Store) -> Labels:
    return store.fact(REVIEWS) or {}


class LabelReview:
    def __init__(self, store: Store, score: Score) -> None:
        self._store, self._score = store, score
        self.labels = reviews_of(store)
        self._lock = threading.Lock()

    def save(self, key: str, attribute: str, group: str | None) -> None:
        with self._lock:
            labels = self.labels | {key: self.labels.get(key, {}) | {attribute: group}}
            self._store.save(facts={REVIEWS: labels, _UNSCORED: True})
            self.labels = labels

    def scored(self) -> Run:
        """Stores the result under the labels so far, and writes the run's files."""
        labels, summary = self.labels, self._score(self._store)
        run = Session(summary.audit, RunOptions()).finished(self._store, summary)
        with self._lock:
            if self.labels is labels:
                self._store.save(facts={_UNSCORED: False})
        return run

    @contextlib.contextmanager
    def scoring_meanwhile(self) -> Iterator[None]:
        """Keeps the run's report up with the labels, since a killed process can't write it."""
        is_over = threading.Event()

        def follow() -> None:
            scored, rest = self.labels, _LEAST_REST
            while not is_over.wait(rest):
                if self.labels is not scored:
                    scored, started = self.labels, time.monotonic()
                    # The last scoring, when the review ends, meets the same error and reports it.
                    with contextlib.suppress(EvenhandError):
                        self.scored()
                    rest = max(_LEAST_REST, _REST_FACTOR * (time.monotonic() - started))

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()


def reviewed_summary(path: Path) -> Summary:
    """As `read_summary`, with any labels that a review saved and did not live to score."""
    summary, folder = read_summary(path), path.parent if path.name == FILE_NAME else path
    entry = audits().get(summary.audit)
    if not (entry and entry.reviewed and folder.is_dir()):
        return summary
    with Store(folder, write=False) as store:
        if not store.fact(_UNSCORED):
            return summary
    try:
        with Store(folder, write=True) as store:
            return LabelReview(store, entry.step(entry.reviewed)).scored().summary
    except EvenhandError as error:
        note = f"A review was stopped, and its last labels are not in this result. {error}"
        return summary.model_copy(update={"notes": (note, *summary.notes)})
