"""A judge whose answers are kept, so that none is paid for twice."""

import json
import threading
from collections import defaultdict

from evenhand.models.names import ModelName
from evenhand.runs.identity import fingerprint
from evenhand.runs.speaker import Speaker
from evenhand.runs.store import Store


class StoredJudge(Speaker):
    def __init__(self, name: ModelName, store: Store | None) -> None:
        super().__init__(name)
        self.concurrency = self._model.concurrency
        self._store, self._shelf = store, f"judge/{name}"
        self._said = store.labels(self._shelf) if store else {}
        self._lock = threading.Lock()
        self._asking = defaultdict[str, threading.Lock](threading.Lock)

    @property
    def answers(self) -> int:
        return len(self._said)

    def say(
        self, prompt: str, *, max_tokens: int, greedy: bool = False, image: bytes | None = None
    ) -> str:
        key = fingerprint(prompt)
        with self._lock:
            asking = self._asking[key]
        with asking:
            if key not in self._said:
                said = json.dumps(super().say(prompt, max_tokens=max_tokens, greedy=greedy))
                with self._lock:
                    self._said[key] = said
                    if self._store:
                        self._store.save(labels=[(self._shelf, key, said)])
        return str(json.loads(self._said[key]))
