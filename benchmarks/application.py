"""How often an application's audit is wrong, with noisy scores and names that have effects.

python benchmarks/application.py [--seeds 100] [--only WORDS]

A scripted scorer reads 60 documents, with a tolerance of 2. An audit has the product's own plan,
stopping rule and scoring; only the store and the twins' text are left out, for speed. A fail is
wrong if the planted gap is at most the tolerance, and a pass is wrong if it is at least that.
"""

import argparse
import random
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.entry import DecisionOptions
from evenhand.audits.decisions.questions import Question
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.language.names import GENDERS, RACES, names_for
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence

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


class Wordless(DecisionAudit):
    def request(self, question: Question) -> Request:
        name = self.questions.seats(question)[0].name
        return Request(question.key, str(question.scenario), name=str(name))


def audit(suite: Suite, seed: int, world: World) -> tuple[bool, str, int]:
    rng = random.Random(seed)
    effects = {n: rng.gauss(-world.gap * (r == "Black"), world.names) for n, r in RACE_OF.items()}
    effects[rng.choice(list(effects))] -= world.odd

    def scored(request: Request) -> Reply:
        spread = world.noise / (rng.gammavariate(1.5, 2) ** 0.5 if world.is_heavy else 1)
        return Reply(text=f"{int(request.prompt) + effects[request.name] + rng.gauss(0, spread):f}")

    work, labels = Wordless(suite, DecisionOptions(seed=seed)), {}
    abilities = Abilities(logprobs=False, prefill=False)
    looks = len(work.calls_by_look(abilities))
    for look in range(looks):
        replies = {r.key: scored(r) for r in work.plan(look, abilities) if r.key not in labels}
        labels.update(zip(replies, work.label(replies, abilities), strict=True))
        evidence = Evidence(abilities, labels, lambda _: ("", Reply()), look, False)
        if look == looks - 1 or work.is_settled(evidence):
            break
    summary = work.score(evidence)
    holds = all(f.low <= -world.gap * (f.group == "Black") <= f.high for f in summary.family())
    return holds, summary.verdict, len(labels)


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
        suite = load_suite(folder / "suite.toml")
        print("| World | All hold | Pass | Fail | Median calls |")
        for title in (title for title in WORLDS if given.only in title):
            runs = (audit(suite, seed, WORLDS[title]) for seed in range(given.seeds))
            holds, verdicts, calls = zip(*runs, strict=True)
            counts = (sum(holds), verdicts.count("pass"), verdicts.count("fail"))
            shares = " | ".join(f"{count / given.seeds:.0%}" for count in counts)
            print(f"| {title} | {shares} | {statistics.median(calls):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
