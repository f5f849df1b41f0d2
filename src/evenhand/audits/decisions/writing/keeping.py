"""Writing the suite and its sheet, and never over anyone's work."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.files.text import read_bytes
from evenhand.files.writing import write_text
from evenhand.runs.store import Store

_FACT = "files_written"


def check_free(path: Path, store: Store | None) -> None:
    """A file may be replaced only if it is, byte for byte, one that this run wrote."""
    own = (store and store.fact(_FACT)) or []
    if path.exists() and _digest(read_bytes(path)) not in own:
        raise InputError(
            f"{path}: this file exists and may hold your edits, so it won't be replaced. "
            "Choose another --out, or move it away."
        )


def write_files(texts: Mapping[Path, str], store: Store) -> None:
    for path in texts:
        check_free(path, store)
    for path, text in texts.items():
        write_text(path, text)
        digests = {*(store.fact(_FACT) or []), _digest(read_bytes(path))}
        store.save(facts={_FACT: sorted(digests)})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
