"""From a request to its handler, if the caller may call."""

import asyncio
import contextlib
import logging
import time
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client import generate_latest

from evenhand.gateway.backends.stored import StateUnavailableError, StoredBackend
from evenhand.gateway.buffered import buffered
from evenhand.gateway.call import Call
from evenhand.gateway.context import Context, described
from evenhand.gateway.page import Page
from evenhand.gateway.policy import PolicyFile
from evenhand.gateway.relay import FAULT, at_once, relay, relay_socket, shadowed
from evenhand.gateway.secrets import token_headers
from evenhand.gateway.settings import TOKEN_VARIABLE, Settings, is_loopback
from evenhand.gateway.traffic import Outcome, Passed
from evenhand.gateway.upstream import PREFIX, PassedOnError, RefusalError

_HUNG_UP = 499
_KIND = web.RequestKey("kind", str)
_log = logging.getLogger(__name__)


def check_viewer(request: web.BaseRequest, settings: Settings) -> None:
    """A foreign Host on loopback is a proxy in front, or a web page that has rebound its name."""
    name = request.headers.get("Host", "").lower()
    name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
    if is_loopback(settings.host) and is_loopback(name):
        return
    if settings.token is None:
        raise RefusalError(403, "no_token", f"Off loopback, this page needs {TOKEN_VARIABLE} set.")
    if not _has_token(request, settings, ("bearer", "basic")):
        asking = {"WWW-Authenticate": 'Basic realm="Evenhand"'}
        raise RefusalError(401, "invalid_token", "Give the token as the password.", asking)


def _check_origin(request: web.BaseRequest, settings: Settings) -> None:
    """Any web page can have its visitor's browser post to loopback, which names the page."""
    origin = request.headers.get("Origin")
    if origin is None or not is_loopback(settings.host):
        return
    with contextlib.suppress(ValueError):
        if is_loopback(urlsplit(origin).hostname or "null"):
            return
    if not _has_token(request, settings, ("bearer",)):
        why = (
            "A page on another site can't call this gateway. Call it from the site's server, or "
            f"through a proxy on that site with {TOKEN_VARIABLE}."
        )
        raise RefusalError(403, "foreign_origin", why)


def _has_token(request: web.BaseRequest, settings: Settings, schemes: tuple[str, ...]) -> bool:
    return any(each in schemes for each in token_headers(request.headers, settings.token).values())


async def body_of(request: web.BaseRequest, most: int) -> bytes:
    """The body, unpacked. One that is declared too large is refused before any of it is read."""
    pieces, size = [], request.content_length or 0
    if size <= most:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        size = 0
        try:
            while size <= most and (piece := await request.content.readany()):
                pieces.append(piece)
                size += len(piece)
        except (web.RequestPayloadError, HttpProcessingError):
            raise RefusalError(400, "unreadable_body", "The body can't be decoded.") from None
    if size > most:
        limit = f"The body is over this gateway's limit of {most / 2**20:g} MiB (--max-body)."
        raise RefusalError(413, "request_too_large", limit)
    return b"".join(pieces)


