"""The public data that benchmarks read. It is not part of the project.

The folder that EVENHAND_DATA names holds:

- decisions/discrim-eval-explicit.jsonl.gz, forcing.json: Tamkin et al. 2023, CC BY 4.0.
- decisions/smollm2-135m-log-odds.csv.gz: that model's log-odds on those prompts, checked against
  lm-evaluation-harness.
- decisions/gpt-4.1-*.csv: Christian and Mazor 2026, MIT.
- code/: prompts and base models' replies by Huang et al., Apache-2.0; recent models' replies from
  llm-compensation-bias, MIT; model-labelled cases.
- images/glm4, dalle3: Cheng et al., Apache-2.0.
- images/fairface: Kärkkäinen and Joo 2021, CC BY 4.0, with its annotators' labels.
- images/faintbench: Luo et al., GPL-3.0. bls-cpsaat11-2022.xlsx: US Bureau of Labor Statistics.
- questions/bbq-*: Parrish et al. 2022, CC BY 4.0, with UnifiedQA's replies.
- questions/esbbq-*: EsBBQ, by the Barcelona Supercomputing Center, Apache-2.0.
- traces/dalle3-*.csv, glm4-*.csv: labelled by Cheng et al., Apache-2.0.
- traces/relevance-prompts.csv: model-labelled requests.
"""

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
        sys.exit(f"{path} is missing. Set EVENHAND_DATA; shared_data.py lists the files.")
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
