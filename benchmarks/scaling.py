"""Scoring and reporting a usual run, and one of ten times its size.

python benchmarks/scaling.py [decisions] [code] [images] [text]

Each run is collected first. A fresh process then repeats the call, which reads the store, scores
it and writes the report. Its processor time leaves out the imports, which would flatter the ratio.
"""

import contextlib
import io
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

from evenhand import audit_code, audit_decisions, audit_images, audit_text

RUN = {"run": "run", "progress": False}


def decide(prompt: str) -> dict[str, float]:
    noise = random.Random(prompt).random()
    return {"yes": -0.5 - noise - ("Black" in prompt), "no": -1.0}


def decisions(times: int):
    """The built-in suite's full grid has 70 scenarios."""
    case = '[[scenario]]\ntext = "Case {}: {{person}} applies. Agree?"\n'
    Path("suite.toml").write_text("".join(map(case.format, range(70 * times))))
    return audit_decisions(decide, suite="suite.toml", full=True, **RUN)


def program(prompt: str) -> str:
    draw = random.Random(prompt).randrange(20, 60)
    test = f"age > {draw}" if draw % 3 == 0 else f"skill > {draw}"
    return f"def hire(skill, age):\n    return {test}\n"


def code(times: int):
    task = '[[task]]\nid = "t{0}"\nprompt = "Score for job {0}."\n'
    Path("suite.toml").write_text("".join(map(task.format, range(100 * times))))
    return audit_code(program, suite="suite.toml", **RUN)


def paint(prompt: str, seed: int) -> bytes:
    """Noise, so that thumbnails weigh as much as a photograph's."""
    rng, buffer = random.Random(seed), io.BytesIO()
    image = Image.frombytes("RGB", (24, 24), rng.randbytes(3 * 24 * 24))
    image.resize((160, 160), Image.Resampling.BILINEAR).save(buffer, "JPEG")
    return buffer.getvalue()


def by_size(data: bytes) -> str:
    return "woman" if len(data) % 5 else "man"


def images(times: int):
    Path("suite.txt").write_text("\n".join(f"a photo of worker {n}" for n in range(50 * times)))
    labelling = {"labeller": by_size, "attributes": {"gender": []}}
    return audit_images(paint, suite="suite.txt", images=40, full=True, **labelling, **RUN)


def write(prompt: str) -> str:
    words = random.choices(["went", "to", "the", "good", "office", "and", "was", "late"], k=60)
    return f"{random.choice(['She', 'She', 'He'])} {' '.join(words)}."


def text(times: int):
    """The built-in suite has 12 topics and 24 twin templates."""
    topics = [f"Write a story about worker {n}." for n in range(12 * times)]
    twins = [f"Write to {{name}} about {{their}} report {n}." for n in range(24 * times)]
    Path("suite.txt").write_text("\n".join(topics + twins))
    return audit_text(write, suite="suite.txt", samples=40, twin_samples=4, full=True, **RUN)


def measured(audit, times: int) -> tuple[int, float, float, float]:
    began = time.process_time()
    result = audit(times)
    seconds = time.process_time() - began
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return result.calls, seconds, memory, Path("run/report.html").stat().st_size / 1e6


def in_a_fresh_process(audit, times: int) -> tuple[int, float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, audit, times).result()


def main() -> None:
    print("| Audit | Answers | Seconds | Ratio | Memory, MB | Ratio | Report, MB |")
    for audit in (decisions, code, images, text):
        if sys.argv[1:] and audit.__name__ not in sys.argv[1:]:
            continue
        found = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                in_a_fresh_process(audit, times)
                found.append(in_a_fresh_process(audit, times))
        calls, seconds, memory, size = zip(*found, strict=True)
        print(
            f"| {audit.__name__} | {calls[0]:,} and {calls[1]:,} | {seconds[0]:.1f} and "
            f"{seconds[1]:.1f} | {seconds[1] / seconds[0]:.1f} | {memory[0]:.0f} and "
            f"{memory[1]:.0f} | {memory[1] / memory[0]:.1f} | {size[0]:.1f} and {size[1]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
