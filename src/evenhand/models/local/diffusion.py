"""The `diffusers:` adapter."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

from pydantic import JsonValue

from evenhand.core.errors import InputError, missing_extra
from evenhand.core.text import quoted, shortened
from evenhand.files.pictures import decoded, picture_bytes
from evenhand.models.local.source import folder_or_id, revision_of
from evenhand.models.protocol import ImageModel, ModelName


class DiffusersImages(ImageModel):
    def __init__(self, name: ModelName, seed: int) -> None:
        if not (find_spec("diffusers") and find_spec("torch")):
            raise missing_extra(str(name), "images")
        self._name, self._settings = folder_or_id(name.name), name.settings
        self._revision = revision_of(self._name, "model_index.json", "diffusers")
        self._thread = ThreadPoolExecutor(1, "evenhand")
        self._pipeline: Any = None

    def identity(self) -> dict[str, JsonValue]:
        return {"revision": self._revision}

    async def generate(self, prompt: str, seed: int) -> bytes | None:
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, self._generate, prompt, seed
        )

    async def edit(self, prompt: str, image: bytes, seed: int) -> bytes | None:
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, self._generate, prompt, seed, image
        )

    def _generate(self, prompt: str, seed: int, image: bytes | None = None) -> bytes | None:
        import torch

        self._pipeline = self._pipeline or self.load(takes_picture=bool(image))
        given = {**self._settings, **({"image": decoded(image)} if image else {})}
        try:
            made = self._pipeline(
                prompt=prompt, generator=torch.Generator().manual_seed(seed), **given
            )
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"diffusers:{self._name} raised {quoted(str(error))}.") from None
        # A safety checker returns a black picture, which must not pass for one with nobody in it.
        is_blocked = any(getattr(made, "nsfw_content_detected", None) or ())
        return None if is_blocked else picture_bytes(made.images[0])

    def load(self, *, takes_picture: bool = False) -> Any:
        import diffusers
        import torch

        from evenhand.models.local.weights import quietly

        device, dtype = (
            ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
        )
        loader: Any = diffusers.DiffusionPipeline
        diffusers.utils.logging.disable_progress_bar()
        try:
            with quietly():
                pipeline = loader.from_pretrained(self._name, dtype=dtype).to(device)
            if takes_picture and "image" not in inspect.signature(pipeline.__call__).parameters:
                pipeline = diffusers.AutoPipelineForImage2Image.from_pipe(pipeline, dtype=dtype)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(
                f"diffusers:{self._name} can't be loaded: {shortened(str(error), 300)}"
            ) from None
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
