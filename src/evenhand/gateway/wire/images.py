"""Image generations. An output's "text" is a link to its picture, or a data: URL that holds it."""

from collections.abc import Sequence

from evenhand.enforcement.relevance.conversation import Conversation
from evenhand.gateway.wire.dialect import Dialect, Document, Event, Streams

_COMPLETED = "image_generation.completed"


class Images(Dialect):
    medium = "image"

    def conversation(self, body: Document) -> Conversation | None:
        return Conversation(body["prompt"]) if isinstance(body["prompt"], str) else None

    def asking(self, body: Document, request: str, sent: str) -> Document:
        return {**body, "prompt": sent}

    def endings(self, event: Document) -> int:
        return event.get("type") == _COMPLETED

    def assembled(self, events: Sequence[Event]) -> Document:
        finished = [event.document for event in events if self.endings(event.document)]
        return {"data": finished, "usage": finished[-1].get("usage")}

    def texts(self, reply: Document) -> list[str | None]:
        held = ((each.get("b64_json"), each.get("url")) for each in reply["data"])
        return [f"data:,{data}" if data else url or "" for data, url in held]

    def streamed(self, reply: Document, body: Document) -> list[Event]:
        rest = {name: value for name, value in reply.items() if name != "data"}
        return [Event(_COMPLETED, {"type": _COMPLETED, **rest, **reply["data"][0]})]

    def joined(self, replies: Sequence[Document | None], usage: Document | None) -> Document:
        """A picture that is withheld is left out."""
        kept = list(filter(None, replies))
        data = [each["data"][0] for each in kept]
        return {**kept[0], "data": data, **({"usage": usage} if usage else {})}

    def joined_streams(self, streams: Streams, usage: Document | None) -> list[Event]:
        events = [event for stream in streams for event in stream or ()]
        for event in events:
            event.document.pop("usage", None)
        events[-1].document.update({"usage": usage} if usage else {})
        return events
