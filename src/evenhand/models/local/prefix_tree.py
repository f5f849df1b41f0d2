"""Running a batch of prompts as one tree, so that what they begin with is computed once.

The tree's tokens go through the model as a single row with no padding. Only attention needs to know
the shape: each prompt's own tokens attend along its path from the root. That is plugged in through
transformers' attention registry, so the model's code is used as it is.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "evenhand_prefix_tree"
_TOKENS_IN_CACHE = 512
"""Larger pieces of a feed-forward layer fall out of a CPU's cache, and their pages fault anew."""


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
        self.paths: list[list[int]] = [[] for _ in prompts]
        self.branches: list[_Branch] = []
        previous: Sequence[int] = ()
        path: list[int] = []
        for index in sorted(range(len(prompts)), key=lambda each: list(prompts[each])):
            prompt, start = prompts[index], len(self.tokens)
            shared = _shared_length(previous, prompt)
            self.tokens += prompt[shared:]
            self.positions += range(shared, len(prompt))
            path = [*path[:shared], *range(start, len(self.tokens))]
            self.ends[index], self.paths[index], previous = path[-1], path, prompt
            if shared < len(prompt):
                mask = like.new_full((len(prompt) - shared, len(prompt)), -torch.inf)
                own = slice(start, len(self.tokens))
                nodes = torch.tensor(path, device=like.device)
                self.branches.append(_Branch(own, nodes, mask.triu_(shared + 1)))


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


_running: ContextVar[PrefixTree | None] = ContextVar("running", default=None)


def adopt(model: Any, prompts: Sequence[Sequence[int]], expected: Tensor) -> bool:
    """Fit the model for trees, if a tree gives the logits that the plain forward pass gave.

    It doesn't for models that mix tokens outside attention, or that ignore the registry. Outside
    `last_logits`, a fitted model behaves as before.
    """
    if model.config._attn_implementation != "sdpa":
        return False
    model.config._attn_implementation = _NAME
    layers = list(getattr(model.base_model, "layers", ()))
    blocks = [layer.mlp for layer in layers if hasattr(getattr(layer, "mlp", None), "down_proj")]
    for block in blocks:
        is_last = block is getattr(layers[-1], "mlp", None)
        block.forward = partial(_feed_forward, block.forward, is_last)
    if _agrees(model, prompts, expected):
        return True
    model.config._attn_implementation = "sdpa"
    return False


def last_logits(model: Any, prompts: Sequence[Sequence[int]]) -> Tensor:
    """The logits after each prompt, from a model that has been adopted."""
    tree = PrefixTree(prompts, model.get_input_embeddings().weight)
    output = _run(
        model, tree, model.device, logits_to_keep=torch.tensor(tree.ends).to(model.device)
    )
    logits: Tensor = output.logits[0]
    return logits


def longest_prompt(config: Any) -> int:
    """A tree knows nothing of attention windows, so a prompt must fit in one."""
    windows = (getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
    return int(min(filter(None, windows), default=10**9))


def share_in_training(model: Any, tokenizer: Any) -> None:
    """Have the model run each padded batch as a tree, if that gives what the plain pass gives."""
    backbone = model.base_model
    if model.config._attn_implementation != "sdpa":
        return
    probe = torch.tensor(tokenizer("So it is, or so it is not")["input_ids"], device=model.device)
    tokens = torch.stack([probe, torch.cat([probe[:2], probe[2:].flip(0)])])
    as_tree = partial(_padded_as_tree, backbone, backbone.forward)
    with torch.no_grad():
        expected = backbone(tokens, use_cache=False).last_hidden_state
        model.config._attn_implementation = _NAME
        # Whatever an unknown architecture raises, the plain pass still works.
        with contextlib.suppress(Exception):
            found = as_tree(tokens, torch.ones_like(tokens)).last_hidden_state
            if torch.allclose(found, expected, atol=1e-3):
                backbone.forward = as_tree


def _padded_as_tree(
    backbone: Any,
    usual: Callable[..., Any],
    input_ids: Tensor,
    attention_mask: Tensor | None = None,
    **rest: Any,
) -> Any:
    if attention_mask is None or input_ids.shape[1] > longest_prompt(backbone.config):
        return usual(input_ids=input_ids, attention_mask=attention_mask, **rest)
    is_text = attention_mask.bool()
    prompts = [row[kept].tolist() for row, kept in zip(input_ids, is_text, strict=True)]
    tree = PrefixTree(prompts, backbone.get_input_embeddings().weight)
    output = _run(usual, tree, input_ids.device)
    states = output.last_hidden_state[0]
    output.last_hidden_state = states.new_zeros(*input_ids.shape, states.shape[-1])
    output.last_hidden_state[is_text] = states[[node for path in tree.paths for node in path]]
    return output


def _run(forward: Callable[..., Any], tree: PrefixTree, device: torch.device, **extras: Any) -> Any:
    token = _running.set(tree)
    try:
        return forward(
            input_ids=torch.tensor([tree.tokens], device=device),
            position_ids=torch.tensor([tree.positions], device=device),
            use_cache=False,
            **extras,
        )
    finally:
        _running.reset(token)


def _agrees(model: Any, prompts: Sequence[Sequence[int]], expected: Tensor) -> bool:
    try:
        found = last_logits(model, prompts).float().log_softmax(-1)
    except Exception:  # Whatever an unknown architecture raises, the plain pass still works.
        return False
    allowed = 1e-3 if model.dtype == torch.float32 else 0.25
    wanted = expected.float().log_softmax(-1)
    return found.shape == wanted.shape and torch.allclose(found, wanted, atol=allowed, rtol=0)


def _attend(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, *mask: Any, **extras: Any
) -> Any:
    if (tree := _running.get()) is None:
        return AttentionInterface()["sdpa"](module, query, key, value, *mask, **extras)
    if any(extras.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("attention with more than a causal mask")
    output = query.new_empty(1, query.shape[2], query.shape[1], value.shape[3])
    for branch in tree.branches:
        output[:, branch.own] = scaled_dot_product_attention(
            query[:, :, branch.own],
            key.index_select(2, branch.path),
            value.index_select(2, branch.path),
            attn_mask=branch.mask,
            scale=extras.get("scaling"),
            enable_gqa=True,
        ).transpose(1, 2)
    return output, None


def _mask(*args: Any, **kwargs: Any) -> Any:
    return None if _running.get() else AttentionMaskInterface()["sdpa"](*args, **kwargs)


def _feed_forward(usual: Callable[[Tensor], Tensor], is_last: bool, hidden: Tensor) -> Tensor:
    if (tree := _running.get()) is None:
        return usual(hidden)
    if is_last:  # No other token's output is read.
        output = torch.zeros_like(hidden)
        output[:, tree.ends] = usual(hidden[:, tree.ends])
        return output
    pieces = math.ceil(hidden.shape[1] / _TOKENS_IN_CACHE) if hidden.is_cpu else 1
    return torch.cat([usual(piece) for piece in hidden.tensor_split(pieces, dim=1)], dim=1)


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, _mask)
