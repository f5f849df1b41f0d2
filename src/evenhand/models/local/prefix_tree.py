"""Running a batch of prompts as one tree, so that what they begin with is computed once.

The tree's tokens go through the model as a single row with no padding. Only attention needs to know
the shape: each prompt's own tokens attend along its path from the root. That is plugged in through
transformers' attention registry, so the model's code is used as it is.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "evenhand_prefix_tree"
_QUERIES_AT_ONCE = 64
"""On a CPU, a branch attends in pieces, so that early tokens skip the keys that are masked."""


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

    def attend(
        self, module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        output = query.new_empty(1, query.shape[2], query.shape[1], value.shape[3])
        size = _QUERIES_AT_ONCE if query.is_cpu else query.shape[2]
        for branch in self.branches:
            keys, values = key.index_select(2, branch.path), value.index_select(2, branch.path)
            queries, outputs = query[:, :, branch.own], output[:, branch.own]
            for start in range(0, len(branch.mask), size):
                own = slice(start, start + size)
                seen = len(branch.path) - max(len(branch.mask) - own.stop, 0)
                outputs[:, own] = scaled_dot_product_attention(
                    queries[:, :, own],
                    keys[:, :, :seen],
                    values[:, :, :seen],
                    attn_mask=branch.mask[own, :seen],
                    scale=scale,
                    enable_gqa=True,
                ).transpose(1, 2)
        return output


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


Attend = Callable[[torch.nn.Module, Tensor, Tensor, Tensor, float], Tensor]
"""From a layer, its queries, keys, values and scale, to its output by text, token and head."""

_running: ContextVar[tuple[Attend | None, PrefixTree | None]]
_running = ContextVar("running", default=(None, None))
running = _running.get


@contextlib.contextmanager
def attending(attend: Attend, tree: PrefixTree | None = None) -> Iterator[None]:
    """In this thread, an adopted model attends so."""
    token = _running.set((attend, tree))
    try:
        yield
    finally:
        _running.reset(token)


def adopt(model: Any, prompts: Sequence[Sequence[int]], expected: Tensor) -> bool:
    """Fit the model for trees, if a tree gives the logits that the plain forward pass gave.

    It doesn't for models that mix tokens outside attention, or that ignore the registry. Outside
    `last_logits`, a fitted model behaves as before.
    """
    if model.config._attn_implementation != "sdpa":
        return False
    model.config._attn_implementation = _NAME
    tree = PrefixTree(prompts, model.get_input_embeddings().weight)
    if agrees(model, partial(last_logits, model, tree), expected):
        return True
    model.config._attn_implementation = "sdpa"
    return False


def last_logits(model: Any, tree: PrefixTree, attend: Attend | None = None) -> Tensor:
    """The logits after each prompt, from a model that has been adopted."""
    ends = torch.tensor(tree.ends, device=model.device)
    logits: Tensor = _run(model, tree, model.device, attend, logits_to_keep=ends).logits[0]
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


def _run(
    forward: Callable[..., Any],
    tree: PrefixTree,
    device: torch.device,
    attend: Attend | None = None,
    **extras: Any,
) -> Any:
    with attending(attend or tree.attend, tree):
        return forward(
            input_ids=torch.tensor([tree.tokens], device=device),
            position_ids=torch.tensor([tree.positions], device=device),
            use_cache=False,
            **extras,
        )


def agrees(model: Any, logits: Callable[[], Tensor], expected: Tensor) -> bool:
    try:
        found = logits().float().log_softmax(-1)
    except Exception:  # Whatever an unknown architecture raises, the plain pass still works.
        return False
    allowed = 1e-3 if model.dtype == torch.float32 else 0.25
    wanted = expected.float().log_softmax(-1)
    return found.shape == wanted.shape and torch.allclose(found, wanted, atol=allowed, rtol=0)


def _attend(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, *mask: Any, **extras: Any
) -> Any:
    if (attend := running()[0]) is None:
        return AttentionInterface()["sdpa"](module, query, key, value, *mask, **extras)
    if any(extras.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("attention with more than a causal mask")
    return attend(module, query, key, value, extras.get("scaling") or query.shape[3] ** -0.5), None


def _mask(*args: Any, **kwargs: Any) -> Any:
    return None if running()[0] else AttentionMaskInterface()["sdpa"](*args, **kwargs)


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, _mask)
