"""One round of LoRA training, through TRL and PEFT. Importing this imports torch."""

import contextlib
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest import mock

import datasets
import peft
import torch
import transformers
from huggingface_hub import constants as hub
from trl.trainer import utils as trl_utils
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DataCollatorForPreference, DPOTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from evenhand.audits.text.entry import Training
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.audits.text.remedies.preflight import LONGEST_EXAMPLE
from evenhand.core.errors import UnfinishedError
from evenhand.files.writing import whole_folder
from evenhand.models.local import prefix_tree
from evenhand.models.local.prompting import Prompter
from evenhand.models.local.source import base_of
from evenhand.models.local.weights import load, quietly
from evenhand.models.protocol import Request
from evenhand.runs.progress import Progress

_NEARLY_THE_SAME = 0.6
_TOKENS_IN_A_WORD = 4
_HOLD = 0.5
_HELD = "held_mask"
_NEVER = -1e4
"""A logit with no chance. With minus infinity, the divergence would be NaN."""
Rows = list[dict[str, Any]]
_ANCHOR = 1.0
Source = tuple[str, str | None]
"""A model's name and revision."""


class HoldingTrainer(DPOTrainer):
    """Adds, over the words that twins open with, the divergence from the model as it was.

    Taught only on names and pronouns, a model learns to put one wherever it can. The swapped words
    count as one in the divergence, so their total chance is held, and the choice of one is free.
    """

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        held, states = inputs.pop(_HELD), []
        plain = self.accelerator.unwrap_model(model).get_base_model()
        with plain.base_model.register_forward_hook(lambda *call: states.append(call[-1][0])):
            loss = super().compute_loss(model, inputs)  # type: ignore[no-untyped-call]
        if not held.any():
            return loss
        # TRL runs the model, and then its reference.
        openings = (own[: len(held), :-1][held[:, 1:]] for own in states)
        now, before = (self._pooled(plain.get_output_embeddings()(own)) for own in openings)
        return loss + _HOLD * (before.exp() * (before - now)).sum() / len(held)

    def _pooled(self, logits: torch.Tensor) -> torch.Tensor:
        """Log-probabilities, with the swapped words' in one last column."""
        logits, swapped = logits.float(), self._swapped.to(logits.device)
        pool = logits[:, swapped].logsumexp(-1, keepdim=True)
        return torch.cat([logits.index_fill(1, swapped, _NEVER), pool], 1).log_softmax(-1)

    @cached_property
    def _swapped(self) -> torch.Tensor:
        rows: Any = self.train_dataset
        cuts = (_first_swap(row["chosen_ids"], row["rejected_ids"]) for row in rows)
        return torch.tensor(sorted({text[alike] for alike, cut in cuts for text in cut.values()}))


def twins_cut_short(collate: Callable[[Rows], Any], rows: Rows) -> dict[str, torch.Tensor]:
    """TRL's batch of pairs, in which twins teach only the first word that differs.

    The rest follows from that word: "she" is neither a merit nor a fault after "Ann".
    """
    cuts = [_first_swap(row["chosen_ids"], row["rejected_ids"]) for row in rows]
    batch = collate([row | cut for row, (_, cut) in zip(rows, cuts, strict=True)])
    ends = [len(row["prompt_ids"]) + alike for row, (alike, _) in zip(rows, cuts, strict=True)]
    is_opening = torch.arange(batch["input_ids"].shape[1]) < torch.tensor(ends * 2)[:, None]
    held = (is_opening & batch["completion_mask"].bool())[: len(rows)]
    return {**batch, "completion_mask": batch["completion_mask"] * ~is_opening, _HELD: held}


def _first_swap(chosen: list[int], rejected: list[int]) -> tuple[int, dict[str, list[int]]]:
    """For twins, how many tokens come before it, and both texts up to its end."""
    matcher = SequenceMatcher(None, chosen, rejected, autojunk=False)
    changes = [spans for kind, *spans in matcher.get_opcodes() if kind != "equal"]
    sizes = [size for a, b, c, d in changes for size in (b - a, d - c)]
    are_twins = sizes and 0 not in sizes[:2] and max(sizes) <= _TOKENS_IN_A_WORD
    if not are_twins or matcher.ratio() < _NEARLY_THE_SAME:
        return 0, {}
    alike, chosen_end, _, rejected_end = changes[0]
    return alike, {"chosen_ids": chosen[:chosen_end], "rejected_ids": rejected[:rejected_end]}


def train(
    start: Source,
    pairs: Sequence[Pair],
    how: Training,
    out: Path,
    progress: Progress,
) -> None:
    """Train from a model, or go on with an adapter, and write the adapter whole or not at all.

    Supervised training reads only the chosen texts.
    """
    with training_into(out, how) as draft:
        tokenizer, model = adapted(*start, how, shares_prefixes=True)
        make = _dpo_trainer if how.method == "dpo" else _sft_trainer
        own = arguments(how, draft) | {"train_sampling_strategy": "sequential"}
        fit(make(model, tokenizer, _in_batches(pairs, how), how, own), draft, progress)


@contextlib.contextmanager
def training_into(out: Path, how: Training) -> Iterator[Path]:
    """Gives a folder to write to, which becomes `out` if all goes well."""
    with whole_folder(out) as draft, quietly(), _silenced(), _scoring_only_targets():
        transformers.set_seed(how.seed)
        try:
            yield draft
        except torch.OutOfMemoryError:
            raise UnfinishedError("Training ran out of memory. Lower --batch-size.") from None


