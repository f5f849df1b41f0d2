"""The monitor's time and memory at one and ten million outputs, and its delay in noticing drift."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from speed import measure

from evenhand.stats.anytime import BLOCK, DriftAlarm

POLICY = Path(__file__).parents[1] / "examples" / "policy.toml"
MILLION = 1_000_000
SEEDS = 100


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
    scaling()
    drift()
