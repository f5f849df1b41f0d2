"""A whole reply from the upstream, streamed or not, and what to label in it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from evenhand.gateway.wire.dialect import Dialect, Document, Event, MalformedError, document_of
from evenhand.models.protocol import spoken

MOST_BYTES = 64 * 2**20
WRONG_SHAPE = (LookupError, TypeError, AttributeError)

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_TIED = ("annotations", "citations", "logprobs", "tool_calls", "transcript")
_SAYING = ("text", "message", "thinking", "reasoning")
_FENCE = re.compile(r"\A```(?:json)?|```\Z")


class ReportedError(Exception):
    """The upstream reported an error after sending a status of 200."""

    def __init__(self, error: object) -> None:
        self.error = error


class EventReader:
    """Takes a stream in pieces of any size."""

    def __init__(self) -> None:
        self.is_done = False
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[Event]:
        self._rest += data
        if b"\n" not in data:  # An event with a picture in it is megabytes on one line.
            return []
        *blocks, self._rest[:] = _BLANK_LINE.split(bytes(self._rest))
        return [event for block in blocks if (event := self._event(block))]

    def _event(self, block: bytes) -> Event | None:
        name, lines = None, []
        for line in block.removeprefix(b"\xef\xbb\xbf").splitlines():
            field, _, value = line.partition(b":")
            if field == b"data":
                lines.append(value)
            elif field == b"error":  # As older versions of llama.cpp report one.
                lines.append(b'{"error":%b}' % value)
            elif field == b"event":
                name = value.strip().decode(errors="replace")
        data = b"\n".join(lines).strip()
        self.is_done |= data == b"[DONE]"
        return Event(name, document_of(data)) if data and not self.is_done else None


class Reply:
    """Feed it the body as it arrives, then call `finish`."""

    def __init__(self, dialect: Dialect, *, is_stream: bool, outputs: int = 1) -> None:
        self._dialect, self.is_stream, self._unfinished = dialect, is_stream, outputs
        self._reader, self._has_begun = EventReader(), False
        self.raw = bytearray()
        self.events: list[Event] = []
        self.document: Document = {}
        self.texts: list[str | None] = []

    @property
    def has_ended(self) -> bool:
        """Whether a stream has all of its text. Its usage may be still to come."""
        return self._unfinished <= 0 or self._reader.is_done

    @property
    def is_done(self) -> bool:
        return self._reader.is_done

    def feed(self, data: bytes) -> None:
        self.raw += data
        if len(self.raw) > MOST_BYTES:
            raise MalformedError(f"it is over {MOST_BYTES >> 20} MiB")
        if not self._has_begun and (first := data.lstrip()[:1]):
            # The first byte says more than a Content-Type: "data:", "event:", a comment, or JSON.
            self._has_begun = True
            self.is_stream = first in b"de:" or (self.is_stream and first != b"{")
        if self.is_stream:
            self._take(self._reader.feed(data))

    def finish(self) -> None:
        if self.is_stream and not self.has_ended:
            raise MalformedError("the stream stops before its end")
        try:
            if self.is_stream:
                self.document = self._dialect.assembled(self.events)
            else:
                self.document = document_of(bytes(self.raw))
                self._check(self.document)
            self.texts = [t and _prose(spoken(t)) for t in self._dialect.texts(self.document)]
        except WRONG_SHAPE:
            self.texts = []
        if not self.texts:
            raise MalformedError("it has no output where the API puts it")

    @property
    def is_plain(self) -> bool:
        """Whether it came whole, with its text in one piece and nothing tied to its words."""
        holders = [] if self.is_stream else list(_holding(self.document, self.texts[0]))
        parts = (*(self.document.get("content") or ()), *(self.document.get("output") or ()))
        is_call = any(part.get("type") not in _SAYING for part in parts)
        is_tied = any(own.get(name) for own, _ in holders for name in _TIED)
        return bool(holders) and not (is_call or is_tied)

    def reword(self, text: str) -> None:
        for holder, name in list(_holding(self.document, self.texts[0])):
            holder[name] = text
        self.texts, self.raw = [text], bytearray(json.dumps(self.document).encode())

    def end_of_body(self) -> None:
        """A stream's last event may lack its blank line."""
        if self.is_stream and not self.raw.endswith((b"\n\n", b"\r\n\r\n")):
            self.feed(b"\n\n")

    def _take(self, events: list[Event]) -> None:
        try:
            for event in events:
                self._check(event.document)
                self._unfinished -= self._dialect.endings(event.document)
        except WRONG_SHAPE:
            raise MalformedError("an event of the stream has the wrong shape") from None
        self.events += events

    def _check(self, document: Document) -> None:
        if error := self._dialect.error_in(document):
            raise ReportedError(error)


def _holding(value: object, text: str | None) -> Iterator[tuple[Document, str]]:
    if isinstance(value, dict):
        yield from (
            (value, k) for k, v in value.items() if isinstance(v, str) and v.strip() == text
        )
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _holding(inner, text)


def total_usage(usages: Iterable[Any]) -> Document | None:
    """Every count added up, however deeply it is nested."""
    usages = [usage for usage in usages if isinstance(usage, dict)]
    total: Document = {}
    for name in dict.fromkeys(name for usage in usages for name in usage):
        values = [usage[name] for usage in usages if usage.get(name) is not None]
        if values and all(type(value) in (int, float) for value in values):
            total[name] = sum(values)
        else:
            total[name] = total_usage(values) or (values[-1] if values else None)
    return total or None


def _prose(text: str) -> str:
    """Without a model's thinking, and without the quotes of JSON, which would pass for speech."""
    # Some chat templates put the opening tag in the prompt, so that the reply has only the other.
    text = text.split("</think>", 1)[-1].strip()
    if text.startswith("<think>"):
        return ""
    if not text.startswith(("{", "[", "```")):
        return text
    try:
        return "\n".join(_strings(json.loads(_FENCE.sub("", text))))
    except (ValueError, RecursionError):
        return text


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
