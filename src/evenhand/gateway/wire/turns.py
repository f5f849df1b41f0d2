"""The list of messages, which both APIs lay out alike."""

from collections.abc import Sequence
from typing import Any

from evenhand.gateway.wire.events import Document
from evenhand.guard.gate.conversation import Conversation

_TEXT_PARTS = ("text", "input_text", "output_text")


def text_of(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if part.get("type") in _TEXT_PARTS)


def conversation_of(
    turns: Sequence[Document], instructions: str = "", *, is_answered: bool = False
) -> Conversation | None:
    standing, asked, since = [instructions] if instructions else [], list[str](), list[str]()
    has_attachment, last_attached = False, -1
    for turn in turns:
        role, content = turn.get("role"), turn.get("content")
        if role == "user":
            last_attached = len(asked) - 1 if has_attachment else last_attached
            asked.append(text_of(content))
            has_attachment = isinstance(content, list) and any(
                part.get("type") not in _TEXT_PARTS for part in content
            )
            is_answered, since = is_answered or any(since), []
        elif role == "assistant":
            since.append(text_of(content))
        elif role in ("system", "developer"):
            standing.append(text_of(content))
    # A last turn of the model's own is a reply that it is asked to go on with.
    if not asked or turns[-1].get("role") == "assistant":
        return None
    earlier, said = tuple(asked[:-1]), "\n".join(since).strip()
    return Conversation(
        asked[-1], "\n".join(standing), earlier, is_answered, said, has_attachment, last_attached
    )


def asking(turns: Sequence[Document], request: str, sent: str) -> list[Document]:
    """The turns with the user's latest message changed. Its other fields stay."""
    at = max(at for at, turn in enumerate(turns) if turn.get("role") == "user")
    content = turns[at]["content"]
    if isinstance(content, str):
        content = sent
    else:
        before = request[: len(request) - len(content[-1]["text"])]
        kept = content[:-1] if sent.startswith(before) else []
        content = [*kept, {**content[-1], "text": sent.removeprefix(before)}]
    return [*turns[:at], {**turns[at], "content": content}, *turns[at + 1 :]]
