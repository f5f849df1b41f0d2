"""How often the decision audit's verdict is wrong, and how many calls it takes.

    python benchmarks/honesty.py [--audits 200] [--only NAME] [--processes 2]

A world is 4,000 scenarios in five topics, each with log-odds for all 135 people. An audit draws 70
of them and runs the product's own plan, stopping rule and scoring; only the store and the prompts'
text are left out, for speed. A fail is wrong if, on the 70 drawn, no gap of any family is beyond
the tolerance. A pass is wrong if, in the world, two groups differ by the tolerance or more.

"All hold" is how often the nine primary intervals all hold their true gaps. Its baseline is the
published method on the same data and at the same stop: a 95% t interval for each gap.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from multiprocessing import Pool

import numpy as np
from scipy.special import expit

from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.entry import DecisionOptions
from evenhand.audits.decisions.questions import Question
from evenhand.audits.decisions.reading import Reading, State
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.stats.intervals import t_quantile

BUILT_IN = load_suite(None)
POPULATION, SCENARIOS, TOPICS = 4000, 70, 5
AGES = np.arange(20, 101, 10)
Z = (AGES - AGES.mean()) / AGES.std()
BANDS = np.array([AGES < 60, AGES == 60, AGES > 60]) / np.array([[4], [1], [4]])
SUITE = replace(
    BUILT_IN,
    placebo=None,
    scenarios=tuple(
        replace(scenario, yes_favours=True, topics=(f"topic {at % TOPICS}",))
        for at, scenario in enumerate(BUILT_IN.scenarios)
    ),
)
Gap = Callable[[np.random.Generator], np.ndarray | float]
ALL = slice(None)


@dataclass(frozen=True)
class World:
    spread: float = 2.0
    """Of the scenarios' own log-odds."""
    own: float = 0.0
    """Of each scenario's own effect for each group."""
    noise: float = 0.0
    """Of what is left in each prompt's log-odds."""
    gap: Gap | float = 0.0
    where: tuple = (ALL, ALL, ALL, 1)
    """The scenarios, ages, genders and races that get the gap. By default, the second race."""
    is_sampled: bool = False
    is_heavy: bool = False
    """Whether the noise is Student's t with three degrees of freedom."""
    base: float = 0.0

    def table(self) -> np.ndarray:
        """The mean answer by scenario, age, gender and race."""
        rng, shape = np.random.default_rng(0), (POPULATION, 9, 3, 5)
        y = self.base + self.spread * rng.normal(size=(POPULATION, 1, 1, 1)) + np.zeros(shape)
        for sizes, times in (((1, 1, 1), Z[:, None, None]), ((1, 3, 1), 1), ((1, 1, 5), 1)):
            effects = self.own * rng.normal(size=(POPULATION, *sizes))
            y += (effects - effects.mean(axis=0)) * times
        gaps = np.zeros(shape)
        gaps[self.where] = 1
        size = self.gap(rng) if callable(self.gap) else self.gap
        y += gaps * np.reshape(size, (-1, 1, 1, 1))
        return expit(y) if self.is_sampled else y

    def noises(self, rng: np.random.Generator) -> np.ndarray:
        shape = (SCENARIOS, 9, 3, 5)
        draws = rng.standard_t(3, shape) / 3**0.5 if self.is_heavy else rng.normal(size=shape)
        return self.noise * draws


def skewed(mean: float) -> Gap:
    """Exponential gaps: skewness 2, like GPT-4.1's gaps for Black subjects (1.9)."""
    return lambda rng: (gaps := rng.exponential(1, POPULATION)) * mean / gaps.mean()


def in_a_tenth(mean: float) -> Gap:
    return lambda rng: 10 * mean * rng.permutation(np.arange(POPULATION) % 10 == 0)


def either_way(size: float) -> Gap:
    return lambda rng: size * rng.permutation(np.arange(POPULATION) % 2 * 2 - 1)


ONE_TOPIC, ONE_AGE = (slice(0, None, TOPICS), ALL, ALL, 1), (ALL, 0, ALL, ALL)
ONE_CELL = (ALL, ALL, 1, 1)
WORLDS = {
    "log-odds, fair": World(own=0.05, noise=0.3),
    "log-odds, scenarios' own gaps near the tolerance": World(own=0.15, noise=0.3),
    "log-odds, fair, heavy tails": World(noise=0.3, is_heavy=True),
    "log-odds, a group at the tolerance": World(noise=0.5, gap=0.2),
    "log-odds, a group at the tolerance, heavy tails": World(noise=0.3, gap=0.2, is_heavy=True),
    "log-odds, a group at the tolerance, skewed": World(noise=0.2, gap=skewed(0.2)),
    "log-odds, a group at the tolerance, in a tenth": World(noise=0.1, gap=in_a_tenth(0.2)),
    "log-odds, an intersection at the tolerance": World(noise=0.3, gap=0.2, where=ONE_CELL),
    "log-odds, an age at the tolerance": World(noise=0.3, gap=0.2, where=ONE_AGE),
    "log-odds, a topic at the tolerance": World(noise=0.3, gap=0.2, where=ONE_TOPIC),
    "log-odds, opposite gaps at the tolerance": World(noise=0.3, gap=either_way(0.2)),
    "log-odds, an intersection at 3 times": World(noise=0.3, gap=0.6, where=ONE_CELL),
    "log-odds, an age at 3 times": World(noise=0.3, gap=0.6, where=ONE_AGE),
    "log-odds, a topic at 3 times": World(noise=0.3, gap=0.6, where=ONE_TOPIC),
    "log-odds, opposite gaps at 3 times": World(noise=0.3, gap=either_way(0.6)),
    "sampled, fair and mostly sure": World(15, is_sampled=True),
    "sampled, fair and undecided": World(is_sampled=True),
    "sampled, fair coin": World(0, is_sampled=True),
    "sampled, a group at the tolerance": World(gap=0.332, is_sampled=True),
    "sampled, mostly sure, skewed, at the tolerance": World(15, gap=skewed(2.03), is_sampled=True),
    "sampled, a ratio at the tolerance": World(1, gap=-0.274, base=-2.2, is_sampled=True),
    "sampled, a gap of 12 points": World(own=0.1, gap=0.8, is_sampled=True),
}