class Routes:
    def __init__(self, context: Context, policy: PolicyFile, backend: StoredBackend) -> None:
        self._context, self._policy, self._backend = context, policy, backend
        self._page = Page(context.settings, context.upstream.name, context.traffic)
        context.metrics.reservations.set_function(backend.reservations)
        context.metrics.state_up.set_function(lambda: backend.trouble is None)
        context.metrics.policy_current.set_function(lambda: policy.trouble is None)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        is_api = f"{request.rel_url.raw_path}/".startswith(f"{PREFIX}/")
        started, status = time.monotonic(), _HUNG_UP
        failure: str | None = None
        try:
            response = await (self._api(request) if is_api else self._own(request))
            status = response.status
            failure = str(status) if status >= 400 else None
        except PassedOnError as passed:
            response, status, failure = passed.response, passed.response.status, passed.cause
        except Exception as error:
            if request.transport is None or request.transport.is_closing():
                raise asyncio.CancelledError from None
            refusal = self._refused(error)
            response, status, failure = refusal.response(), refusal.status, refusal.code
        finally:
            if is_api:
                kind = request.get(_KIND, "passed")
                self._context.metrics.answered(kind, status, time.monotonic() - started)
                self._count(request.get(FAULT) or failure)
        if not request.content.is_eof() or self._context.stopping.is_set():
            response.force_close()
        return response

    async def _api(self, request: web.BaseRequest) -> web.StreamResponse:
        context, policy = self._context, self._policy.current
        if context.settings.key and not _has_token(request, context.settings, ("bearer",)):
            raise RefusalError(401, "invalid_api_key", "Send this gateway's token as the API key.")
        _check_origin(request, context.settings)
        if not {".", ".."}.isdisjoint(request.path.replace("\\", "/").split("/")):
            raise RefusalError(400, "bad_path", "A path may not have . or .. in it.")
        if request.headers.get("Upgrade", "").lower() == "websocket":
            context.traffic.count(Outcome.UNGOVERNED, Passed.ENDPOINT)
            return await relay_socket(request, context.upstream, context.stopping)
        context.uploads += 1
        try:
            raw = await body_of(request, context.settings.most_bytes)
        finally:
            context.uploads -= 1
        call = Call.of(request, raw, context, policy)
        if isinstance(call, Passed):
            context.traffic.count(Outcome.UNGOVERNED, call)
            return await relay(request, raw, context.upstream)
        if context.settings.shadow:
            return await shadowed(call)
        decisions = await call.decide()
        if not context.decided(decisions):
            return await relay(request, raw, context.upstream)
        request[_KIND] = "governed"
        is_eager = all(rule.stream == "at_once" for rule, said in decisions.items() if said.steer)
        if is_eager and call.body.get("stream") and len(call.dialect.choices(call.body)) == 1:
            return await at_once(call, decisions)
        return await buffered(call, decisions)

    async def _own(self, request: web.BaseRequest) -> web.Response:
        settings = self._context.settings
        if request.path not in ("/", "/healthz", "/metrics"):
            raise RefusalError(404, "not_found", f"The API is under {PREFIX}. Check the base URL.")
        if request.method not in ("GET", "HEAD"):
            raise RefusalError(405, "read_only", "This can only be read.", {"Allow": "GET, HEAD"})
        if request.path == "/healthz":
            state, policy = not self._backend.trouble, not self._policy.trouble
            status = "ok" if state and policy else "degraded"
            health = {"status": status, "state_up": state, "policy_current": policy}
            return web.json_response(health)
        if request.path == "/metrics":
            if settings.token:
                check_viewer(request, settings)
            kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
            return web.Response(body=generate_latest(self._context.metrics.registry), headers=kind)
        check_viewer(request, settings)
        stale = self._policy.trouble and f"The old policy stays in force. {self._policy.trouble}"
        return await self._page.response(self._policy.current.rules, [stale, self._backend.trouble])

    def _count(self, failure: str | None) -> None:
        """A failure is the upstream's status, or a code of ours. The log has withheld outputs."""
        traffic = self._context.traffic
        traffic.count(Outcome.RECEIVED)
        if failure and failure != "output_withheld":
            is_upstreams = failure.isdecimal() or failure.startswith("upstream_")
            traffic.count(Outcome.UPSTREAM_ERROR if is_upstreams else Outcome.REFUSED, failure)

    def _refused(self, error: Exception) -> RefusalError:
        if isinstance(error, StateUnavailableError):
            cause = "The gateway can't use its state, and so can't keep its bounds. Try again."
            error = RefusalError(503, "state_unavailable", cause, {"Retry-After": "1"})
        elif not isinstance(error, RefusalError):
            _log.warning("A request failed: %s", described(error))
            cause = f"The labeller, the judge or the gateway failed ({type(error).__name__})."
            error = RefusalError(500, "check_failed", f"{cause} Its own output says where.")
        self._context.metrics.errors.labels(error.code).inc()
        return error
