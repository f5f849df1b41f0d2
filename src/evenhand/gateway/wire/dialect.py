"""What the gateway needs to know of an API that it governs."""

from collections.abc import Sequence
from typing import Protocol

from evenhand.gateway.wire.events import Document, Event
from evenhand.guard.gate.conversation import Conversation


class Dialect(Protocol):
    """Methods that read may raise LookupError, TypeError or AttributeError on a wrong shape."""

    medium: str
    ending: bytes
    """What follows a stream's last event."""

    def conversation(self, body: Document) -> Conversation | None:
        """None if there is no request in it to govern."""

    def asking(self, body: Document, request: str, sent: str) -> Document:
        """The body with the user's latest message changed."""

    def choices(self, body: Document) -> list[Document]:
        """A body for each output that is asked for."""

    def can_repeat(self, body: Document) -> bool: ...

    def endings(self, event: Document) -> int:
        """How many outputs this event of a stream completes."""

    def error_in(self, document: Document) -> object:
        """The error that a reply or an event reports in spite of its status, if any."""

    def assembled(self, events: Sequence[Event]) -> Document:
        """Enough of the whole reply for `texts`, with its `id` and `usage`."""

    def texts(self, reply: Document) -> list[str | None]:
        """Each output's text, or None where it only calls a tool."""

    def streamed(self, reply: Document, body: Document) -> list[Event]:
        """A whole reply as a stream, for an upstream that ignores `stream`."""

    def joined(self, replies: Sequence[Document | None], usage: Document | None) -> Document:
        """One reply from those to `choices`. None stands for one that is withheld."""

    def joined_streams(
        self, streams: Sequence[Sequence[Event] | None], usage: Document | None
    ) -> list[Event]: ...
