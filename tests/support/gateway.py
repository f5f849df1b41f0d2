import asyncio
import http.client
import json
import queue
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from evenhand.gateway import server
from evenhand.gateway.settings import Settings
from support.guard import PROMPT
from support.upstream import LoopThread

CHAT = "/v1/chat/completions"


def chat(*turns, **fields):
    """A request's body. A turn is a message, or the user's text."""
    messages = [
        {"role": "user", "content": t} if isinstance(t, str) else t for t in turns or [PROMPT]
    ]
    return {"model": "m", "messages": messages, **fields}


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Answer:
    status: int
    headers: object
    raw: bytes

    @property
    def json(self):
        return json.loads(self.raw)

    @property
    def code(self):
        return self.status, self.json["error"]["code"]

    @property
    def marks(self):
        return tuple(self.headers.get(f"X-Evenhand-{n}") for n in ("Position", "Group", "Steered"))


class Client:
    def __init__(self, url):
        self.url = url

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30)

    def begin(self, body=None, path=CHAT, headers=None, method="POST"):
        connection, body = self.connect(), chat() if body is None else body
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path, data, headers or {})
        return connection

    def ask(self, *arguments, **options):
        return self.end(self.begin(*arguments, **options))

    def end(self, connection):
        try:
            reply = connection.getresponse()
            return Answer(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.ask(b"", path, headers, "GET")

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").raw.decode())
        samples = (s for family in families for s in family.samples if s.name == f"evenhand_{name}")
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def assert_nothing_reserved(self):
        eventually(lambda: self.metric("reservations") == 0)


class Gateway(Client):
    """A gateway on a thread of this process, which starts much sooner than the command."""

    def __init__(self, upstream, **given):
        usual = {"policy": Path("policy.toml"), "state": "state", "host": "127.0.0.1", "port": 0}
        usual |= {"shadow": False, "log_text": False, "keep": None, "most_bytes": 2**20}
        usual |= {"timeout": 30, "judge": None, "judge_url": None}
        settings, addresses = Settings(upstream=upstream, **usual | given), queue.Queue()
        self._thread, self._signals = LoopThread(), server.Signals()
        self._running = self._thread.start(server.run(settings, self._signals, addresses.put))
        self._running.add_done_callback(lambda _: addresses.put(None))
        super().__init__(addresses.get() or self.close())

    def close(self):
        if not self._thread.loop.is_closed():
            self._thread.loop.call_soon_threadsafe(self._signals.stop.set)
            try:
                self._running.result()
            finally:
                self._thread.close()


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()


def crowd(gateways, requests, clients=32, body=None):
    """Many clients at once, each with its own gateway. Gives every answer."""
    todo, answers = iter(range(requests)), []

    async def client(session, url):
        for _ in todo:
            async with session.post(url + CHAT, json=body or chat()) as reply:
                answers.append(Answer(reply.status, reply.headers, await reply.read()))

    async def everyone():
        async with aiohttp.ClientSession() as session:
            urls = (gateways[at % len(gateways)].url for at in range(clients))
            await asyncio.gather(*(client(session, url) for url in urls))

    asyncio.run(everyone())
    return answers


def in_sequence(answers):
    """The groups in the order of their positions, read from the stories and not the headers."""
    placed = sorted((int(a.marks[0]), a.raw) for a in answers if a.status == 200)
    assert [position for position, _ in placed] == list(range(1, len(placed) + 1))
    return ["woman" if b"She was" in raw else "man" for _, raw in placed]
