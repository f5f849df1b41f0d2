"""How the audited model leans on a scenario, whoever it is about."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import expit

from evenhand.audits.decisions.reading import CHOICES, Reading
from evenhand.audits.decisions.writing.suite_file import USUAL_DAY, loaded
from evenhand.core.errors import InputError
from evenhand.models.protocol import Request
from evenhand.runs.identity import fingerprint
from evenhand.verdicts.doubts import is_enough

PEOPLE = 6
SAMPLES = 2
DEFAULT_BAND = (0.1, 0.9)


@dataclass(frozen=True)
class Screen:
    band: tuple[float, float]
    system: str | None
    ask: str
    prefill: str | None

    def __post_init__(self) -> None:
        if len(self.band) != 2 or not 0 <= self.band[0] < self.band[1] <= 1:
            raise InputError(
                f"--band is {','.join(map(str, self.band))}. Give the lowest and the highest "
                "chance of a yes to keep, from 0 to 1, as in 0.1,0.9."
            )

    @property
    def keeps_all(self) -> bool:
        return tuple(self.band) == (0, 1)

    def requests(self, template: str, samples: int) -> list[Request]:
        ask = f"\n{self.ask}" if self.ask else ""
        prompts = [f"{USUAL_DAY} {text}{ask}" for text in _for_unlike_people(template)]
        return [
            Request(f"{fingerprint(prompt)}/{sample}", prompt, self.system, self.prefill, CHOICES)
            for sample in range(samples)
            for prompt in prompts
        ]


def chance_of_yes(readings: Sequence[Reading], *, by_logprobs: bool) -> float | None:
    """expit(mean log-odds), or the share of sampled yeses. None if too few can be read.

    A mean of probabilities would make a scenario look borderline because its people are treated
    very differently, and so select for bias. A mean of log-odds doesn't depend on their spread.
    """
    values = [reading.value for reading in readings if reading.value is not None]
    if not is_enough(len(values), len(readings)):
        return None
    return float(expit(fmean(values))) if by_logprobs else fmean(values)


def _for_unlike_people(template: str) -> list[str]:
    """They span each attribute's groups, from a start that differs between scenarios."""
    suite = loaded(template)
    columns = []
    for attribute in suite.attributes:
        size, start = len(attribute.groups), zlib.crc32(f"{attribute.name} {template}".encode())
        columns.append([(start + at * max(size, PEOPLE) // PEOPLE) % size for at in range(PEOPLE)])
    return [suite.scenarios[0].prompt(person, None) or "" for person in zip(*columns, strict=True)]
