"""How a model is tuned."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["dpo", "filtered", "augmented"]


@dataclass(frozen=True)
class Training:
    method: Method = "dpo"
    rate: float = 2e-4
    beta: float = 1.0
    epochs: float = 1.0
    rank: int = 8
    batch_size: int = 8
    seed: int = 0
    is_half: bool = False
