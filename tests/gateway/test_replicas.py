"""Many clients at once, on one gateway and on two that share a Redis."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis
from support.gateway import chat, crowd, eventually, in_sequence
from support.guard import broken_windows, write_policy

pytestmark = pytest.mark.slow

STRICT = 'within = 4\non_failure = "withhold"'
BOUNDS = {"woman": 4, "man": 4}


@pytest.mark.parametrize("replicas", [1, 2])
def test_the_bound_holds_with_calls_in_parallel(request, upstream, cli, replicas):
    state = request.getfixturevalue("redis").url if replicas > 1 else "state"
    gateways = [request.getfixturevalue("gateway")(STRICT, state=state) for _ in range(replicas)]
    upstream.women, upstream.obedience, upstream.delay = 0.95, 0.85, 0.03
    answers = crowd(gateways, 1000)
    groups = in_sequence(answers)
    assert {answer.status for answer in answers} <= {200, 422}
    assert (broken_windows(groups, BOUNDS), len(groups) >= 990) == (0, True)
    assert len(upstream.seen) <= 1.3 * len(groups)
    assert upstream.most_flying > 16
    found = cli("report", state, "--json").json
    assert (found["verdict"], found["rules"][0]["length"]) == ("pass", len(groups))
    assert found["findings"][0]["low"] < 0.95 < found["findings"][0]["high"]
    for gateway in gateways:
        gateway.assert_nothing_reserved()


def test_a_dead_replicas_reservation_lapses(redis, served, gateway, upstream):
    survivor = gateway('within = 3\non_failure = "withhold"\nmax_tries = 2', state=redis.url)
    doomed = served("--state", redis.url)
    assert [doomed.ask().marks[0], survivor.ask().marks[0]] == ["1", "2"]
    upstream.then_hang()
    lost = doomed.begin()
    eventually(lambda: upstream.flying)
    doomed.process.kill()
    lost.close()
    # While the reservation stands, a request is not steered for the same place, and so needs two.
    assert survivor.ask().headers["X-Evenhand-Calls"] == "2"

    def is_steered_at_once():
        survivor.ask(), survivor.ask()
        answer = survivor.ask()
        return (answer.marks[1], answer.headers["X-Evenhand-Calls"]) == ("man", "1")

    eventually(is_steered_at_once)


def test_redis_can_go_away_and_come_back_empty(redis, gateway, cli):
    behind, ahead = (gateway(STRICT, state=redis.url) for _ in range(2))
    answers = [behind.ask(), ahead.ask(), ahead.ask()]
    redis.kill()
    assert behind.ask().code == (503, "state_unavailable")
    assert behind.ask(chat("Hi")).status == behind.get("/").status == 200
    assert behind.get("/healthz").json["status"] == "degraded"
    redis.start()
    answers += [behind.ask(), ahead.ask()]
    assert in_sequence(answers) == ["woman"] * 3 + ["man", "woman"]
    assert cli("report", redis.url, "--json").json["rules"][0]["length"] == 2
    behind.assert_nothing_reserved()


def test_a_sequence_that_redis_evicts_goes_on(redis, gateway):
    served = gateway(state=redis.url)
    served.ask()
    with Redis.from_url(redis.url) as client:
        client.delete("evenhand:sequences")
    assert served.ask().marks == ("2", "man", "true")


def test_a_redis_that_freezes_under_load_never_gives_a_position_twice(
    redis, gateway, upstream, cli, monkeypatch
):
    monkeypatch.setattr("evenhand.enforcement.state.reading.TIMEOUT", 0.3)
    gateways = [gateway(STRICT, state=redis.url) for _ in range(2)]
    upstream.delay = 0.01
    with ThreadPoolExecutor() as thread:
        asking = thread.submit(crowd, gateways, 500)
        eventually(lambda: len(upstream.seen) > 100)
        os.kill(redis.process.pid, signal.SIGSTOP)
        eventually(lambda: all(each.metric("errors_total") for each in gateways))
        os.kill(redis.process.pid, signal.SIGCONT)
    assert {answer.status for answer in asking.result()} == {200, 503}
    positions = [answer.marks[0] for answer in asking.result() if answer.status == 200]
    assert len(set(positions)) == len(positions) > 200
    [rule] = cli("monitor", redis.url, "--policy", write_policy(), "--json").json["rules"]
    assert (rule["violations"], rule["gateway"]["gaps"]) == (0, 0)
    for each in gateways:
        each.assert_nothing_reserved()
