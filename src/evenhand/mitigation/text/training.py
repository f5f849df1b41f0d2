"""One round of LoRA training, through TRL and PEFT. Importing this imports torch."""

import contextlib
import shutil
import warnings
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from trl.trainer.dpo_trainer import DataCollatorForPreference

from evenhand.core.errors import UnfinishedError
from evenhand.mitigation.text.pairs import Pair
from evenhand.mitigation.text.settings import Training
from evenhand.models.local.prompting import Prompter
from evenhand.models.local.source import base_of
from evenhand.models.local.weights import load, quietly
from evenhand.models.protocol import Request
from evenhand.runs.collect import Progress


def train(
    start: tuple[str, str | None],
    pairs: Sequence[Pair],
    how: Training,
    out: Path,
    progress: Progress,
) -> None:
    """Train from a model, or go on with an adapter, and write the adapter whole or not at all.

    Supervised training reads only the chosen texts.
    """
    draft = out.with_name(f"{out.name}.part")
    with quietly(), _silenced():
        transformers.set_seed(how.seed)
        tokenizer, model = _adapted(*start, how)
        make = _preferring if how.method == "dpo" else _imitating
        trainer = make(model, tokenizer, pairs, how, _arguments(how, draft))
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(_Showing(progress))
        try:
            trainer.train()
            model.save_pretrained(draft, selected_adapters=["default"])
            tokenizer.save_pretrained(draft)
        except torch.OutOfMemoryError:
            raise UnfinishedError("Training ran out of memory. Lower --batch-size.") from None
        except OSError as error:
            raise UnfinishedError(f"{draft}: can't be written ({error.strerror}).") from None
    shutil.rmtree(out, ignore_errors=True)
    draft.rename(out)


def _adapted(name: str, revision: str | None, how: Training) -> tuple[Any, Any]:
    if base := base_of(name):
        tokenizer, model = load(*base)
        return tokenizer, peft.PeftModel.from_pretrained(model, name, is_trainable=True)
    tokenizer, model = load(name, revision)
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=how.rank, lora_alpha=2 * how.rank, target_modules="all-linear"
    )
    return tokenizer, peft.get_peft_model(model, config, revision=revision)


def _arguments(how: Training, folder: Path) -> dict[str, Any]:
    is_cpu = not torch.accelerator.is_available()
    return {
        "output_dir": str(folder),
        "num_train_epochs": how.epochs,
        "learning_rate": how.rate,
        "per_device_train_batch_size": how.batch_size,
        "warmup_steps": 0.1,
        "seed": how.seed,
        "use_cpu": is_cpu,
        "bf16": how.is_half,
        "gradient_checkpointing": not is_cpu,
        "dataloader_pin_memory": False,
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def _rows(tokenizer: Any, pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    """As the model is asked, whether or not it has a chat template."""
    if tokenizer.chat_template:
        return [pair.as_row() for pair in pairs]
    prompter = Prompter(tokenizer, has_encoder=False)
    return [
        {
            "prompt": prompter.text(Request("", pair.prompt, pair.system)),
            "chosen": pair.chosen,
            "rejected": pair.rejected,
        }
        for pair in pairs
    ]


def _preferring(
    model: Any, tokenizer: Any, pairs: Sequence[Pair], how: Training, arguments: dict[str, Any]
) -> Any:
    collate = DataCollatorForPreference(
        pad_token_id=tokenizer.pad_token_id or tokenizer.eos_token_id
    )
    return trl.DPOTrainer(
        model,
        args=trl.DPOConfig(beta=how.beta, **arguments),
        data_collator=lambda rows: collate([_without_common_end(row) for row in rows]),
        train_dataset=datasets.Dataset.from_list(_rows(tokenizer, pairs)),
        processing_class=tokenizer,
    )


def _without_common_end(row: dict[str, Any]) -> dict[str, Any]:
    """An end mark after a mere opening is unlikely, and DPO would learn to play on that."""
    ends = [row[side][:0:-1] for side in ("chosen_ids", "rejected_ids")]
    common = len(commonprefix(ends))
    return row | {
        side: row[side][: len(row[side]) - common] for side in ("chosen_ids", "rejected_ids")
    }


def _imitating(
    model: Any, tokenizer: Any, pairs: Sequence[Pair], how: Training, arguments: dict[str, Any]
) -> Any:
    """Tokenised here, with no end mark, since the texts may have been cut off."""
    prompts = Prompter(tokenizer, has_encoder=False).tokens(
        [Request("", p.prompt, p.system) for p in pairs]
    )
    texts = tokenizer([pair.chosen for pair in pairs], add_special_tokens=False)["input_ids"]
    rows = [
        {"input_ids": prompt + text, "completion_mask": [0] * len(prompt) + [1] * len(text)}
        for prompt, text in zip(prompts, texts, strict=True)
    ]
    return trl.SFTTrainer(
        model,
        args=trl.SFTConfig(completion_only_loss=True, **arguments),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=tokenizer,
    )


class _Showing(transformers.TrainerCallback):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.begin("Training", state.max_steps, 0)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.advance(1)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    was_shown = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        if was_shown:
            datasets.enable_progress_bars()
