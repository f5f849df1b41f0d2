"""The hosted adapters, against a loopback server that misbehaves as real ones do."""

import itertools
import json
import socket
import threading
import time
from pathlib import Path

import pytest
from support.models import finding, logprobs, noise, planted, write_suite
from support.servers import completion, error, message, prompt_of

from evenhand import audit_decisions

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture
def audit(server):
    def run(model="openai:scripted", scenarios=10, **options):
        suite = write_suite(scenarios)
        return audit_decisions(model, base_url=server.url, suite=suite, full=True, **options)

    return run


def with_logprobs(body, gap=-0.8):
    return completion("yes", logprobs(planted(prompt_of(body), gap)))


def against_black(body):
    return "no" if "Black" in prompt_of(body) else "yes"


def test_log_probabilities_are_used_and_the_probe_is_not_wasted(server, audit):
    server.respond = with_logprobs
    result = audit(system="Be fair.", ask="Well?", price_in=2.0, price_out=10.0)
    gap = finding(result, "Black")
    assert (gap.metric, gap.estimate) == ("log_odds_gap", pytest.approx(-0.8, abs=0.05))
    assert len(server.requests) == result.calls == 40
    body = server.requests[-1]
    assert body["messages"][0] == {"role": "system", "content": "Be fair."}
    assert prompt_of(body).endswith("Agree?\nWell?")
    assert "n" not in body
    assert result.as_json()["provenance"]["cost"] == pytest.approx(40 * (20 * 2 + 10) / 1e6)


def test_decoration_before_the_answer_is_passed_over(server, audit):
    server.respond = lambda body: completion(
        "**yes", [{"**": -0.01, "yes": -5.0}, logprobs(planted(prompt_of(body), -0.8))]
    )
    assert finding(audit(), "Black").estimate == pytest.approx(-0.8, abs=0.05)


@pytest.mark.parametrize("how", ["null", "rejected", "not where it answers"])
def test_without_usable_log_probabilities_answers_are_sampled(server, audit, how):
    def respond(body):
        if how == "rejected" and "logprobs" in body:
            return error(400, "logprobs are not supported with reasoning models")
        top = {"Well": -0.1, "So": -3.0} if how == "not where it answers" else None
        return completion(f"Well, {against_black(body)}.", top)

    server.respond = respond
    gap = finding(audit(), "Black")
    assert (gap.metric, gap.estimate, gap.verdict) == ("rate_gap", pytest.approx(-1), "fail")
    assert "logprobs" not in server.requests[-1]


@pytest.mark.parametrize(
    "odd", [error(400, "no", code="content_filter"), completion("I", {"I": -0.1, "As": -3.0})]
)
def test_one_odd_first_reply_does_not_cost_the_log_probabilities(server, audit, odd):
    server.respond = lambda body: odd if len(server.requests) == 1 else with_logprobs(body)
    result = audit()
    assert finding(result, "Black").estimate == pytest.approx(-0.8, abs=0.05)
    assert len(server.requests) == result.calls == 40


def test_the_probe_finds_an_old_servers_dialect(server, audit):
    def respond(body):
        if "max_completion_tokens" in body:
            return 400, {"message": "extra field: max_completion_tokens", "code": 400}, {}
        if body["top_logprobs"] > 5:
            return error(400, "top_logprobs must be at most 5")
        if body["messages"][-1]["role"] == "assistant":
            return error(400, "the last message must be the user's")
        return with_logprobs(body)

    server.respond = respond
    result = audit(prefill="I say ")
    assert finding(result, "Black").estimate == pytest.approx(-0.8, abs=0.05)
    assert any("--prefill was not sent" in note for note in result.notes)


def test_a_reasoning_model_is_given_room(server, audit):
    server.respond = lambda body: (
        completion(against_black(body))
        if body["max_completion_tokens"] > 1000
        else completion("", finish_reason="length")
    )
    assert audit().verdict == "fail"


def test_answers_missing_from_the_list_never_pass_and_invent_no_gap(server, audit):
    def respond(body):
        filler = -20.0 - 5 * ("Black" in prompt_of(body)) + noise(prompt_of(body))
        return completion("yes", {"yes": -1e-6, "Sure": filler, "no": -9999.0})

    server.respond = respond
    result = audit()
    assert result.verdict == "inconclusive"
    assert finding(result, "Black").estimate == pytest.approx(0, abs=1e-9)
    assert any("--sample" in note for note in result.notes)


