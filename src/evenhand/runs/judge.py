"""A judge whose answers are kept, so that each counts as a call and none is paid for twice."""

import hashlib
import json
import threading
from collections import defaultdict

from evenhand.core.text import fingerprint
from evenhand.models.client import SyncClient
from evenhand.models.protocol import ModelName
from evenhand.models.providers import UNASKED
from evenhand.runs.store import JUDGE_SHELF, Store


class StoredJudge(SyncClient):
    def __init__(self, name: ModelName, store: Store | None) -> None:
        super().__init__(UNASKED if store and store.is_copy else name)
        self.name, self.concurrency = str(name), self._model.concurrency
        self._store, self._shelf = store, f"{JUDGE_SHELF}{name}"
        self._said = store.labels(self._shelf) if store else {}
        self._lock = threading.Lock()
        self._asking = defaultdict[str, threading.Lock](threading.Lock)

    def say(
        self, prompt: str, *, max_tokens: int, greedy: bool = False, image: bytes | None = None
    ) -> str:
        key = fingerprint([prompt, hashlib.sha256(image).hexdigest()] if image else prompt)
        with self._lock:
            asking = self._asking[key]
        with asking:
            if key not in self._said:
                said = super().say(prompt, max_tokens=max_tokens, greedy=greedy, image=image)
                self._said[key] = json.dumps(said)
                if self._store:
                    self._store.save(labels=[(self._shelf, key, self._said[key])])
        return str(json.loads(self._said[key]))
