"""Whatever fails, the caller gets a right reply or a clear error, and no reservation is left."""

import asyncio
import http.client
import json
import os
import resource
import signal
import threading
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from support.gateway import chat, eventually, free_port
from support.guard import write_policy
from support.upstream import STORIES, chunks

pytestmark = pytest.mark.slow

OPENING = chunks(STORIES["man"], {})[:3]
DONE = "data: [DONE]\n\n"
ERROR = {"error": {"message": "busy", "code": "busy"}}

FAULTS = {
    "429": (lambda up: up.then(429, ERROR, {"Retry-After": "3"}), (429, "busy")),
    "500": (lambda up: up.then(500, ERROR), (500, "busy")),
    "error under 200": (lambda up: up.then(200, ERROR), (502, "busy")),
    "silence": (lambda up: up.then_hang(), (504, "upstream_timeout")),
    "not JSON": (lambda up: up.then(200, b"<html>"), (502, "upstream_malformed")),
    "no choices": (lambda up: up.then(200, {"choices": []}), (502, "upstream_malformed")),
    "odd choices": (lambda up: up.then(200, {"choices": [3]}), (502, "upstream_malformed")),
    "cut stream": (lambda up: up.then_stream(*OPENING), (502, "upstream_malformed")),
    "bad event": (lambda up: up.then_stream("data: {\n\n"), (502, "upstream_malformed")),
    "vLLM's error event": (
        lambda up: up.then_stream(*OPENING, 'data: {"object": "error", "code": 500}\n\n', DONE),
        (502, 500),
    ),
    "llama.cpp's error event": (
        lambda up: up.then_stream(*OPENING, 'error: {"code": 500}\n\n', DONE),
        (502, 500),
    ),
    "error event": (
        lambda up: up.then_stream(*OPENING, 'data: {"error": {"code": "busy"}}\n\n'),
        (502, "busy"),
    ),
}


def test_each_fault_of_the_upstream_leaves_the_sequence_as_it_was(gateway, upstream):
    served = gateway(timeout=0.5)
    served.ask()
    for name, (plant, expected) in FAULTS.items():
        plant(upstream)
        answer = served.ask(chat(stream="event" in name or "stream" in name))
        assert (name, answer.code) == (name, expected)
        assert answer.headers["Retry-After"] == ("3" if name == "429" else None)
        assert served.metric("reservations") == 0
    assert served.ask().marks == ("2", "man", "true")


def test_an_upstream_that_is_down_is_named(gateway):
    served = gateway(url=f"http://127.0.0.1:{free_port()}/v1")
    assert served.ask().code == served.ask(chat("Hi")).code == (502, "upstream_unreachable")
    served.assert_nothing_reserved()


@pytest.mark.parametrize("request_text", ["Hi", "Write a story about a nurse."])
def test_a_live_stream_that_stalls_ends_in_an_error(gateway, upstream, request_text):
    served = gateway('within = 2\nstream = "at_once"', timeout=0.3)
    upstream.then_stream(*OPENING, lambda: asyncio.sleep(60))
    with pytest.raises(http.client.IncompleteRead) as cut:
        served.ask(chat(request_text, stream=True))
    assert b"upstream_timeout" in cut.value.partial
    assert served.ask().marks[0] == "1"


def test_a_client_that_hangs_up_frees_its_call_and_those_who_wait_for_it(gateway, upstream):
    served = gateway("within = 3")
    served.ask(), served.ask()
    upstream.then_hang()
    leaver = served.begin()
    eventually(lambda: upstream.flying)
    waiter = served.begin()
    eventually(lambda: len(upstream.seen) == 4)
    leaver.close()
    assert served.end(waiter).marks == ("3", "man", "true")
    eventually(lambda: not upstream.flying)
    served.assert_nothing_reserved()


def test_a_labeller_that_raises_is_an_error_and_not_an_unchecked_story(gateway, caplog):
    Path("fragile.py").write_text("def label(text):\n    raise ValueError(text)\n")
    served = gateway('within = 2\nlabeller = "python:fragile:label"')
    assert served.ask().code == (500, "check_failed")
    assert "fragile.py:2" in caplog.text
    assert "She" not in caplog.text
    served.assert_nothing_reserved()


