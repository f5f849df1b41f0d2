"""A request that some rule may govern."""

import asyncio
import hashlib
import json
from dataclasses import dataclass

from aiohttp import ClientResponse, web

from evenhand.enforcement.enforcer.engine import Wrapped
from evenhand.enforcement.relevance.conversation import Conversation, decide_in
from evenhand.enforcement.relevance.decision import Decision
from evenhand.enforcement.rule import Rule
from evenhand.gateway.context import Context
from evenhand.gateway.policy import LoadedPolicy
from evenhand.gateway.secrets import credentials_in, holds_any
from evenhand.gateway.traffic import Passed
from evenhand.gateway.upstream import PassedOnError
from evenhand.gateway.wire.chat import Chat
from evenhand.gateway.wire.dialect import Dialect, Document, MalformedError, document_of
from evenhand.gateway.wire.images import Images
from evenhand.gateway.wire.messages import Messages
from evenhand.gateway.wire.reply import WRONG_SHAPE, Reply
from evenhand.gateway.wire.responses import Responses

_DIALECTS: dict[str, Dialect] = {
    "v1/chat/completions": Chat(),
    "v1/responses": Responses(),
    "v1/messages": Messages(),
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
    context: Context
    policy: LoadedPolicy

    @classmethod
    def of(
        cls, request: web.BaseRequest, raw: bytes, context: Context, policy: LoadedPolicy
    ) -> "Call | Passed":
        """Or why no rule could govern it. A malformed body is the upstream's to refuse."""
        route = list(filter(None, request.path.split("/")))
        if route[1:2] == ["deployments"]:  # Azure's clients name the model in the path.
            del route[1:3]
        dialect = _DIALECTS.get("/".join(route))
        if dialect is None or request.method != "POST":
            return Passed.ENDPOINT
        try:
            body = document_of(raw)
            conversation = dialect.conversation(body)
        except (MalformedError, *WRONG_SHAPE):
            return Passed.UNREADABLE
        if not conversation:
            return Passed.UNREADABLE
        if not policy.sieve.passes(conversation):
            return Passed.UNRELATED
        return cls(request, raw, body, dialect, conversation, context, policy)

    @property
    def model(self) -> str:
        return str(self.body.get("model") or "")

    @property
    def key(self) -> str | None:
        """Whose sequence it is, for a `per_key` rule. It is stored, so a credential is hashed."""
        given = self.request.headers.get("X-Evenhand-Key")
        if isinstance(self.dialect, Messages) and isinstance(self.body.get("metadata"), dict):
            given = given or self.body["metadata"].get("user_id")
        key = str(given or self.body.get("safety_identifier") or self.body.get("user") or "")
        secrets = (*self.context.settings.secrets, *credentials_in(self.request.headers))
        if len(key) > _LONGEST_NAME or holds_any(key, secrets):
            return hashlib.sha256(key.encode(errors="replace")).hexdigest()
        return key or None

    async def decide(self) -> dict[Rule, Decision]:
        model, headers, judge = self.model, self.request.headers, self.policy.engine.judge
        of_medium = (rule for rule in self.policy.rules if rule.medium == self.dialect.medium)
        rules = [rule for rule in of_medium if rule.reaches(model, headers)]
        if not rules:
            return {}
        if judge:
            decisions = await asyncio.to_thread(decide_in, self.conversation, rules, judge)
        else:
            decisions = decide_in(self.conversation, rules, None)
        return dict(zip(rules, decisions, strict=True))

    async def send(self, body: Document, sent: str) -> ClientResponse:
        """One try. Unless the request is changed, the upstream gets the very bytes that came."""
        request, upstream = self.conversation.request, self.context.upstream
        if sent != request:
            body = self.dialect.asking(body, request, sent)
        raw = self.raw if body is self.body else json.dumps(body).encode()
        self.context.metrics.calls.inc()
        answer = await upstream.send(self.request, raw, to_read=True)
        if answer.status != 200:
            async with answer:
                raise PassedOnError(await upstream.whole(answer, to_read=True))
        return answer

    async def output(self, reply: Reply, text: str | None, sent: str) -> Wrapped:
        name, is_text = reply.document.get("id"), self.dialect.medium == "text"
        remarks = {"model": self.model[:_LONGEST_NAME], "id": name and str(name)[:_LONGEST_NAME]}
        if self.context.settings.log_text:
            remarks |= {"request": self.conversation.request, "sent": sent}
            remarks |= {"reply": text if is_text else None}
        output = text if is_text else await self.context.upstream.picture(text or "", self.request)
        return Wrapped(output, remarks)
