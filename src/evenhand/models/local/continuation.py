"""Writing on from a prefix tree, one token a step. A text that ends leaves the batch.

Keys and values go into space that is set aside once, where transformers' cache copies all of them
at every step. Those of the words that many prompts begin with are held, and read, once.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from evenhand.models.local.prefix_tree import PrefixTree, attending, last_logits

_MOST_STARTS = 12
"""Every text is multiplied with all that is common, its own or not, so that must stay small."""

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
        uses = Counter(node for path in tree.paths for node in path)
        common = [n for n, count in uses.items() if count >= max(len(tree.paths) / _MOST_STARTS, 2)]
        self._common = torch.tensor(common, dtype=torch.long, device=device)
        paths = (torch.tensor(path, device=device) for path in tree.paths)
        self._is_others = torch.stack([~torch.isin(self._common, path) for path in paths])
        own = [path[sum(map(set(common).__contains__, path)) :] for path in tree.paths]
        self._length = max(map(len, own))
        padded = [[-1] * self._length + path for path in own]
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
        self._layers[module] = _Layer(both[:, :, self._common], own)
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
        on_common.masked_fill_(self._is_others[:texts, None, None], -torch.inf)
        weights = torch.cat([on_common, on_own], -1).softmax(-1)
        of_common, of_own = weights.split([len(self._common), self._length], -1)
        output: Tensor = of_own @ values + torch.einsum(
            "thqn,hnd->thqd", of_common, layer.common[1]
        )
        return output.reshape(texts, 1, -1, size)

    def grow(self) -> None:
        self._length += 1

    def move(self, source: int, target: int) -> None:
        for mask in (self._is_padding, self._is_others):
            mask[target] = mask[source]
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
