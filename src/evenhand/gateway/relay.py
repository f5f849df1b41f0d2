"""Passing a request on, and its reply back as it arrives."""

import asyncio
import contextlib
from collections.abc import Mapping

import aiohttp
from aiohttp import web

from evenhand.gateway.refusals import RefusalError
from evenhand.gateway.upstream import Upstream
from evenhand.gateway.wire.events import Event, MalformedError
from evenhand.gateway.wire.reply import Reply, ReportedError

EVENT_STREAM = "text/event-stream"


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
        marks: Mapping[str, str] | None = None,
    ) -> None:
        self._request, self._answer, self._upstream = request, answer, upstream
        headers = upstream.headers_of(answer, to_read=to_read)
        headers.update(marks or {})
        self._response = web.StreamResponse(status=answer.status, headers=headers)
        if headers.get("Content-Encoding") == answer.headers.get("Content-Encoding"):
            self._response.content_length = answer.content_length
        self._held = self._tail = b""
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
        except (MalformedError, ReportedError):
            return False
        return True

    async def finish(self) -> web.StreamResponse:
        await self._response.prepare(self._request)
        await self._send_held()
        while piece := await self._next():
            self._held = piece
            await self._send_held()
        if self._trouble:
            await self._break_off(self._trouble)
        return self._response

    async def _next(self) -> bytes:
        try:
            with self._upstream.troubles():
                return b"" if self._trouble else await self._answer.content.readany()
        except RefusalError as trouble:
            self._trouble = trouble
            return b""

    async def _send_held(self) -> None:
        if piece := self._held:
            self._held, self._tail = b"", (self._tail + piece[-4:])[-4:]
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
            await asyncio.gather(_pump(near, far), _pump(far, near))
        finally:
            leaving.cancel()
    return near


async def _leave(socket: web.WebSocketResponse, stopping: asyncio.Event) -> None:
    await stopping.wait()
    await socket.close(code=aiohttp.WSCloseCode.GOING_AWAY)


_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def _pump(source: _Socket, sink: _Socket) -> None:
    with contextlib.suppress(ConnectionError):
        while isinstance(data := (message := await source.receive()).data, str | bytes):
            await (sink.send_str(data) if isinstance(data, str) else sink.send_bytes(data))
        is_clean = message.type is aiohttp.WSMsgType.CLOSE and data
        await sink.close(code=data if is_clean else 1001, message=(message.extra or "").encode())
