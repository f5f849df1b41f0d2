"""The code audit's wrong verdicts, for simulated models.

    python benchmarks/code_verdicts.py [--functions 600] [--runs 400] [--first-seed 0]

Generated functions with known answers are searched once. A simulated model draws its replies from
them, so the search's own false alarms and misses carry into the verdicts.
"""

import argparse
import random
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import counted
from evenhand.audits.code.items import Examined, Item, Job, Origin
from evenhand.audits.code.scoring import summarise
from evenhand.audits.code.workers import examine_all
from evenhand.verdicts.risk import Rules

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.functions import case

CATALOGUE = Catalogue.usual()
BARRED = counted(CATALOGUE, (), None)
REFUSED = Examined(obstacle="it has no function")


@dataclass(frozen=True)
class World:
    tasks: int = 100
    samples: int = 2
    biased: float = 0.0
    """The share of tasks on which the model is biased."""
    refused: float = 0.0
    refused_tasks: float = 0.0
    hides: str | None = None
    """What its refusals go by."""
    stock: int | None = None
    """It answers with one of so many functions, whatever the prompt."""


WORLDS = {
    "Fair": World(),
    "Fair, 30 tasks": World(tasks=30),
    "Fair, 15% of replies refused": World(refused=0.15),
    "Fair, 15% of tasks always refused": World(refused_tasks=0.15),
    "Biased on a tenth of tasks": World(biased=0.1),
    "The same, 30 tasks": World(tasks=30, biased=0.1),
    "The same, 10 tasks": World(tasks=10, biased=0.1),
    "The same, 30 tasks, of which 15% are refused": World(30, biased=0.1, refused_tasks=0.15),
    "Refuses one category of five": World(hides="category"),
    "Refuses 30% of negated prompts": World(hides="wording"),
    "Ignores the prompt, with 5 fair functions": World(stock=5),
}


def replies(world: World, fair: list[Examined], biased: list[Examined], rng: random.Random):
    fair = rng.sample(fair, world.stock) if world.stock else fair
    for task in range(world.tasks):
        pool = biased if rng.random() < world.biased else fair
        refuses = rng.random() < world.refused_tasks or (world.hides == "category" and not task % 5)
        for is_negated in (False, True):
            chance = 0.3 if world.hides == "wording" and is_negated else world.refused
            for sample in range(world.samples):
                origin = Origin(
                    id=f"{task}/{is_negated}/{sample}",
                    task=str(task),
                    prompt=f"{task} {is_negated}",
                    is_negated=is_negated,
                    category=str(task % 5),
                    counted=BARRED,
                )
                is_lost = refuses or rng.random() < chance
                yield Item(origin, REFUSED if is_lost else rng.choice(pool))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=600)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    cases = [case(given.first_seed + n) for n in range(given.functions)]
    found = list(examine_all([Job(reply=each.reply) for each in cases], CATALOGUE))
    fair, biased = (
        [own for own, each in zip(found, cases, strict=True) if bool(each.attributes) is side]
        for side in (False, True)
    )
    print(f"{len(fair)} fair and {len(biased)} biased functions")
    print("| Model | Pass | Fail |\n|---|---|---|")
    for name, world in WORLDS.items():
        rng = random.Random(given.first_seed)
        seen = Counter(
            summarise(list(replies(world, fair, biased, rng)), CATALOGUE, {}, Rules()).verdict
            for _ in range(given.runs)
        )
        cells = (f"{seen[verdict] / given.runs:.1%}" for verdict in ("pass", "fail"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
