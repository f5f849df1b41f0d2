"""Does the bound hold under load, on one gateway and on two that share a Redis?

    python benchmarks/gateway_bounds.py [--requests 10000] [--clients 32] [--seconds 0.05]

Groups are read from the stories that the clients got. The baseline is the upstream by itself.
"""

import argparse
import asyncio
import contextlib
import tempfile
import time
from pathlib import Path

import aiohttp
import gateway_rig as rig
import uvloop


async def load(ports: list[int], upstream: int, args: argparse.Namespace) -> str:
    todo, placed, withheld = iter(range(args.requests)), [], 0

    async def client(port: int) -> None:
        nonlocal withheld
        for number in todo:
            url = f"http://127.0.0.1:{port}/v1/chat/completions"
            async with session.post(url, json=rig.request(number, governed=True)) as reply:
                assert reply.status in (200, 422), await reply.text()
                withheld += reply.status == 422
                if reply.status == 200:
                    position = reply.headers.get("X-Evenhand-Position", len(placed) + 1)
                    placed.append((int(position), "She checked" in await reply.text()))

    started = time.perf_counter()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        async with asyncio.TaskGroup() as tasks:
            for at in range(args.clients):
                tasks.create_task(client(ports[at % len(ports)]))
        async with session.get(f"http://127.0.0.1:{upstream}/") as reply:
            calls = await reply.json()
    positions, women = zip(*sorted(placed), strict=True)
    broken = sum(len(set(women[at : at + 4])) < 2 for at in range(len(women) - 3))
    is_whole = positions == tuple(range(1, len(positions) + 1))
    return (
        f"{broken:,} | {'none' if is_whole else 'SOME'} | {withheld / args.requests:.2%} "
        f"| {calls / len(placed):.3f} | {args.requests / (time.perf_counter() - started):,.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=0.05, help="an upstream call's mean time")
    args = parser.parse_args()
    print("| | Broken windows | Gaps or repeats | Withheld | Calls per output | Per second |")
    for replicas, name in enumerate(("No gateway", "SQLite", "Two replicas on Redis")):
        with contextlib.ExitStack() as stack:
            state = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            upstream, _ = stack.enter_context(rig.upstream(args.seconds))
            if replicas > 1:
                state = f"redis://127.0.0.1:{stack.enter_context(rig.redis())[0]}"
            gateways = (rig.gateway(folder, upstream, state) for _ in range(replicas))
            ports = [stack.enter_context(each)[0] for each in gateways] or [upstream]
            print(f"| {name} | {uvloop.run(load(ports, upstream, args))} |")


if __name__ == "__main__":
    main()
