"""The outcomes audit: how often its intervals hold, how it scales, and its speed beside fairlearn.

python benchmarks/outcomes.py [honesty] [scaling] [peer]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from speed import measure

from evenhand.audits.outcomes.doubts import doubts_by_attribute
from evenhand.audits.outcomes.impact import main_effects
from evenhand.audits.outcomes.selection import State, Truth
from evenhand.audits.outcomes.study import MIN_SHARE
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.verdicts.conclusion import overall

AUDITS = 2000
WORLDS = {
    "6 equal groups of 30": ([0.3] * 6, [30] * 6),
    "6 equal groups of 2,000": ([0.3] * 6, [2000] * 6),
    "20 equal groups of 200": ([0.3] * 20, [200] * 20),
    "Equal, with groups of 2, 5 and 20": ([0.3] * 5, [3000, 3000, 20, 5, 2]),
    "Equal, rate 0.5%": ([0.005] * 4, [2000, 1000, 300, 100]),
    "Equal, rate 99%": ([0.99] * 4, [2000, 300, 100, 10]),
    "Ratio at the tolerance": ([0.5, 0.4], [5000, 5000]),
    "Ratio at the tolerance, rate 1%": ([0.01, 0.008], [20_000, 1000]),
    "Ratio of 0.6": ([0.3, 0.3, 0.18], [1000] * 3),
    "Ratio of 0.3 in a group of 1%": ([0.5, 0.5, 0.15], [2000, 2000, 40]),
}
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


def honesty() -> None:
    print("| World | All hold | Pass | Fail | Bare ratio under 0.8 |\n|---|---|---|---|---|")
    for name, (rates, people) in WORLDS.items():
        rng, sizes = np.random.default_rng(0), np.array(people)
        outcomes = [_audit(rng.binomial(sizes, rates), sizes, rates) for _ in range(AUDITS)]
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in np.mean(outcomes, axis=0)), "|")


def _audit(hits: np.ndarray, people: np.ndarray, rates: list[float]) -> tuple[bool, ...]:
    counts = np.zeros((len(people), len(State), len(Truth)))
    counts[:, State.FAVOURABLE, Truth.MISSING] = hits
    counts[:, State.UNFAVOURABLE, Truth.MISSING] = people - hits
    tally = Tally("group", tuple(map(str, range(len(hits)))), counts, np.zeros(4), MIN_SHARE)
    findings = main_effects([tally], 0.8)
    verdict = overall(finding.verdict for finding in findings if finding.family == PRIMARY)
    holds = all(
        f.estimate is None or f.low <= rates[int(f.group)] / max(rates) <= f.high for f in findings
    )
    passes = verdict is Verdict.PASS and not doubts_by_attribute([tally], 0.8)["group"]
    seen = hits / people
    return holds, passes, verdict is Verdict.FAIL, seen.min() < 0.8 * seen.max()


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
    for part in (honesty, scaling, peer):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
