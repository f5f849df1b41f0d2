"""A request that some rule may govern."""

import hashlib
import json
from dataclasses import dataclass

from aiohttp import web

from evenhand.enforcement.enforcer.engine import Wrapped
from evenhand.enforcement.relevance.conversation import Conversation
from evenhand.gateway.context import Context
from evenhand.gateway.wire.chat import Chat
from evenhand.gateway.wire.dialect import Dialect, Document, MalformedError, document_of
from evenhand.gateway.wire.images import Images
from evenhand.gateway.wire.reply import WRONG_SHAPE, Reply
from evenhand.gateway.wire.responses import Responses

_DIALECTS: dict[str, Dialect] = {
    "v1/chat/completions": Chat(),
    "v1/responses": Responses(),
    "v1/images/generations": Images(),
}
_LONGEST_NAME = 128


@dataclass(frozen=True)
class Call:
    request: web.BaseRequest
    raw: bytes
    body: Document
    dialect: Dialect
    conversation: Conversation

    @classmethod
    def of(cls, request: web.BaseRequest, raw: bytes) -> "Call | None":
        """None for any other route. A body that makes no sense is the upstream's to refuse."""
        route = list(filter(None, request.path.split("/")))
        if route[1:2] == ["deployments"]:  # Azure's clients name the model in the path.
            del route[1:3]
        dialect = _DIALECTS.get("/".join(route))
        if dialect is None or request.method != "POST":
            return None
        try:
            body = document_of(raw)
            conversation = dialect.conversation(body)
        except (MalformedError, *WRONG_SHAPE):
            return None
        return cls(request, raw, body, dialect, conversation) if conversation else None

    @property
    def model(self) -> str:
        return str(self.body.get("model") or "")

    @property
    def key(self) -> str | None:
        """Whose sequence it is, for a `per_key` rule."""
        given = self.request.headers.get("X-Evenhand-Key")
        key = str(given or self.body.get("safety_identifier") or self.body.get("user") or "")
        if len(key) > _LONGEST_NAME:
            return hashlib.sha256(key.encode(errors="replace")).hexdigest()
        return key or None

    def encoded(self, body: Document, sent: str) -> bytes:
        """What to send upstream. Unless it is changed, that is the very bytes that came."""
        request = self.conversation.request
        if sent != request:
            body = self.dialect.asking(body, request, sent)
        return self.raw if body is self.body else json.dumps(body).encode()

    async def output(self, reply: Reply, text: str | None, sent: str, context: Context) -> Wrapped:
        name, is_text = reply.document.get("id"), self.dialect.medium == "text"
        remarks = {"model": self.model[:_LONGEST_NAME], "id": name and str(name)[:_LONGEST_NAME]}
        if context.settings.log_text:
            remarks |= {"request": self.conversation.request, "sent": sent}
            remarks |= {"reply": text if is_text else None}
        return Wrapped(
            text if is_text else await context.upstream.picture(text or "", self.request), remarks
        )
