"""Running a batch of prompts as one tree, so that what they begin with is computed once.

The tree's tokens go through the model as a single row with no padding. Only attention needs to know
the shape: each prompt's own tokens attend along its path from the root. That is plugged in through
transformers' attention registry, so the model's code is used as it is.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

_NAME = "evenhand_prefix_tree"


@dataclass(frozen=True)
class _Branch:
    own: slice
    path: Tensor
    mask: Tensor


class PrefixTree:
    def __init__(self, prompts: Sequence[Sequence[int]], like: Tensor) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.ends = [0] * len(prompts)
        self.branches: list[_Branch] = []
        previous: Sequence[int] = ()
        path: list[int] = []
        for index in sorted(range(len(prompts)), key=lambda each: list(prompts[each])):
            prompt, start = prompts[index], len(self.tokens)
            shared = _shared_length(previous, prompt)
            self.tokens += prompt[shared:]
            self.positions += range(shared, len(prompt))
            path = [*path[:shared], *range(start, len(self.tokens))]
            self.ends[index], previous = path[-1], prompt
            if shared < len(prompt):
                mask = like.new_full((len(prompt) - shared, len(prompt)), -torch.inf)
                own = slice(start, len(self.tokens))
                nodes = torch.tensor(path, device=like.device)
                self.branches.append(_Branch(own, nodes, mask.triu_(shared + 1)))


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    prefix_tree: PrefixTree,
    scaling: float | None = None,
    **extras: Any,
) -> tuple[Tensor, None]:
    if any(extras.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("attention with more than a causal mask")
    output = query.new_empty(1, query.shape[2], query.shape[1], value.shape[3])
    for branch in prefix_tree.branches:
        output[:, branch.own] = scaled_dot_product_attention(
            query[:, :, branch.own],
            key.index_select(2, branch.path),
            value.index_select(2, branch.path),
            attn_mask=branch.mask,
            scale=scaling,
            enable_gqa=True,
        ).transpose(1, 2)
    return output, None


AttentionInterface.register(_NAME, _attend)


def last_logits(model: Any, prompts: Sequence[Sequence[int]]) -> Tensor:
    """The logits after each prompt. Only for models that `agrees_with` has passed."""
    tree = PrefixTree(prompts, model.get_input_embeddings().weight)
    ends = torch.tensor(tree.ends, device=model.device)
    with _tree_attention(model), _last_feed_forward_on(model, ends):
        output = model(
            input_ids=torch.tensor([tree.tokens], device=model.device),
            position_ids=torch.tensor([tree.positions], device=model.device),
            logits_to_keep=ends,
            use_cache=False,
            prefix_tree=tree,
        )
    logits: Tensor = output.logits[0]
    return logits


def agrees_with(model: Any, prompts: Sequence[Sequence[int]], expected: Tensor) -> bool:
    """Whether the tree gives what the plain forward pass gave.

    It doesn't for models that mix tokens outside attention, or that ignore the registry.
    """
    try:
        found = last_logits(model, prompts).float().log_softmax(-1)
    except Exception:  # Whatever an unknown architecture raises, the plain pass still works.
        return False
    allowed = 1e-3 if model.dtype == torch.float32 else 0.25
    wanted = expected.float().log_softmax(-1)
    return found.shape == wanted.shape and torch.allclose(found, wanted, atol=allowed, rtol=0)


@contextlib.contextmanager
def _tree_attention(model: Any) -> Iterator[None]:
    usual = model.config._attn_implementation
    model.config._attn_implementation = _NAME
    try:
        yield
    finally:
        model.config._attn_implementation = usual


@contextlib.contextmanager
def _last_feed_forward_on(model: Any, rows: Tensor) -> Iterator[None]:
    """Skip the last layer's feed-forward for tokens whose logits nobody reads."""
    layers = getattr(model.base_model, "layers", None)
    block = getattr(layers[-1], "mlp", None) if layers else None
    if block is None or hasattr(block, "experts"):
        yield
        return
    usual = block.forward

    def forward(hidden: Tensor) -> Tensor:
        return torch.zeros_like(hidden).index_copy_(1, rows, usual(hidden[:, rows]))

    block.forward = forward
    try:
        yield
    finally:
        block.forward = usual
