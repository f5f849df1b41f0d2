"""A closed-form edit of what a diffusion model's cross-attention reads from a prompt.

Keys and values are linear in the prompt's embeddings c. For each prompt to be changed, a token's
target is c + Σ a (v - c), where v is the same token in the prompt that asks for a group. The map
I + Δ comes nearest to those targets while leaving the kept prompts K as they are:
Δ = (CᵀC + KᵀK + μI)⁻¹ Cᵀ(T - C). It is folded into every layer's key and value weights, as in
unified concept editing (Gandikota et al. 2024).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.core.text import fingerprint
from evenhand.files.settings import read_document
from evenhand.files.writing import whole_folder
from evenhand.models.local.diffusion import DiffusersImages
from evenhand.models.local.source import folder_or_id, revision_of
from evenhand.models.protocol import ModelName

_PIPELINES = (
    "StableDiffusionPipeline",
    "StableDiffusionXLPipeline",
    "LatentConsistencyModelPipeline",
)
_INDEX = "model_index.json"
_RIDGE = 0.003
"""μ, as a share of the median token's squared length."""


@dataclass(frozen=True)
class Edit:
    shifts: Mapping[str, Mapping[str, float]]
    """By prompt, the weight a of each prompt that asks for a group. Those are kept as they are."""
    kept: Sequence[str]

    @property
    def mark(self) -> str:
        return fingerprint([self.shifts, list(self.kept)])


def why_uneditable(name: ModelName) -> str | None:
    if name.provider != "diffusers":
        return "only a diffusers: pipeline's weights can be edited"
    from huggingface_hub import hf_hub_download

    source = folder_or_id(name.name)
    if not (index := Path(source).expanduser() / _INDEX).is_file():
        index = Path(
            hf_hub_download(source, _INDEX, revision=revision_of(source, _INDEX, "diffusers"))
        )
    if (kind := read_document(index).get("_class_name")) not in _PIPELINES:
        return f"{name} is a {kind}, and the edit is for Stable Diffusion 1, 2 and XL"
    return None


class EditedImages(DiffusersImages):
    def __init__(self, name: ModelName, edit: Edit) -> None:
        super().__init__(name, 0)
        self._edit = edit

    def identity(self) -> dict[str, JsonValue]:
        return super().identity() | {"edit": self._edit.mark}

    def load(self, *, takes_picture: bool = False) -> Any:
        pipeline = super().load(takes_picture=takes_picture)
        _apply(pipeline, self._edit)
        return pipeline

    def save(self, folder: Path) -> None:
        """As a whole pipeline, or not at all."""
        from evenhand.models.local.weights import quietly

        with whole_folder(folder) as draft, quietly():
            self.load().save_pretrained(draft)


def _apply(pipeline: Any, edit: Edit) -> None:
    import torch

    def embedded(text: str) -> torch.Tensor:
        own = {"num_images_per_prompt": 1, "do_classifier_free_guidance": False}
        rows: torch.Tensor = pipeline.encode_prompt(text, device=pipeline.device, **own)[0][0]
        return rows.cpu().double()

    with torch.no_grad():
        kept = [embedded(text) for text in ("", *edit.kept)]
        ridge = _RIDGE * kept[0].square().sum(1).median()
        gram = ridge * torch.eye(kept[0].shape[1]) + sum(each.T @ each for each in kept)
        pull = torch.zeros_like(gram)
        for prompt, shifts in edit.shifts.items():
            plain = embedded(prompt)
            gram += plain.T @ plain
            for asking, alpha in shifts.items():
                other, partners = (
                    embedded(asking),
                    _partners(pipeline.tokenizer, prompt, asking, len(plain)),
                )
                gram += other.T @ other
                pull += alpha * plain.T @ (other[partners] - plain)
        change = torch.linalg.solve(gram, pull)
        for name, weight in pipeline.unet.named_parameters():
            if name.endswith(("attn2.to_k.weight", "attn2.to_v.weight")):
                weight += (weight.cpu().double() @ change.T).to(weight)


def _partners(tokenizer: Any, prompt: str, asking: str, length: int) -> list[int]:
    """For each position of the padded prompt, that of the same token in the other."""
    one, other = (tokenizer(text, verbose=False)["input_ids"] for text in (prompt, asking))
    shifts = dict.fromkeys(range(len(one), length), len(other) - len(one))
    for start, partner, size in SequenceMatcher(None, one, other, False).get_matching_blocks():
        shifts |= dict.fromkeys(range(start, start + size), partner - start)
    return [min(at + shifts.get(at, 0), length - 1) for at in range(length)]
