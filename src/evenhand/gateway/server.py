"""Starting the gateway, and stopping it cleanly."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.util import find_spec

from aiohttp import web

from evenhand.core.errors import InputError
from evenhand.core.text import counted
from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.state.reading import RedisState, is_redis
from evenhand.gateway.backends.stored import FolderBackend, StoredBackend
from evenhand.gateway.context import Context, Metrics, described
from evenhand.gateway.policy import PolicyFile
from evenhand.gateway.routes import Routes
from evenhand.gateway.settings import Settings
from evenhand.gateway.traffic import Traffic
from evenhand.gateway.upstream import PREFIX, Upstream
from evenhand.models.client import judging

_GRACE = 30.0
_LAST_SECONDS = 3.0
_SAVE_SECONDS = 1.0
_LONGEST_HEADER = 2**16
_THREADS = 64
"""For judges and users' labellers, which mostly wait on a network."""

_log = logging.getLogger(__name__)


def _unquoted(record: logging.LogRecord) -> bool:
    """The HTTP parser's errors quote the line that it refused, which may hold a key."""
    if record.exc_info and (error := record.exc_info[1]):
        record.msg, record.args = "A request was dropped: %s", (described(error),)
        record.exc_info = None
    return True


_http_log = _log.getChild("http")
_http_log.addFilter(_unquoted)


@dataclass(frozen=True)
class Signals:
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    reload: asyncio.Event = field(default_factory=asyncio.Event)


def serve(settings: Settings) -> None:
    """Runs until SIGINT or SIGTERM."""
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        signals = Signals()
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            event = signals.reload if name == "SIGHUP" else signals.stop
            with contextlib.suppress(AttributeError, NotImplementedError):  # Windows
                runner.get_loop().add_signal_handler(getattr(signal, name), event.set)
        runner.run(run(settings, signals, lambda address: gc.freeze()))
        # The state is closed, but Python would wait for the thread of a labeller that hangs.
        deadline = threading.Timer(_LAST_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()


def _new_loop() -> asyncio.AbstractEventLoop:
    if not find_spec("uvloop"):
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def run(settings: Settings, signals: Signals, listening: Callable[[str], None]) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    load_policy(settings.policy)  # Before any folder is made for a gateway that can't start.
    async with contextlib.AsyncExitStack() as opened:
        context = Context(settings, Upstream(settings))
        opened.push_async_callback(context.upstream.close)
        judge = opened.enter_context(judging(settings.judge, settings.judge_url))
        backend = _backend(settings, context.metrics)
        opened.push_async_callback(backend.close)
        await opened.enter_async_context(_saving(context.traffic, backend))
        policy = PolicyFile(settings.policy, judge, backend)
        server = web.Server(
            Routes(context, policy, backend).handle,
            handler_cancellation=True,
            access_log=None,
            logger=_http_log,
            max_field_size=_LONGEST_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=_GRACE)
        await runner.setup()
        await backend.start()
        address = await _listen(runner, settings)
        await backend.announce(policy.current.rules)
        opened.callback(asyncio.create_task(policy.follow(signals.reload)).cancel)
        listening(address)
        _log.info(
            "%s %s for %s.\nBase URL: %s%s\nLive page: %s/",
            "Shadowing" if settings.shadow else "Enforcing",
            counted(len(policy.current.rules), "rule"),
            *(context.upstream.name, address, PREFIX, address),
        )
        await signals.stop.wait()
        signals.stop.clear()
        await _drain(runner, server, context, signals.stop)


def _backend(settings: Settings, metrics: Metrics) -> StoredBackend:
    if is_redis(settings.state):
        RedisState(settings.state).close()
        from evenhand.gateway.backends.shared import RedisBackend

        return RedisBackend(settings, metrics.logged)
    if "://" in settings.state:
        raise InputError("--state is a folder, or a URL that starts with redis:// or rediss://.")
    return FolderBackend(settings, metrics.logged)


@contextlib.asynccontextmanager
async def _saving(traffic: Traffic, backend: StoredBackend) -> AsyncIterator[None]:
    """Stores the counts of requests now and then, so that no request waits for that."""
    is_over = asyncio.Event()

    async def follow() -> None:
        saved, is_last = 0, False
        while not is_last:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(is_over.wait(), _SAVE_SECONDS)
            changes, is_last = traffic.changes, is_over.is_set()
            if changes != saved and await backend.save_traffic(traffic):
                saved = changes

    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        is_over.set()
        await following


async def _listen(runner: web.ServerRunner, settings: Settings) -> str:
    try:
        await web.TCPSite(runner, settings.host, settings.port, backlog=2048).start()
    except OSError as error:
        cause = (error.strerror or str(error)).rpartition(": ")[2]
        raise InputError(
            f"Can't listen on {settings.host}, port {settings.port}: {cause}. "
            "Choose another --host or --port."
        ) from None
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"http://{host}:{runner.addresses[0][1]}"


async def _drain(
    runner: web.ServerRunner, server: web.Server, context: Context, again: asyncio.Event
) -> None:
    """Finish the requests in flight, unless that takes too long or the signal comes again."""

    async def finish() -> None:
        for site in runner.sites:
            await site.stop()
        # Once its cleanup has begun, aiohttp reads no more from any connection.
        while context.uploads:
            await asyncio.sleep(0.01)
        await runner.cleanup()
        await asyncio.gather(*context.pending, return_exceptions=True)

    _log.info("Stopping.")
    context.stopping.set()
    connections = server.connections
    finishing, impatient = asyncio.create_task(finish()), asyncio.create_task(again.wait())
    await asyncio.wait([finishing, impatient], timeout=_GRACE, return_when=asyncio.FIRST_COMPLETED)
    for task in (impatient, *context.pending):
        task.cancel()
    for connection in connections:
        if connection.transport:
            connection.transport.abort()
    await asyncio.wait([finishing], timeout=1)
