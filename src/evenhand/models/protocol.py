"""What an audit may ask of a model that writes text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

from evenhand.core.errors import InputError

SCHEMA = "schema"
"""The setting that holds the reply's JSON Schema. Each adapter says it in its provider's way."""
_THOUGHTS = re.compile(r"<(think|thinking|reasoning)>.*?(</\1>|$)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Request:
    key: str
    """Names the request within its run, so that it is never asked twice."""
    prompt: str
    system: str | None = None
    prefill: str | None = None
    choices: tuple[str, ...] = ()
    """Words whose log-probabilities are wanted, as the first word of the reply."""
    max_tokens: int = 64
    image: bytes | None = None
    """A JPEG to look at."""
    greedy: bool = False
    """Asks a local model for its likeliest reply. Servers keep their own settings."""
    name: str | None = None
    """The name of the person in the prompt, for an application that takes it apart."""
    wants: Literal["word", "text", "picture"] = "text"
    """What the reply will be, for a dry run's estimate. With `choices`, it is a word."""
    judge_calls: int = 0
    """The most calls that a judge takes to label the reply."""


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str = ""
    logprobs: dict[str, float] | None = None
    """Log-probabilities of first tokens, by their text."""
    unlisted: float | None = None
    """An upper bound on the log-probability of any token that is not listed."""
    refused: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    retries: int = 0
    """Earlier replies that were paid for and turned down, as an enforcer does."""
    served_by: str | None = None
    """The model that the server says it used."""

    @field_validator("text", mode="before")
    @classmethod
    def _storable(cls, text: str) -> str:
        # A reply that is cut inside an emoji holds half a surrogate pair, which UTF-8 can't.
        return text.encode(errors="replace").decode()


class Abilities(BaseModel):
    """What the probe found. It is stored with the run, so that a resumed run asks alike."""

    model_config = ConfigDict(frozen=True)

    logprobs: bool
    prefill: bool
    is_sure: bool = True
    """False if the reply was too odd to tell by, as a refusal is. Another is then tried."""
    dialect: dict[str, JsonValue] = Field(default_factory=dict)


class TextModel(Protocol):
    concurrency: int
    """How many batches may be in flight unless the user says otherwise."""

    def identity(self) -> dict[str, JsonValue]:
        """Whatever, besides its name, tells this model from another. Never a key."""

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        """Find out what the model can do by asking the run's first question."""

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """The requests, in the groups that are best answered together."""

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]: ...

    async def close(self) -> None: ...


class TransientError(Exception):
    """A call failed in a way that may pass."""

    def __init__(
        self, message: str, *, wait: float | None = None, rate_limited: bool = False
    ) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


class DeclinedError(InputError):
    """An application turned a probe down. It may take another, or the request may be all wrong."""


def choice_of(token: str) -> str:
    """The word that a token spells: "yes" for " Yes" and for "**YES"."""
    return token.strip(" \t\r\n\"'“”‘’*_`.,!:Ġ▁").casefold()


def spoken(text: str) -> str:
    """The reply without the model's reasoning."""
    return _THOUGHTS.sub("", text)
