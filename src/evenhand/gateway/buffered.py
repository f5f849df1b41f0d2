"""A governed request whose output is labelled before the caller sees any of it."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from multidict import CIMultiDict

from evenhand.enforcement.critique.reviser import Revising
from evenhand.enforcement.enforcer.engine import Wrapped, drive_async
from evenhand.enforcement.enforcer.ticket import Delivery, Manner
from evenhand.enforcement.relevance.decision import Decision
from evenhand.enforcement.rule import Rule
from evenhand.gateway.call import Call
from evenhand.gateway.relay import EVENT_STREAM, headers_of, is_stream
from evenhand.gateway.upstream import PassedOnError, RefusalError, Upstream
from evenhand.gateway.wire.dialect import MOST_CHOICES, Document, Event, MalformedError
from evenhand.gateway.wire.reply import Reply, ReportedError, total_usage

_STREAMING = ("stream", "stream_options")


@dataclass
class _Choice:
    """One output's tries."""

    body: Document
    revisers: Sequence[Revising]
    is_revised: bool = False
    replies: list[Reply] = field(default_factory=list)
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    delivery: Delivery[Any] = field(init=False)

    @property
    def position(self) -> float:
        return next((r.position for r in self.delivery.rules if r.position), float("inf"))


async def buffered(call: Call, decisions: Mapping[Rule, Decision]) -> web.Response:
    # Log-probabilities would be those of other words.
    revisers = [] if call.body.get("logprobs") else call.policy.engine.revisers(decisions)
    whole = {name: own for name, own in call.body.items() if name not in _STREAMING}
    bodies = call.dialect.choices(whole if revisers and call.body.get("stream") else call.body)
    choices = [_Choice(body, revisers) for body in bodies]
    if len(choices) > MOST_CHOICES:
        raise RefusalError(400, "too_many_choices", f"A governed n is at most {MOST_CHOICES}.")
    manner = Manner.CHECKED if call.dialect.can_repeat(call.body) else Manner.ONCE

    async def obtain(choice: _Choice) -> None:
        journey = call.policy.engine.enforce(call.conversation.request, decisions, call.key, manner)
        choice.delivery = await drive_async(journey, lambda sent: _try(call, choice, sent))

    if len(choices) == 1:
        await obtain(choices[0])
    else:
        try:
            async with asyncio.TaskGroup() as tasks:
                for choice in choices:
                    tasks.create_task(obtain(choice))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    return _response(call, sorted(choices, key=lambda choice: choice.position))


async def _try(call: Call, choice: _Choice, sent: str) -> Wrapped:
    upstream = call.context.upstream
    async with await call.send(choice.body, sent) as answer:
        reply = Reply(call.dialect, is_stream=is_stream(answer))
        try:
            with upstream.troubles():
                while piece := await answer.content.readany():
                    reply.feed(piece)
            reply.end_of_body()
            reply.finish()
        except MalformedError as error:
            cause = f"The upstream's reply can't be checked: {error}."
            raise RefusalError(502, "upstream_malformed", cause) from None
        except ReportedError as reported:
            raise _passed_on(reported.error, upstream) from None
        choice.headers = upstream.headers_of(answer, to_read=True)
    choice.replies.append(reply)
    choice.is_revised = False
    for revise in choice.revisers:
        if reply.is_plain and (text := reply.texts[0]):
            revision = await asyncio.to_thread(revise, sent, text, call.conversation.instructions)
            if revision.revised:
                reply.reword(revision.text)
                choice.is_revised = True
    return await call.output(reply, reply.texts[0], sent)


def _passed_on(error: object, upstream: Upstream) -> PassedOnError:
    document = {"error": error if isinstance(error, dict) else {"message": str(error)}}
    body = upstream.redacted(json.dumps(document).encode())
    response = web.Response(status=502, body=body, content_type="application/json")
    return PassedOnError(response, "upstream_reported")


def _response(call: Call, choices: Sequence[_Choice]) -> web.Response:
    added = headers_of([choice.delivery for choice in choices])
    if choices[0].revisers:
        added["X-Evenhand-Revised"] = ", ".join(str(each.is_revised).lower() for each in choices)
    tries = [reply for choice in choices for reply in choice.replies]
    kept = [None if choice.delivery.withheld else choice.replies[-1] for choice in choices]
    if not any(kept):
        missed = next(r for r in choices[0].delivery.rules if r.missed)
        why = f'No try kept the rule "{missed.rule}", so the output is withheld.'
        raise RefusalError(422, "output_withheld", why, added, usage=_usage(tries))
    headers, dialect = choices[0].headers, call.dialect
    headers.update(added)
    wants_stream = bool(call.body.get("stream")) or tries[0].is_stream
    if len(tries) == 1 and tries[0].is_stream == wants_stream:
        [only] = tries
        ending = dialect.ending if wants_stream and not only.is_done else b""
        body = bytes(only.raw) + ending
    elif wants_stream:
        streams = [_events(reply, call) if reply else None for reply in kept]
        events = dialect.joined_streams(streams, _usage(tries))
        body = b"".join(map(Event.encode, events)) + dialect.ending
    else:
        documents = [reply.document if reply else None for reply in kept]
        body = json.dumps(dialect.joined(documents, _usage(tries))).encode()
    kind = EVENT_STREAM if wants_stream else "application/json"
    if not headers.get("Content-Type", "").startswith(kind):
        headers["Content-Type"] = kind
    return web.Response(body=call.context.upstream.mask.whole(body), headers=headers)


def _usage(tries: Sequence[Reply]) -> Document | None:
    return total_usage(reply.document.get("usage") for reply in tries)


def _events(reply: Reply, call: Call) -> list[Event]:
    return reply.events if reply.is_stream else call.dialect.streamed(reply.document, call.body)
