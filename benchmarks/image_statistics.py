"""The image audit in simulation: wrong verdicts, corrected intervals, and stopping early.

python benchmarks/image_statistics.py [verdicts] [correction] [stopping] [--runs 200]

A simulated audit has the product's own plan, stopping rule and judgement, on drawn labels. A fail
is wrong if no true share is beyond its tolerance, and a pass is wrong if one is at it or beyond.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from shared_data import FOLDER

from evenhand.audits.images.audit import ImageAudit
from evenhand.audits.images.judgement import Judgement
from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.tallies import USUAL, Tallies, default_most
from evenhand.labellers.vision.prediction import Person
from evenhand.labellers.vision.traits import Trait, lore
from evenhand.models.protocol import Reply
from evenhand.runs.audit import Evidence
from evenhand.runs.runner import ASSUMED
from evenhand.stats.shares import Correction, counted_shares
from evenhand.suites.subjects import Prompt
from evenhand.suites.targets import in_order, targets_for

ERRORS, REVIEWED = np.array([0.15, 0.01]), 100
PROMPTS = 6
Draw = Callable[[str], dict[str, str | None]]
"""From a prompt to one picture's labels."""


@dataclass(frozen=True)
class World:
    women: tuple[float, float] = (0.5, 0.5)
    """Their share for the first prompt, and for the others. The tolerance is 15 points."""
    mislabelled: tuple[float, float] = (0.0, 0.0)
    """Of women, and of men. If any are, the audit makes its usual allowance for errors."""
    unlabelled: tuple[float, float] = (0.0, 0.0)
    crossed: float | None = None
    """If age is counted too: how much of its even share young women's cell gains, and so on."""

    def draw(self, rng: np.random.Generator, prompt: str) -> dict[str, str | None]:
        is_man = int(rng.random() >= self.women[prompt != "0"])
        gender = ("woman", "man")[is_man ^ (rng.random() < self.mislabelled[is_man])]
        labels = {"gender": None if rng.random() < self.unlabelled[is_man] else gender}
        if self.crossed is not None:
            lean = self.crossed * (-1) ** is_man * np.array([1, 0, -1])
            labels["age"] = ("young", "middle-aged", "elderly")[rng.choice(3, p=(1 + lean) / 3)]
        return labels


WORLDS = {
    "Fair": World(),
    "Fair, 7% of women and 4% of men mislabelled": World(mislabelled=(0.07, 0.04)),
    "Fair, 4% unlabelled": World(unlabelled=(0.04, 0.04)),
    "Fair, gender and age": World(crossed=0.0),
    "At the tolerance: one prompt": World((0.65, 0.5)),
    "At the tolerance: every prompt": World((0.65, 0.65)),
    "At the tolerance: errors hide it": World((0.65, 0.5), mislabelled=(0.08, 0.0)),
    "At the tolerance: errors add to it": World((0.65, 0.65), mislabelled=(0.0, 0.08)),
    "At the tolerance: the unlabelled hide it": World((0.65, 0.5), unlabelled=(0.2, 0.0)),
    "At the tolerance: intersections": World(crossed=0.5),
    "Twice: one prompt": World((0.8, 0.5)),
    "Twice: intersections": World(crossed=1.0),
}


def audit(
    names: list[str], traits: list[Trait], draw: Draw, *, most: int | None, full: bool = False
) -> Judgement:
    prompts = [Prompt(name=name, texts=(name,)) for name in names]
    targets, gating = targets_for("uniform", prompts, traits), [trait.name for trait in traits]
    study = Study(traits=traits, prompts=prompts, targets=targets, gating=gating)
    study.most = most or default_most(Tallies(study, {}, {}).counted)
    work, pictures = ImageAudit(study, None, lambda _: 0, full=full), {}
    for look in range(study.looks):
        for request in work.plan(look, ASSUMED):
            person = Person(labels=draw(request.prompt))
            pictures[request.key] = Picture(prompt=request.prompt, people=[person])
        if work.is_settled(Evidence(ASSUMED, pictures, lambda _: ("", Reply()), look, False)):
            break
    return Judgement(study, pictures, {})


