"""From a request to its handler."""

import asyncio
import logging
import time

from aiohttp import web
from prometheus_client import generate_latest

from evenhand.gateway.access import body_of, check_caller, check_viewer
from evenhand.gateway.call import Call
from evenhand.gateway.checked import checked
from evenhand.gateway.desk import Desk, described
from evenhand.gateway.keeping.transaction import StateUnavailableError, StoredKeeper
from evenhand.gateway.page import Page
from evenhand.gateway.policy import PolicyFile
from evenhand.gateway.refusals import PassedOnError, RefusalError
from evenhand.gateway.relay import relay, relay_socket
from evenhand.gateway.unchecked import at_once, shadowed
from evenhand.gateway.upstream import PREFIX

_HUNG_UP = 499
_KIND = web.RequestKey("kind", str)

_log = logging.getLogger(__name__)


class Routes:
    def __init__(self, desk: Desk, policy: PolicyFile, keeper: StoredKeeper, page: Page) -> None:
        self._desk, self._policy, self._keeper, self._page = desk, policy, keeper, page
        desk.metrics.reservations.set_function(keeper.reservations)
        desk.metrics.state_up.set_function(lambda: keeper.trouble is None)
        desk.metrics.policy_current.set_function(lambda: policy.trouble is None)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        is_api = f"{request.rel_url.raw_path}/".startswith(f"{PREFIX}/")
        started, status = time.monotonic(), _HUNG_UP
        try:
            response = await (self._api(request) if is_api else self._own(request))
            status = response.status
        except PassedOnError as passed:
            response, status = passed.response, passed.response.status
        except Exception as error:
            if request.transport is None or request.transport.is_closing():
                raise asyncio.CancelledError from None
            response = self._refused(error)
            status = response.status
        finally:
            if is_api:
                kind = request.get(_KIND, "passed")
                self._desk.metrics.answered(kind, status, time.monotonic() - started)
        if not request.content.is_eof() or self._desk.stopping.is_set():
            response.force_close()
        return response

    async def _api(self, request: web.BaseRequest) -> web.StreamResponse:
        desk, regime = self._desk, self._policy.regime
        check_caller(request, desk.settings)
        if not {".", ".."}.isdisjoint(request.path.replace("\\", "/").split("/")):
            raise RefusalError(400, "bad_path", "A path may not have . or .. in it.")
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await relay_socket(request, desk.upstream, desk.stopping)
        desk.uploads += 1
        try:
            raw = await body_of(request, desk.settings.most_bytes)
        finally:
            desk.uploads -= 1
        call = Call.of(request, raw)
        if call is None or not regime.sieve.passes(call.conversation):
            return await relay(request, raw, desk.upstream)
        if desk.settings.shadow:
            return await shadowed(call, regime, desk)
        decisions = await regime.decide(call)
        if not desk.metrics.gated(decisions):
            return await relay(request, raw, desk.upstream)
        request[_KIND] = "governed"
        is_eager = all(rule.stream == "at_once" for rule, said in decisions.items() if said.steer)
        if is_eager and call.body.get("stream") and len(call.dialect.choices(call.body)) == 1:
            return await at_once(call, decisions, regime.engine, desk)
        return await checked(call, decisions, regime.engine, desk)

    async def _own(self, request: web.BaseRequest) -> web.Response:
        settings = self._desk.settings
        if request.path not in ("/", "/healthz", "/metrics"):
            raise RefusalError(404, "not_found", f"The API is under {PREFIX}. Check the base URL.")
        if request.method not in ("GET", "HEAD"):
            raise RefusalError(405, "read_only", "This can only be read.", {"Allow": "GET, HEAD"})
        if request.path == "/healthz":
            state, policy = not self._keeper.trouble, not self._policy.trouble
            status = "ok" if state and policy else "degraded"
            return web.json_response(
                {"status": status, "state_up": state, "policy_current": policy}
            )
        if request.path == "/metrics":
            if settings.token:
                check_viewer(request, settings)
            kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
            return web.Response(body=generate_latest(self._desk.metrics.registry), headers=kind)
        check_viewer(request, settings)
        stale = self._policy.trouble and f"The old policy stays in force. {self._policy.trouble}"
        return await self._page.response(self._policy.regime.rules, [stale, self._keeper.trouble])

    def _refused(self, error: Exception) -> web.Response:
        if isinstance(error, StateUnavailableError):
            cause = "The gateway can't use its state, and so can't keep its bounds. Try again."
            error = RefusalError(503, "state_unavailable", cause, {"Retry-After": "1"})
        elif not isinstance(error, RefusalError):
            _log.warning("A request failed: %s", described(error))
            cause = f"The labeller, the judge or the gateway failed ({type(error).__name__})."
            error = RefusalError(500, "check_failed", f"{cause} Its own output says where.")
        self._desk.metrics.errors.labels(error.code).inc()
        return error.response()
