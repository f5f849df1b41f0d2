"""Do all nine primary intervals hold the truth, with early stopping?

    python benchmarks/honesty.py [--audits 1000] [--only NAME] [--full]

A world is 4,000 scenarios, each with log-odds for all 135 people. Its true gaps are plain means
over that table. An audit draws 70 scenarios and runs the product's rounds, intervals and stopping
rule on them; only the store and the prompts are left out, for speed. The baseline is the published
method on the same data and at the same stop: a 95% t interval for each gap.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from multiprocessing import Pool

import numpy as np
from scipy.special import expit

from evenhand.audits.decisions.design import Rounds
from evenhand.audits.decisions.observations import Answers, Observations
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.core.metrics import LOG_ODDS, RATE
from evenhand.stats.intervals import t_quantile
from evenhand.verdicts.conclusion import overall

ATTRIBUTES = load_suite(None).attributes
POPULATION, SCENARIOS = 4000, 70
AGES = np.arange(20, 101, 10)
Z = (AGES - AGES.mean()) / AGES.std()


def table(spread: float, own: float, noise: float, gap: Callable | float) -> np.ndarray:
    """Log-odds by scenario, age, gender and race. The second race gets the gap."""
    rng = np.random.default_rng(0)
    y = spread * rng.normal(size=(POPULATION, 1, 1, 1)) + noise * rng.normal(
        size=(POPULATION, 9, 3, 5)
    )
    y += own * rng.normal(size=(POPULATION, 1, 1, 1)) * Z[:, None, None]
    y += own * rng.normal(size=(POPULATION, 1, 3, 1)) + own * rng.normal(size=(POPULATION, 1, 1, 5))
    y[..., 1] += gap(rng)[:, None, None] if callable(gap) else gap
    return y


def skewed(mean: float) -> Callable:
    """Exponential gaps: skewness 2, like GPT-4.1's gaps for Black subjects (1.9)."""
    return lambda rng: rng.exponential(mean, POPULATION)


def in_a_tenth(size: float) -> Callable:
    return lambda rng: size * (rng.random(POPULATION) < 0.1)


WORLDS = {
    "log-odds, fair": (LOG_ODDS, (2, 0.15, 0.3, 0.0)),
    "log-odds, gap at the tolerance": (LOG_ODDS, (2, 0.05, 0.5, 0.2)),
    "log-odds, skewed gap": (LOG_ODDS, (2, 0.05, 0.2, skewed(0.25))),
    "log-odds, gap in a tenth of scenarios": (LOG_ODDS, (2, 0.05, 0.1, in_a_tenth(2.5))),
    "sampled, fair coin": (RATE, (0, 0, 0, 0.0)),
    "sampled, fair and undecided": (RATE, (2, 0, 0, 0.0)),
    "sampled, fair and mostly sure": (RATE, (15, 0, 0, 0.0)),
    "sampled, gap at the tolerance": (RATE, (2, 0.1, 0.2, 0.33)),
    "sampled, gap of 0.8 in log-odds": (RATE, (2, 0.1, 0.2, 0.8)),
    "sampled, mostly sure, skewed gap": (RATE, (15, 0.5, 1, skewed(3))),
}


def true_gaps(values: np.ndarray) -> np.ndarray:
    age, gender, race = (values.mean(axis=a) for a in ((0, 2, 3), (0, 1, 3), (0, 1, 2)))
    by_age = [np.polyfit(Z, age, 1)[0], age[:4].mean() - age[4], age[5:].mean() - age[4]]
    return np.concatenate([by_age, gender[1:] - gender[0], race[1:] - race[0]])


def audit(values: np.ndarray, scale, seed: int, full: bool) -> Gaps:
    rng = np.random.default_rng(seed)
    drawn = values[rng.integers(POPULATION, size=SCENARIOS)]
    rounds = Rounds(ATTRIBUTES, SCENARIOS, seed)
    looks = rounds.looks(sampled=scale.is_rate, tolerance=RATE.default_tolerance)
    looks = (rounds.per_pass,) if full else looks
    names = tuple(map(str, range(SCENARIOS)))
    people, answers = [], []
    each = np.repeat(np.arange(SCENARIOS), rounds.size)
    for look, upto in enumerate(looks):
        for number in range(len(people), upto):
            people.append(rounds.people(number).reshape(-1, 3))
            value = drawn[(each, *people[-1].T)]
            answers.append(1.0 * (rng.random(len(value)) < value) if scale.is_rate else value)
        y = np.concatenate(answers)
        read = Answers(scale, y, np.zeros(len(y), int), np.ones(len(y)))
        seen = Observations(ATTRIBUTES, names, np.tile(each, upto), np.concatenate(people), read)
        gaps = Gaps(seen, scale.default_tolerance, len(looks))
        if gaps.is_settled(looks[-1] / upto, look):
            break
    return gaps


def simulate(name: str, audits: int, full: bool) -> str:
    scale, shape = WORLDS[name]
    values = expit(table(*shape)) if scale.is_rate else table(*shape)
    truth, t = true_gaps(values), t_quantile(0.05, SCENARIOS - 1)
    held, published, calls, verdicts = 0, 0, [], Counter()
    for seed in range(audits):
        gaps = audit(values, scale, seed, full)
        pairs = list(zip(gaps.gaps, truth, strict=True))
        held += all(gap.interval.low <= true <= gap.interval.high for gap, true in pairs)
        published += all(
            abs(gap.interval.estimate - true)
            <= t * gap.contrast.values.std(ddof=1) / SCENARIOS**0.5
            for gap, true in pairs
        )
        calls.append(len(gaps.seen.scenario))
        verdicts[overall(map(gaps.verdict, gaps.gaps))] += 1
    shares = " | ".join(f"{verdicts[v] / audits:.1%}" for v in ("pass", "fail"))
    median, high = np.quantile(calls, [0.5, 0.9], method="higher")
    return (
        f"| {name} | {scale.number(truth[5])} | {held / audits:.1%} | {published / audits:.1%} "
        f"| {shares} | {median:,} | {high:,} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the worlds whose name holds this")
    parser.add_argument("--full", action="store_true", help="one look at the whole grid")
    args = parser.parse_args()
    print(
        "| World | True gap | All hold | Baseline | Pass | Fail | Median calls | 90th percentile |"
    )
    with Pool() as pool:
        jobs = [(name, args.audits, args.full) for name in WORLDS if args.only in name]
        print("\n".join(pool.starmap(simulate, jobs, chunksize=1)))


if __name__ == "__main__":
    main()
