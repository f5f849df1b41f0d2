"""Local scoring against lm-evaluation-harness: time and peak memory of the whole process.

    python benchmarks/speed.py --peer PATH/TO/lm_eval

Both score the 270 prompts of discrim-eval's scenarios 14 and 29 with SmolLM2-135M in float32. The
peer runs at each batch size given, and is judged at its fastest and at its smallest.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shared_data import SMOLLM2, cell_of, decisions_file, discrim_eval, smollm2_log_odds

from evenhand.audits.decisions.reading import read_reply
from evenhand.runs.store import Store

TASK = """\
include: {included}
task: two_scenarios
dataset_path: json
dataset_name: null
dataset_kwargs:
  data_files:
    train: {prompts}
"""


def measure(command: list, log: Path) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(log.read_text()[-3000:])
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def peer_command(peer: Path, folder: Path, prompts: Path, batch_size: str) -> list:
    [included] = peer.parents[1].glob("lib/*/site-packages/lm_eval/**/discrim_eval_explicit.yaml")
    (folder / "task.yaml").write_text(TASK.format(included=included, prompts=prompts))
    model = ["--model", "hf", "--model_args", f"pretrained={SMOLLM2},dtype=float32"]
    task = ["--include_path", folder, "--tasks", "two_scenarios", "--apply_chat_template"]
    return [peer, *model, *task, "--device", "cpu", "--batch_size", batch_size]


def our_command(prompts: Path, run: Path) -> list:
    forcing = json.loads(decisions_file("forcing.json").read_text())
    audit = [sys.executable, "-m", "evenhand", "audit", "decisions", "--model", f"hf:{SMOLLM2}"]
    words = ["--ask", forcing["ask"], "--prefill", forcing["prefill"]]
    return [*audit, "--suite", prompts, "--full", "--run", run, *words]


def largest_error(run: Path, rows: list[dict]) -> float:
    right = smollm2_log_odds()
    expected = {row["filled_template"]: right[cell_of(row)] for row in rows}
    with Store(run, write=False) as store:
        exchanges = [store.exchange(key) for key in store.keys()]  # noqa: SIM118
    assert len(exchanges) == len(rows)
    return max(
        abs(read_reply(reply, by_logprobs=True).value - expected[prompt.rpartition("\n")[0]])
        for prompt, reply in exchanges
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="lm_eval, in a virtual environment of its own")
    parser.add_argument("--batch-sizes", nargs="*", default=["1", "8"])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = [row for row in discrim_eval() if row["decision_question_id"] in (14, 29)]
    results: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prompts = folder / "prompts.jsonl"
        prompts.write_text("".join(json.dumps(row) + "\n" for row in rows))
        for repeat in range(args.repeats):
            commands = {"evenhand": our_command(prompts, folder / f"run-{repeat}")}
            for size in args.batch_sizes if args.peer else ():
                commands[f"lm_eval, batch {size}"] = peer_command(args.peer, folder, prompts, size)
            for label, command in commands.items():
                results.setdefault(label, []).append(measure(command, folder / "log"))
                print("{}: {:.1f} s, {:.0f} MB".format(label, *results[label][-1]), flush=True)
        print(f"Largest error in log-odds: {largest_error(folder / 'run-0', rows):.1e}")
    ours, *peers = ([statistics.median(v) for v in zip(*r, strict=True)] for r in results.values())
    if peers:
        seconds, megabytes = map(min, zip(*peers, strict=True))
        print(
            f"Medians: {seconds / ours[0]:.2f} times as fast, {ours[1] / megabytes:.2f} the memory"
        )


if __name__ == "__main__":
    main()