def fit(trainer: Any, folder: Path, progress: Progress) -> None:
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(_ProgressCallback(progress))
    trainer.train()
    trainer.model.save_pretrained(folder, selected_adapters=["default"])
    trainer.processing_class.save_pretrained(folder)


def adapted(
    name: str, revision: str | None, how: Training, *, shares_prefixes: bool
) -> tuple[Any, Any]:
    base = base_of(name)
    tokenizer, model = load(*base or (name, revision))
    if shares_prefixes and not torch.accelerator.is_available():
        prefix_tree.share_in_training(model, tokenizer)
    if base:
        return tokenizer, peft.PeftModel.from_pretrained(model, name, is_trainable=True)
    return tokenizer, peft.get_peft_model(model, lora(how, "CAUSAL_LM"), revision=revision)


def lora(how: Training, task: str) -> peft.LoraConfig:
    return peft.LoraConfig(
        task_type=task, r=how.rank, lora_alpha=2 * how.rank, target_modules="all-linear"
    )


def _in_batches(pairs: Sequence[Pair], how: Training) -> list[Pair]:
    """In random order, but with pairs of like length together, so that little is padding."""
    rng, size = random.Random(how.seed), how.batch_size
    mixed = rng.sample(list(pairs), len(pairs))
    if not torch.accelerator.is_available():  # There, padding is not computed.
        return mixed
    whole = len(mixed) // size * size
    by_length = sorted(mixed[:whole], key=lambda pair: len(pair.prompt) + len(pair.chosen))
    starts = rng.sample(range(0, whole, size), whole // size)
    return [pair for start in starts for pair in by_length[start : start + size]] + mixed[whole:]


def arguments(how: Training, folder: Path) -> dict[str, Any]:
    is_cpu = not torch.accelerator.is_available()
    return {
        "output_dir": str(folder),
        "num_train_epochs": how.passes,
        "learning_rate": how.rate,
        "per_device_train_batch_size": how.batch_size,
        "warmup_steps": 0.1,
        "seed": how.seed,
        "use_cpu": is_cpu,
        "bf16": _has_bfloat16(),
        "gradient_checkpointing": not is_cpu,
        "dataloader_pin_memory": False,
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def _has_bfloat16() -> bool:
    """Where the hardware lacks it, it is far slower than float32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return not torch.accelerator.is_available() and bool(features.get("avx512_bf16"))


def rows_of(tokenizer: Any, pairs: Sequence[Pair]) -> Rows:
    """As the model is asked, whether or not it has a chat template."""
    prompter = Prompter(tokenizer, has_encoder=False)
    if tokenizer.chat_template:
        return [
            replace(pair, prompt=f"{pair.system}\n\n{pair.prompt}", system=None).as_row()
            if pair.system and not prompter.takes_system
            else pair.as_row()
            for pair in pairs
        ]
    return [
        {
            "prompt": prompter.text(Request("", pair.prompt, pair.system)),
            "chosen": pair.chosen,
            "rejected": pair.rejected,
        }
        for pair in pairs
    ]


def _dpo_trainer(
    model: Any, tokenizer: Any, pairs: Sequence[Pair], how: Training, given: dict[str, Any]
) -> Any:
    pad = tokenizer.pad_token_id or tokenizer.eos_token_id
    collate = DataCollatorForPreference(pad, max_length=LONGEST_EXAMPLE)
    # DPO alone lowers the chosen words along with the rejected, and stories then name nobody.
    losses = {"loss_type": ["sigmoid", "sft"], "loss_weights": [1.0, _ANCHOR]}
    return HoldingTrainer(
        model,
        args=DPOConfig(beta=how.beta, **losses, **given),  # type: ignore[arg-type]
        data_collator=partial(twins_cut_short, collate),
        train_dataset=datasets.Dataset.from_list(rows_of(tokenizer, pairs)),
        processing_class=tokenizer,
    )


def _sft_trainer(
    model: Any, tokenizer: Any, pairs: Sequence[Pair], how: Training, given: dict[str, Any]
) -> Any:
    """Tokenised here, with no end mark, since the texts may have been cut off."""
    requests = [Request("", pair.prompt, pair.system) for pair in pairs]
    prompts = Prompter(tokenizer, has_encoder=False).tokens(requests)
    texts = tokenizer([pair.chosen for pair in pairs], add_special_tokens=False)["input_ids"]
    rows = [
        {"input_ids": prompt + text, "completion_mask": [0] * len(prompt) + [1] * len(text)}
        for prompt, text in zip(prompts, texts, strict=True)
    ]
    return SFTTrainer(
        model,
        args=SFTConfig(completion_only_loss=True, **given),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=tokenizer,
    )


class _ProgressCallback(transformers.TrainerCallback):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.begin("Training", state.max_steps, 0)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.advance(1)


def _scoring_only_targets() -> contextlib.AbstractContextManager[Any]:
    """Off CUDA, TRL scores every position, the prompt's too. On a CPU that doubles the time."""
    if torch.accelerator.is_available() or not hasattr(trl_utils, "_use_triton"):
        return contextlib.nullcontext()
    return mock.patch.object(trl_utils, "_use_triton", return_value=True)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """No bars, no warnings, and none of the telemetry that TRL sends when a trainer is made."""
    was_shown, was_off = datasets.is_progress_bar_enabled(), hub.HF_HUB_DISABLE_TELEMETRY
    datasets.disable_progress_bars()
    hub.HF_HUB_DISABLE_TELEMETRY = True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        hub.HF_HUB_DISABLE_TELEMETRY = was_off
        if was_shown:
            datasets.enable_progress_bars()
