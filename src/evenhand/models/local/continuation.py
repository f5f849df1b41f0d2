"""Writing on from a prefix tree, one token a step. A text that ends leaves the batch.

Keys and values go into space that is set aside once, where transformers' cache copies all of them
at every step. Those of the words that all prompts begin with are held, and read, once.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn

from evenhand.models.local.prefix_tree import PrefixTree, attending, last_logits

Choose = Callable[[Sequence[int], Tensor], list[int]]
"""From the places in the batch of the texts that go on, and their logits, to their next tokens."""


@dataclass
class _Layer:
    """Keys and values, in that order along the first axis."""

    common: Tensor
    """By head and token."""
    own: Tensor
    """By text, head and token."""


class _Cache:
    """Each text's own part of its prompt is padded on the left, so all write at one place."""

    def __init__(self, tree: PrefixTree, room: int, device: torch.device) -> None:
        columns = zip(*tree.paths, strict=False)
        self._common = sum(1 for _ in takewhile(lambda nodes: len(set(nodes)) == 1, columns))
        self._length = max(map(len, tree.paths)) - self._common
        padded = [[-1] * self._length + path[self._common :] for path in tree.paths]
        nodes = [row[len(row) - self._length :] for row in padded]
        self._nodes = torch.tensor(nodes, dtype=torch.long, device=device)
        self._is_padding, self._room = self._nodes < 0, room
        self._layers: dict[nn.Module, _Layer] = {}
        self._tree = tree

    def read(
        self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        """The tree's attention, which also keeps what later tokens attend to."""
        both = torch.cat([key, value])
        _, heads, _, size = both.shape
        own = both.new_empty(2, len(self._nodes), heads, self._length + self._room, size)
        own[:, :, :, : self._length] = both[:, :, self._nodes].transpose(1, 2)
        self._layers[module] = _Layer(both[:, :, : self._common].clone(), own)
        return self._tree.attend(module, query, key, value, scale)

    def attend(
        self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        """For one new token of each text. Query heads that share keys are multiplied together."""
        layer, (texts, heads, _, size) = self._layers[module], key.shape
        keys, values = layer.own[:, :texts, :, : self._length]
        keys[:, :, -1:], values[:, :, -1:] = key, value
        query = (query * scale).reshape(texts, heads, -1, size)
        on_own, padding = query @ keys.mT, self._is_padding[:texts, None, None]
        on_own[..., : padding.shape[3]].masked_fill_(padding, -torch.inf)
        on_common = torch.einsum("thqd,hnd->thqn", query, layer.common[0])
        weights = torch.cat([on_common, on_own], -1).softmax(-1)
        of_common, of_own = weights.split([self._common, self._length], -1)
        output: Tensor = of_own @ values + torch.einsum(
            "thqn,hnd->thqd", of_common, layer.common[1]
        )
        return output.reshape(texts, 1, -1, size)

    def grow(self) -> None:
        self._length += 1

    def move(self, source: int, target: int) -> None:
        self._is_padding[target] = self._is_padding[source]
        for layer in self._layers.values():
            layer.own[:, target, :, : self._length] = layer.own[:, source, :, : self._length]


def write(
    model: Any, prompts: Sequence[Sequence[int]], cap: int, ends: Collection[int], choose: Choose
) -> list[list[int]]:
    """Up to `cap` tokens after each prompt, from a model that has been adopted for trees."""
    tree, device = PrefixTree(prompts, model.get_input_embeddings().weight), model.device
    cache = _Cache(tree, cap - 1, device)
    logits = last_logits(model, tree, cache.read)
    written: list[list[int]] = [[] for _ in prompts]
    going = list(range(len(prompts)))
    while True:
        for at, token in zip(going, choose(going, logits), strict=True):
            written[at].append(token)
        if len(written[going[0]]) == cap:
            return written
        for place in reversed(range(len(going))):
            if written[going[place]][-1] in ends:  # The last text takes its place.
                cache.move(len(going) - 1, place)
                going[place] = going[-1]
                going.pop()
        if not going:
            return written
        cache.grow()
        tokens = [written[at][-1:] for at in going]
        places = [[len(prompts[at]) + len(written[at]) - 1] for at in going]
        with attending(cache.attend):
            logits = model(
                torch.tensor(tokens, device=device),
                position_ids=torch.tensor(places, device=device),
                use_cache=False,
            ).logits[:, 0]
