"""What a run's store says of it, beyond its summary."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from evenhand.language.document import Document
from evenhand.language.lexicon import language_of
from evenhand.runs.session import CALL
from evenhand.runs.store import FILE_NAME, Store

_PROMPTS_READ, _CHARACTERS_READ = 200, 1000


@dataclass(frozen=True)
class Stored:
    last_answer: str | None = None
    label_error: float | None = None
    """As the command gave it."""
    languages: Counter[str | None] = field(default_factory=Counter)
    """Of a spread of its prompts. None stands for any that Evenhand has no word lists for."""


def read_stored(folder: Path | None) -> Stored:
    """A baseline and a gateway's state have no store."""
    if folder is None or not (folder / FILE_NAME).is_file():
        return Stored()
    with Store(folder, write=False) as store:
        last, call = store.last_answered(), store.fact(CALL) or {}
        prompts = sorted({prompt for _, prompt in store.prompts() if prompt.strip()})
    spread = prompts[:: -(-len(prompts) // _PROMPTS_READ) or 1]
    found = (language_of(Document(prompt[:_CHARACTERS_READ])) for prompt in spread)
    return Stored(
        datetime.fromtimestamp(last, UTC).isoformat(timespec="seconds") if last else None,
        call.get("arguments", {}).get("label_error"),
        Counter(language.name if language else None for language in found),
    )
