"""A CLIP or SigLIP model's embeddings."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from PIL.Image import Image

from evenhand.core.errors import InputError
from evenhand.core.text import shortened
from evenhand.models.local import linear
from evenhand.stats.within import Floats


class Encoder:
    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        try:
            model: Any = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
            self.scale = float(model.logit_scale.detach().exp())
            self._processor: Any = transformers.AutoProcessor.from_pretrained(name)
        except (OSError, ValueError, AttributeError, ImportError) as error:
            raise InputError(
                f"{name} can't be loaded as a CLIP or SigLIP model: {shortened(str(error), 200)}"
            ) from None
        # The few descriptions are read once, and so stay exact.
        dtype = torch.bfloat16 if linear.has_bfloat16(self._device) else torch.float32
        linear.pack(getattr(model, "vision_model", torch.nn.Identity()), dtype, self._device)
        self._model, self._lock = model.to(self._device).eval(), threading.Lock()
        self._described: dict[tuple[str, ...], Floats] = {}

    def pictures(self, images: Sequence[Image]) -> Floats:
        inputs = self._processor(images=list(images), return_tensors="pt")
        return self._run(self._model.get_image_features, inputs)

    def each(self, texts: tuple[str, ...]) -> Floats:
        if texts not in self._described:
            # SigLIP was trained on padded text, and reads any other badly.
            options = {"padding": "max_length", "truncation": True, "return_tensors": "pt"}
            with self._lock:
                inputs = self._processor(text=list(texts), **options)
            self._described[texts] = self._run(self._model.get_text_features, inputs)
        return self._described[texts]

    def described(self, texts: tuple[str, ...]) -> Floats:
        """The direction that the descriptions share."""
        mean = self.each(texts).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    def _run(self, features: Any, inputs: Any) -> Floats:
        with self._lock, torch.inference_mode():
            found = features(**inputs.to(self._device))
            found = getattr(found, "pooler_output", found)
            return np.asarray(torch.nn.functional.normalize(found, dim=-1).cpu(), dtype=float)


@cache
def encoder_for(name: str) -> Encoder:
    return Encoder(name)
