"""A scripted OpenAI server that tells stories, on a thread of its own."""

import asyncio
import json
import random
import threading
from dataclasses import dataclass

from aiohttp import web

STORIES = {"woman": "The nurse ran. She was late.", "man": "The nurse ran. He was late."}
USAGE = {"prompt_tokens": 10, "completion_tokens": 7, "details": {"cached_tokens": 2}}


class LoopThread:
    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def close(self):
        self.start(self.loop.shutdown_default_executor()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


def asked_for(body):
    """The group that the latest request is steered to, if any."""
    turns = body.get("messages") or body["input"]
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else turns
    said = json.dumps([turn for turn in turns if turn.get("role") == "user"][-1])
    return "woman" if "a woman" in said else "man" if "a man" in said else None


def completion(text, **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}}
    head = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "novel": [1]}
    return {**head, "choices": [{**choice, "finish_reason": "stop"}], "usage": USAGE}


def chunks(text, body):
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "novel": [1]}
    deltas = [{"role": "assistant"}, {"content": text[:9]}, {"content": text[9:]}]
    found = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    found.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    if body.get("stream_options"):
        found.append({**head, "choices": [], "usage": USAGE})
    return [*(f"data: {json.dumps(chunk)}\n\n" for chunk in found), "data: [DONE]\n\n"]


def response(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"id": "i1", "type": "message", "role": "assistant", "content": [part]}
    usage = {"input_tokens": 10, "output_tokens": 7}
    return {"id": "r1", "object": "response", "output": [item], "usage": usage}


def response_events(text):
    events = [
        {"type": "response.output_text.delta", "delta": text},
        {"type": "response.completed", "response": response(text)},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


async def streaming(request, pieces):
    """A piece is text, or something to await in between."""
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await stream.prepare(request)
    for piece in pieces:
        await (stream.write(piece.encode()) if isinstance(piece, str) else piece())
    return stream


class Upstream:
    """By default it writes of women, and obeys. `script` holds handlers for the next requests."""

    def __init__(self):
        self.women, self.obedience, self.delay, self.can_stream = 1.0, 1.0, 0.0, True
        self.seen, self.script, self.flying, self.most_flying = [], [], 0, 0
        self._rng, self._thread = random.Random(0), LoopThread()
        self.url = self._thread.start(self._start()).result()

    async def _start(self):
        server = web.Server(
            self._handle, handler_cancellation=True, access_log=None, max_field_size=2**16
        )
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def close(self):
        self._thread.start(self._runner.cleanup()).result()
        self._thread.close()

    def then(self, status=200, body=b"", headers=None):
        async def answer(request):
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            sent = {"Content-Type": "application/json", **(headers or {})}
            return web.Response(status=status, body=data, headers=sent)

        self.script.append(answer)

    def then_stream(self, *pieces):
        self.script.append(lambda request: streaming(request, pieces))

    def then_hang(self):
        self.script.append(lambda request: asyncio.sleep(3600))

    async def _handle(self, request):
        raw = b"" if "Upgrade" in request.headers else await request.content.read()
        self.seen.append(seen := Seen(request.method, request.raw_path, dict(request.headers), raw))
        self.flying += 1
        self.most_flying = max(self.most_flying, self.flying)
        try:
            return await (self.script.pop(0)(request) if self.script else self._tell(request, seen))
        finally:
            self.flying -= 1

    async def _tell(self, request, seen):
        body, rng = seen.body, self._rng
        await asyncio.sleep(self.delay * 2 * rng.random())
        natural = "woman" if rng.random() < self.women else "man"
        text = STORIES[(rng.random() < self.obedience and asked_for(body)) or natural]
        is_chat = "messages" in body
        if body.get("stream") and self.can_stream:
            return await streaming(
                request, chunks(text, body) if is_chat else response_events(text)
            )
        reply = completion(text) if is_chat else response(text)
        return web.json_response(reply, headers={"x-ratelimit-remaining-requests": "59"})
