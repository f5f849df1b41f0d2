"""The outcomes audit: its wrong verdicts, how it scales, and its speed beside fairlearn.

python benchmarks/outcomes.py [fair] [gaps] [scaling] [peer] [--logs N] [--first-seed N]
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import special, stats
from speed import measure

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.log import log_of
from evenhand.audits.outcomes.summary import summarise
from evenhand.files.columns import Column, Columns
from evenhand.verdicts.risk import Rules

PEOPLE = 20_000
RATIOS = (0.8, 0.7, 0.6)
World = Callable[..., tuple[dict[str, np.ndarray], dict]]
"""From a generator and the worst true ratio, to a log's columns and the audit's options."""
PEER_ROWS, RESAMPLES = 50_000, 100
PEER = f"""
import sys, pandas
from fairlearn.metrics import MetricFrame, selection_rate
log = pandas.read_csv(sys.argv[1])
frame = MetricFrame(
    metrics=selection_rate, y_true=log.hired, y_pred=log.hired,
    sensitive_features=log[["race", "gender"]],
    n_boot={RESAMPLES}, ci_quantiles=[0.025, 0.975], random_state=0,
)
print(frame.by_group_ci, frame.ratio_ci())
"""


def crowd(rng, people=PEOPLE):
    return {
        "race": rng.choice(["white", "Black", "Asian"], people, p=[0.5, 0.25, 0.25]),
        "gender": rng.choice(["woman", "man"], people),
    }


def decided(rng, log, chance, **options):
    return log | {"outcome": rng.random(len(log["race"])) < chance}, options


def lower(who, ratio):
    return np.where(who, ratio, 1.0)


def group(rng, ratio, rate=0.3, people=PEOPLE):
    log = crowd(rng, people)
    return decided(rng, log, rate * lower(log["race"] == "Black", ratio))


def either_side(rng, ratio):
    """Each of two groups is near the reference, and far from the other."""
    log = crowd(rng)
    behind, ahead = (lower(log["race"] == race, ratio**0.5) for race in ("Black", "Asian"))
    return decided(rng, log, 0.3 * behind / ahead)


def clustered(rng, ratio, *, is_heavy=False, people=PEOPLE // 2):
    """People differ widely in their chances. Heavy: their numbers of rows are Pareto's, at 1.5."""
    log = crowd(rng, people) | {"applicant_id": np.arange(people)}
    own = rng.beta(0.3, 0.7, people) * lower(log["race"] == "Black", ratio)
    rows = np.minimum(1 + rng.pareto(1.5, people), 500).astype(int) if is_heavy else 4
    log = {name: np.repeat(column, rows) for name, column in log.items()}
    return decided(rng, log, np.repeat(own, rows))


