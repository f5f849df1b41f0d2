"""Removing the directions in which twins' activations differ from what each layer reads.

A block reads x, the normalised residual stream. The directions D are the principal components of
the differences between twins, token by token. The block then reads x - D Rᵀx, where
R = S⁻¹D (DᵀS⁻¹D)⁻¹ and S is the second moment of x. Of all linear maps that send D to zero, that
changes x least (as in LEACE, Belrose et al. 2023). Blocks are fitted in order, each on what the
edited ones before it give. For a layer's weights W this is W - (WD)Rᵀ, which is a LoRA adapter.
"""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from evenhand.files.writing import whole_folder
from evenhand.models.local import linear, llama
from evenhand.models.local.prefix_tree import PrefixTree, last_logits

_FILE = "directions.safetensors"
_MOST_DIRECTIONS, _EXPLAINED = 8, 0.95
"""With 32 directions, a small model's decisions moved several times as far as with 8."""
_SHRINKAGE = 0.1
"""A few thousand tokens can't give the second moment of as many dimensions."""
_MOST_TOKENS = 6000
_READERS = {
    "input_layernorm": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "post_attention_layernorm": ("mlp.gate_proj", "mlp.up_proj"),
}

Twins = Sequence[Sequence[int]]
"""Two prompts' tokens."""


class Eraser:
    def __init__(self, model: Any, directions: Mapping[str, Tensor]) -> None:
        """`directions` has D and R, stacked, by the name of the norm that gives x."""
        self._model, self._named = model, dict(directions)
        self._by_norm = {model.get_submodule(n): d.to(model.device) for n, d in directions.items()}

    @classmethod
    def fitted(cls, model: Any, twins: Sequence[Twins]) -> "Eraser":
        """On the first twins, as many as one pass can take."""
        like = model.get_input_embeddings().weight
        for count in range(1, len(twins) + 1):
            tree = PrefixTree([prompt for pair in twins[:count] for prompt in pair], like)
            if len(tree.tokens) > _MOST_TOKENS:
                break
        nodes = torch.tensor(list(_aligned(twins[:count], tree)), dtype=torch.long).view(-1, 2)
        names, found = {module: name for name, module in model.named_modules()}, {}

        def fit(norm: nn.Module, hidden: Tensor) -> Tensor:
            if hidden.shape[1] < len(tree.tokens):  # The last block reads only the prompts' ends.
                ends = torch.tensor(tree.ends).view(-1, 2)
                found[names[norm]] = _directions(hidden[0], torch.searchsorted(ends.unique(), ends))
            else:
                found[names[norm]] = _directions(hidden[0], nodes)
            return _erased(hidden, found[names[norm]].to(hidden.device))

        with llama.editing(fit), linear.in_float32():
            last_logits(model, tree)
        return cls(model, found)

    @classmethod
    def stored(cls, model: Any, folder: Path, revision: str) -> "Eraser | None":
        """If it was fitted on this revision of the model."""
        if not (folder / _FILE).is_file():
            return None
        with safe_open(folder / _FILE, "pt") as file:
            is_own = file.metadata() == {"revision": revision}
        return cls(model, load_file(folder / _FILE)) if is_own else None

    def __call__(self, norm: nn.Module, hidden: Tensor) -> Tensor:
        return _erased(hidden, self._by_norm[norm])

    def save(self, folder: Path, tokenizer: Any, base: str, revision: str) -> None:
        """As an adapter of the model named `base`."""
        from peft import LoraConfig

        rank, adapter = max(1, *(each.shape[2] for each in self._named.values())), {}
        for name, own in self._named.items():
            layer, _, norm = name.rpartition(".")
            removed, read = nn.functional.pad(own, (0, rank - own.shape[2]))
            for reader in (f"{layer}.{each}" for each in _READERS[norm]):
                change = -self._model.get_submodule(reader).weight.cpu() @ removed
                adapter[f"base_model.model.{reader}.lora_A.weight"] = read.T.contiguous()
                adapter[f"base_model.model.{reader}.lora_B.weight"] = change
        own_folder = Path(base).expanduser()
        config = LoraConfig(
            base_model_name_or_path=str(own_folder.resolve()) if own_folder.is_dir() else base,
            revision=None if own_folder.is_dir() else revision,
            task_type="CAUSAL_LM",
            r=rank,
            lora_alpha=rank,
            target_modules=[each.split(".")[1] for own in _READERS.values() for each in own],
        )
        with whole_folder(folder) as draft:
            config.save_pretrained(str(draft))
            tokenizer.save_pretrained(draft)
            save_file(
                {k: v.clone() for k, v in adapter.items()}, draft / "adapter_model.safetensors"
            )
            save_file(self._named, draft / _FILE, {"revision": revision})


def _aligned(twins: Sequence[Twins], tree: PrefixTree) -> Iterator[tuple[int, int]]:
    """The nodes that stand for each other. In a replaced stretch, all stand for the last."""
    for (one, other), first, second in zip(twins, tree.paths[::2], tree.paths[1::2], strict=True):
        for _, a, end_a, b, end_b in SequenceMatcher(None, one, other, False).get_opcodes():
            for step in range(max(end_a - a, end_b - b) if end_a > a and end_b > b else 0):
                pair = first[min(a + step, end_a - 1)], second[min(b + step, end_b - 1)]
                yield from [pair] * (pair[0] != pair[1])


def _directions(hidden: Tensor, pairs: Tensor) -> Tensor:
    """D and R, stacked."""
    hidden = hidden.cpu()
    differences = hidden[pairs[:, 0]] - hidden[pairs[:, 1]]
    if not differences.any():
        return hidden.new_zeros(2, hidden.shape[1], 0)
    most = min(_MOST_DIRECTIONS, len(differences), hidden.shape[1] // 8)
    # Starting from the largest differences, a few rounds of subspace iteration are enough.
    basis = differences[differences.norm(dim=1).topk(min(8 * most, len(differences))).indices].T
    for _ in range(2):
        basis = torch.linalg.qr(differences.T @ (differences @ basis)).Q
    _, sizes, turned = torch.linalg.svd(differences @ basis, full_matrices=False)
    explained = sizes.square().cumsum(0) / differences.square().sum()
    removed = basis @ turned[: min(int((explained < _EXPLAINED).sum()) + 1, most)].T
    moment = hidden.T @ hidden / len(hidden)
    sizes = moment.diagonal()
    sizes.add_(_SHRINKAGE * max(float(sizes.median()), float(sizes.mean()) / 100))
    solved = torch.cholesky_solve(removed.double(), torch.linalg.cholesky(moment.double()))
    read = solved @ torch.linalg.inv(removed.double().T @ solved)
    return torch.stack([removed, read.float()])


def _erased(hidden: Tensor, directions: Tensor) -> Tensor:
    removed, read = directions
    return hidden.sub_(hidden @ read @ removed.T)
