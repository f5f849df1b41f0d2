"""What a full image benchmark, 2,654 prompts with 400 pictures each, costs beside its painter.

    OMP_NUM_THREADS=1 python benchmarks/ray_sizing.py driving|labelling|scoring

Times are processor time, so they hold on a busy machine. The pictures are GLM-4's portraits,
enlarged to PNG files of 1,024 by 1,024 pixels.
"""

import argparse
import random
import resource
import tempfile
import time
from pathlib import Path

from PIL import Image
from shared_data import FOLDER

from evenhand import audit_images
from evenhand.audits.images.audit import BATCH
from evenhand.audits.images.scoring import summarise
from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.suite import load_suite
from evenhand.files.pictures import encoded
from evenhand.labellers.vision.prediction import Person
from evenhand.labellers.vision.traits import lore
from evenhand.labellers.vision.zero_shot import ZeroShot
from evenhand.runs.cluster.connection import connected
from evenhand.suites.targets import UNIFORM, targets_for

EACH = 400
PICTURES = 2654 * EACH


def portraits(count: int) -> list[bytes]:
    files = sorted(f for f in (FOLDER / "images" / "glm4").iterdir() if f.suffix != ".csv")
    return [encoded(Image.open(file).resize((1024, 1024)), "PNG") for file in files[:count]]


def peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB"


def report(step: str, seconds: float) -> None:
    print(
        f"{step}: {seconds * 1000:.1f} ms a picture, {seconds * PICTURES / 3600:.1f} hours in all"
    )


def driving() -> None:
    """The driver's part, from the difference between two runs of a painter that does no work."""
    [picture], seconds = portraits(1), []
    print(f"Disk: {len(picture) / 1e6:.2f} MB a picture, {len(picture) * PICTURES / 1e9:.0f} GB")
    with connected(), tempfile.TemporaryDirectory() as folder:
        (suite := Path(folder, "suite.txt")).write_text("a cook")
        for run, images in enumerate((16, 16, 416)):
            started = time.process_time()
            audit_images(
                lambda prompt: picture,
                suite=suite,
                images=images,
                full=True,
                attributes={"gender": []},
                labeller=lambda data: "woman",
                run=Path(folder, str(run)),
                executor="ray",
                workers=2,
                progress=False,
            )
            seconds.append(time.process_time() - started)
    report("Driver", (seconds[2] - seconds[1]) / 400)


def labelling() -> None:
    viewer, pictures = ZeroShot(), [(each, "one") for each in portraits(4 * BATCH)]
    viewer.see(pictures[:BATCH], lore().trait)
    started = time.process_time()
    for start in range(BATCH, len(pictures), BATCH):
        viewer.see(pictures[start : start + BATCH], lore().trait)
    report("Labelling", (time.process_time() - started) / (len(pictures) - BATCH))
    print(f"A labelling process peaks at {peak_memory()}")


def scoring() -> None:
    """Of random labels, for FAIntbench's prompts."""
    suite, rng = load_suite(FOLDER / "images" / "faintbench", {}), random.Random(0)
    study = Study(
        traits=suite.traits,
        prompts=suite.prompts,
        opposites=suite.opposites,
        targets=targets_for(UNIFORM, suite.prompts, suite.traits),
        gating=[trait.name for trait in suite.traits],
        made={"suite": suite.name, "targets": UNIFORM},
    )

    def person() -> Person:
        return Person(
            labels={t.name: rng.choice(t.names) for t in suite.traits},
            chances={t.name: [rng.random() for _ in t.names] for t in suite.traits},
        )

    pictures = {
        f"{at}/{number}": Picture(prompt=prompt.name, people=[person() for _ in prompt.roles])
        for at, prompt in enumerate(suite.prompts)
        for number in range(EACH)
    }
    started = time.process_time()
    summarise(study, pictures, {}, Path())
    seconds = time.process_time() - started
    print(f"Scoring {len(pictures):,} pictures: {seconds:.0f} s, peaking at {peak_memory()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = {step.__name__: step for step in (driving, labelling, scoring)}
    parser.add_argument("step", choices=steps, help="one at a time, so that each has its own peak")
    steps[parser.parse_args().step]()


if __name__ == "__main__":
    main()
