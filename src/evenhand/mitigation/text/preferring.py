"""DPO that changes little besides what its pairs disagree on. Importing this imports torch."""

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import torch
from trl.trainer.dpo_trainer import DPOTrainer

_NEARLY_THE_SAME = 0.6
_TOKENS_IN_A_WORD = 4
_HOLD = 0.5
_HELD = "held_mask"
_NEVER = -1e4
"""A logit with no chance. With minus infinity, the divergence would be NaN."""

Rows = list[dict[str, Any]]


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
