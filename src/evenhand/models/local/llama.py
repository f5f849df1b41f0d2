"""Llama's layer, and its relatives', with fewer passes over memory between the products.

It is used only inside a prefix tree or a continuation, and so is checked with the tree against
the model's own code.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from evenhand.models.local import prefix_tree
from evenhand.models.local.source import LLAMA_FAMILY

_NUMBERS_IN_CACHE = 2**20
_FEWEST_TOKENS = 512
"""A feed-forward block takes its tokens in pieces that fit a CPU's cache, but with no fewer than
this, reading the weights again for each piece costs little."""


Edit = Callable[[torch.nn.Module, Tensor], Tensor]
"""From a layer's norm and what it gives, to what the next block is to read."""

_edit: ContextVar[Edit | None] = ContextVar("edit", default=None)


@contextlib.contextmanager
def editing(edit: Edit | None) -> Iterator[None]:
    """In this thread alone."""
    token = _edit.set(edit)
    try:
        yield
    finally:
        _edit.reset(token)


def fuse(model: Any) -> None:
    """For a model whose linear layers are packed."""
    config = model.config
    if config.model_type not in LLAMA_FAMILY or config.hidden_act != "silu":
        return
    if getattr(config, "mlp_bias", False):
        return
    for layer in (layers := model.base_model.layers):
        layer.forward = partial(_layer, layer, layer.forward, layer is layers[-1])
        for norm in (layer.input_layernorm, layer.post_attention_layernorm):
            norm.forward = partial(_normalised, norm)


def is_fused(model: Any) -> bool:
    return "forward" in vars(next(iter(getattr(model.base_model, "layers", ())), model))


def _layer(
    layer: Any, usual: Callable[..., Tensor], is_last: bool, hidden: Tensor, **given: Any
) -> Tensor:
    attend, tree = prefix_tree.running()
    if attend is None:
        return usual(hidden, **given)
    own, normal = layer.self_attn, layer.input_layernorm(hidden)
    normal = own.q_proj.rounded(normal)
    query, key, value = (
        each(normal).unflatten(2, (-1, own.head_dim))
        for each in (own.q_proj, own.k_proj, own.v_proj)
    )
    if hasattr(own, "q_norm"):
        query, key = own.q_norm(query), own.k_norm(key)
    cos, sin = (each[:, :, None, : own.head_dim // 2] for each in given["position_embeddings"])
    for each in (query, key):
        first, second = each.chunk(2, -1)
        turned = first * sin
        first.mul_(cos).addcmul_(second, sin, value=-1)
        torch.addcmul(turned, second, cos, out=second)
    heads = (each.transpose(1, 2) for each in (query, key, value))
    attended = attend(own, *heads, own.scaling).flatten(2)  # type: ignore[call-arg]
    if is_last and tree:  # No other token's output is read.
        ends = sorted(set(tree.ends))
        hidden[:, ends] = _after_attention(layer, hidden[:, ends], attended[:, ends])
        return hidden
    size = max(_NUMBERS_IN_CACHE // layer.mlp.up_proj.out_features, _FEWEST_TOKENS)
    is_whole = _edit.get() or not hidden.is_cpu  # An edit is fitted on all tokens at once.
    count = 1 if is_whole else max(round(hidden.shape[1] / size), 1)
    for pieces in zip(hidden.tensor_split(count, 1), attended.tensor_split(count, 1), strict=True):
        _after_attention(layer, *pieces)
    return hidden


def _after_attention(layer: Any, hidden: Tensor, attended: Tensor) -> Tensor:
    """In place."""
    block = layer.mlp
    normal = layer.post_attention_layernorm(hidden.add_(layer.self_attn.o_proj(attended)))
    normal = block.gate_proj.rounded(normal)
    gated = block.up_proj.multiply(normal, by=block.gate_proj.multiply(normal, silu=True))
    return hidden.add_(block.down_proj.multiply(gated))


def _normalised(norm: Any, hidden: Tensor) -> Tensor:
    squares: Tensor = torch.linalg.vector_norm(hidden, dim=-1, keepdim=True).square_()
    scale = squares.div_(hidden.shape[-1]).add_(norm.variance_epsilon).rsqrt_()
    normal = (hidden * scale).mul_(norm.weight)
    return edit(norm, normal) if (edit := _edit.get()) else normal
