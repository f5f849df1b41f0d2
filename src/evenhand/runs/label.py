"""The label step: from outputs into the store."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Generic

from evenhand.runs.audit import Label
from evenhand.runs.collect import Progress
from evenhand.runs.store import Store

_SECONDS_BETWEEN_SAVES = 2.0


class LabelStep(Generic[Label]):
    """Labels under one labeller's name. Each is made once, and survives an interruption."""

    def __init__(self, store: Store, labeller: str, kind: type[Label], progress: Progress) -> None:
        self._store, self._labeller, self._kind, self._progress = store, labeller, kind, progress
        self._stored = store.labels(labeller)

    def has(self, key: str) -> bool:
        return key in self._stored

    def labels(
        self, keys: Sequence[str], make: Callable[[Sequence[str]], Iterator[Label]]
    ) -> dict[str, Label]:
        """In the order of the keys. `make` is given those that have no label yet."""
        missing = [key for key in keys if key not in self._stored]
        made = dict(self._saved(missing, make(missing)))
        return {
            key: made[key] if key in made else self._kind.model_validate_json(self._stored[key])
            for key in keys
        }

    def _saved(self, keys: Sequence[str], labels: Iterator[Label]) -> list[tuple[str, Label]]:
        made, new, saved_at, is_slow = [], [], time.monotonic(), False
        try:
            for done, (key, label) in enumerate(zip(keys, labels, strict=True)):
                made.append((key, label))
                new.append((self._labeller, key, label.model_dump_json()))
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    self._store.save(labels=new)
                    if not is_slow:
                        self._progress.begin("Labelling", len(keys), done)
                    new, saved_at, is_slow = [], time.monotonic(), True
                self._progress.advance(is_slow)
        finally:
            self._store.save(labels=new)
        return made
