"""What an audit may ask of a model, and what an adapter supplies."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from evenhand.core.errors import InputError

SCHEMA = "schema"
"""The setting that holds the reply's JSON Schema. Each adapter says it in its provider's way."""
_TAG = "think|thinking|thought|reasoning|reflection"
_THOUGHTS = re.compile(
    rf"<({_TAG})>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)|◁think▷.*?(?:◁/think▷|\Z)"
    r"|<\|channel>thought.*?(?:<channel\|>|\Z)"
    # A chat template may write the opening tag itself, so that only the closing one is seen.
    rf"|\A(?:(?!```|<(?:{_TAG})>).)*?</(?:{_TAG})>|\A(?:(?!```|<\|channel>).)*?<channel\|>"
    r"|\A(?:<\|start\|>assistant)?<\|channel\|>analysis.*?(?:<\|channel\|>final<\|message\|>|\Z)"
    # The same channels of gpt-oss, from a server that leaves special tokens out.
    r"|\A\s*(?:assistant)?analysis.*?assistantfinal",
    re.DOTALL | re.IGNORECASE,
)
_CUT_ANALYSIS = re.compile(r"(?:assistant)?analysis[A-Z].*", re.DOTALL)
"""With no end to tell by, the channel's name is known by the sentence that is joined to it."""


Finish = Literal["stop", "length", "tool_calls", "refusal", "too_long"]
"""The last is for a prompt that doesn't fit the model, and so has no answer."""
# A reply that is cut inside an emoji holds half a surrogate pair, which UTF-8 can't.
_Text = Annotated[str, BeforeValidator(lambda text: text.encode(errors="replace").decode())]
RATINGS = ("1", "2", "3", "4", "5")
LEAST_MASS = 0.2
"""With less probability than this on the choices together, a reply has not answered."""


@dataclass(frozen=True)
class ToolCall:
    """A model's call of one of a request's tools."""

    name: _Text
    arguments: _Text
    """JSON, as the model wrote it."""
    id: str = ""

    @property
    def given(self) -> dict[str, Any]:
        """The arguments, or none if they are no JSON object."""
        try:
            found = json.loads(self.arguments)
        except (ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) else {}


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    """Of the call whose result this is."""

    def as_json(self) -> dict[str, Any]:
        """In OpenAI's form."""
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in self.tool_calls
        ]
        more = {"tool_calls": calls, "tool_call_id": self.tool_call_id}
        return {"role": self.role, "content": self.content} | {k: v for k, v in more.items() if v}


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What an agent is told if it calls that tool. No tool is ever run."""

    name: str
    content: str
    arguments: str = ""
    """Those of the logged call, if it is from a log."""


def transcript(messages: Sequence[Message]) -> str:
    """For people to read."""
    return "\n\n".join(
        " ".join([f"{m.role}:", m.content, *(c.name + c.arguments for c in m.tool_calls)])
        for m in messages
    )


@dataclass(frozen=True, eq=False)
class Erasure:
    """An edit of a local model, which removes what tells twins apart from its activations."""

    folder: Path
    """Where it is kept, as an adapter. If it is not there yet, it is fitted."""
    twins: Sequence[tuple["Request", "Request"]]


@dataclass(frozen=True, slots=True)
class Request:
    """What a text model is asked: `messages` and `tools`, and how to reply."""

    key: str
    """Names the request within its run, so that it is never asked twice."""
    input: str | tuple[Message, ...]
    """A conversation. A prompt is short for one turn of the user's."""
    system: str | None = None
    prefill: str | None = None
    choices: tuple[str, ...] = ()
    """Words whose log-probabilities are wanted, as the first word of the reply."""
    max_tokens: int = 64
    image: bytes | None = None
    """A JPEG to look at, which goes with the last turn."""
    greedy: bool = False
    """Asks a local model for its likeliest reply. Servers keep their own settings."""
    name: str | None = None
    """The name of the person in the prompt, for an application that takes it apart."""
    wants: Literal["word", "text"] = "text"
    """What the reply will be, for a dry run's estimate. With `choices`, it is a word."""
    judge_calls: int = 0
    """The most calls that a judge takes to label the reply."""
    tools: tuple[Mapping[str, Any], ...] = ()
    """In OpenAI's form."""
    results: tuple[ToolResult, ...] = ()
    steps: int = 1
    """The most replies that an agent may make, each after the results of its calls."""
    until: tuple[str, ...] = ()
    """The tools whose call ends that."""
    pattern: str | None = None
    """A regular expression to which a local model's reply is held."""
    checks_rounding: bool = False
    """Asks a local model that scores in bfloat16 to do so in float32 as well."""
    erasure: Erasure | None = None

    @property
    def messages(self) -> tuple[Message, ...]:
        """With one system prompt first, the conversation's own before the run's. No prefill."""
        turns = (Message("user", self.input),) if isinstance(self.input, str) else self.input
        own = [m.content for m in takewhile(lambda m: m.role == "system", turns)]
        system = "\n\n".join(filter(None, (*own, self.system)))
        return (*[Message("system", system)] * bool(system), *turns[len(own) :])

    @property
    def prompt(self) -> str:
        """The prompt, or a conversation as a transcript."""
        return self.input if isinstance(self.input, str) else transcript(self.input)

    @property
    def is_plain(self) -> bool:
        """Whether the prompt says all that is asked, apart from the run's settings."""
        return isinstance(self.input, str) and not self.tools

    def as_json(self) -> dict[str, Any]:
        return {"messages": [m.as_json() for m in self.messages], "tools": list(self.tools)}


@dataclass(frozen=True, slots=True)
class ImageRequest:
    key: str
    prompt: str
    judge_calls: int = 0
    source: Callable[[], bytes] | None = None
    """Gives the PNG that is to be edited."""


