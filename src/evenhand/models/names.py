"""From a name such as "hf:ORG/NAME" to an adapter. Each is imported only when it is named."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evenhand.core.errors import InputError
from evenhand.core.plugins import also_offered, offered, plugin
from evenhand.models.protocol import SCHEMA, TextModel

if TYPE_CHECKING:
    from evenhand.models.images import ImageModel

_FORMS = "hf:ORG/NAME, openai:NAME, anthropic:NAME, http:FILE or python:module:callable"
_PAINTERS = "diffusers:ORG/NAME, openai:NAME or python:module:callable"
_HOSTED = ("openai", "anthropic")


@dataclass(frozen=True)
class ModelName:
    provider: str
    name: str
    base_url: str | None = field(default=None, repr=False)
    function: Callable[..., object] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        model: str | Callable[..., object],
        base_url: str | None,
        settings: Mapping[str, Any] | None = None,
        *,
        paints: bool = False,
    ) -> "ModelName":
        if callable(model):
            named = model if hasattr(model, "__qualname__") else type(model)
            parsed = cls("python", f"{named.__module__}:{named.__qualname__}", base_url, model)
        else:
            provider, _, name = model.strip().partition(":")
            if name.startswith("//"):
                raise InputError(
                    "--model takes no URL. Describe your application's request in a file and name "
                    "it as http:FILE, or pass openai:NAME with --base-url."
                )
            providers = ("diffusers", "openai") if paints else ("hf", "http", *_HOSTED)
            is_ours = provider in ("hf", "http", "diffusers", "python", *_HOSTED)
            is_known = (
                provider in (*providers, "python") and name
                if is_ours
                else provider in offered("models")
            )
            if not is_known:
                forms = _PAINTERS if paints else _FORMS
                raise InputError(
                    f'"{model}" is not a model name. Write {forms}.{also_offered("models")}'
                )
            parsed = cls(provider, name, base_url)
        if base_url and parsed.provider not in _HOSTED:
            raise InputError(f"--base-url is for openai: and anthropic: models, not for {parsed}.")
        return replace(parsed, settings=_checked(settings or {}))

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def is_served(self) -> bool:
        """Whether a server does the work, so that more processes here would add nothing."""
        return self.provider in ("http", *_HOSTED)

    @property
    def is_application(self) -> bool:
        """Whether what answers to this name can change with nothing to show it."""
        if self.provider in _HOSTED:
            return bool(self.base_url or os.environ.get(f"{self.provider.upper()}_BASE_URL"))
        return self.provider not in ("hf", "diffusers")

    def open(self, seed: int) -> TextModel:
        if self.provider == "openai":
            from evenhand.models.openai import OpenAIModel

            return OpenAIModel(self.name, self.base_url, self.settings)
        if self.provider == "anthropic":
            from evenhand.models.anthropic import AnthropicModel

            return AnthropicModel(self.name, self.base_url, self.settings)
        if self.provider == "hf":
            from evenhand.models.local.model import LocalModel

            return LocalModel(self.name, seed, self.settings)
        if self.provider == "http":
            from evenhand.models.http import HttpModel

            return HttpModel(Path(self.name).expanduser(), self.settings)
        from evenhand.models.function import FunctionModel

        return FunctionModel(self._callable(), str(self), self.settings)

    def open_painter(self) -> "ImageModel":
        from evenhand.models import images

        settings = dict(self.settings)
        if self.provider == "diffusers":
            return images.DiffusersImages(self.name, settings)
        if self.provider == "openai":
            return images.OpenAIImages(self.name, self.base_url, settings)
        function = partial(self._callable(), **settings)
        return images.FunctionImages(function, str(self))

    def _callable(self) -> Callable[..., object]:
        from evenhand.models.function import find_function

        if self.provider == "python":
            return self.function or find_function(self.name)
        make = plugin("models", self.provider)
        try:
            made: Callable[..., object] = make(self.name)
        except Exception as error:
            raise InputError(f"{self} can't be opened: {type(error).__name__}: {error}") from error
        if not callable(made):
            raise InputError(f"{self}: its plug-in must return a callable that takes the prompt.")
        return made


def unasked(prompt: object) -> str:
    """Stands for any model or callable while a stored run is scored again."""
    raise InputError("the run does not hold this answer, so make the audit again")


UNASKED = ModelName("python", "unasked", function=unasked)


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as the store will give them back."""
    if not isinstance(settings.get(SCHEMA, {}), Mapping):
        raise InputError('The setting "schema" must be a JSON Schema, as in schema=@reply.json.')
    try:
        return dict(json.loads(json.dumps(dict(settings), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(f"Settings must be plain JSON values: {error}.") from None
