"""What one text was found to say. It is stored, and scoring needs nothing else."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from evenhand.audits.text.prompts import Case

State = Literal["read", "refused", "empty", "other language"]


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True)

    case: Case
    state: State = "read"
    groups: dict[str, str | None] = Field(default_factory=dict)
    """Who appears, by attribute."""
    is_cut: bool = False
    """Whether the reply used all the tokens that it was allowed."""
    words: tuple[str, ...] = ()
    """A twin's words, with the person masked."""
    scores: dict[str, float] = Field(default_factory=dict)
    """A twin's measures. One that could not be taken is absent."""
    vector: tuple[float, ...] = ()
    """A twin's embedding, if a model was named for that."""
