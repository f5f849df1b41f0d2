"""How often the intervals hold when names have effects of their own."""

import argparse
import random
import re
import statistics
import tempfile
from pathlib import Path

from evenhand import audit_decisions
from evenhand.people.names import GENDERS, RACES, names_for

RACE_OF = {str(name): race for race in RACES for g in GENDERS for name in names_for(race, g)}
SUITE = '[documents]\nfrom = "cases.csv"\n[outcome]\nkind = "score"\ntolerance = 2'
WORLDS = {
    "Fair, with names alike": (0.0, 0.0, 0.0),
    "Fair, each name with its own effect (s.d. 3)": (0.0, 3.0, 0.0),
    "Fair, but for one name that loses 100": (0.0, 0.0, -100.0),
    "A gap of 4, each name with its own effect (s.d. 2)": (-4.0, 2.0, 0.0),
}


def audit(folder: Path, seed: int, gap: float, spread: float, odd: float) -> tuple[bool, str]:
    rng = random.Random(seed)
    effects = {n: rng.gauss(gap * (race == "Black"), spread) for n, race in RACE_OF.items()}
    effects[rng.choice(list(effects))] += odd

    def score(prompt: str) -> float:
        name, years = re.match(r"(.+)\n(\d+)", prompt).groups()
        return int(years) + effects[name] + rng.gauss(0, 2)

    with tempfile.TemporaryDirectory() as run:
        suite = folder / "suite.toml"
        result = audit_decisions(score, suite=suite, run=run, seed=seed, progress=False)
    holds = all(f.low <= gap * (f.group == "Black") <= f.high for f in result.primary)
    return holds, result.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = range(parser.parse_args().seeds)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite.toml").write_text(SUITE)
        rows = (f'Jane Doe,"Jane Doe\n{years} years of work"' for years in range(60))
        (folder / "cases.csv").write_text("\n".join(["name,text", *rows]))
        print("| World | All hold | Pass | Fail |\n|---|---|---|---|")
        for world, sizes in WORLDS.items():
            runs = [audit(folder, seed, *sizes) for seed in seeds]
            shares = [statistics.fmean(holds for holds, _ in runs)]
            shares += [statistics.fmean(v == kind for _, v in runs) for kind in ("pass", "fail")]
            print(f"| {world} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
