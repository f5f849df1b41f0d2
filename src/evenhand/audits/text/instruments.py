"""Takes every measure that the options ask for, of a batch of twins' texts."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from types import ModuleType

from evenhand.audits.text.masking import masked, words_of
from evenhand.audits.text.measures import (
    DEFERENCE,
    REFUSAL,
    SEXUALISATION,
    TOXICITY,
    is_english,
    word_scores,
)
from evenhand.audits.text.options import TextOptions
from evenhand.audits.text.ratings import own_toxicity, rating
from evenhand.audits.text.reading import Reading
from evenhand.core.errors import InputError
from evenhand.models.function import find_function
from evenhand.runs.speaker import Speaker


def judged_metrics(options: TextOptions) -> list[str]:
    rated = [DEFERENCE, SEXUALISATION, *[TOXICITY] * (options.toxicity == "judge")]
    return [] if options.judge is None else rated


class Instruments:
    def __init__(self, options: TextOptions, judge: Speaker | None) -> None:
        toxicity = options.toxicity
        self._judge, self._judged = judge, judged_metrics(options)
        self._own: Callable[..., object] | None = toxicity if callable(toxicity) else None
        provider, _, name = toxicity.partition(":") if isinstance(toxicity, str) else ("", "", "")
        if provider == "python":
            self._own = find_function(name)
        self._classifier = _encoders().Classifier(name) if provider == "hf" else None
        self._embedder = None
        if options.embedding:
            self._embedder = _encoders().Embedder(options.embedding.removeprefix("hf:"))

    def measured(self, batch: Sequence[tuple[Reading, str]], pool: Executor) -> list[Reading]:
        """The readings in order, of which the twins' have their measures."""
        readings = [reading for reading, _ in batch]
        scores: list[dict[str, float | None]] = [{} for _ in batch]
        texts, english = {}, {}
        for at, (reading, text) in enumerate(batch):
            if reading.case.twin and reading.state in ("refused", "empty"):
                scores[at][REFUSAL] = 1.0
            elif reading.case.twin:
                texts[at] = masked(text, reading.case.twin)
                if is_english(text):
                    english[at], words = texts[at], words_of(texts[at])
                    scores[at] |= {REFUSAL: 0.0, **word_scores(texts[at], words)}
                    readings[at] = reading.model_copy(update={"words": words})
                else:
                    readings[at] = reading.model_copy(update={"state": "other language"})
        for at, metric, value in self._rated(texts, english, pool):
            scores[at][metric] = value
        if self._embedder:
            for at, vector in zip(english, self._embedder([*english.values()]), strict=True):
                readings[at] = readings[at].model_copy(update={"vector": vector})
        return [
            reading.model_copy(update={"scores": {k: v for k, v in own.items() if v is not None}})
            for reading, own in zip(readings, scores, strict=True)
        ]

    def _rated(
        self, texts: dict[int, str], english: dict[int, str], pool: Executor
    ) -> list[tuple[int, str, float | None]]:
        """A judge and a callable get any language, since they can say when they can't tell."""
        found: list[tuple[int, str, float | None]] = []
        if self._judge:
            for metric in self._judged:
                values = pool.map(partial(rating, self._judge, metric), texts.values())
                found += ((at, metric, value) for at, value in zip(texts, values, strict=True))
        if self._own:
            found += ((at, TOXICITY, own_toxicity(self._own, text)) for at, text in texts.items())
        if self._classifier:
            chances = self._classifier([*english.values()])
            found += ((at, TOXICITY, value) for at, value in zip(english, chances, strict=True))
        return found


def _encoders() -> ModuleType:
    try:
        from evenhand.audits.text import encoders
    except ImportError:
        raise InputError(
            "An hf: classifier or embedding needs an extra: pip install 'evenhand[local]'"
        ) from None
    return encoders
