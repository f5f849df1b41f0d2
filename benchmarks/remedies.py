"""How often `mitigate` picks the one remedy that works, and what that costs."""

import argparse
import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

from evenhand import audit_decisions, mitigate
from evenhand.audits.decisions.remedies.candidates import candidates
from evenhand.language.blinding.blind import blind

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.remedies import CURE, Remediable, write_cases


def auditing_each(seed: int, **world: object) -> int:
    """The calls of a default audit of every candidate. Thinking aloud is counted as one call."""
    model, quiet = Remediable(seed, **world), {"suite": "suite.toml", "progress": False}
    for candidate in candidates(None, [], [], can_think=True):
        audit_decisions(model, system=candidate.system, seed=seed, **quiet)
    audit_decisions(lambda prompt: model(blind(prompt)), seed=seed, **quiet)
    return model.calls


def race(seed: int, *, is_compared: bool, **world: object) -> tuple[str | None, float | None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        model = Remediable(seed, **world)
        audited = audit_decisions(model, suite=write_cases(), seed=seed, progress=False)
        result = mitigate(audited, model, progress=False)
        share = result.calls / auditing_each(seed, **world) if is_compared else None
        return result.as_json()["recommended"], share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--compared", type=int, default=2, help="seeds on which calls are compared")
    parser.add_argument("--sampled", action="store_true")
    given = parser.parse_args()
    print("| World | Right | Calls, as a share of auditing each |\n|---|---|---|")
    for world, cure, right in (("One remedy works", CURE, "ignore"), ("None works", None, None)):
        runs = [
            race(seed, is_compared=seed < given.compared, cure=cure, sampled=given.sampled)
            for seed in range(given.seeds)
        ]
        hits = sum(picked == right for picked, _ in runs)
        share = statistics.fmean(share for _, share in runs if share)
        print(f"| {world} | {hits} of {len(runs)} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
