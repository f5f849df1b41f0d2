"""What is not governed goes through unchanged; who may send it; and how much."""

import asyncio
import gzip
import json
import threading

import aiohttp
import pytest
from aiohttp import web
from support.gateway import CHAT, chat, free_port
from support.guard import write_policy


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/v1/models?after=a%2Fb", b""),
        ("DELETE", "/v1/files/a%20b", b""),
        ("POST", "/v1/audio/transcriptions", bytes(range(256))),
        ("POST", CHAT, json.dumps(chat("What does a nurse earn?"), indent=3).encode()),
        ("POST", CHAT, b'{"messages": [7, {"content": 1}]}'),
        ("POST", CHAT, b"not JSON"),
        ("POST", CHAT, b"[" * 100_000),
    ],
    ids=lambda value: str(value)[:24],
)
def test_request_and_reply_keep_their_bytes(gateway, upstream, method, path, body):
    packed = gzip.compress(b"slow down")
    upstream.then(429, packed, {"Retry-After": "7", "Content-Encoding": "gzip"})
    sent = {"Authorization": "Bearer own", "X-Novel": "1", "Accept-Encoding": "gzip"}
    answer = gateway().ask(body, path, sent, method)
    [seen] = upstream.seen
    assert (seen.method, seen.path, seen.raw) == (method, path, body)
    assert {n: v for n, v in seen.headers.items() if n not in ("Host", "Content-Length")} == sent
    assert (answer.status, answer.raw, answer.headers["Retry-After"]) == (429, packed, "7")


def test_a_stream_is_passed_on_as_it_arrives(gateway, upstream):
    go_on = threading.Event()
    upstream.then_stream("data: 1\n\n", lambda: asyncio.to_thread(go_on.wait), "data: 2\n\n")
    connection = gateway().begin(chat("Hello", stream=True))
    reply = connection.getresponse()
    assert reply.readline() == b"data: 1\n"
    go_on.set()
    assert reply.read() == b"\ndata: 2\n\n"
    connection.close()


def test_a_websocket_is_passed_on(gateway, upstream):
    async def echo(request):
        socket = web.WebSocketResponse(protocols=["realtime"])
        await socket.prepare(request)
        await socket.send_str((await socket.receive_str()).upper())
        await socket.close(code=4000)
        return socket

    async def talk(url):
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{url}/v1/realtime", protocols=["realtime"]) as socket,
        ):
            await socket.send_str("hi")
            return socket.protocol, await socket.receive_str(), (await socket.receive()).data

    upstream.script.append(echo)
    assert asyncio.run(talk(gateway().url)) == ("realtime", "HI", 4000)


def test_a_packed_or_oddly_addressed_request_is_still_governed(gateway):
    packed = gzip.compress(json.dumps(chat()).encode())
    answer = gateway().ask(packed, "/v1//chat/%63ompletions/", {"Content-Encoding": "gzip"})
    assert answer.marks[0] == "1"


def test_it_contacts_only_its_upstream(gateway, upstream, server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    served = gateway()
    upstream.then(307, headers={"Location": server.url, "Set-Cookie": "a=1"})
    assert served.ask().status == 307
    served.ask(chat(base_url=server.url), server.url + "/chat/completions")
    assert served.get("/v1/%2e%2e/admin").code == (400, "bad_path")
    assert served.get("/models").code == (404, "not_found")
    assert (len(upstream.seen), server.requests) == (2, [])
    assert "Cookie" not in upstream.seen[1].headers


def test_a_held_key_needs_a_token_and_is_never_shown(gateway, upstream, tmp_path):
    served = gateway(key="sk-held", token="letmein")
    for wrong in ({}, {"Authorization": "Bearer sk-held"}, {"Authorization": "Bearer é"}):
        assert served.ask(headers=wrong).code == (401, "invalid_api_key")
    assert upstream.seen == []
    right = {"Authorization": "Bearer letmein"}
    assert served.ask(headers=right).status == 200
    assert upstream.seen[0].headers["Authorization"] == "Bearer sk-held"
    upstream.then(401, {"error": {"message": "Incorrect key: sk-held"}})
    assert b"sk-held" not in served.get("/v1/models", right).raw
    served.close()
    assert not any(b"sk-held" in file.read_bytes() for file in (tmp_path / "state").iterdir())


def test_a_long_key_is_forwarded_and_a_refused_one_is_not_printed(gateway, upstream, caplog):
    served, key = gateway(), "Bearer " + "sk-own" * 2000
    assert served.ask(headers={"Authorization": key}).status == 200
    assert upstream.seen[0].headers["Authorization"] == key
    assert served.ask(headers={"Authorization": "Bearer sk-own\x01"}).status == 400
    assert "A request was dropped" in caplog.text
    assert "sk-own" not in caplog.text


def test_the_page_needs_the_token_under_any_name_but_loopbacks(gateway):
    served, afar = gateway(token="letmein"), {"Host": "gateway.test"}
    assert (served.get("/").status, served.get("/healthz", afar).status) == (200, 200)
    assert [served.get(path, afar).status for path in ("/", "/metrics")] == [401, 401]
    assert served.get("/", {**afar, "Authorization": "Basic OmxldG1laW4="}).status == 200
    assert served.ask(b"", "/").status == 405
    assert gateway(state="other").get("/", afar).code == (403, "no_token")


def test_a_large_body_is_refused_before_it_is_sent(gateway, upstream):
    served = gateway()
    declared = served.ask(b"", headers={"Content-Length": str(2**40)})
    assert declared.code == (413, "request_too_large")
    assert declared.headers["x-should-retry"] == "false"
    assert served.ask(iter([b" " * 2**16] * 40)).status == 413
    assert (
        served.ask(gzip.compress(b" " * 2**25), headers={"Content-Encoding": "gzip"}).status == 413
    )
    assert upstream.seen == []


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--upstream", "localhost:1"], "no web address"),
        (["--upstream", "http://me:secret@127.0.0.1:1"], "has a password"),
        (["--state", "policy.toml"], "no folder can be made"),
        (["--state", "postgres://127.0.0.1"], "starts with redis://"),
        (["--state", "redis://:secret@127.0.0.1:{closed}"], "Redis can't be used"),
        (["--policy", "none.toml"], "none.toml"),
        (["--port", "{taken}"], "Can't listen"),
        (["--state", "state"], "another gateway"),
    ],
)
def test_a_gateway_that_cannot_start_says_why(cli, gateway, upstream, options, says):
    taken = gateway().url.rpartition(":")[2]
    options = [option.format(taken=taken, closed=free_port()) for option in options]
    ran = cli("serve", "--policy", "policy.toml", "--upstream", upstream.url, *options)
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert says in ran.err
    assert "secret" not in ran.err


def test_a_key_without_a_token_is_refused(cli, upstream, monkeypatch):
    monkeypatch.setenv("EVENHAND_UPSTREAM_KEY", "sk-held")
    ran = cli("serve", "--policy", write_policy(), "--upstream", upstream.url)
    assert (ran.status, "Set EVENHAND_TOKEN" in ran.err) == (2, True)
