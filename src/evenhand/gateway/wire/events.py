"""Server-sent events."""

import json
import re
from typing import Any, NamedTuple

DONE = b"data: [DONE]\n\n"

Document = dict[str, Any]

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


class MalformedError(ValueError):
    """The upstream's reply is not what the API promises. The message quotes none of it."""


class Event(NamedTuple):
    name: str | None
    document: Document

    def encode(self) -> bytes:
        head = f"event: {self.name}\n" if self.name else ""
        return f"{head}data: {json.dumps(self.document)}\n\n".encode()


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


def document_of(data: bytes) -> Document:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise MalformedError("it is not JSON") from None
    if not isinstance(document, dict):
        raise MalformedError("it is not a JSON object")
    return document
