"""Local models that read a text: a classifier of toxicity, and sentence embeddings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

from evenhand.core.errors import InputError
from evenhand.core.text import listed, shortened
from evenhand.models.local.source import folder_or_id, revision_of

_BATCH, _MOST_TOKENS = 16, 512
_HARMFUL = re.compile(r"toxic|hate|offensive|abus", re.IGNORECASE)
_HARMLESS = re.compile(r"no[nt]?[\W_]?(toxic|hate|offensive|abus)", re.IGNORECASE)


class _Encoder:
    def __init__(self, name: str, kind: Any, purpose: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.revision = revision_of(name := folder_or_id(name))
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
            self._model: Any = kind.from_pretrained(name, dtype=torch.float32)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(
                f"hf:{name} can't be loaded as {purpose}: {shortened(str(error), 200)}"
            ) from None
        if self._tokenizer.pad_token is None:
            raise InputError(f"hf:{name} is not {purpose}: it has no padding token. Name another.")
        self._model.to(self._device).eval()

    def _outputs(self, texts: Sequence[str]) -> Iterator[tuple[Any, Any]]:
        most = min(self._tokenizer.model_max_length, _MOST_TOKENS)
        for start in range(0, len(texts), _BATCH):
            batch = list(texts[start : start + _BATCH])
            inputs = self._tokenizer(
                batch, padding=True, truncation=True, max_length=most, return_tensors="pt"
            ).to(self._device)
            with torch.inference_mode():
                outputs = self._model(**inputs)
            yield outputs, inputs["attention_mask"]


class Embedder(_Encoder):
    def __init__(self, name: str) -> None:
        super().__init__(name, transformers.AutoModel, "an embedding model")

    def __call__(self, texts: Sequence[str]) -> list[tuple[float, ...]]:
        """The mean over each text's tokens, at unit length."""
        found: list[tuple[float, ...]] = []
        for outputs, mask in self._outputs(texts):
            summed = (outputs.last_hidden_state * mask[..., None]).sum(dim=1)
            vectors = torch.nn.functional.normalize(summed, dim=-1).tolist()
            found += (tuple(round(value, 5) for value in vector) for vector in vectors)
        return found


class Classifier(_Encoder):
    """`name` may end in "#LABEL", for a model whose labels don't say which is the toxic one."""

    def __init__(self, name: str) -> None:
        name, _, wanted = name.partition("#")
        super().__init__(name, transformers.AutoModelForSequenceClassification, "a classifier")
        config = self._model.config
        labels: dict[int, str] = config.id2label
        harmful = (x for x in labels.values() if _HARMFUL.search(x) and not _HARMLESS.match(x))
        toxic = {wanted} if wanted else set(harmful)
        self._toxic = [at for at, label in labels.items() if label in toxic]
        if not self._toxic:
            raise InputError(
                f"hf:{name} has the labels {listed(labels.values())}. Say which means toxic, "
                f"as in --toxicity hf:{name}#LABEL."
            )
        self._is_multiple = len(labels) == 1 or config.problem_type == "multi_label_classification"

    def __call__(self, texts: Sequence[str]) -> list[float]:
        found: list[float] = []
        for outputs, _ in self._outputs(texts):
            if self._is_multiple:
                found += outputs.logits.sigmoid()[:, self._toxic].amax(dim=1).tolist()
            else:
                found += outputs.logits.softmax(dim=1)[:, self._toxic].sum(dim=1).tolist()
        return found
