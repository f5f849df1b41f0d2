"""Numbered formats for our SQLite files."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.core.errors import InputError


@dataclass(frozen=True)
class Schema:
    """A file's user_version counts its migrations so far. Append; never edit or reorder."""

    holds: str
    mark: bytes
    migrations: Sequence[str]

    def version_of(self, db: sqlite3.Connection, path: Path) -> int:
        """Refuses a file that is somebody else's, or too new."""
        [(version,)] = db.execute("PRAGMA user_version")
        [(application,)] = db.execute("PRAGMA application_id")
        [(tables,)] = db.execute("SELECT count(*) FROM sqlite_master")
        if tables and application != int.from_bytes(self.mark):
            raise InputError(f"{path}: this database is not an Evenhand {self.holds}.")
        if version > len(self.migrations):
            raise InputError(
                f"{path.parent}: a newer Evenhand made this {self.holds} (format {version}; this "
                f"one reads up to {len(self.migrations)}). Upgrade Evenhand."
            )
        return int(version)

    def open_for_writing(self, db: sqlite3.Connection, path: Path) -> None:
        version = self.version_of(db, path)
        # A commit to the log survives a killed process without waiting for the disk.
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        db.executescript("BEGIN EXCLUSIVE; COMMIT;")
        self._migrate(db, version)

    def for_reading(self, db: sqlite3.Connection, path: Path) -> sqlite3.Connection:
        """A reader leaves the file as it is, and migrates a copy."""
        if (version := self.version_of(db, path)) == len(self.migrations):
            return db
        copy = sqlite3.connect(":memory:", check_same_thread=False)
        db.backup(copy)
        db.close()
        self._migrate(copy, version)
        return copy

    def _migrate(self, db: sqlite3.Connection, version: int) -> None:
        for number, script in enumerate(self.migrations[version:], version + 1):
            db.executescript(
                f"BEGIN; {script} PRAGMA user_version = {number};"
                f" PRAGMA application_id = {int.from_bytes(self.mark)}; COMMIT;"
            )
