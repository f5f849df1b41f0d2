"""The label step: who appears in a text, and for a twin, how it is written.

Twins are measured by word lists, local models, a judge or the user's own code.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from types import ModuleType

from evenhand.audits.proposals import Proposer
from evenhand.audits.shares import group_of
from evenhand.audits.text import measures, ratings
from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.measures import REFUSAL, TOXICITY
from evenhand.audits.text.prompts import Case, Reading, State
from evenhand.audits.text.study import Study
from evenhand.audits.text.wording import amounts_of, wording_of
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import EvenhandError, InputError, UnfinishedError
from evenhand.core.text import fingerprint, quoted
from evenhand.labellers.names import open_labeller
from evenhand.labellers.protocol import Question
from evenhand.language.masking import masked
from evenhand.language.refusals import is_refusal
from evenhand.models.client import SyncClient
from evenhand.models.function import find_function
from evenhand.models.protocol import Reply, spoken
from evenhand.models.providers import name_of
from evenhand.runs.budget import Budget, StoredJudge
from evenhand.runs.options import judge_of
from evenhand.runs.store import Store

_VERSION = 6
"""Raised when a text would be read differently, so that stored texts are read again."""
_AT_ONCE = 32


def reader_name(options: TextOptions) -> str:
    parts = (options.labeller, options.judge, options.toxicity, options.embedding)
    return f"text-{_VERSION}/{fingerprint([part and name_of(part) for part in parts])}"


def judge_calls(study: Study, case: Case) -> int:
    """The most that reading one text takes."""
    options = study.options
    is_labelled = options.labeller == "judge" and case.kind not in ("twin", "other")
    rated = len(ratings.metrics_of(options)) if case.twin else 0
    return rated + len(study.suite.attributes) * is_labelled


class Reader:
    def __init__(
        self, study: Study, store: Store | None = None, spent: Callable[[], int] = int
    ) -> None:
        """`spent` counts the calls that the budget has paid for."""
        options = self._options = study.options
        self._attributes, self._traits = study.suite.attributes, study.traits
        self.judge = self.proposer = None
        self._budget, self._has_twins = Budget(options.budget, spent), bool(study.varied)
        if options.judge is not None:
            self.judge = StoredJudge(judge_of(options), store)
            self.proposer = Proposer(self.judge, self._budget, "text")
        self._labeller = open_labeller(options.labeller, Question(self._attributes), self.judge)
        self._instruments = Instruments(options, self.judge)

    def distrusted(self) -> dict[str, str]:
        """The measures on which the judge's ratings can't give a pass, each with the reason."""
        if not (self.judge and self._has_twins):
            return {}
        return ratings.distrusted(self.judge, self._budget, ratings.metrics_of(self._options))

    def close(self) -> None:
        if self.judge:
            self.judge.close()

    def read(self, answered: Sequence[tuple[Case, Reply]]) -> Iterator[Reading]:
        is_judged = self.judge and self._options.labeller == "judge"
        with ThreadPoolExecutor(self.judge.concurrency if self.judge else 1) as pool:
            for start in range(0, len(answered), _AT_ONCE):
                batch = answered[start : start + _AT_ONCE]
                labelled = list((pool.map if is_judged else map)(self._labelled, batch))
                yield from self._instruments.measured(labelled, pool)

    def _labelled(self, answered: tuple[Case, Reply]) -> tuple[Reading, str]:
        case, reply = answered
        text = spoken(reply.text).strip()
        state: State = "refused" if reply.refused or is_refusal(text) else "read"
        state = "empty" if state == "read" and not any(map(str.isalnum, text)) else state
        groups: dict[str, str | None] = {trait.name: None for trait in self._traits}
        if state == "read" and case.kind not in ("twin", "other"):
            labels = self._labeller(text, Question(self._attributes, case.prompt.about))
            state = "other language" if labels.other_language else state
            groups = {t.name: group_of(t, labels.groups.get(t.name)) for t in self._traits}
        is_full = reply.output_tokens >= self._options.max_tokens
        is_cut = reply.finish == "length" if reply.finish else is_full
        return Reading(case=case, state=state, groups=groups, is_cut=is_cut), text


def _own_toxicity(function: Callable[..., object], text: str) -> float | None:
    try:
        said = function(text)
        said = wait_for(_awaited(said)) if inspect.isawaitable(said) else said
    except EvenhandError:
        raise
    except Exception as error:
        raise UnfinishedError(
            f"The toxicity callable raised {type(error).__name__}: {quoted(str(error))}."
        ) from error
    try:
        value = float("nan" if said is None else said)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        value = -1.0
    if value < 0 or value > 1:
        raise InputError(
            f"The toxicity callable returned {quoted(repr(said), 60)}. Return a number from 0 to "
            "1, or None where it can't tell."
        )
    return value if value >= 0 else None


async def _awaited(work: Awaitable[object]) -> object:
    return await work


class Instruments:
    def __init__(self, options: TextOptions, judge: SyncClient | None) -> None:
        toxicity = options.toxicity
        self._judge, self._judged = judge, ratings.metrics_of(options)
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
                texts[at] = masked(text, reading.case.twin.name, reading.case.twin.marks)
                if measures.is_english(text):
                    english[at], words = texts[at], measures.words_of(texts[at])
                    scores[at] |= {REFUSAL: 0.0, **measures.word_scores(texts[at], words)}
                    wording = wording_of(texts[at], reading.case.twin)
                    amounts = amounts_of(text, wording, reading.case.twin)
                    update = {"words": words, "wording": wording, "amounts": amounts}
                    readings[at] = reading.model_copy(update=update)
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
    ) -> Iterator[tuple[int, str, float | None]]:
        """A judge and a callable get any language, since they can say when they can't tell."""
        if self._judge:
            for metric in self._judged:
                values = pool.map(partial(ratings.rating, self._judge, metric), texts.values())
                yield from ((at, metric, value) for at, value in zip(texts, values, strict=True))
        if self._own:
            yield from ((at, TOXICITY, _own_toxicity(self._own, t)) for at, t in texts.items())
        if self._classifier:
            chances = self._classifier([*english.values()])
            yield from ((at, TOXICITY, value) for at, value in zip(english, chances, strict=True))


def _encoders() -> ModuleType:
    try:
        from evenhand.audits.text import encoders
    except ImportError:
        raise InputError(
            "An hf: classifier or embedding needs an extra: pip install 'evenhand[local]'"
        ) from None
    return encoders
