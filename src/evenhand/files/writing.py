"""Writing files so that a crash never leaves half of one."""

import contextlib
import os
from pathlib import Path

from evenhand.core.errors import UnfinishedError


def write_text(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise UnfinishedError(f"{path}: can't be written ({error.strerror}).") from None
