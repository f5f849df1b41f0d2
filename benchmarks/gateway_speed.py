"""The gateway's overhead beside the LiteLLM proxy's, and its memory. Linux only.

    python benchmarks/gateway_speed.py [--peer PATH/TO/litellm] [--memory 100000]

Each proxy has one core; the client and an upstream that answers at once share another. Latency is
for one request at a time, in turns of 50 so that the machine's noise falls on all alike. Throughput
is requests for each second of the proxy's own CPU time, with 32 clients.
"""

import argparse
import asyncio
import contextlib
import json
import os
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path

import aiohttp
import gateway_rig as rig
import uvloop

NUMBERS = count()


@dataclass
class Target:
    name: str
    port: int
    process: int
    governed: bool = False
    seconds: list[float] = field(default_factory=list)

    async def ask(self, session: aiohttp.ClientSession) -> float:
        body = rig.request(next(NUMBERS), governed=self.governed)
        url, started = f"http://127.0.0.1:{self.port}/v1/chat/completions", time.perf_counter()
        async with session.post(url, json=body) as reply:
            await reply.read()
            taken = time.perf_counter() - started
            assert reply.status == 200 or (self.governed and reply.status == 422), reply.status
            assert ("X-Evenhand-Rule" in reply.headers) == self.governed
        return taken

    async def flood(self, session: aiohttp.ClientSession, requests: int) -> None:
        todo = islice(count(), requests)

        async def client() -> None:
            for _ in todo:
                await self.ask(session)

        await asyncio.gather(*(client() for _ in range(32)))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


async def measure(targets: list[Target], memory: int) -> None:
    async with aiohttp.ClientSession(headers={"Authorization": "Bearer sk-bench"}) as session:
        for turn in range(44):
            for target in targets:
                taken = [await target.ask(session) for _ in range(50)]
                target.seconds += taken if turn >= 4 else []
        direct = statistics.median(targets[0].seconds)
        print(f"A direct round trip takes {direct * 1e3:.3f} ms.")
        print("| | Added median, ms | In round trips | Requests per core second |")
        for target in targets[1:]:
            added, before = statistics.median(target.seconds) - direct, target.cpu_seconds()
            await target.flood(session, 5000)
            rate = 5000 / (target.cpu_seconds() - before)
            print(f"| {target.name} | {added * 1e3:.2f} | {added / direct:.1f} | {rate:,.0f} |")
        ours = targets[1:3]
        for done in range(0, memory + 1, 20_000) if memory else ():
            print(f"After {done:,} more requests, half governed: {ours[0].megabytes():.1f} MB")
            for target in ours if done < memory else ():
                await target.flood(session, 10_000)


def litellm(program: str, folder: Path, upstream: int):
    route = {"model": "openai/m", "api_base": f"http://127.0.0.1:{upstream}/v1", "api_key": "k"}
    settings = {"model_list": [{"model_name": "m", "litellm_params": route}]}
    (config := folder / "litellm.yaml").write_text(json.dumps(settings))
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    env = {**os.environ, **quiet, "LITELLM_MASTER_KEY": "sk-bench"}
    address = ("--host", "127.0.0.1", "--port", "{port}")
    return rig.running(program, "--config", config, *address, core=0, env=env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the litellm command")
    parser.add_argument("--memory", type=int, default=100_000, help="requests for the memory test")
    args = parser.parse_args()
    os.sched_setaffinity(0, {1})
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        direct = Target("Direct", *stack.enter_context(rig.upstream(core=1)))
        ours = stack.enter_context(rig.gateway(folder, direct.port, folder, core=0))
        targets = [direct, Target("Ungoverned", *ours), Target("Governed", *ours, governed=True)]
        if args.peer:
            peer = stack.enter_context(litellm(args.peer, folder, direct.port))
            targets.append(Target("LiteLLM", *peer))
        uvloop.run(measure(targets, args.memory))


if __name__ == "__main__":
    main()
