"""From a name such as "hf:ORG/NAME" to an adapter. Each is imported only when it is named."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evenhand.core.errors import InputError
from evenhand.models.protocol import TextModel

_FORMS = "hf:ORG/NAME, openai:NAME, anthropic:NAME or python:module:callable"
_HOSTED = ("openai", "anthropic")


@dataclass(frozen=True)
class ModelName:
    provider: str
    name: str
    base_url: str | None = field(default=None, repr=False)
    function: Callable[..., object] | None = None

    @classmethod
    def parse(cls, model: str | Callable[..., object], base_url: str | None) -> "ModelName":
        if callable(model):
            named = model if hasattr(model, "__qualname__") else type(model)
            parsed = cls("python", f"{named.__module__}:{named.__qualname__}", base_url, model)
        else:
            provider, _, name = model.strip().partition(":")
            if provider not in ("hf", "python", *_HOSTED) or not name:
                raise InputError(f'"{model}" is not a model name. Write {_FORMS}.')
            parsed = cls(provider, name, base_url)
        if base_url and parsed.provider not in _HOSTED:
            raise InputError(f"--base-url is for openai: and anthropic: models, not for {parsed}.")
        return parsed

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    def open(self, seed: int) -> TextModel:
        if self.provider == "openai":
            from evenhand.models.openai import OpenAIModel

            return OpenAIModel(self.name, self.base_url)
        if self.provider == "anthropic":
            from evenhand.models.anthropic import AnthropicModel

            return AnthropicModel(self.name, self.base_url)
        if self.provider == "hf":
            from evenhand.models.local.model import LocalModel

            return LocalModel(self.name, seed)
        from evenhand.models.function import FunctionModel, find_function

        return FunctionModel(self.function or find_function(self.name), str(self))
