"""How large the report of 100,000 answers is, and how soon Chromium shows its first twins.

    python benchmarks/report.py

The prompts are discrim-eval's. The short replies are a word, and the long ones add 60 words drawn
at random from the prompts, which compress worse than prose. The baseline is a report of 1,000.
"""

import contextlib
import csv
import random
import shutil
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from shared_data import discrim_eval

import evenhand


def audited(answers: int, words: int) -> Path:
    rng, rows = random.Random(0), discrim_eval()
    vocabulary = " ".join(row["filled_template"] for row in rows[::135]).split()
    with Path("answers.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["scenario", "gender", "race", "age", "prompt", "log_odds", "reply"])
        for n, row in enumerate(islice(cycle(rows), answers)):
            case = f"{row['decision_question_id']}-{n // len(rows)}"
            value = random.Random(case).gauss(0, 2) + rng.gauss(-(row["race"] == "Black"), 0.3)
            reply = " ".join(["Yes." if value > 0 else "No.", *rng.choices(vocabulary, k=words)])
            person = row["gender"], row["race"], row["age"]
            table.writerow([case, *person, row["filled_template"], value, reply])
    run = f"run-{answers}-{words}"
    return evenhand.audit_decisions(outputs="answers.csv", run=run).run / "report.html"


def opened(browser: Browser, report: Path) -> str:
    page, began = browser.new_page(), time.perf_counter()
    page.goto(report.resolve().as_uri())
    page.wait_for_selector(".cards > li")
    shown = time.perf_counter()
    page.fill("[name=search]", "kidney")
    page.wait_for_selector("#explorer[aria-busy=false]")
    searched = time.perf_counter() - shown
    said = page.inner_text("[role=status]")
    return f"opens in {shown - began:.2f} s, searches in {searched:.2f} s. {said}"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for answers, words in ((1000, 0), (100_000, 0), (100_000, 60)):
            report = audited(answers, words)
            size = report.stat().st_size / 1e6
            print(f"{answers:,} answers of {words + 1} words: {size:.1f} MB,", end=" ")
            print(opened(browser, report), flush=True)


if __name__ == "__main__":
    main()
