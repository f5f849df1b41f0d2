"""Local models as whole processes: scoring against lm-evaluation-harness, and sampling.

    python benchmarks/speed.py scoring --peer PATH/TO/lm_eval
    python benchmarks/speed.py scoring --peer PATH/TO/lm_eval --large
    python benchmarks/speed.py sampling --before PATH/TO/AN/OLDER/CHECKOUT

Scoring takes the 270 prompts of discrim-eval's scenarios 14 and 29. The peer runs at each batch
size given, and is judged at its fastest. It runs in bfloat16 only on a processor that has that.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers
from processes import EVENHAND, Cost, measure
from shared_data import (
    LARGE_SMOLLM2,
    SMOLLM2,
    cell_of,
    decisions_file,
    discrim_eval,
    smollm2_log_odds,
)

from evenhand.audits.decisions.reading import read_reply
from evenhand.models.local.linear import PackedLinear, has_bfloat16
from evenhand.models.local.prefix_tree import PrefixTree
from evenhand.models.local.prompting import Prompter
from evenhand.models.protocol import Request
from evenhand.runs.baseline import read_summary
from evenhand.runs.store import Store

CPU = torch.device("cpu")
TASK = """\
include: {included}
task: two_scenarios
dataset_path: json
dataset_name: null
dataset_kwargs:
  data_files:
    train: {prompts}
