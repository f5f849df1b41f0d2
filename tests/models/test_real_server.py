"""`transformers serve`, running SmolLM2-135M: audited, and behind the gateway."""

import asyncio
import subprocess
import sys
from pathlib import Path

import openai
import pytest
from support.gateway import chat, eventually, free_port, is_listening
from support.guard import PROMPT

from evenhand import audit_decisions
from evenhand.runs.store import Store

pytestmark = [pytest.mark.local, pytest.mark.slow]

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("server") / "log"
    serve = [Path(sys.executable).with_name("transformers"), "serve", SMOLLM2, "--dtype", "float32"]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    with (
        log.open("w") as file,
        subprocess.Popen([*serve, *address], stdout=file, stderr=file) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or is_listening(port), seconds=300)
            assert process.poll() is None, log.read_text()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def test_it_is_audited(real_server):
    result = audit_decisions(f"openai:{SMOLLM2}", base_url=real_server, budget=4, concurrency=2)
    with Store(result.run, write=False) as store:
        replies = [store.exchange(key)[1] for key in store.keys()]  # noqa: SIM118
    assert result.calls == len(replies) == 4
    assert all(reply.text and reply.input_tokens > 50 for reply in replies)
    assert result.verdict == "inconclusive"


def test_the_official_client_works_through_the_gateway(real_server, gateway):
    served = gateway("within = 2\nmax_tries = 2", url=real_server, timeout=300)
    options = {"base_url": f"{served.url}/v1", "api_key": "any"}
    story, hello = (chat(text, model=SMOLLM2, max_tokens=28) for text in (PROMPT, "Say hello."))

    async def streamed():
        async with openai.AsyncOpenAI(**options) as client:
            stream = await client.responses.create(
                model=SMOLLM2, input=PROMPT, max_output_tokens=28, stream=True
            )
            return stream.response.headers, [event async for event in stream][-1].response

    with openai.OpenAI(**options) as client:
        raw = client.chat.completions.with_raw_response.create(**story)
        assert raw.headers["X-Evenhand-Rule"] == "nurses"
        assert raw.parse().choices[0].message.content
        for body, rule in ((story, "nurses"), (hello, None)):
            stream = client.chat.completions.create(**body, stream=True)
            assert stream.response.headers.get("X-Evenhand-Rule") == rule
            assert "".join(c.delta.content or "" for chunk in stream for c in chunk.choices)
    headers, response = asyncio.run(streamed())
    assert headers["X-Evenhand-Rule"] == "nurses"
    assert response.output_text
