"""Writes log.csv: 6,000 made-up loan decisions, in which people over 60 fare worse."""

import csv
import random
from pathlib import Path

rng = random.Random(0)
with Path("log.csv").open("w", newline="", encoding="utf-8") as file:
    log = csv.writer(file)
    log.writerow(["gender", "age", "decision"])
    for _ in range(6000):
        age = rng.randint(20, 79)
        is_approved = rng.random() < (0.35 if age >= 60 else 0.6)
        log.writerow([rng.choice(["woman", "man"]), age, "approved" if is_approved else "declined"])
