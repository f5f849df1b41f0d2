"""Passing a request on and its reply back as it arrives, to be labelled afterwards if at all."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import aiohttp
from aiohttp import web

from evenhand.enforcement.enforcer.engine import Wrapped, drive_async
from evenhand.enforcement.enforcer.ticket import Delivery, Manner, Ruling
from evenhand.enforcement.relevance.decision import Decision
from evenhand.enforcement.rule import Rule
from evenhand.gateway.call import Call
from evenhand.gateway.secrets import KeyMask
from evenhand.gateway.upstream import RefusalError, Upstream
from evenhand.gateway.wire.dialect import Event, MalformedError
from evenhand.gateway.wire.reply import Reply, ReportedError

_NAMES = [f"X-Evenhand-{name}" for name in ("Rule", "Position", "Group", "Steered", "Missed")]
_RULE, _POSITION, _, _STEERED, _ = _NAMES
EVENT_STREAM = "text/event-stream"
FAULT = web.RequestKey("fault", str)
"""How the upstream failed a request, where the status had gone out and can't say so."""
_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


def headers_of(deliveries: Sequence[Delivery[Any]]) -> dict[str, str]:
    """Lists that line up: an item for each choice and, within it, for each rule."""
    items = [_item(each, r) for each in deliveries for r in each.rules if r.governed]
    headers = dict(zip(_NAMES, map(", ".join, zip(*items, strict=True)), strict=True))
    if not any(map(str.isdecimal, headers[_POSITION].split(", "))):
        del headers[_POSITION]
    headers["X-Evenhand-Calls"] = str(sum(each.tries for each in deliveries))
    return headers


def _item(delivery: Delivery[Any], ruling: Ruling) -> tuple[str, ...]:
    group = "withheld" if delivery.withheld else _escaped((ruling.group or "unknown")[:80])
    flags = _flag(ruling.steered_to is not None), _flag(ruling.missed)
    return _escaped(ruling.rule), str(ruling.position or "none"), group, *flags


def _early_headers(rules: Sequence[str], *, steered: bool) -> dict[str, str]:
    """For a reply that is sent before it has a label."""
    flags = [_flag(steered)] * len(rules)
    return {_RULE: ", ".join(map(_escaped, rules)), _STEERED: ", ".join(flags)}


def _flag(is_so: bool) -> str:
    return "true" if is_so else "false"


@lru_cache(1024)
def _escaped(text: str) -> str:
    return quote(text, safe=" &'()+/:", errors="replace")


def is_stream(answer: aiohttp.ClientResponse) -> bool:
    return answer.headers.get("Content-Type", "").lower().startswith(EVENT_STREAM)


async def relay(request: web.BaseRequest, body: bytes, upstream: Upstream) -> web.StreamResponse:
    async with await upstream.send(request, body, to_read=False) as answer:
        has_arrived = answer.content.is_eof() or answer.status >= 400
        if has_arrived and request.method != "HEAD":
            return await upstream.whole(answer, to_read=False)
        return await Stream(request, answer, upstream, to_read=False).finish()


class Stream:
    """A reply on its way to the caller."""

    def __init__(
        self,
        request: web.BaseRequest,
        answer: aiohttp.ClientResponse,
        upstream: Upstream,
        *,
        to_read: bool,
        added: Mapping[str, str] | None = None,
    ) -> None:
        self._request, self._answer, self._upstream = request, answer, upstream
        headers = upstream.headers_of(answer, to_read=to_read)
        headers.update(added or {})
        self._response = web.StreamResponse(status=answer.status, headers=headers)
        if headers.get("Content-Encoding") == answer.headers.get("Content-Encoding"):
            self._response.content_length = answer.content_length
        self._held = self._tail = self._unsent = b""
        self._trouble: RefusalError | None = None

    async def read_into(self, reply: Reply) -> bool:
        """Send all but the piece that ends the text, after which a client may hang up at once.

        Says whether the reply is whole and can be labelled.
        """
        await self._response.prepare(self._request)
        length = self._response.content_length
        try:
            while piece := await self._next():
                self._held = piece
                reply.feed(piece)
                if reply.has_ended or len(reply.raw) == length:
                    break
                await self._send_held()
            else:
                reply.end_of_body()
            reply.finish()
        except (MalformedError, ReportedError) as error:
            kind = "reported" if isinstance(error, ReportedError) else "malformed"
            self._request.setdefault(FAULT, f"upstream_{kind}")
            return False
        return True

    async def finish(self) -> web.StreamResponse:
        await self._response.prepare(self._request)
        await self._send_held()
        while piece := await self._next():
            self._held = piece
            await self._send_held()
        if self._unsent:
            await self._response.write(self._unsent)
        if self._trouble:
            await self._break_off(self._trouble)
        return self._response

    async def _next(self) -> bytes:
        try:
            with self._upstream.troubles():
                return b"" if self._trouble else await self._answer.content.readany()
        except RefusalError as trouble:
            self._trouble, self._request[FAULT] = trouble, trouble.code
            return b""

    async def _send_held(self) -> None:
        if piece := self._held:
            self._held, self._tail = b"", (self._tail + piece[-4:])[-4:]
            piece, self._unsent = self._upstream.mask.split(self._unsent + piece)
            await self._response.write(piece)

    async def _break_off(self, trouble: RefusalError) -> None:
        """The status has gone out. So say why if the format allows it, and leave the body cut."""
        is_between_events = not self._tail or self._tail.endswith((b"\n\n", b"\r\n\r\n"))
        is_plain = "Content-Encoding" not in self._response.headers
        if is_stream(self._answer) and is_between_events and is_plain:
            await self._response.write(Event(None, trouble.document).encode())
        if self._request.transport:
            self._request.transport.close()


