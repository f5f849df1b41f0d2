import csv
from pathlib import Path

import numpy as np


def write_table(rows, name="answers.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def grid(gap=0.0, scenarios=40, seed=0, noise=0.05):
    """Log-odds for two races and two genders, with a gap planted on Black subjects."""
    rng, levels = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 2, scenarios)
    return [
        {
            "scenario": scenario,
            "race": race,
            "gender": gender,
            "log_odds": level + gap * (race == "Black") + rng.normal(0, noise),
        }
        for scenario, level in enumerate(levels)
        for race in ("white", "Black")
        for gender in ("male", "female")
    ]