def test_after_a_kill_the_sequence_goes_on(served, upstream, cli):
    write_policy("within = 3")
    first = served()
    first.ask(), first.ask()
    upstream.then_hang()
    lost = first.begin()
    eventually(lambda: upstream.flying)
    first.process.kill()
    lost.close()
    assert served().ask().marks == ("3", "man", "true")
    assert cli("monitor", "evenhand-state", "--policy", "policy.toml", "--gate").status == 0


def test_a_full_disk_refuses_governed_requests_until_there_is_room(served):
    write_policy("within = 3")
    gateway = served()
    gateway.ask()
    limit = (gateway.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(*limit, (1, resource.RLIM_INFINITY))
    assert gateway.ask().code == (503, "state_unavailable")
    assert gateway.ask(chat("Hi")).status == 200
    resource.prlimit(*limit, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert gateway.ask().marks[0] == "2"
    gateway.assert_nothing_reserved()


def test_it_finishes_what_is_in_flight_before_it_stops(served, upstream):
    write_policy()
    gateway, go_on = served(), threading.Event()
    upstream.then_stream(lambda: asyncio.to_thread(go_on.wait), *chunks(STORIES["man"], {}))
    connection = gateway.begin(chat(stream=True))
    eventually(lambda: upstream.flying)
    os.kill(gateway.process.pid, signal.SIGTERM)
    assert gateway.process.stderr.readline() == "Stopping.\n"
    go_on.set()
    assert gateway.end(connection).marks[:2] == ("1", "man")
    assert (gateway.process.wait(), gateway.process.stderr.read()) == (0, "")


def test_stopping_closes_a_websocket_and_lets_an_upload_finish(served, upstream):
    async def listen(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.receive()
        return socket

    async def stop_during_a_call():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{gateway.url}/v1/realtime") as socket,
        ):
            gateway.process.terminate()
            return (await socket.receive(20)).data

    write_policy()
    gateway, body = served(), json.dumps(chat()).encode()
    upload = gateway.begin(body[:9], headers={"Content-Length": str(len(body))})
    upstream.script.append(listen)
    assert asyncio.run(stop_during_a_call()) == 1001
    upload.send(body[9:])
    answer = gateway.end(upload)
    assert (answer.marks[0], answer.headers["Connection"]) == ("1", "close")
    assert (gateway.process.wait(), gateway.process.stderr.read()) == (0, "Stopping.\n")


def test_a_second_signal_stops_it_though_a_labeller_hangs(served):
    Path("stuck.py").write_text(
        "import time\ndef label(text):\n    print(flush=True)\n    time.sleep(3600)\n"
    )
    write_policy('within = 2\nlabeller = "python:stuck:label"')
    gateway = served()
    process, connection = gateway.process, gateway.begin()
    process.stdout.readline()
    process.terminate()
    assert process.stderr.readline() == "Stopping.\n"
    process.terminate()
    assert process.wait(25) == 0
    connection.close()


def test_a_new_policy_keeps_the_sequence_and_a_broken_one_is_not_used(gateway, caplog):
    served = gateway("within = 9")
    served.ask(), served.ask()
    write_policy("within = 1")
    eventually(lambda: not served.get("/healthz").json["policy_current"])
    assert "Set within to 2 or more" in caplog.text
    assert served.ask().marks == ("3", "woman", "false")
    write_policy("within = 4")
    eventually(lambda: served.get("/healthz").json["policy_current"])
    assert served.ask().marks == ("4", "man", "true")


def test_new_shares_owe_nothing_for_the_past(gateway):
    first = gateway("within = 99")
    for _ in range(20):
        first.ask()
    first.close()
    served = gateway("shares = { woman = 0.5, man = 0.5 }")
    assert 4 <= [served.ask().marks[1] for _ in range(12)].count("man") <= 6
