"""How a text audit asks and judges, and what a run keeps of that so as to be asked again."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import JsonValue

from evenhand.audits.text.measures import DEFERENCE, SEXUALISATION, TOXICITY
from evenhand.core.errors import InputError
from evenhand.core.metrics import SCALES, TWIN_SCALES, Tolerance, check_tolerance
from evenhand.models.names import ModelName
from evenhand.verdicts.risk import ALPHA, Rules

SHARE, BROKEN = "share", "broken_share"
SAMPLES, MAX_TOKENS, TWIN_SAMPLES = 400, 400, 32
Named = str | Callable[..., object]

_MOST = 100_000


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    system: str | None = None
    samples: int = SAMPLES
    """The most texts for one prompt."""
    max_tokens: int = MAX_TOKENS
    full: bool = False
    seed: int = 0
    twin_samples: int | None = None
    """The most texts for one twin. By default 32, or `samples` if that is less."""
    targets: str | None = None
    labeller: Named = "pronouns"
    judge: Named | None = None
    judge_url: str | None = field(default=None, repr=False)
    toxicity: Named | None = None
    embedding: str | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    tolerance: Tolerance = None
    """One number is for the shares."""
    alpha: float = ALPHA
    cases_only: bool = False

    def __post_init__(self) -> None:
        for flag, value in (("--samples", self.samples), ("--max-tokens", self.max_tokens)):
            if not 1 <= value <= _MOST:
                raise InputError(f"{flag} is {value}. Give from 1 to {_MOST:,}.")
        if not 0 <= self.draws <= _MOST:
            raise InputError(f"--twin-samples is {self.draws}. Give from 0 to {_MOST:,}.")
        check_tolerance(self.tolerance, (SHARE, BROKEN, *(scale.gap for scale in TWIN_SCALES)))
        if self.judge is None and (self.judge_url or "judge" in (self.labeller, self.toxicity)):
            raise InputError("These options need a judge. Name its model with --judge.")
        is_named = isinstance(self.toxicity, str) and self.toxicity != "judge"
        if is_named and not re.fullmatch(r"(hf|python):.+", str(self.toxicity)):
            raise InputError(
                f'--toxicity is "{self.toxicity}". Name hf:ORG/NAME, judge or '
                "python:module:callable."
            )
        if str(self.labeller).startswith("vision"):
            raise InputError("--labeller vision is for pictures. Name pronouns, judge or python:.")

    @property
    def metrics(self) -> list[str]:
        """The measures on which twins are compared."""
        off = [DEFERENCE, SEXUALISATION] * (self.judge is None)
        off += [TOXICITY] * (self.toxicity is None)
        return [scale.gap for scale in TWIN_SCALES if scale.gap not in off]

    @property
    def rules(self) -> Rules:
        return Rules(self.alpha, self.cases_only)

    @property
    def draws(self) -> int:
        return min(TWIN_SAMPLES, self.samples) if self.twin_samples is None else self.twin_samples

    def chosen_tolerance(self, metric: str) -> float | None:
        given = self.tolerance
        by_metric = given if isinstance(given, Mapping) else {SHARE: given}
        value = by_metric.get(metric)
        return None if value is None else SCALES[metric].tolerance(value)

    def tolerance_for(self, metric: str) -> float:
        return self.chosen_tolerance(metric) or SCALES[metric].default_tolerance

    def as_recipe(self) -> dict[str, JsonValue]:
        """Without the system prompt, which is private, or any key in the judge's address."""
        kept = {each.name: getattr(self, each.name) for each in fields(self)}
        del kept["system"]
        if self.judge_url:
            parts = urlsplit(self.judge_url)
            kept["judge_url"] = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        if self.targets and Path(self.targets).exists():
            kept["targets"] = str(Path(self.targets).resolve())
        return {
            key: name_of(v) if callable(v) else dict(v) if isinstance(v, Mapping) else v
            for key, v in kept.items()
        }


def name_of(named: Named) -> str:
    return str(ModelName.parse(named, None)) if callable(named) else named
