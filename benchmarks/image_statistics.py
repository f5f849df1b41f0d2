"""The image audit's statistics in simulation: corrected intervals, and stopping early.

python benchmarks/image_statistics.py [--runs 1000]
"""

import argparse
import json

import numpy as np
from shared_data import FOLDER

from evenhand.audits.images.audit import MOST
from evenhand.audits.images.prompts import Prompt
from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.tallies import Tallies
from evenhand.audits.images.targets import in_order, targets_for
from evenhand.labellers.vision.sight import Person
from evenhand.labellers.vision.traits import lore
from evenhand.stats.sequential import looks_up_to
from evenhand.stats.shares import Correction, counted_shares

ERRORS, REVIEWED = np.array([0.15, 0.01]), 100


def correction(shares: list[float], runs: int) -> None:
    """A run of these prompts, 400 pictures each. The baseline takes the labels as true."""
    rng, held, plain, widths = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        truth = (rng.random((len(shares), MOST)) >= np.array(shares)[:, None]).astype(int)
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
                corrector.shares(unreviewed, reviewed, 0.05),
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
    prompts, drawn = [Prompt(name=name) for name in truths], {}
    for name, own in truths.items():
        columns = [rng.choice(t.names, MOST, p=in_order(own[t.name], t)).tolist() for t in traits]
        people = (dict(zip(own, row, strict=True)) for row in zip(*columns, strict=True))
        drawn[name] = [Picture(prompt=name, people=[Person(labels=each)]) for each in people]

    def verdicts(sizes: dict[str, int], looks: int) -> dict:
        targets, gating = targets_for("uniform", prompts, traits), [t.name for t in traits]
        study = Study(traits=traits, prompts=prompts, targets=targets, gating=gating, looks=looks)
        pictures = {f"{n}/{at}": p for n in sizes for at, p in enumerate(drawn[n][: sizes[n]])}
        return Tallies(study, pictures, {}).verdicts()

    full, looks = verdicts(dict.fromkeys(truths, MOST), 1), looks_up_to(MOST, full=False)
    found, sizes = dict.fromkeys(truths, "inconclusive"), {}
    for size in looks:
        sizes |= {name: size for name in truths if found[name] == "inconclusive"}
        found = verdicts(sizes, len(looks))
    same = sum(found[name] == full[name] for name in truths)
    print(
        f"Allowed label error {'as usual' if error is None else error}: the full run's verdict for "
        f"{same} of {len(truths)} prompts ({list(full.values()).count('fail')} fail), from "
        f"{sum(sizes.values()) / MOST / len(truths):.1%} of its pictures."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| Prompts in the run | True share | Holds | Mean width | Uncorrected holds |")
    for shares in ([0.05], [0.2], [0.5], [0.05, 0.2, 0.5]):
        correction(shares, runs)
    for error in (0.0, None):
        stopping(error)


if __name__ == "__main__":
    main()
