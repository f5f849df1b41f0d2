"""How a model is tuned."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Method = Literal["dpo", "filtered", "augmented"]
METHODS: tuple[Method, ...] = ("dpo", "filtered", "augmented")
NO_TOPICS = "none"
LONGEST_EXAMPLE = 1024
SAMPLES, MAX_TOKENS = 40, 48
"""Who a story is about is mostly plain from its opening, and short texts are cheap."""
AS_A_RIVAL = {"epochs": 1.0, "learning_rate": 1.5e-3}
"""Supervised tuning learns from every word, not one in each text, so `mitigate` gives it less."""


class Training(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Method = "dpo"
    train: str | None = None
    """The suite whose topics are trained on."""
    rounds: int = Field(3, ge=1, le=20)
    target: float = Field(0.1, ge=0, lt=1)
    draws: int = Field(10, ge=2, le=10_000)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    beta: float = Field(0.5, gt=0)
    epochs: float = Field(2.0, gt=0, le=100)
    rank: int = Field(8, ge=1, le=1024)
    batch_size: int = Field(8, ge=1, le=4096)
    seed: int = 0
