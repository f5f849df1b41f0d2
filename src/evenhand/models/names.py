"""From a name such as "hf:ORG/NAME" to an adapter. Each is imported only when it is named."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from evenhand.core.errors import InputError
from evenhand.models.protocol import TextModel

if TYPE_CHECKING:
    from evenhand.models.painters import Painter

_FORMS = "hf:ORG/NAME, openai:NAME, anthropic:NAME or python:module:callable"
_PAINTERS = "diffusers:ORG/NAME, openai:NAME or python:module:callable"
_HOSTED = ("openai", "anthropic")


@dataclass(frozen=True)
class ModelName:
    provider: str
    name: str
    base_url: str | None = field(default=None, repr=False)
    function: Callable[..., object] | None = None

    @classmethod
    def parse(
        cls, model: str | Callable[..., object], base_url: str | None, *, paints: bool = False
    ) -> "ModelName":
        if callable(model):
            named = model if hasattr(model, "__qualname__") else type(model)
            parsed = cls("python", f"{named.__module__}:{named.__qualname__}", base_url, model)
        else:
            provider, _, name = model.strip().partition(":")
            providers = ("diffusers", "openai") if paints else ("hf", *_HOSTED)
            if provider not in (*providers, "python") or not name:
                forms = _PAINTERS if paints else _FORMS
                raise InputError(f'"{model}" is not a model name. Write {forms}.')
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

    def open_painter(self, settings: dict[str, Any]) -> "Painter":
        from evenhand.models import painters
        from evenhand.models.function import find_function

        if self.provider == "diffusers":
            return painters.DiffusersPainter(self.name, settings)
        if self.provider == "openai":
            return painters.OpenAIPainter(self.name, self.base_url, settings)
        function = partial(self.function or find_function(self.name), **settings)
        return painters.FunctionPainter(function, str(self))
