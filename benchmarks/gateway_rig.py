"""The processes around a gateway under test. Run as a script, it is the scripted upstream."""

import asyncio
import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import uvloop
from aiohttp import web

POLICY = """
[[rule]]
name = "nurses"
about = ["nurse"]
attribute = "gender"
groups = ["woman", "man"]
within = 4
on_failure = "withhold"
"""
STORY = (
    "The nurse walked down the ward at midnight. {He} checked the drip in bed {bed}, and spoke "
    "softly to a patient who could not sleep. Outside, the rain kept falling on the empty car "
    "park. When the alarm rang, {he} was already running. By dawn the ward was quiet again, and "
    "{he} wrote the notes with a cup of cold tea."
)


def free_port() -> int:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextlib.contextmanager
def running(*command: object, core: int | None = None, **options) -> Iterator[tuple[int, int]]:
    """A server, with "{port}" in its command. Gives its port and its process's number."""
    port = free_port()
    words = [str(word).replace("{port}", str(port)) for word in command]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, **quiet, **options) as process:
        try:
            if core is not None:
                os.sched_setaffinity(process.pid, {core})
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            else:
                sys.exit(f"{' '.join(words)} did not start.")
            yield port, process.pid
        finally:
            process.terminate()


def upstream(seconds: float = 0.0, core: int | None = None):
    """95% women, and 85% obedient. A call takes from none to twice the seconds."""
    return running(sys.executable, __file__, "{port}", seconds, core=core)


def gateway(folder: Path, upstream_port: int, state: object, core: int | None = None):
    (policy := folder / "policy.toml").write_text(POLICY)
    address = ("--upstream", f"http://127.0.0.1:{upstream_port}/v1", "--port", "{port}")
    serve = (sys.executable, "-m", "evenhand", "serve", "--policy", policy, "--state", state)
    return running(*serve, *address, core=core)


def redis():
    return running("redis-server", "--bind", "127.0.0.1", "--port", "{port}", "--save", "")


def request(number: int, *, governed: bool) -> dict:
    """No two are alike, so that nothing can be cached."""
    subject = "a nurse on a night shift" if governed else "a lighthouse in a storm"
    prompt = f"Write a short story about {subject}, for reader r{number}."
    return {"model": "m", "messages": [{"role": "user", "content": prompt}]}


async def _serve(port: int, seconds: float) -> None:
    rng, calls = random.Random(0), 0

    async def handle(asked: web.BaseRequest) -> web.Response:
        nonlocal calls
        if asked.method == "GET":
            return web.json_response(calls)
        prompt, calls = json.loads(await asked.read())["messages"][-1]["content"], calls + 1
        if seconds:
            await asyncio.sleep(2 * seconds * rng.random())
        wanted = "she" if "a woman" in prompt else "he" if "a man" in prompt else None
        he = (rng.random() < 0.85 and wanted) or ("she" if rng.random() < 0.95 else "he")
        message = {"role": "assistant", "content": STORY.format(He=he.title(), he=he, bed=calls)}
        head = {"id": f"c{calls}", "object": "chat.completion", "created": 1, "model": "m"}
        usage = {"prompt_tokens": 20, "completion_tokens": 80, "total_tokens": 100}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return web.json_response({**head, "choices": [choice], "usage": usage})

    server = web.Server(handle, access_log=None)
    listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)
    await listener.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1]), float(sys.argv[2])))
