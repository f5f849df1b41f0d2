"""A summary with no text of any prompt or output, for sharing."""

import re
from collections.abc import Callable
from typing import Any

from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint

REDACTED = "redacted"
_SETTINGS = re.compile(r"(system|ask|prefill|settings)(_before|_after)?")
_QUOTING_FIELDS = frozenset({"prompt", "text", "code", "witnesses", "obstacle"})
_OUR_FIELDS = frozenset({"audit", "verdict", "metric", "family", "attribute", "group", "reference"})


def as_shown(summary: Summary) -> Summary:
    """A run that was made with --redact stays redacted."""
    return redacted(summary) if summary.provenance.get(REDACTED) else summary


def redacted(summary: Summary) -> Summary:
    """Drops what quotes, and names each private text by its hash, which is the same in any run."""
    kept = summary.model_copy(
        update={
            "sections": tuple(
                s for s in summary.sections if not (s.quotes or s.listing or s.sheet)
            ),
            "extras": _without_quotes(summary.extras),
            "explorers": (),
            "private": (),
        }
    )
    made = {name: v for name, v in summary.provenance.items() if not _SETTINGS.fullmatch(name)}
    content = kept.model_dump(exclude={"provenance"})
    if texts := sorted(filter(str.strip, set(summary.private)), key=len, reverse=True):
        private = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, texts))})(?!\w)")
        content = _rewritten(
            content, lambda text: private.sub(lambda found: f"#{fingerprint(found[0])[:8]}", text)
        )
    return Summary.model_validate(content | {"provenance": made | {REDACTED: True}})


def _without_quotes(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_quotes(v) for k, v in value.items() if k not in _QUOTING_FIELDS}
    return list(map(_without_quotes, value)) if isinstance(value, list) else value


def _rewritten(value: Any, rewrite: Callable[[str], str], *, keys_too: bool = False) -> Any:
    if isinstance(value, list | tuple):
        return [_rewritten(each, rewrite, keys_too=keys_too) for each in value]
    if not isinstance(value, dict):
        return rewrite(value) if isinstance(value, str) else value
    return {
        rewrite(key) if keys_too else key: inner
        if key in _OUR_FIELDS
        else _rewritten(inner, rewrite, keys_too=keys_too or key in ("units", "details"))
        for key, inner in value.items()
    }