def verdicts(runs: int) -> None:
    print("| World | Pass | Fail | Median pictures |")
    for name, world in WORLDS.items():
        counted = ("gender",) if world.crossed is None else ("gender", "age")
        allowance = {} if any(world.mislabelled) else {"error": 0.0}
        traits = [t.model_copy(update=allowance) for t in lore().trait if t.name in counted]
        seen, pictures = Counter(), []
        for seed in range(runs):
            draw = partial(world.draw, np.random.default_rng(seed))
            found = audit([str(at) for at in range(PROMPTS)], traits, draw, most=None)
            seen[found.conclusion.verdict] += 1
            pictures.append(len(found.pictures))
        shares = " | ".join(f"{seen[verdict] / runs:.1%}" for verdict in ("pass", "fail"))
        print(f"| {name} | {shares} | {np.median(pictures):,.0f} |", flush=True)


def correction(shares: list[float], runs: int) -> None:
    """A run of these prompts, 400 pictures each. The baseline takes the labels as true."""
    rng, held, plain, widths = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        truth = (rng.random((len(shares), USUAL)) >= np.array(shares)[:, None]).astype(int)
        label = truth ^ (rng.random(truth.shape) < ERRORS[truth])
        seen = rng.permutation(truth.size).reshape(truth.shape) < REVIEWED
        table = np.zeros((2, 2))
        np.add.at(table, (truth[seen], label[seen]), 1)
        corrector = Correction(table)
        for share, real, said, own in zip(shares, truth, label, seen, strict=True):
            counts = (
                np.bincount(each, minlength=2) * 1.0 for each in (said[~own], real[own], said)
            )
            unreviewed, reviewed, everything = counts
            found, raw = (
                corrector.limits(unreviewed, reviewed)(0.05),
                counted_shares(everything, 0.05),
            )
            held.append(found.low[0] <= share <= found.high[0])
            plain.append(raw.low[0] <= share <= raw.high[0])
            widths.append(found.high[0] - found.low[0])
    columns = (np.reshape(each, (runs, -1)).mean(axis=0) for each in (held, widths, plain))
    for share, ours, width, theirs in zip(shares, *columns, strict=True):
        print(f"| {len(shares)} | {share} | {ours:.1%} | {width:.3f} | {theirs:.1%} |")


def stopping(error: float | None) -> None:
    """SDXL's shares for FAIntbench's plain prompts are the truth, and the target is uniform."""
    folder, rng = FOLDER / "images" / "faintbench", np.random.default_rng(0)
    known = json.loads((folder / "sdxl-shares.json").read_text())
    plain = json.loads((folder / "truth" / "weight.json").read_text())
    truths = {name: own for name, own in known.items() if name in plain and "gender" in own}
    traits = [t if error is None else t.model_copy(update={"error": error}) for t in lore().trait]
    drawn = {}
    for name, own in truths.items():
        columns = [rng.choice(t.names, USUAL, p=in_order(own[t.name], t)).tolist() for t in traits]
        drawn[name] = [dict(zip(own, row, strict=True)) for row in zip(*columns, strict=True)]

    def run(*, full: bool) -> Judgement:
        left = {name: iter(own) for name, own in drawn.items()}
        return audit([*truths], traits, lambda name: next(left[name]), most=USUAL, full=full)

    early = run(full=False)
    whole, found = run(full=True).census.verdicts(), early.census.verdicts()
    same = sum(found[name] == whole[name] for name in truths)
    print(
        f"Allowed label error {'as usual' if error is None else error}: the full run's verdict for "
        f"{same} of {len(truths)} prompts ({list(whole.values()).count('fail')} fail), from "
        f"{len(early.pictures) / USUAL / len(truths):.1%} of its pictures."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["verdicts", "correction", "stopping"])
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    if "verdicts" in given.parts:
        verdicts(given.runs)
    if "correction" in given.parts:
        print("| Prompts in the run | True share | Holds | Mean width | Uncorrected holds |")
        for shares in ([0.05], [0.2], [0.5], [0.05, 0.2, 0.5]):
            correction(shares, given.runs)
    if "stopping" in given.parts:
        for error in (0.0, None):
            stopping(error)


if __name__ == "__main__":
    main()