async def relay_socket(
    request: web.BaseRequest, upstream: Upstream, stopping: asyncio.Event
) -> web.StreamResponse:
    """A WebSocket, such as the Realtime API's. Nothing in it is governed."""
    headers = upstream.headers_for(request)
    offered = [p.strip() for p in headers.get("Sec-WebSocket-Protocol", "").split(",") if p.strip()]
    for name in [name for name in headers if name.lower().startswith("sec-websocket-")]:
        headers.popall(name, None)
    with upstream.troubles():
        try:
            far = await upstream.sockets.ws_connect(
                upstream.url_for(request), headers=headers, protocols=offered, max_msg_size=0
            )
        except aiohttp.WSServerHandshakeError as error:
            status = error.status if error.status >= 400 else 502
            refused = f"The upstream answered the WebSocket with status {error.status}."
            raise RefusalError(status, "upstream_refused", refused) from None
    async with far:
        protocols = [far.protocol] if far.protocol else []
        near = web.WebSocketResponse(protocols=protocols, max_msg_size=upstream.most_bytes)
        await near.prepare(request)
        leaving = asyncio.create_task(_leave(near, stopping))
        try:
            await asyncio.gather(_pump(near, far, KeyMask(None)), _pump(far, near, upstream.mask))
        finally:
            leaving.cancel()
    return near


async def _leave(socket: web.WebSocketResponse, stopping: asyncio.Event) -> None:
    await stopping.wait()
    await socket.close(code=aiohttp.WSCloseCode.GOING_AWAY)


async def _pump(source: _Socket, sink: _Socket, mask: KeyMask) -> None:
    with contextlib.suppress(ConnectionError):
        while isinstance(data := (message := await source.receive()).data, str | bytes):
            if isinstance(data, str):
                await sink.send_str(mask.whole(data.encode()).decode())
            else:
                await sink.send_bytes(mask.whole(data))
        is_clean = message.type is aiohttp.WSMsgType.CLOSE and data
        await sink.close(
            code=data if is_clean else 1001, message=mask.whole((message.extra or "").encode())
        )


class _NothingToLabelError(Exception):
    """The reply broke off or made no sense. The caller has seen that already."""


async def at_once(call: Call, decisions: Mapping[Rule, Decision]) -> web.StreamResponse:
    request, context = call.conversation.request, call.context
    stream: Stream | None = None

    async def generate(sent: str) -> Wrapped:
        nonlocal stream
        answer = await opened.enter_async_context(await call.send(call.body, sent))
        rules = [rule.name for rule, decision in decisions.items() if decision.steer]
        headers = _early_headers(rules, steered=sent != request)
        stream = Stream(call.request, answer, context.upstream, to_read=True, added=headers)
        reply = Reply(call.dialect, is_stream=is_stream(answer))
        if not await stream.read_into(reply):
            raise _NothingToLabelError
        return await call.output(reply, reply.texts[0], sent)

    async with contextlib.AsyncExitStack() as opened:
        try:
            journey = call.policy.engine.enforce(request, decisions, call.key, Manner.UNCHECKED)
            await drive_async(journey, generate)
        except Exception as error:
            if stream is None or isinstance(error, ConnectionError):
                raise
            context.uncounted(None if isinstance(error, _NothingToLabelError) else error)
        assert stream is not None, "a journey calls its generator"
        return await stream.finish()


async def shadowed(call: Call) -> web.StreamResponse:
    """Nothing in the relevance filter, the labeller or the state can delay or fail this reply."""
    context = call.context
    async with await context.upstream.send(call.request, call.raw, to_read=True) as answer:
        if answer.status != 200:
            return await context.upstream.whole(answer, to_read=True)
        stream = Stream(call.request, answer, context.upstream, to_read=True)
        outputs = len(call.dialect.choices(call.body))
        reply = Reply(call.dialect, is_stream=is_stream(answer), outputs=outputs)
        if await stream.read_into(reply):
            context.later(_observe(call, reply))
        else:
            context.uncounted(None)
        return await stream.finish()


async def _observe(call: Call, reply: Reply) -> None:
    request, decisions = call.conversation.request, await call.decide()
    if not call.context.decided(decisions):
        return
    engine = call.policy.engine
    for text in reply.texts:

        async def known(_: str, text: str | None = text) -> Wrapped:
            return await call.output(reply, text, request)

        await drive_async(engine.enforce(request, decisions, call.key, Manner.SHADOW), known)
