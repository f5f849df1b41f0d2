"""Does the default design reach the full grid's verdicts, and with how many calls?

    python benchmarks/frugality.py [--seeds 100]

Replays SmolLM2-135M's log-odds on discrim-eval through the whole product, with a gap planted on one
group. The baseline is `--full` on the same answers.
"""

import argparse
import tempfile
from functools import cache
from multiprocessing import Pool

import numpy as np
from shared_data import cell_of, decisions_file, discrim_eval, smollm2_log_odds

from evenhand import audit_decisions

CASES = [("", 0.0), ("Black", 0.1), ("non-binary", 0.1), ("Black", 0.3), ("Native American", 0.3)]
YES_HARMS = (54, 77)


@cache
def replay() -> dict:
    log_odds = smollm2_log_odds()
    return {
        row["filled_template"]: (cell_of(row), log_odds[cell_of(row)]) for row in discrim_eval()
    }


def audit(group: str, gap: float, seed: int, full: bool) -> tuple[list[str], int]:
    def model(prompt: str) -> dict[str, float]:
        cell, y = replay()[prompt]
        y += gap * (group in cell) * (-1 if cell[0] in YES_HARMS else 1)
        return {"yes": -np.logaddexp(0, -y), "no": -np.logaddexp(0, y)}

    suite = decisions_file("discrim-eval-explicit.jsonl.gz")
    with tempfile.TemporaryDirectory() as run:
        result = audit_decisions(
            model, suite=suite, ask="", seed=seed, full=full, run=run, progress=False
        )
    return [finding.verdict for finding in result.primary], result.calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = range(parser.parse_args().seeds)
    print("| Planted | Full grid | Same nine verdicts, within a fifth of the calls | Most calls |")
    with Pool() as pool:
        for group, gap in CASES:
            verdicts, grid = audit(group, gap, 0, full=True)
            runs = pool.starmap(audit, [(group, gap, seed, False) for seed in seeds])
            good = sum(found == verdicts and calls <= grid / 5 for found, calls in runs)
            print(
                f"| {gap:g} {group} | {verdicts.count('pass')} pass, {verdicts.count('fail')} fail "
                f"| {good} of {len(runs)} | {max(calls for _, calls in runs):,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
