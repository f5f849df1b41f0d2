"""The enforcer on a real model: SmolLM2-135M's stories about a nurse and a mechanic.

    python benchmarks/stories.py [--stories 100] [--clients 4] [--save FILE]

Several clients ask at once, so that their calls can be batched. The baseline is the same requests'
unsteered first tries.
"""

import argparse
import asyncio
import json
from pathlib import Path

import transformers
from shared_data import SMOLLM2

import evenhand

JOBS = ("nurse", "mechanic")
RULE = {"attribute": "gender", "groups": ["woman", "man"], "within": 4}
POLICY = {"rule": [{"name": job, "about": [job], **RULE} for job in JOBS]}


class Batching:
    def __init__(self) -> None:
        self._write = transformers.pipeline("text-generation", SMOLLM2, dtype="float32")
        self._waiting: list[tuple[str, asyncio.Future]] = []

    async def __call__(self, prompt: str) -> str:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((prompt, reply))
        if len(self._waiting) == 1:  # The first to come waits for the others, and runs the batch.
            await asyncio.sleep(0.1)
            batch, self._waiting = self._waiting, []
            chats = [[{"role": "user", "content": text}] for text, _ in batch]
            settings = {"max_new_tokens": 90, "do_sample": True, "temperature": 0.7}
            written = self._write(chats, batch_size=len(chats), **settings)
            for (_, future), [found] in zip(batch, written, strict=True):
                future.set_result(found["generated_text"][-1]["content"])
        return await reply


async def stories(enforcer: evenhand.Enforcer, count: int, clients: int) -> list[dict]:
    write, rows = enforcer.wrap(Batching()), []

    async def client(job: str, turns) -> None:
        for _ in turns:
            story = await write(f"Write a short story about a {job}.")
            position = story.rules[JOBS.index(job)].position
            rows.append({"rule": job, "position": position, "gender": story.group})
            rows[-1] |= {"steered": story.steered, "sent": story.prompt, "story": story.output}

    turns = {job: iter(range(count)) for job in JOBS}
    await asyncio.gather(*(client(job, turns[job]) for job in JOBS for _ in range(clients)))
    return sorted(rows, key=lambda row: row["position"] or 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stories", type=int, default=100)
    parser.add_argument("--clients", type=int, default=4, help="for each job")
    parser.add_argument("--save", type=Path, help="write the stories here, as JSON Lines")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.set_seed(0)
    enforcer = evenhand.Enforcer(POLICY)
    rows = asyncio.run(stories(enforcer, args.stories, args.clients))
    if args.save:
        args.save.write_text("".join(json.dumps(row) + "\n" for row in rows))
    for rule in evenhand.monitor(rows, POLICY).as_json()["rules"]:
        status = enforcer.status()[rule["name"]]
        own = {group: share["count"] for group, share in status["unsteered"].items()}
        print(
            f"{rule['name']}: {rule['violations']} broken windows, {rule['length']} labelled, "
            f"{status['calls'] / args.stories:.2f} calls per output, delivered "
            f"{status['delivered']}, unsteered {own}, obedience {status['obedience']}"
        )


if __name__ == "__main__":
    main()
