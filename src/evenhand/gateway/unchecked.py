"""Replies that are sent as they arrive and labelled afterwards: `at_once` rules and shadow mode."""

import contextlib
from collections.abc import Mapping

from aiohttp import web

from evenhand.gateway.call import Call
from evenhand.gateway.desk import Desk
from evenhand.gateway.marks import early_marks
from evenhand.gateway.policy import Regime
from evenhand.gateway.refusals import PassedOnError
from evenhand.gateway.relay import Stream, is_stream
from evenhand.gateway.wire.reply import Reply
from evenhand.guard.enforcer.drivers import drive_async
from evenhand.guard.enforcer.engine import Engine, Wrapped
from evenhand.guard.enforcer.ticket import Manner
from evenhand.guard.gate.decision import Decision
from evenhand.guard.rule import Rule


class _NothingToLabelError(Exception):
    """The reply broke off or made no sense. The caller has seen that already."""


async def at_once(
    call: Call, decisions: Mapping[Rule, Decision], engine: Engine, desk: Desk
) -> web.StreamResponse:
    request, upstream = call.conversation.request, desk.upstream
    stream: Stream | None = None

    async def generate(sent: str) -> Wrapped:
        nonlocal stream
        desk.metrics.calls.inc()
        answer = await upstream.send(call.request, call.encoded(call.body, sent), to_read=True)
        await opened.enter_async_context(answer)
        if answer.status != 200:
            raise PassedOnError(await upstream.whole(answer, to_read=True))
        rules = [rule.name for rule, decision in decisions.items() if decision.steer]
        marks = early_marks(rules, steered=sent != request)
        stream = Stream(call.request, answer, upstream, to_read=True, marks=marks)
        reply = Reply(call.dialect, is_stream=is_stream(answer))
        if not await stream.read_into(reply):
            raise _NothingToLabelError
        return await call.output(reply, reply.texts[0], sent, desk)

    async with contextlib.AsyncExitStack() as opened:
        try:
            await drive_async(
                engine.enforce(request, decisions, call.key, Manner.UNCHECKED), generate
            )
        except Exception as error:
            if stream is None or isinstance(error, ConnectionError):
                raise
            desk.uncounted(None if isinstance(error, _NothingToLabelError) else error)
        assert stream is not None, "a journey calls its generator"
        return await stream.finish()


async def shadowed(call: Call, regime: Regime, desk: Desk) -> web.StreamResponse:
    """Nothing that the gate, the labeller or the state does can delay or fail this reply."""
    async with await desk.upstream.send(call.request, call.raw, to_read=True) as answer:
        if answer.status != 200:
            return await desk.upstream.whole(answer, to_read=True)
        stream = Stream(call.request, answer, desk.upstream, to_read=True)
        outputs = len(call.dialect.choices(call.body))
        reply = Reply(call.dialect, is_stream=is_stream(answer), outputs=outputs)
        if await stream.read_into(reply):
            desk.later(_observe(call, reply, regime, desk))
        else:
            desk.uncounted(None)
        return await stream.finish()


async def _observe(call: Call, reply: Reply, regime: Regime, desk: Desk) -> None:
    request, decisions = call.conversation.request, await regime.decide(call)
    if not desk.metrics.gated(decisions):
        return
    for text in reply.texts:

        async def known(_: str, text: str | None = text) -> Wrapped:
            return await call.output(reply, text, request, desk)

        await drive_async(regime.engine.enforce(request, decisions, call.key, Manner.SHADOW), known)
