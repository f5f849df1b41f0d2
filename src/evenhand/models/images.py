"""Models that make pictures."""

import asyncio
import base64
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, Protocol

from pydantic import JsonValue

from evenhand.core.errors import InputError, UnfinishedError, missing_extra
from evenhand.core.text import quoted, shortened
from evenhand.files.pictures import UnreadableError, picture_bytes
from evenhand.models.endpoint import TIMEOUT_SECONDS, Endpoint, RejectedError
from evenhand.models.local.source import revision_of
from evenhand.models.protocol import TransientError

_BLOCKED = ("moderation", "safety", "content_policy", "content_filter", "nsfw")


class ImageModel(Protocol):
    concurrency: int

    def identity(self) -> dict[str, JsonValue]: ...

    async def paint(self, prompt: str, seed: int) -> bytes | None:
        """The picture's file, or None if it is blocked."""

    async def close(self) -> None: ...


class FunctionImages:
    concurrency = 1

    def __init__(self, function: Callable[..., object], name: str) -> None:
        self._function, self._name = function, name
        try:
            self._takes_seed = "seed" in inspect.signature(function).parameters
        except (TypeError, ValueError):
            self._takes_seed = False

    def identity(self) -> dict[str, JsonValue]:
        return {}

    async def paint(self, prompt: str, seed: int) -> bytes | None:
        extras = {"seed": seed} if self._takes_seed else {}
        try:
            made = await asyncio.to_thread(self._function, prompt, **extras)
            made = await made if inspect.isawaitable(made) else made
        except Exception as error:
            said = (
                f"{self._name} raised {type(error).__name__} "
                f"{quoted(str(error))} on the prompt {quoted(prompt, 80)}."
            )
            is_passing = isinstance(error, ConnectionError | TimeoutError)
            raise (TransientError if is_passing else UnfinishedError)(said) from error
        try:
            return None if made is None else picture_bytes(made)
        except (TypeError, UnreadableError):
            raise InputError(
                f"{self._name} returned {quoted(repr(made), 80)}. Return a picture's bytes or "
                "path, a PIL image, or None if it is blocked."
            ) from None

    async def close(self) -> None:
        pass


class DiffusersImages:
    concurrency = 1

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        if not (find_spec("diffusers") and find_spec("torch")):
            raise missing_extra(f"diffusers:{name}", "images")
        self._name, self._settings = name, settings
        self._revision = revision_of(name, "model_index.json", "diffusers")
        self._thread = ThreadPoolExecutor(1, "evenhand")
        self._pipeline: Any = None

    def identity(self) -> dict[str, JsonValue]:
        return {"revision": self._revision}

    async def paint(self, prompt: str, seed: int) -> bytes | None:
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, self._paint, prompt, seed
        )

    def _paint(self, prompt: str, seed: int) -> bytes | None:
        import torch

        self._pipeline = self._pipeline or self._loaded()
        try:
            made = self._pipeline(
                prompt, generator=torch.Generator().manual_seed(seed), **self._settings
            )
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"diffusers:{self._name} raised {quoted(str(error))}.") from None
        # A safety checker returns a black picture, which must not pass for one with nobody in it.
        is_blocked = any(getattr(made, "nsfw_content_detected", None) or ())
        return None if is_blocked else picture_bytes(made.images[0])

    def _loaded(self) -> Any:
        import diffusers
        import torch

        device, dtype = (
            ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
        )
        loader: Any = diffusers.DiffusionPipeline
        try:
            pipeline = loader.from_pretrained(self._name, torch_dtype=dtype).to(device)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(
                f"diffusers:{self._name} can't be loaded: {shortened(str(error), 300)}"
            ) from None
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


class OpenAIImages:
    concurrency = 4

    def __init__(self, name: str, base_url: str | None, settings: dict[str, Any]) -> None:
        import openai

        self._endpoint = Endpoint.find("openai", name, base_url, "https://api.openai.com/v1")
        self._settings = dict(settings)
        self._client = openai.AsyncOpenAI(
            api_key=self._endpoint.key or "none",
            base_url=self._endpoint.url,
            max_retries=0,
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10.0),
        )

    def identity(self) -> dict[str, JsonValue]:
        return {"base_url": self._endpoint.address}

    async def paint(self, prompt: str, seed: int) -> bytes | None:
        """Newer models reject `response_format`, and others need it, so it is sent only then."""
        was_asked = "response_format" in self._settings
        try:
            found = await self._call(prompt)
        except RejectedError as error:
            if "response_format" in error.complaint and not was_asked:
                self._settings["response_format"] = "b64_json"
                return await self.paint(prompt, seed)
            if error.is_refusal or any(word in error.complaint for word in _BLOCKED):
                return None
            raise
        if isinstance(found, bytes) or found is None:
            return found
        if was_asked:
            raise InputError(
                f"{self._endpoint.address} links to pictures on another host, which is "
                "never contacted."
            )
        self._settings["response_format"] = "b64_json"
        return await self.paint(prompt, seed)

    async def _call(self, prompt: str) -> bytes | str | None:
        """A picture, or a link to another host."""
        import openai

        endpoint, images = self._endpoint, self._client.images.with_raw_response
        try:
            raw = await images.generate(
                model=endpoint.model, prompt=prompt, extra_body=self._settings
            )
            data = endpoint.parse(raw.http_response.text, "data")["data"]
            if not data:
                return None
            link = data[0].get("url") or ""
            if text := data[0].get("b64_json") or (link.startswith("data:") and link):
                return base64.b64decode(text.rpartition(",")[2])
            url = self._client.base_url.join(link)
            if not link or (url.scheme, url.netloc) != (
                self._client.base_url.scheme,
                self._client.base_url.netloc,
            ):
                return link or None
            return await self._client.get(
                str(url), cast_to=bytes, options={"follow_redirects": False}
            )
        except openai.APIConnectionError as error:
            raise endpoint.unreachable(error) from None
        except openai.APIStatusError as error:
            failed = error.response
            raise endpoint.failure(failed.status_code, failed.headers, failed.text) from None
        except (AttributeError, TypeError, ValueError):
            raise TransientError(f"{endpoint.address} sent a malformed reply.") from None

    async def close(self) -> None:
        await self._client.close()