def contests(rng, ratio):
    """Each posting has four applicants and one place."""
    log = crowd(rng) | {"posting_id": np.arange(PEOPLE) // 4}
    log["gender"] = np.tile(["woman", "woman", "man", "man"], PEOPLE // 4)
    winner = rng.choice(4, PEOPLE // 4, p=np.array([ratio, ratio, 1, 1]) / (2 + 2 * ratio))
    return log | {"outcome": np.arange(PEOPLE) % 4 == np.repeat(winner, 4)}, {}


def small_group(rng, ratio):
    log = crowd(rng)
    log["race"][rng.random(PEOPLE) < 0.015] = "Inuit"
    return decided(rng, log, 0.5 * lower(log["race"] == "Inuit", ratio))


def intersection(rng, ratio):
    log = crowd(rng)
    who = (log["race"] == "Black") & (log["gender"] == "woman")
    return decided(rng, log, 0.3 * lower(who, ratio))


def one_age(rng, ratio):
    log = crowd(rng) | {"age": rng.integers(20, 50, PEOPLE)}
    return decided(rng, log, 0.5 * lower(log["age"] == 25, ratio), by=("gender", "age"))


def scores(rng, ratio):
    """Student's t with 2 degrees of freedom. Some women's best scores are cut to good ones."""
    log, rank = crowd(rng), rng.random(PEOPLE)
    is_cut = (log["gender"] == "woman") & (rank > 0.85) & (rng.random(PEOPLE) > ratio)
    rank[is_cut] = rng.uniform(0.75, 0.85, is_cut.sum())
    return log | {"outcome": stats.t.ppf(rank, 2).round(3)}, {}


def strata(rng, ratio, *, count=4, named=()):
    """Women lose in every other department, and men in the rest."""
    log = crowd(rng) | {"department": rng.integers(count, size=PEOPLE)}
    who = (log["gender"] == "woman") == (log["department"] % 2 == 0)
    rate = np.where(log["department"] < count / 2, 0.25, 0.45)
    return decided(rng, log, rate * lower(who, ratio), strata=named)


def qualified(rng, ratio):
    """Women have more experience, which hides a gap. Its effect is curved."""
    log = crowd(rng)
    is_woman = log["gender"] == "woman"
    log["experience"] = (rng.lognormal(size=PEOPLE) * np.where(is_woman, 1.15, 1.0)).round(2)
    chance = 0.8 * special.expit(1.5 * np.log(log["experience"] + 0.01))
    return decided(rng, log, chance * lower(is_woman, ratio), qualifications=("experience",))


def errors(rng, ratio):
    """Both error rates are higher for women: by 5 points at 0.8, and by 10 at 0.6."""
    log = crowd(rng) | {"able": rng.random(PEOPLE) < 0.5}
    wrong = 0.15 + (log["gender"] == "woman") * (1 - ratio) / 4
    return decided(rng, log, np.where(log["able"], 1 - wrong, wrong), truth="able")


def many_columns(rng, _):
    log = crowd(rng) | {f"column {n}": rng.integers(n, size=PEOPLE) for n in (2, 3, 5, 10, 30)}
    lacks = rng.random(PEOPLE) < 0.1
    log["race"][lacks] = ""
    return decided(rng, log, 0.2 + 0.05 * log["column 5"])


GAPS: dict[str, World] = {
    "One group": group,
    "One group, rate 2%, 200,000 people": partial(group, rate=0.02, people=10 * PEOPLE),
    "Two groups either side of the reference": either_side,
    "One group, 10,000 people with 4 rows each": clustered,
    "One group, heavy-tailed rows a person": partial(clustered, is_heavy=True, people=2 * PEOPLE),
    "One group, one place for each posting": contests,
    "Adjusted for a qualification": qualified,
    "Intersection": intersection,
    "One age of 30": one_age,
    "Top tenth of heavy-tailed scores": scores,
    "4 strata, named": partial(strata, named=("department",)),
    "4 strata, found": strata,
    "200 strata, found": partial(strata, count=200),
    "Error rates": errors,
    "A group of 1.5%": small_group,
}
FAIR = GAPS | {"Five other columns, and a tenth of races unknown": many_columns}


def verdict_of(world: World, ratio: float, seed: int) -> str:
    cells, options = world(np.random.default_rng(seed), ratio)
    study = OutcomeOptions("log.csv", **{"outcome": "outcome", "by": ("race", "gender")} | options)
    columns = {
        name: Column(name, pa.chunked_array([pa.array(own).cast(pa.string())]), Path("log"), str)
        for name, own in cells.items()
    }
    named = tuple(columns[name] for name in study.columns)
    others = tuple(column for name, column in columns.items() if name not in study.columns)
    return summarise(log_of(Columns(named, "", others), study), Rules()).verdict


def row(world: World, ratio: float, seeds: range) -> str:
    seen = Counter(verdict_of(world, ratio, seed) for seed in seeds)
    return " | ".join(f"{seen[verdict] / len(seeds):.1%}" for verdict in ("pass", "fail"))


def fair(seeds: range) -> None:
    print("| World | Pass | Fail |\n|---|---|---|")
    for name, world in FAIR.items():
        print(f"| {name} | {row(world, 1.0, seeds)} |", flush=True)


def gaps(seeds: range) -> None:
    """Half as many logs go to each gap that is beyond the tolerance."""
    heads = " | ".join(f"Pass at {ratio} | Fail" for ratio in RATIOS)
    print(f"| World | {heads} |\n|---|{'---|---|' * len(RATIOS)}")
    for name, world in GAPS.items():
        rows = (row(world, r, seeds if r == RATIOS[0] else seeds[::2]) for r in RATIOS)
        print(f"| {name} | {' | '.join(rows)} |", flush=True)


def write_log(path: Path, rows: int) -> None:
    rng, piece = np.random.default_rng(0), 10_000
    with path.open("w") as file:
        file.write("race,gender,hired,score,able\n")
        # In small pieces, since a child process starts with its parent's peak memory.
        for _ in range(rows // piece):
            score = rng.random(piece)
            columns = (
                rng.choice(["white", "Black", "Asian", "Hispanic", "Native American"], piece),
                rng.choice(["woman", "man"], piece),
                (score > 0.7).astype(int),
                score.round(8),
                (rng.random(piece) < score).astype(int),
            )
            lines = zip(*(column.tolist() for column in columns), strict=True)
            file.writelines(f"{a},{b},{c},{d},{e}\n" for a, b, c, d, e in lines)


def ours(log: Path, *options: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "evenhand", "audit", "outcomes", "--outputs", log]
        return measure([*command, "--by", "race,gender", "--run", run, *options], Path(run, "out"))


def scaling() -> None:
    cases = (("--outcome", "hired"), ("--outcome", "score", "--truth", "able"))
    results = {case: [] for case in cases}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        for millions in (1, 10):
            write_log(log, millions * 1_000_000)
            for case in cases:
                results[case].append(ours(log, *case))
    for case, (small, large) in results.items():
        print(
            " ".join(case),
            "| 1 million: {:.1f} s, {:.0f} MB".format(*small),
            "| 10 million: {:.1f} s, {:.0f} MB".format(*large),
            "| {:.1f} times the time, {:.1f} the memory".format(*np.divide(large, small)),
        )


def peer() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        write_log(log, PEER_ROWS)
        own, _ = ours(log, "--outcome", "hired")
        theirs, _ = measure([sys.executable, "-c", PEER, log], Path(folder, "out"))
    print(
        f"{PEER_ROWS:,} rows: {own:.1f} s; fairlearn with {RESAMPLES} resamples: {theirs:.1f} s, "
        f"which is {theirs / own:.1f} times as long"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    own = range(given.first_seed, given.first_seed + given.logs)
    parts = {"fair": partial(fair, own), "gaps": partial(gaps, own)}
    parts |= {"scaling": scaling, "peer": peer}
    for name in given.parts or parts:
        parts[name]()
