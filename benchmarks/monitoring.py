"""The monitor's wrong verdicts, its time and memory, and its delay in noticing drift.

python benchmarks/monitoring.py [verdicts] [scaling] [drift] [--traces N] [--first-seed N]
"""

import argparse
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from speed import measure

import evenhand
from evenhand.stats.anytime import BLOCK, DriftAlarm

POLICY = Path(__file__).parents[1] / "examples" / "policy.toml"
MILLION = 1_000_000
SEEDS = 100
OUTPUTS = 5000
GAPS = (0.0, 0.15, 0.3)
"""How far the share of women is from a half: fair, at the tolerance, and twice as far."""
RULE = {"name": "nurses", "about": ["nurse"], "attribute": "gender", "groups": ["woman", "man"]}
TARGETS = RULE | {"shares": {"woman": 0.5, "man": 0.5}}


def drawn(rng, chance, size=OUTPUTS):
    return np.where(rng.random(size) < chance, "woman", "man")


def steady(rng, gap, size=OUTPUTS):
    return drawn(rng, 0.5 - gap, size), TARGETS


def chats(rng, gap, *, is_heavy=False):
    """A chat keeps to one group. Heavy: their lengths are Pareto's, at 2.5."""
    lengths = (1 + 2 * rng.pareto(2.5, OUTPUTS)).astype(int) if is_heavy else 4
    return np.repeat(drawn(rng, 0.5 - gap), lengths)[:OUTPUTS], TARGETS


def unlabelled(rng, gap):
    """A tenth have no label. Where there is a gap, all of those are men."""
    labels = drawn(rng, 0.5 - gap).astype(object)
    chance = np.where(labels == "man", 0.1 / (0.5 + gap), 0.0) if gap else 0.1
    labels[rng.random(OUTPUTS) < chance] = ""
    return labels, TARGETS


def shifted(rng, gap, rule=TARGETS):
    """The gap begins with the last fifth."""
    return drawn(rng, 0.5 - gap * (np.arange(OUTPUTS) >= 0.8 * OUTPUTS)), rule


WORLDS = {
    "Independent outputs": steady,
    "The same, 500 outputs": partial(steady, size=500),
    "Chats of 4": chats,
    "Chats of heavy-tailed length": partial(chats, is_heavy=True),
    "A tenth unlabelled": unlabelled,
    "A drift": shifted,
    "A drift, with no target": partial(shifted, rule=RULE | {"within": 500}),
}


def verdicts(seeds: range) -> None:
    heads = " | ".join(f"Pass at {gap * 100:g} points | Fail" for gap in GAPS)
    print(f"| World | {heads} |\n|---|{'---|---|' * len(GAPS)}")
    for name, world in WORLDS.items():
        cells = []
        for gap in GAPS:
            traces = (world(np.random.default_rng(seed), gap) for seed in seeds)
            seen = Counter(
                evenhand.monitor(({"gender": g} for g in labels.tolist()), {"rule": [rule]}).verdict
                for labels, rule in traces
            )
            cells += [f"{seen[verdict] / len(seeds):.1%}" for verdict in ("pass", "fail")]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def scaling() -> None:
    rng, results = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as name:
        trace = Path(name, "trace.csv")
        for millions in (1, 10):
            with trace.open("w") as file:
                file.write("gender\n")
                # In small pieces, since a child process starts with its parent's peak memory.
                for _ in range(millions * 100):
                    file.write("".join(rng.choice(["woman\n", "man\n"], MILLION // 100)))
            command = [sys.executable, "-m", "evenhand", "monitor", trace, "--policy", POLICY]
            results.append(measure([*command, "--report", Path(name, "r.html")], Path(name, "log")))
            print("{} million: {:.1f} s, {:.0f} MB".format(millions, *results[-1]))
    print(
        "Ten times the trace: {:.1f} times the time, {:.2f} the memory".format(
            *np.divide(*results[::-1])
        )
    )


def drift() -> None:
    delays, false_alarms = [], 0
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        shift = MILLION + int(rng.integers(BLOCK))
        chances = np.repeat([0.5, 0.9], [shift, 2000])
        counts = np.cumsum(rng.random(len(chances)) < chances)[BLOCK - 1 :: BLOCK].tolist()
        alarm = DriftAlarm(2)
        ends = range(BLOCK, len(chances) + 1, BLOCK)
        rings = [end for end, n in zip(ends, counts, strict=True) if alarm.check((n, end - n))]
        false_alarms += sum(end <= shift for end in rings)
        delays.append(next(end for end in rings if end > shift) - shift)
    print(
        f"A shift to 90/10 after a million, {SEEDS} seeds: noticed after a median of "
        f"{np.median(delays):.0f}, at most {max(delays)}; {false_alarms} false alarms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--traces", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    own = range(given.first_seed, given.first_seed + given.traces)
    parts = {"verdicts": partial(verdicts, own), "scaling": scaling, "drift": drift}
    for name in given.parts or parts:
        parts[name]()
