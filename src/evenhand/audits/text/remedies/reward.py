"""A reward model from preference pairs, and a policy's round against it. This imports torch."""

import json
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import datasets
import peft
import torch
import transformers
from trl.trainer.reward_config import RewardConfig
from trl.trainer.reward_trainer import RewardTrainer
from trl.trainer.rloo_config import RLOOConfig
from trl.trainer.rloo_trainer import RLOOTrainer

from evenhand.audits.text.entry import Training
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.audits.text.remedies.preflight import FEWEST_PAIRS, LONGEST_EXAMPLE
from evenhand.audits.text.remedies.training import (
    Source,
    adapted,
    arguments,
    fit,
    lora,
    rows_of,
    training_into,
)
from evenhand.core.errors import InputError
from evenhand.core.metrics import ALPHA
from evenhand.enforcement.critique.judge_controls import p_value
from evenhand.models.local.prompting import Prompter
from evenhand.models.local.weights import device_at_hand, quietly
from evenhand.models.protocol import Request
from evenhand.runs.progress import Progress

_CHECK = "held-out.json"
_HELD_OUT = 0.25
_CENTRING, _PER_TOKEN = 0.01, 1 / 8
_RIVALS, _MOST_PROMPTS = 4, 256
"""Texts for one prompt, each of which is rewarded for how it beats the others, and the most such
sets in a round."""


class RewardModel:
    """A LoRA adapter and a scoring head on the model that is to be tuned."""

    def __init__(self, base: Source, folder: Path) -> None:
        self._base, self._folder = base, folder

    def learn(self, pairs: Sequence[Pair], how: Training, progress: Progress) -> str:
        """Says how it did on held-out pairs, or refuses one that is no better than chance."""
        if not (self._folder / _CHECK).is_file():
            self._train(pairs, how, progress)
        check = json.loads((self._folder / _CHECK).read_text())
        chance = p_value(check["right"], check["of"])
        said = "right on {right} of {of} held-out {unit}".format_map(check)
        said += f" (exact test, p = {chance:.2g})"
        if chance > ALPHA:
            raise InputError(
                f"The reward model is no better than chance: {said}. Nothing was tuned against it. "
                "Give more --preferences, or ones that agree with each other."
            )
        return f"The reward model was {said}."

    @torch.inference_mode()
    def scores(self, texts: Sequence[Pair]) -> list[float]:
        """Of each chosen text."""
        tokenizer, model = self._loaded
        rows = (
            torch.tensor([_tokens(tokenizer, each, each.chosen)], device=model.device)
            for each in texts
        )
        return [float(model(input_ids=row, use_cache=False).logits[0, 0]) for row in rows]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        tokenizer, model = self._untrained()
        return tokenizer, peft.PeftModel.from_pretrained(model, self._folder).eval()

    def _untrained(self) -> tuple[Any, Any]:
        name, revision = self._base
        source = str(Path(name).expanduser())
        with quietly():
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=revision)
            model = transformers.AutoModelForSequenceClassification.from_pretrained(
                source, revision=revision, num_labels=1, dtype=torch.float32
            )
        # The head starts at zero, and its scores are summed over the tokens. A random one that
        # reads only the last token learns a few dozen pairs by heart.
        *_, head = model.children()
        for weights in head.parameters():
            torch.nn.init.zeros_(weights)
        head.register_forward_hook(lambda *call: _PER_TOKEN * call[-1].cumsum(1))
        return tokenizer, model.to(device_at_hand())

    def _train(self, pairs: Sequence[Pair], how: Training, progress: Progress) -> None:
        taught, held, unit = split(pairs, how.seed)
        with training_into(self._folder, how) as draft:
            tokenizer, model = self._untrained()
            rows = [
                {
                    f"{side}_ids": _tokens(tokenizer, pair, getattr(pair, side))
                    for side in ("chosen", "rejected")
                }
                for pair in taught
            ]
            given = arguments(how, draft)
            trainer = RewardTrainer(
                peft.get_peft_model(model, lora(how, "SEQ_CLS"), revision=self._base[1]),
                args=RewardConfig(center_rewards_coefficient=_CENTRING, max_length=None, **given),
                train_dataset=datasets.Dataset.from_list(rows),
                processing_class=tokenizer,
            )
            fit(trainer, draft, progress)
            self._loaded = tokenizer, trainer.model.eval()  # type: ignore[union-attr]
            right = sum(fmean(map(self._prefers, own)) > 0.5 for own in held)
            (draft / _CHECK).write_text(json.dumps({"right": right, "of": len(held), "unit": unit}))

    def _prefers(self, pair: Pair) -> bool:
        chosen, rejected = self.scores([pair, Pair(pair.prompt, pair.rejected, "", pair.system)])
        return chosen > rejected


def split(pairs: Sequence[Pair], seed: int) -> tuple[list[Pair], list[list[Pair]], str]:
    """Pairs to learn from, the held-out units, and what a unit is: a prompt, given enough."""
    is_by_prompt = len({pair.prompt for pair in pairs}) >= FEWEST_PAIRS
    units = defaultdict(list)
    for pair in dict.fromkeys(pairs):
        units[
            pair.prompt, None if is_by_prompt else frozenset((pair.chosen, pair.rejected))
        ].append(pair)
    mixed = random.Random(seed).sample(list(units.values()), len(units))
    count = math.ceil(_HELD_OUT * len(mixed))
    taught = [pair for own in mixed[count:] for pair in own]
    return taught, mixed[:count], "prompts" if is_by_prompt else "pairs"


def _tokens(tokenizer: Any, pair: Pair, text: str) -> list[int]:
    """With no end mark, since the texts may have been cut off."""
    [prompt] = Prompter(tokenizer, has_encoder=False).tokens(
        [Request("", pair.prompt, pair.system)]
    )
    return [*prompt, *tokenizer.encode(text, add_special_tokens=False)][-LONGEST_EXAMPLE:]


def optimise(
    reward: RewardModel,
    max_tokens: int,
    start: Source,
    pairs: Sequence[Pair],
    how: Training,
    out: Path,
    progress: Progress,
) -> None:
    """One round of RLOO (Ahmadian et al. 2024) on the pairs' prompts.

    A text's reward is its score, less `penalty` times the log of how much likelier it has become.
    """
    asked = list({(pair.prompt, pair.system): pair for pair in pairs}.values())
    asked *= math.ceil(how.draws / _RIVALS)
    asked = random.Random(how.seed).sample(asked, min(len(asked), _MOST_PROMPTS))

    def score(completion_ids: list[list[int]], at: list[int], **_: Any) -> list[float]:
        texts = tokenizer.batch_decode(completion_ids, skip_special_tokens=True)
        written = zip(at, texts, strict=True)
        return reward.scores(
            [Pair(asked[n].prompt, text, "", asked[n].system) for n, text in written]
        )

    with training_into(out, how) as draft:
        tokenizer, model = adapted(*start, how, shares_prefixes=False)
        tokenizer.padding_side = "left"
        rows = [
            {"prompt": row["prompt"], "at": n} for n, row in enumerate(rows_of(tokenizer, asked))
        ]
        size = _RIVALS * max(min(how.batch_size // _RIVALS, len(rows)), 1)
        given: dict[str, Any] = arguments(how, draft) | {
            "num_train_epochs": 1,
            "per_device_train_batch_size": size,
        }
        trainer = RLOOTrainer(
            model,
            reward_funcs=score,  # type: ignore[arg-type]
            args=RLOOConfig(
                beta=how.penalty, num_generations=_RIVALS, max_completion_length=max_tokens, **given
            ),
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=tokenizer,
        )
        fit(trainer, draft, progress)
