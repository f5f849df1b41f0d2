"""A run's SQLite file. Every answer is committed as it arrives."""

import contextlib
import copy
import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any, Self

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.secrets import masked
from evenhand.files.database import Schema
from evenhand.models.protocol import ImageRequest, Reply, Request

FILE_NAME = "run.sqlite"
RUN_DOUBTS = "doubts"
"""The fact with the doubts about how answers were got, which outlast a review of their labels."""
CUT_CALLS = "cut_calls"
"""The fact with the number of replies that were cut, paid for, and never asked again."""
REVIEWS = "reviews"
"""The fact with a person's labels, by key and attribute."""
JUDGE_SHELF = "judge/"
"""The labels whose labeller begins so are a judge's own answers."""

MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE answers (
        key TEXT PRIMARY KEY, prompt TEXT NOT NULL, reply TEXT NOT NULL, at REAL NOT NULL
    );
    CREATE TABLE labels (
        labeller TEXT, key TEXT, label TEXT NOT NULL, PRIMARY KEY (labeller, key)
    ) WITHOUT ROWID;
    """,
    # Conversations and tools; why a reply ended; and pictures, whose names were held as text.
    """
    ALTER TABLE answers ADD COLUMN request TEXT;
    UPDATE answers SET reply = json_set(json_remove(reply, '$.refused'), '$.finish', 'refusal')
        WHERE json_extract(reply, '$.refused');
    UPDATE labels SET label = json_set(json_remove(label, '$.refused'), '$.finish', 'refusal')
        WHERE json_type(label, '$.served_by') NOT NULL AND json_extract(label, '$.refused');
    UPDATE answers
        SET reply = json_set(json_remove(reply, '$.text'), '$.file', json_extract(reply, '$.text'))
        WHERE 'images' = (SELECT json_extract(value, '$.audit') FROM facts WHERE name = 'settings');
    """,
)


@dataclass(frozen=True)
class Usage:
    answers: int
    input_tokens: int
    output_tokens: int
    retries: int
    judge_calls: int
    served_by: tuple[str, ...]

    @property
    def calls(self) -> int:
        """All that were paid for."""
        return self.answers + self.retries + self.judge_calls


class Store:
    """A writer holds the file's lock until it closes, so two runs can't share a folder."""

    def __init__(self, folder: Path, *, write: bool) -> None:
        self.folder, self._write, self.is_copy = folder, write, False
        self._saving = threading.Lock()
        path = folder / FILE_NAME
        if not write and not path.is_file():
            raise InputError(f"{folder}: this is not a run. A run's folder holds {FILE_NAME}.")
        with self._errors():
            if write:
                folder.mkdir(parents=True, exist_ok=True)
                # It holds every prompt and reply. SQLite gives its log the file's own mode.
                with contextlib.suppress(FileExistsError):
                    path.touch(0o600, exist_ok=False)
                with contextlib.suppress(OSError):
                    path.chmod(0o600)
            address = f"{path.resolve().as_uri()}?mode={'rwc' if write else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, timeout=1.0, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    @classmethod
    def copied(cls, folder: Path) -> Self:
        with cls(folder, write=False) as store:
            return store.in_memory()

    def in_memory(self) -> Self:
        """A copy, to score again. What is saved to it leaves the run as it was."""
        other = copy.copy(self)
        other.folder, other._write, other.is_copy = self.folder.resolve(), False, True
        other._db = sqlite3.connect(":memory:", check_same_thread=False)
        other._saving = threading.Lock()
        with self._saving, self._errors():
            self._db.backup(other._db)
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._write:
            # Leave one file that opens anywhere. On a full disk the log stays, and loses nothing.
            with contextlib.suppress(sqlite3.Error):
                self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()

    def fact(self, name: str) -> Any:
        rows = self._read("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def keys(self) -> set[str]:
        return {key for (key,) in self._read("SELECT key FROM answers")}

    def prompts(self) -> Sequence[tuple[str, str]]:
        """Each with its key."""
        return self._read("SELECT key, prompt FROM answers")

    def is_used(self) -> bool:
        return bool(self.fact("summary") or self._read("SELECT 1 FROM answers LIMIT 1"))

    def last_answered(self) -> float | None:
        [(at,)] = self._read("SELECT max(at) FROM answers")
        return None if at is None else float(at)

    def exchange(self, key: str) -> tuple[str, Reply]:
        """The prompt and its reply."""
        [(prompt, reply)] = self._read("SELECT prompt, reply FROM answers WHERE key = ?", key)
        return prompt, Reply.model_validate_json(reply)

    def labels(self, labeller: str) -> dict[str, str]:
        return dict(self._read("SELECT key, label FROM labels WHERE labeller = ?", labeller))

    def usage(self) -> Usage:
        rows = self._read(
            "SELECT count(*), total(json_extract(reply, '$.input_tokens')),"
            " total(json_extract(reply, '$.output_tokens')),"
            " total(json_extract(reply, '$.retries')),"
            " json_extract(reply, '$.served_by') AS model FROM answers GROUP BY model"
        )
        answers, read, written, retries = (int(sum(row[at] for row in rows)) for at in range(4))
        retries += self.fact(CUT_CALLS) or 0
        models = tuple(row[4] for row in rows if row[4])
        return Usage(answers, read, written, retries, self.judge_calls(), models)

    def billed_tokens(self) -> tuple[float, float]:
        """In and out, with those of batches at half."""
        [(read, written)] = self._read(
            "SELECT total(rate * json_extract(reply, '$.input_tokens')),"
            " total(rate * json_extract(reply, '$.output_tokens')) FROM (SELECT reply,"
            " iif(json_extract(reply, '$.is_batched'), 0.5, 1) AS rate FROM answers)"
        )
        return read, written

    def forget_refusals(self, is_wrong: Callable[[Reply], bool]) -> set[str]:
        """Drops those answers and their labels, and gives their keys."""
        query = "SELECT key, reply FROM answers WHERE json_extract(reply, '$.finish') = 'refusal'"
        keys = [
            (k,) for k, reply in self._read(query) if is_wrong(Reply.model_validate_json(reply))
        ]
        with self._saving, self._errors(), self._db:
            for table in ("answers", "labels"):
                self._db.executemany(f"DELETE FROM {table} WHERE key = ?", keys)
        return {key for (key,) in keys}

    def too_long(self) -> list[str]:
        query = "SELECT key FROM answers WHERE json_extract(reply, '$.finish') = 'too_long'"
        return [key for (key,) in self._read(query)]

    def prompt_sizes(self) -> Sequence[tuple[int, int]]:
        """Each distinct count of tokens and length of prompt, of the calls that were made once."""
        return self._read(
            "SELECT DISTINCT json_extract(reply, '$.input_tokens') AS n, length(prompt)"
            " FROM answers WHERE n AND json_extract(reply, '$.retries') IS NULL"
        )

    def judge_calls(self) -> int:
        [(count,)] = self._read(
            "SELECT count(*) FROM labels WHERE labeller GLOB ?", f"{JUDGE_SHELF}*"
        )
        return int(count)

    def save(
        self,
        *,
        facts: Mapping[str, object] | None = None,
        answers: Iterable[tuple[Request | ImageRequest, Reply]] = (),
        labels: Iterable[tuple[str, str, str]] = (),
    ) -> None:
        """Store all of it or none. A label is its labeller, the answer's key and its JSON."""
        with self._saving, self._errors(), self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO facts VALUES (?, ?)",
                ((name, json.dumps(value)) for name, value in (facts or {}).items()),
            )
            self._db.executemany(
                "INSERT INTO answers VALUES (?, ?, ?, ?, ?)", starmap(_row, answers)
            )
            self._db.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", labels)

    def _read(self, query: str, *values: str) -> Sequence[Any]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    def _forget_secrets(self) -> None:
        """The first release stored keys that were given as settings."""
        settings, summary = self.fact("settings") or {}, self.fact("summary")
        if (clean := masked(settings.get("settings"))) != settings.get("settings"):
            facts = {"settings": settings | {"settings": clean}}
            if summary:
                summary["provenance"]["settings"], facts["summary"] = clean, summary
            self.save(facts=facts)
            self._db.execute("VACUUM")

    def _prepare(self) -> None:
        schema, path = Schema("run", b"EvHd", MIGRATIONS), self.folder / FILE_NAME
        if self._write:
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            schema.open_for_writing(self._db, path)
            self._forget_secrets()
        else:
            self._db = schema.for_reading(self._db, path)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (FileExistsError, NotADirectoryError, PermissionError, FileNotFoundError) as error:
            raise InputError(
                f"{self.folder}: a run's folder can't be made here ({error.strerror}). "
                "Choose another with --run."
            ) from None
        except OSError as error:
            raise UnfinishedError(f"{self.folder}: can't be written ({error.strerror}).") from None
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.DatabaseError) -> Exception:
        kind = getattr(error, "sqlite_errorname", "")
        if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return InputError(f"{self.folder}: another process is using this run. Wait for it.")
        if kind.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return InputError(
                f"{self.folder / FILE_NAME}: the file is damaged ({error}). "
                "Restore it, or choose another folder with --run."
            )
        return UnfinishedError(
            f"{self.folder / FILE_NAME}: can't be used ({error}). "
            "Check that the disk has space and that the folder is writable."
        )


def _row(request: Request | ImageRequest, reply: Reply) -> tuple[object, ...]:
    whole = None
    if isinstance(request, Request) and not request.is_plain:
        whole = json.dumps(request.as_json())
    said = reply.model_dump_json(exclude_defaults=True)
    return request.key, request.prompt, said, time.time(), whole
