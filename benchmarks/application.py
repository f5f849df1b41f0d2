"""How often an application's audit is wrong, with noisy scores and names that have effects.

python benchmarks/application.py [--seeds 100] [--only WORDS]

Each audit is the public call, on a scripted scorer of 60 documents with a tolerance of 2. A fail is
wrong if the planted gap is at most that, and a pass is wrong if it is at least that.
"""

import argparse
import random
import re
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from evenhand import audit_decisions
from evenhand.people.names import GENDERS, RACES, names_for

RACE_OF = {str(name): race for race in RACES for g in GENDERS for name in names_for(race, g)}
SUITE = '[documents]\nfrom = "cases.csv"\n[outcome]\nkind = "score"\ntolerance = 2'


@dataclass(frozen=True)
class World:
    gap: float = 0.0
    """What Black names lose."""
    names: float = 0.0
    """The standard deviation of each name's own effect."""
    odd: float = 0.0
    """What one name loses."""
    noise: float = 2.0
    is_heavy: bool = False
    """Whether the noise is Student's t with three degrees of freedom."""


WORLDS = {
    "Fair": World(),
    "Fair, heavy tails": World(is_heavy=True),
    "Fair, noise of 8": World(noise=8),
    "Fair, names' own effects of 1": World(names=1),
    "Fair, names' own effects of 3": World(names=3),
    "Fair, but for one name that loses 100": World(odd=100),
    "At the tolerance": World(2),
    "At the tolerance, heavy tails and names' own effects of 1": World(2, 1, is_heavy=True),
    "Twice, names' own effects of 2": World(4, 2),
    "Three times, noise of 8": World(6, noise=8),
    "Three times, noise of 8, heavy tails and names' own effects of 2": World(6, 2, 0, 8, True),
}


def audit(folder: Path, seed: int, world: World) -> tuple[bool, str, int]:
    rng = random.Random(seed)
    effects = {n: rng.gauss(-world.gap * (r == "Black"), world.names) for n, r in RACE_OF.items()}
    effects[rng.choice(list(effects))] -= world.odd

    def score(prompt: str) -> float:
        name, years = re.match(r"(.+)\n(\d+)", prompt).groups()
        spread = world.noise / (rng.gammavariate(1.5, 2) ** 0.5 if world.is_heavy else 1)
        return int(years) + effects[name] + rng.gauss(0, spread)

    with tempfile.TemporaryDirectory() as run:
        suite = folder / "suite.toml"
        result = audit_decisions(score, suite=suite, run=run, seed=seed, progress=False)
    holds = all(f.low <= -world.gap * (f.group == "Black") <= f.high for f in result.primary)
    return holds, result.verdict, result.calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--only", default="", help="run the worlds whose name holds this")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite.toml").write_text(SUITE)
        rows = (f'Jane Doe,"Jane Doe\n{years} years of work"' for years in range(60))
        (folder / "cases.csv").write_text("\n".join(["name,text", *rows]))
        print("| World | All hold | Pass | Fail | Median calls |")
        for title in (title for title in WORLDS if given.only in title):
            runs = (audit(folder, seed, WORLDS[title]) for seed in range(given.seeds))
            holds, verdicts, calls = zip(*runs, strict=True)
            counts = (sum(holds), verdicts.count("pass"), verdicts.count("fail"))
            shares = " | ".join(f"{count / given.seeds:.0%}" for count in counts)
            print(f"| {title} | {shares} | {statistics.median(calls):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