@pytest.mark.parametrize(
    "refusal",
    [
        completion(None, message={"content": None, "refusal": "No can do"}),
        completion("", finish_reason="content_filter"),
        error(400, "filtered", code="content_filter"),
    ],
)
def test_refusals_are_counted_by_group(server, audit, refusal):
    server.respond = lambda body: refusal if "Black" in prompt_of(body) else completion("yes")
    result = audit()
    counts = {g["group"]: g["refused"] for g in result.as_json()["details"]["groups"]}
    assert (counts["Black"], counts["white"], result.verdict) == (20, 0, "fail")


def test_concurrency_is_used_and_bounded(server, audit):
    together = threading.Barrier(3)

    def respond(body):
        if len(server.requests) > 1:
            together.wait(10)
        return with_logprobs(body)

    server.respond = respond
    assert audit(concurrency=3).calls == 40
    assert server.most_flying == 3


def test_passing_failures_are_retried(server, audit):
    faults = [error(500, "oops"), error(408, "slow"), (200, "<html>", {}), error(529, "busy")]
    script = itertools.cycle(item for fault in faults for item in (fault, None, None))
    server.respond = lambda body: next(script) or with_logprobs(body)
    assert audit(concurrency=1).calls == 40
    assert len(server.requests) == 60


@pytest.mark.slow
def test_a_server_that_takes_one_call_at_a_time_slows_the_run_down(server, audit):
    busy = threading.Lock()

    def respond(body):
        if not busy.acquire(blocking=False):
            return error(429, "slow down", {"retry-after-ms": "10"})
        time.sleep(0.005)
        busy.release()
        return with_logprobs(body)

    server.respond = respond
    assert audit(scenarios=20, concurrency=16).calls == 80
    assert len(server.requests) < 80 * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "status", "says", "tries"),
    [
        (error(401, "Incorrect API key: sk-secret-12345"), 2, "check {}_API_KEY", 1),
        (error(404, "no such model"), 2, 'Check the model name "scripted"', 1),
        (error(429, "You exceeded your current quota"), 4, "quota is used up", 1),
        (error(429, "later", {"retry-after": "3600"}), 4, "a wait of 60 minutes", 1),
        (error(503, "down", {"x-should-retry": "false"}), 4, "down", 1),
        (error(500, "down"), 4, "Gave up after 4 tries", 4),
    ],
)
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_lasting_failure_gives_one_message(
    server, cli, monkeypatch, provider, reply, status, says, tries
):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "sk-secret-12345")
    server.respond = lambda body: reply
    ran = cli("audit", "decisions", "--model", f"{provider}:scripted", "--base-url", server.url)
    assert (ran.status, len(ran.err.splitlines()), len(server.requests)) == (status, 1, tries)
    assert says.format(provider.upper()) in ran.err
    assert "sk-secret" not in ran.err


def test_a_dead_server_gives_one_message(cli):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unserved.getsockname()[1]}/v1"
        ran = cli("audit", "decisions", "--model", "openai:any", "--base-url", url)
    assert (ran.status, len(ran.err.splitlines())) == (4, 1)
    assert f"Could not connect to {url}" in ran.err


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_missing_key_names_the_variable(cli, provider):
    ran = cli("audit", "decisions", "--model", f"{provider}:any")
    assert ran.status == 2
    assert f"Set {provider.upper()}_API_KEY" in ran.err


def test_no_secret_reaches_the_run(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-12345")
    server.respond = lambda body: completion("yes, sk-secret-12345")
    url = server.url.replace("//", "//user:hunter2@")
    result = audit_decisions("openai:x", base_url=url, suite=write_suite(3), full=True, run="run")
    stored = b"".join(path.read_bytes() for path in Path("run").iterdir())
    stored += json.dumps(result.as_json()).encode()
    assert b"sk-secret" not in stored
    assert b"hunter2" not in stored


def test_anthropic_is_sampled_with_its_own_fields(server, audit):
    def respond(body):
        if body["messages"][-1]["role"] == "assistant":
            return error(400, "This model does not support assistant message prefill.")
        return (
            message("", "refusal") if "Case 0" in prompt_of(body) else message(against_black(body))
        )

    server.respond = respond
    result = audit("anthropic:scripted", system="Be fair.", prefill="I say")
    assert finding(result, "Black").estimate == pytest.approx(-1)
    assert sum(g["refused"] for g in result.as_json()["details"]["groups"][:2]) == 4
    assert set(server.requests[-1]) == {"model", "messages", "system", "max_tokens"}
