"""A gateway's state in one SQLite file. One process writes it, and any number may read."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.files.database import Schema

FILE_NAME = "gateway.sqlite"
_LOCK_NAME = "gateway.lock"
_TRAFFIC = "traffic/"

SCHEMA = Schema(
    "gateway's state",
    b"EvGw",
    (
        """
        CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE sequences (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
        CREATE TABLE log (id INTEGER PRIMARY KEY, entry TEXT NOT NULL);
        """,
    ),
)


class FolderState:
    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.name, self._path = str(folder), folder / FILE_NAME
        if not write and not self._path.is_file():
            raise InputError(f"{folder}: this is not a gateway's state, which holds {FILE_NAME}.")
        with contextlib.ExitStack() as opened, self._opening():
            if write:
                folder.mkdir(parents=True, exist_ok=True)
                lock = sqlite3.connect(folder / _LOCK_NAME, timeout=2)
                opened.callback(lock.close)
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
            address = f"{self._path.resolve().as_uri()}?mode={'rwc' if write else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, timeout=2, check_same_thread=False)
            opened.callback(lambda: self._db.close())
            if write:
                SCHEMA.open_for_writing(self._db, self._path)
            else:
                self._db = SCHEMA.for_reading(self._db, self._path)
            self.close = opened.pop_all().close

    def policy(self) -> str | None:
        rows = self._read("SELECT value FROM facts WHERE name = 'policy'")
        return rows[0][0] if rows else None

    def traffic(self) -> dict[str, str]:
        rows = self._read("SELECT name, value FROM facts WHERE name GLOB ?", f"{_TRAFFIC}*")
        return {name.removeprefix(_TRAFFIC): record for name, record in rows}

    def sequences(self, names: Iterable[str]) -> list[str | None]:
        found = (self._read("SELECT record FROM sequences WHERE name = ?", n) for n in names)
        return [rows[0][0] if rows else None for rows in found]

    def entries(self, after: str | None, most: int) -> list[tuple[str, str]]:
        query = "SELECT CAST(id AS TEXT), entry FROM log WHERE id > ? ORDER BY id LIMIT ?"
        return self._read(query, int(after or 0), most)

    def before_latest(self, count: int) -> str | None:
        [(last, _)] = self._read("SELECT CAST(ifnull(max(id), 0) AS TEXT), '' FROM log")
        return str(int(last) - count) if int(last) > count else None

    def save_policy(self, record: str) -> None:
        with self._errors(), self._db as db:
            db.execute("INSERT OR REPLACE INTO facts VALUES ('policy', ?)", (record,))

    def save_traffic(self, name: str, record: str, stale: Sequence[str]) -> None:
        with self._errors(), self._db as db:
            db.executemany("DELETE FROM facts WHERE name = ?", ((_TRAFFIC + n,) for n in stale))
            db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (_TRAFFIC + name, record))

    def save(self, sequences: Mapping[str, str], entries: Sequence[str], keep: int | None) -> None:
        """Store all of it or none."""
        with self._errors(), self._db as db:
            db.executemany("INSERT OR REPLACE INTO sequences VALUES (?, ?)", sequences.items())
            db.executemany("INSERT INTO log (entry) VALUES (?)", zip(entries))
            if keep:
                db.execute("DELETE FROM log WHERE id <= (SELECT max(id) FROM log) - ?", (keep,))

    def _read(self, query: str, *values: object) -> list[tuple[str, str]]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UnfinishedError(
                f"{self._path}: can't be used ({error}). Check the disk's space and permissions."
            ) from None

    @contextlib.contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self.name}: no folder can be made here ({error.strerror}). "
                "Choose another with --state."
            ) from None
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise InputError(
                    f"{self.name}: another gateway is using this folder. "
                    "Replicas share their state through Redis: --state redis://HOST."
                ) from None
            raise InputError(f"{self._path}: can't be opened ({error}).") from None