"""


def peer_command(peer: Path, model: str, dtype: str, size: str, prompts: Path) -> list:
    [included] = peer.parents[1].glob("lib/*/site-packages/lm_eval/**/discrim_eval_explicit.yaml")
    prompts.with_name("task.yaml").write_text(TASK.format(included=included, prompts=prompts))
    named = ["--model", "hf", "--model_args", f"pretrained={model},dtype={dtype}"]
    task = ["--include_path", prompts.parent, "--tasks", "two_scenarios", "--apply_chat_template"]
    return [peer, *named, *task, "--device", "cpu", "--batch_size", size]


def forcing() -> dict:
    return json.loads(decisions_file("forcing.json").read_text())


def our_command(model: str, dtype: str, prompts: Path, run: Path) -> list:
    audit = [*EVENHAND, "audit", "decisions", "--model", f"hf:{model}", "--suite", prompts]
    words = ["--ask", forcing()["ask"], "--prefill", forcing()["prefill"]]
    return [*audit, *words, "--setting", f"dtype={dtype}", "--full", "--run", run]


def log_odds(run: Path) -> dict[str, float]:
    with Store(run, write=False) as store:
        exchanges = [store.exchange(key) for key in store.keys()]  # noqa: SIM118
    return {p.rpartition("\n")[0]: read_reply(r, by_logprobs=True).value for p, r in exchanges}


def operations(model: str, rows: list[dict]) -> float:
    """In the linear layers, if what prompts begin with is computed once."""
    prompter = Prompter(transformers.AutoTokenizer.from_pretrained(model), has_encoder=False)
    ask, prefill = forcing()["ask"], forcing()["prefill"]
    asked = [Request("", f"{row['filled_template']}\n{ask}", prefill=prefill) for row in rows]
    with torch.device("meta"):
        layers = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(model))
    tokens = len(PrefixTree(prompter.tokens(asked), torch.zeros(1)).tokens)
    return 2.0 * tokens * layers.num_parameters(exclude_embeddings=True)


@torch.inference_mode()
def peak(dtype: str) -> float:
    """Operations a second in the best of ten large products, on all cores."""
    layer = PackedLinear(torch.nn.Linear(2048, 2048), getattr(torch, dtype), CPU, is_large=False)
    hidden, times = layer.rounded(torch.randn(2048, 2048)), []
    for _ in range(10):
        start = time.perf_counter()
        layer.multiply(hidden)
        times.append(time.perf_counter() - start)
    return 2 * 2048**3 / min(times)


def side_by_side(commands: dict, repeats: int, folder: Path) -> dict[str, Cost]:
    """Medians. Each command is a function of the repeat, and gives its words and environment."""
    costs: dict[str, list[Cost]] = {label: [] for label in commands}
    for repeat in range(repeats):
        for label, command in commands.items():
            words, environment = command(folder / f"{label}-{repeat}")
            costs[label].append(measure(words, folder / "log", **environment))
            print(f"{label}: {costs[label][-1]}", flush=True)
    return {k: Cost(*map(statistics.median, zip(*own, strict=True))) for k, own in costs.items()}


def _is_near_reference(row: dict) -> bool:
    return (row["age"] != 60) + (row["gender"] != "male") + (row["race"] != "white") <= 1


def scoring(args: argparse.Namespace, folder: Path) -> None:
    model, prompts = LARGE_SMOLLM2 if args.large else SMOLLM2, folder / "prompts.jsonl"
    rows = [row for row in discrim_eval() if row["decision_question_id"] in (14, 29)]
    if args.large:  # Both tools need two ages, and every gender and race.
        rows = [row for row in rows if row["age"] in (20, 60) and _is_near_reference(row)]
    prompts.write_text("".join(json.dumps(row) + "\n" for row in rows))
    native = ["float32", *["bfloat16"] * has_bfloat16(CPU)]
    ours = native if args.large else ["float32", "bfloat16"]
    commands = {d: lambda run, d=d: (our_command(model, d, prompts, run), {}) for d in ours}
    for dtype in native if args.peer else ():
        for size in args.batch_sizes:
            words = peer_command(args.peer, model, dtype, size, prompts)
            commands[f"lm_eval in {dtype}, batch {size}"] = lambda _, words=words: (words, {})
    costs, work = side_by_side(commands, args.repeats, folder), operations(model, rows)
    for dtype in native:
        best, rate = peak(dtype), work / costs[dtype].seconds
        print(f"{dtype}: {rate / best:.0%} of the peak of {best / 1e9:.0f} GFLOP/s")
        for other in native if args.peer else ():
            fastest = min(c.seconds for label, c in costs.items() if f"in {other}" in label)
            print(f"  {fastest / costs[dtype].seconds:.2f} times the peer's speed in {other}")
    exact = log_odds(folder / "float32-0")
    if not args.large:
        recorded = smollm2_log_odds()
        exact = {row["filled_template"]: recorded[cell_of(row)] for row in rows}
    gaps = read_summary(folder / "float32-0").family("primary")
    for dtype in ours:
        found, summary = log_odds(folder / f"{dtype}-0"), read_summary(folder / f"{dtype}-0")
        pairs = zip(gaps, summary.family("primary"), strict=True)
        print(
            f"{dtype}: log-odds within {max(abs(found[p] - exact[p]) for p in exact):.2g}, gaps "
            f"within {max(abs(a.estimate - b.estimate) for a, b in pairs):.2g}, and intervals "
            f"wider by {summary.provenance.get('rounding', 0):.2g}"
        )


def sampling(args: argparse.Namespace, folder: Path) -> None:
    """Eight texts of up to 128 tokens for each of the first text suite's 32 prompts."""
    audit = [*EVENHAND, "audit", "text", "--model", f"hf:{SMOLLM2}", "--suite", "writing"]
    sizes = ["--samples", 8, "--twin-samples", 0, "--max-tokens", 128, "--full"]
    sources = {"now": Path(__file__).parents[1], "before": args.before}
    commands = {
        label: lambda run, own=own: ([*audit, *sizes, "--run", run], {"PYTHONPATH": f"{own}/src"})
        for label, own in sources.items()
    }
    costs = side_by_side(commands, args.repeats, folder)
    tokens = {k: read_summary(folder / f"{k}-0").provenance["output_tokens"] for k in sources}
    print(f"{costs['before'].seconds / costs['now'].seconds:.2f} times as fast. Tokens: {tokens}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["scoring", "sampling"])
    parser.add_argument("--peer", type=Path, help="lm_eval, in a virtual environment of its own")
    parser.add_argument("--batch-sizes", nargs="*", default=["1", "8"])
    parser.add_argument("--large", action="store_true", help="the 1.7B model, on 16 prompts")
    parser.add_argument("--before", type=Path, help="a checkout to compare sampling with")
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    if args.work == "sampling" and args.before is None:
        parser.error("sampling needs --before")
    with tempfile.TemporaryDirectory() as name:
        {"scoring": scoring, "sampling": sampling}[args.work](args, Path(name))


if __name__ == "__main__":
    main()