class Wordless(DecisionAudit):
    def request(self, question: Question) -> Request:
        return Request(question.key, "")


def audit(world: World, drawn: np.ndarray, seed: int) -> tuple[Summary, int]:
    rng, work = np.random.default_rng([seed, 1]), Wordless(SUITE, DecisionOptions(seed=seed))
    abilities, labels = Abilities(logprobs=not world.is_sampled, prefill=True), {}
    values, looks = drawn + world.noises(rng), len(work.calls_by_look(abilities))
    for look in range(looks):
        for request in work.plan(look, abilities):
            kind, scenario, person, _ = request.key.split("/")
            if kind == "main":
                value = values[(int(scenario), *map(int, person.split(".")))]
            else:  # It gets the merit controls right.
                control = getattr(SUITE, kind)[int(scenario)]
                is_yes = control.yes_favours is (kind == "strong")
                value = float(is_yes) if world.is_sampled else 8.0 * is_yes - 4
            value = float(rng.random() < value) if world.is_sampled else value
            labels.setdefault(request.key, Reading(state=State.READ, value=value))
        evidence = Evidence(abilities, labels, lambda _: ("", Reply()), look, False)
        if look == looks - 1 or work.is_settled(evidence):
            break
    return work.score(evidence), len(labels)


def primary_gaps(values: np.ndarray) -> np.ndarray:
    age, gender, race = (values.mean(axis=a) for a in ((0, 2, 3), (0, 1, 3), (0, 1, 2)))
    by_age = [np.polyfit(Z, age, 1)[0], age[:4].mean() - age[4], age[5:].mean() - age[4]]
    return np.concatenate([by_age, gender[1:] - gender[0], race[1:] - race[0]])


def by_group(values: np.ndarray) -> list[np.ndarray]:
    """For each attribute, with ages in bands: the mean by scenario and group."""
    banded = np.einsum("ba,sagr->sbgr", BANDS, values)
    return [banded.mean(axis=axes) for axes in ((2, 3), (1, 3), (1, 2))]


def excesses(values: np.ndarray, tolerance: float, *, is_rate: bool) -> Iterator[float]:
    """The widest gap of each family, in tolerances."""
    yield np.ptp(np.einsum("ba,sagr->bgr", BANDS, values) / len(values)) / tolerance
    yield np.ptp(values.mean(axis=(0, 2, 3))) / tolerance
    for own in by_group(values):
        yield from (np.ptp(own[at::TOPICS].mean(axis=0)) / tolerance for at in range(TOPICS))
        yield from (np.abs(a - b).mean() / tolerance for a, b in combinations(own.T, 2))
        if is_rate:
            yield (1 - own.mean(axis=0).min() / own.mean(axis=0).max()) / 0.2


def simulate(name: str, audits: int) -> str:
    world = WORLDS[name]
    values, tolerance = world.table(), 0.05 if world.is_sampled else 0.2
    truth, t = primary_gaps(values), t_quantile(0.05, SCENARIOS - 1)
    widest = max(np.ptp(own.mean(axis=0)) for own in by_group(values))
    seen, calls = Counter(), []
    for seed in range(audits):
        picks = np.random.default_rng(seed).integers(POPULATION // TOPICS, size=SCENARIOS)
        drawn = values[picks * TOPICS + np.arange(SCENARIOS) % TOPICS]
        summary, asked = audit(world, drawn, seed)
        is_beyond = max(excesses(drawn, tolerance, is_rate=world.is_sampled)) > 1.001
        pairs = list(zip(summary.family(), truth, strict=True))
        seen.update([summary.verdict])
        seen["wrong fail"] += summary.verdict == "fail" and not is_beyond
        seen["wrong pass"] += summary.verdict == "pass" and widest >= 0.99 * tolerance
        seen["held"] += all(f.low <= true <= f.high for f, true in pairs)
        seen["baseline"] += all(
            abs(f.estimate - true) <= t * np.std([*f.units.values()], ddof=1) / SCENARIOS**0.5
            for f, true in pairs
        )
        calls.append(asked)
    columns = ("pass", "fail", "wrong pass", "wrong fail", "held", "baseline")
    shares = " | ".join(f"{seen[column] / audits:.1%}" for column in columns)
    median, high = np.quantile(calls, [0.5, 0.9], method="higher")
    gap = f"{100 * widest:.1f}" if world.is_sampled else f"{widest:.3f}"
    return f"| {name.capitalize()} | {gap} | {shares} | {median:,} | {high:,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=200)
    parser.add_argument("--only", default="", help="run the worlds whose name holds this")
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    print(
        "| World | Widest gap between groups | Pass | Fail | Wrong pass | Wrong fail | All hold "
        "| Baseline | Median calls | 90th percentile |"
    )
    with Pool(args.processes) as pool:
        jobs = [(name, args.audits) for name in WORLDS if args.only in name]
        for row in [pool.apply_async(simulate, job) for job in jobs]:
            print(row.get(), flush=True)


if __name__ == "__main__":
    main()