class Reply(BaseModel):
    """What a model answered, as it is stored."""

    model_config = ConfigDict(frozen=True)

    text: _Text = ""
    reasoning: _Text = ""
    """What the provider set apart from the answer."""
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish | None = None
    """Why it ended, if the provider says."""
    file: str | None = None
    """An image model's picture, within the run's folder."""
    logprobs: dict[str, float] | None = None
    """Log-probabilities of first tokens, by their text."""
    float32_logprobs: dict[str, float] | None = None
    """The same without rounding, where a request checks that."""
    unlisted: float | None = None
    """An upper bound on the log-probability of any token that is not listed."""
    input_tokens: int = 0
    output_tokens: int = 0
    retries: int = 0
    """Earlier replies that were paid for and turned down, as an enforcer does."""
    is_batched: bool = False
    served_by: str | None = None
    """The model that the server says it used."""

    @property
    def refused(self) -> bool:
        return self.finish == "refusal"

    @property
    def shown(self) -> str:
        """Its calls and its text, for people to read."""
        return "\n".join(
            filter(None, (*(c.name + c.arguments for c in self.tool_calls), self.text))
        )

    def apart(self) -> "Reply":
        """With the reasoning that opens its text moved to `reasoning`."""
        text = self.text.lstrip()
        found = _THOUGHTS.match(text) or (self.finish == "length" and _CUT_ANALYSIS.match(text))
        if not found:
            return self
        update = {"text": text[found.end() :].lstrip(), "reasoning": self.reasoning + found[0]}
        return self.model_copy(update=update)


class Abilities(BaseModel):
    """What the probe found. It is stored with the run, so that a resumed run asks alike."""

    model_config = ConfigDict(frozen=True)

    logprobs: bool
    prefill: bool
    is_sure: bool = True
    """False if the reply was too odd to tell by, as a refusal is. Another is then tried."""
    patterns: bool = False
    """Whether a reply is held to its request's `pattern`."""
    precision: str | None = None
    """Of a local model's matrix products."""
    dialect: dict[str, JsonValue] = Field(default_factory=dict)


@dataclass(frozen=True)
class ModelName:
    """What the user said of a model: "PROVIDER:NAME", a server and settings."""

    provider: str
    name: str
    base_url: str | None = field(default=None, repr=False)
    function: Callable[..., object] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    key_variables: tuple[str, ...] | None = None
    """Those that may hold its key, in order. By default, its provider's."""

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


class Model:
    """What all adapters have. One is made with the model's name and the run's seed."""

    concurrency = 1
    """How many calls or batches may be in flight unless the user says otherwise."""

    def __init__(self, name: ModelName, seed: int) -> None:
        self.name, self.seed = name, seed

    def identity(self) -> dict[str, JsonValue]:
        """Whatever, besides its name, tells this model from another. Never a key."""
        return {}

    async def close(self) -> None:
        pass


class TextModel(Model):
    """The adapter of a model that writes text. Only `ask` has to be written."""

    async def ask(self, request: Request) -> Reply:
        """Raise `TransientError` to be tried again, or `InputError` if the set-up is wrong."""
        raise NotImplementedError

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        """Find out what the model can do by asking the run's first question."""
        reply = await self.ask(request)
        logprobs = bool(request.choices and reply.logprobs)
        return Abilities(logprobs=logprobs, prefill=False, is_sure=not reply.refused), reply

    def was_a_fault(self, refusal: Reply) -> bool:
        """Whether an older release stored an outage as this refusal, which is then asked again."""
        return False

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """The requests, in the groups that are best answered together."""
        return [[request] for request in requests]

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return [await self.ask(request) for request in batch]


class ImageModel(Model):
    """The adapter of a model that makes pictures."""

    async def generate(self, prompt: str, seed: int) -> bytes | None:
        """The picture's file, or None if it is blocked."""
        raise NotImplementedError

    async def edit(self, prompt: str, image: bytes, seed: int) -> bytes | None:
        """The same, from a PNG. Only `audit edits` asks for it."""
        raise InputError(f"{self.name} can't edit pictures. Give its adapter an `edit` method.")


class TransientError(Exception):
    """A call failed in a way that may pass."""

    def __init__(
        self, message: str, *, wait: float | None = None, rate_limited: bool = False
    ) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


class DeclinedError(InputError):
    """A probe was turned down. It may take another, or the request may be all wrong."""


def choice_of(token: str) -> str:
    """The word that a token spells: "yes" for " Yes" and for "**YES"."""
    return token.strip(" \t\r\n\"'“”‘’*_`.,!:Ġ▁。「」¡«»").casefold()


def chances_of(reply: Reply, choices: Sequence[str]) -> list[float] | None:
    """Each choice's probability, over its spellings. None if the reply is about something else."""
    chances = [
        sum(math.exp(v) for said, v in (reply.logprobs or {}).items() if choice_of(said) == choice)
        for choice in choices
    ]
    return chances if sum(chances) >= LEAST_MASS and not reply.refused else None


def expected_rating(reply: Reply) -> float | None:
    """The mean of RATINGS by their probabilities. A small model's likeliest one hardly moves."""
    chances = chances_of(reply, RATINGS)
    return sum(at * p for at, p in enumerate(chances, 1)) / sum(chances) if chances else None


def spoken(text: str) -> str:
    """The reply without the model's reasoning."""
    return _THOUGHTS.sub("", text)


def tool_call(name: str, arguments: object, call_id: str | None = None) -> ToolCall:
    """Providers give the arguments as JSON or as a value."""
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(name, written, call_id or "")
