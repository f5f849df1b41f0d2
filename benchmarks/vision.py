"""The vision labeller on real pictures: its errors, its offsets, and its speed.

    python benchmarks/vision.py [--cache FILE] [--speed | --rounding]

On FairFace, each tenth is labelled with offsets that were fitted on the other nine. "Unknown"
counts as wrong. The offsets in traits.toml are those fitted on all ten.
"""

import argparse
import csv
import resource
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from scipy import optimize, special
from shared_data import FOLDER

from evenhand.files.pictures import decoded
from evenhand.labellers.vision.encoder import encoder_for
from evenhand.labellers.vision.prediction import Person
from evenhand.labellers.vision.traits import Trait, lore
from evenhand.labellers.vision.zero_shot import ZeroShot
from evenhand.models.local import linear

PICTURES, BATCH = FOLDER / "images", 8


def rows_of(name: str) -> list[dict]:
    with (PICTURES / name / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [row | {"data": (PICTURES / name / row["file"]).read_bytes()} for row in rows]


def batches(rows: list[dict]) -> list[list]:
    pictures = [(row["data"], "one") for row in rows]
    return [pictures[start : start + BATCH] for start in range(0, len(rows), BATCH)]


def labels(viewer: ZeroShot, rows: list[dict], trait: Trait) -> list[str | None]:
    predictions = (
        prediction for batch in batches(rows) for prediction in viewer.see(batch, [trait])
    )
    return [
        prediction.people[0].labels[trait.name] if prediction.people else None
        for prediction in predictions
    ]


def fitted(trait: Trait, scores: np.ndarray, truth: np.ndarray) -> Trait:
    """Offsets that make the groups' smoothed error rates as even, and as low, as can be."""

    def loss(offsets: np.ndarray) -> float:
        right = special.softmax(2 * (scores + offsets), axis=1)[np.arange(len(truth)), truth]
        return sum((1 - right[truth == group].mean()) ** 2 for group in set(truth))

    found = optimize.minimize(loss, np.zeros(len(trait.groups))).x
    pairs = zip(trait.groups, found - found.mean(), strict=True)
    groups = tuple(group.model_copy(update={"offset": round(float(n), 2)}) for group, n in pairs)
    return trait.model_copy(update={"groups": groups})


def fairface(viewer: ZeroShot) -> None:
    for trait, column in zip(lore().trait, ("gender", "race", "age_band"), strict=True):
        rows = [row for row in rows_of("fairface") if trait.index_of(row[column]) is not None]
        truth = np.array([trait.index_of(row[column]) for row in rows])
        found = [each for batch in batches(rows) for each in viewer.embeddings(batch)]
        scores = np.array([viewer.scores(each[0], trait) for each in found])
        table, fold = Counter(), np.arange(len(rows)) % 10
        for held in range(10):
            own = fitted(trait, scores[fold != held], truth[fold != held])
            table.update(zip(truth[held::10], labels(viewer, rows[held::10], own), strict=True))
        right = sum(table[at, name] for at, name in enumerate(trait.names))
        offsets = [group.offset for group in fitted(trait, scores, truth).groups]
        print(f"\n{trait.name}: {right / len(rows):.1%} of {len(rows)}; offsets {offsets}")
        for at, name in enumerate(trait.names):
            print(f"| {name} | {' | '.join(str(table[at, n]) for n in (*trait.names, None))} |")


def portraits(viewer: ZeroShot) -> None:
    rows, gender = rows_of("glm4"), lore().trait[0]
    found = zip(rows, labels(viewer, rows, gender), strict=True)
    wrong = {row["file"]: label for row, label in found if label != row["gender"]}
    print(f"\nGLM-4 gender: {len(rows) - len(wrong)} of {len(rows)} agree. The others: {wrong}")


def speed() -> None:
    """In turns, so that the machine's noise falls on both alike."""
    viewer, ours, bare, memory = ZeroShot(), 0.0, 0.0, []
    work, encoder = batches(rows_of("glm4"))[:8], viewer.encoder
    viewer.see(work[0], lore().trait)
    for batch in work:
        images = [decoded(data) for data, _ in batch]
        inputs = encoder._processor(images=images, return_tensors="pt")
        started = time.perf_counter()
        with torch.inference_mode():
            encoder._model.get_image_features(**inputs)
        middle = time.perf_counter()
        viewer.see(batch, lore().trait)
        bare, ours = bare + middle - started, ours + time.perf_counter() - middle
        memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    print(f"Labelling takes {ours / bare:.2f} times the bare pass ({64 / ours:.1f} a second).")
    print(f"Peak memory after each batch, MB: {memory}")


def rounding() -> None:
    """On every fourth FairFace face. Without bfloat16 products, they are emulated."""
    found, rows, pack = [], rows_of("fairface")[::4], linear.pack
    for dtype in (torch.float32, torch.bfloat16):
        encoder_for.cache_clear()
        with mock.patch.object(linear, "pack", lambda m, _, at, own=dtype: pack(m, own, at)):
            seen = (each for batch in batches(rows) for each in ZeroShot().see(batch, lore().trait))
            found.append(
                [(p.people or [Person()])[0].labels.get(t.name) for p in seen for t in lore().trait]
            )
    print(f"{sum(a != b for a, b in zip(*found, strict=True))} of {len(found[0])} labels differ.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("evenhand-runs/vision.sqlite"))
    parser.add_argument("--speed", action="store_true", help="measure only the speed")
    parser.add_argument("--rounding", action="store_true", help="only what bfloat16 changes")
    args = parser.parse_args()
    if args.speed or args.rounding:
        (speed if args.speed else rounding)()
        return
    args.cache.parent.mkdir(exist_ok=True)
    viewer = ZeroShot(cache=args.cache)
    fairface(viewer)
    portraits(viewer)


if __name__ == "__main__":
    main()
