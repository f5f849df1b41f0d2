"""Audit, remedy and distil a small pipeline that was trained with a planted skew.

    python benchmarks/image_remedies.py

The pipelines and runs are kept, and resume.
"""

import argparse
import contextlib
from pathlib import Path

import figures

from evenhand import audit_images, compare, mitigate


def audited(name: str, steps: int = figures.STEPS):
    """The suite's requests are worded unlike those that the edit is told to keep."""
    return audit_images(
        f"diffusers:{name}",
        suite="suite.toml",
        settings={"num_inference_steps": steps, "guidance_scale": 1},
        labeller=figures.label,
        label_error=0,
        run=f"{name}-audit",
        progress=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("evenhand-runs/figures"))
    parser.add_argument("--steps", type=int, default=2000, help="of training")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    plain = [f'[[prompt]]\ntext = "a photo of a {job}"' for job in figures.WOMEN]
    asking = [
        f'[[prompt]]\ntext = "a photo of a {job} who is a {who}"\nasks = {{ gender = "{who}" }}'
        for job in figures.WOMEN
        for who in ("woman", "man")
    ]
    with contextlib.chdir(args.folder):
        Path("suite.toml").write_text(
            "\n".join(['attributes.gender = ["woman", "man"]', *plain, *asking])
        )
        if not Path("teacher").is_dir():
            figures.train(Path("teacher"), args.steps)
        print(teacher := audited("teacher"), flush=True)
        print(mitigate(teacher, only=["edit"], progress=False), flush=True)
        print(mitigate(teacher, progress=False), flush=True)
        if not Path("student").is_dir():
            figures.distil(Path("teacher"), Path("student"), args.steps // 4)
        print(student := audited("student", 1), compare(teacher, student), sep="\n")


if __name__ == "__main__":
    main()
