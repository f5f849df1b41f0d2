"""The request settings that a local model takes."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from evenhand.files.settings import validate
from evenhand.models.protocol import SCHEMA


class Sampling(BaseModel):
    """By default, the model's own distribution with no truncation."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    temperature: float = Field(1.0, ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    top_k: int = Field(0, ge=0)
    repetition_penalty: float = Field(1.0, gt=0)
    max_tokens: int | None = Field(None, ge=1)
    dtype: Literal["float32", "bfloat16"] | None = None
    shape: dict[str, Any] | None = Field(None, alias=SCHEMA)

    @property
    def is_plain(self) -> bool:
        """Whether the first token's log-probabilities say how the model would answer."""
        return self.model_fields_set <= {"max_tokens", "dtype"}


def sampling_of(settings: Mapping[str, Any], model: str) -> Sampling:
    return validate(dict(settings), Sampling, f"The settings of {model}")
