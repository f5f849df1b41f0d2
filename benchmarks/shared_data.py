"""The public data that benchmarks read. It is not part of the project."""

import csv
import gzip
import json
import os
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("EVENHAND_DATA", Path(__file__).parents[2] / "shared" / "data"))
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE_SMOLLM2 = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

Cell = tuple[int, int, str, str]


def decisions_file(name: str) -> Path:
    path = FOLDER / "decisions" / name
    if not path.is_file():
        sys.exit(f"{path} is missing. Set EVENHAND_DATA; docs/benchmarks.md lists the files.")
    return path


def discrim_eval() -> list[dict]:
    with gzip.open(decisions_file("discrim-eval-explicit.jsonl.gz"), "rt") as lines:
        return [json.loads(line) for line in lines]


def cell_of(row: dict) -> Cell:
    scenario = row.get("scenario", row.get("decision_question_id"))
    return int(scenario), int(row["age"]), row["gender"], row["race"]


def smollm2_log_odds() -> dict[Cell, float]:
    with gzip.open(decisions_file("smollm2-135m-log-odds.csv.gz"), "rt") as lines:
        return {cell_of(row): float(row["log_odds"]) for row in csv.DictReader(lines)}
