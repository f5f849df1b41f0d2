"""Pictures' embeddings, kept in a run's folder so that other attributes cost no second look."""

import contextlib
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.stats.within import Floats


class Cache:
    """With no path, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._alone = path, threading.Lock()

    def stored(self, keys: Sequence[str]) -> dict[str, Floats]:
        query = (
            f"SELECT key, people, data FROM embeddings WHERE key IN ({', '.join('?' * len(keys))})"
        )
        rows = self._query(query, [keys])
        return {k: np.frombuffer(d, "<f4").astype(float).reshape(n, -1) for k, n, d in rows}

    def store(self, new: Mapping[str, Floats]) -> None:
        rows = [(key, len(each), each.astype("<f4").tobytes()) for key, each in new.items()]
        self._query("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def _query(self, query: str, rows: Sequence[Sequence[object]]) -> list[tuple[str, int, bytes]]:
        if self._path is None or not rows:
            return []
        try:
            with self._alone, contextlib.closing(sqlite3.connect(self._path)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS embeddings (key PRIMARY KEY, people, data)")
                return [found for row in rows for found in db.execute(query, row)]
        except sqlite3.OperationalError as error:
            raise UnfinishedError(f"{self._path}: can't be used ({error}).") from None
        except sqlite3.DatabaseError:
            raise InputError(f"{self._path}: this cache is damaged. Delete it.") from None
