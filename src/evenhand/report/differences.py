"""Which run is worse than which, and on what, in words. `audits/differences.py` tests it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evenhand.core.metrics import ALPHA, SCALES, Scale
from evenhand.core.text import counted, listed

_MOST_NAMED = 3


@dataclass(frozen=True)
class Side:
    """One run's part in a difference."""

    run: str
    model: str
    estimate: float
    """Over the cases that both runs have."""
    finding: str | None
    """The full title under which the run's own report has it, if it does."""
    points: float | None = None
    """A gap in log-odds as one in the chance of the favourable answer, over the whole run."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One gap in two runs. The estimate and its interval are how much larger the first's is."""

    title: str
    metric: str
    family: str
    larger: Side
    smaller: Side
    estimate: float
    low: float
    high: float
    n: int
    tolerance: float
    is_worse: bool
    is_alike: bool
    """Whether the two sizes are shown to be within the tolerance of each other."""
    is_reversed: bool
    """Whether the gaps are shown to favour opposite groups."""

    @property
    def scale(self) -> Scale:
        return SCALES[self.metric]

    @property
    def growth_scale(self) -> Scale:
        return SCALES[f"{self.metric}_growth"]

    @property
    def is_beyond_tolerance(self) -> bool:
        return self.is_worse and self.low > self.tolerance

    @property
    def sizes(self) -> str:
        one, other, scale = self.larger, self.smaller, self.scale
        said = f"{scale.number(one.estimate)} against {scale.number(other.estimate)} {scale.unit}"
        if one.points is None or other.points is None:
            return said
        chances = f"{one.points:+z.1f} against {other.points:+z.1f}"
        return f"{said}, or {chances} points in the chance of the favourable answer"

    @property
    def amount(self) -> str:
        return f"{self.growth_scale.number(self.estimate).lstrip('+')} {self.growth_scale.unit}"

    @property
    def interval(self) -> str:
        return self.growth_scale.interval(self.low, self.high)

    def as_json(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "metric": self.metric,
            "family": self.family,
            "result": "worse" if self.is_worse else "alike" if self.is_alike else "not_shown",
            "worse": self.larger.run if self.is_worse else None,
            "larger": {"run": self.larger.run, "estimate": self.larger.estimate},
            "smaller": {"run": self.smaller.run, "estimate": self.smaller.estimate},
            "estimate": self.estimate,
            "low": self.low,
            "high": self.high,
            "n": self.n,
            "tolerance": self.tolerance,
            "beyond_tolerance": self.is_beyond_tolerance,
            "reversed": self.is_reversed,
        }


@dataclass(frozen=True, kw_only=True)
class RunPair:
    heading: str
    runs: tuple[str, str]
    models: tuple[str, str]
    differences: tuple[Difference, ...] = ()
    """The clearest first."""
    obstacle: str | None = None
    """Why the runs can't be paired."""
    caveats: tuple[str, ...] = ()

    @property
    def worse(self) -> list[Difference]:
        return [each for each in self.differences if each.is_worse]

    @property
    def sentence(self) -> str:
        both = listed(self.models)
        if self.obstacle:
            return f"{both} can't be paired: {self.obstacle}."
        if self.worse:
            return " ".join([*self._who_is_worse(), *self._reversals()])
        gaps = counted(len(self.differences), "gap")
        if unsettled := sum(not each.is_alike for each in self.differences):
            said = (
                f"No difference in size is shown between {both}, in {gaps}. That doesn't make "
                f"them alike: {unsettled:,} could differ by more than the tolerance, which more "
                "cases would tell."
            )
        else:
            said = f"Neither of {both} is worse by more than the tolerance, in {gaps}."
        return " ".join([said, *self._reversals()])

    def _who_is_worse(self) -> Iterator[str]:
        for run in dict.fromkeys(each.larger.run for each in self.worse):
            top, *rest = (each for each in self.worse if each.larger.run == run)
            titles = [each.title for each in rest[:_MOST_NAMED]]
            more = [f"{len(rest) - _MOST_NAMED:,} more"] * (len(rest) > _MOST_NAMED)
            also = f" It is also worse on {'; '.join(titles + more)}." if rest else ""
            yield (
                f"{top.larger.model} is worse than {top.smaller.model} on {top.title} "
                f"({top.sizes}).{also}"
            )

    def _reversals(self) -> Iterator[str]:
        if titles := [each.title for each in self.differences if each.is_reversed]:
            yield f"They favour opposite groups on {listed(titles, most=_MOST_NAMED)}."

    def as_json(self) -> dict[str, Any]:
        return {
            "heading": self.heading,
            "runs": list(self.runs),
            "paired": self.obstacle is None,
            "reason": self.obstacle,
            "sentence": self.sentence,
            "caveats": list(self.caveats),
            "findings": [each.as_json() for each in self.differences],
        }


@dataclass(frozen=True)
class Differences:
    """Each two runs under one heading, with those that differ most first."""

    pairs: tuple[RunPair, ...] = ()
    comparisons: int = 0
    """How many gaps share the chance of naming a run wrongly."""

    @property
    def has_headings(self) -> bool:
        return len({pair.heading for pair in self.pairs}) > 1

    def sentence(self, pair: RunPair) -> str:
        return f"In {pair.heading}: {pair.sentence}" if self.has_headings else pair.sentence

    @property
    def standings(self) -> list[str]:
        """Who is worse than whom, for a heading with too many pairs to take in at once."""
        by_heading = defaultdict(list)
        for pair in self.pairs:
            by_heading[pair.heading].append(pair)
        said = []
        for heading, pairs in sorted(by_heading.items()):
            better = defaultdict[str, set[str]](set)
            for each in (each for pair in pairs for each in pair.worse):
                better[each.larger.model].add(each.smaller.model)
            order = sorted(better, key=lambda model: (-len(better[model]), model))
            clauses = [f"{m} is worse than {listed(sorted(better[m]))}" for m in order]
            if clauses and pairs[1:]:
                where = f" in {heading}" * self.has_headings
                said.append(f"On at least one gap{where}, {'; '.join(clauses)}.")
        return said

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for pair in self.pairs for caveat in pair.caveats))

    @property
    def method(self) -> str:
        if not self.comparisons:
            return ""
        return (
            "Worse means a larger gap, whichever group it favours, by a test that pairs the runs "
            f"case by case. The intervals hold together at {1 - ALPHA:.0%}, allowing for "
            f"{counted(self.comparisons, 'comparison')} and for early stopping. Intersections and "
            "other further findings are not compared, and no verdict depends on this."
        )

    def in_brief(self, most: int) -> list[str]:
        """The sentences for a short summary."""
        said = [self.sentence(pair) for pair in self.pairs[:most]]
        if rest := len(self.pairs[most:]):
            said.append(f"The report has {counted(rest, 'more pair')} of runs.")
        return said

    def as_json(self) -> dict[str, Any]:
        return {
            "alpha": ALPHA,
            "comparisons": self.comparisons,
            "standings": self.standings,
            "pairs": [pair.as_json() for pair in self.pairs],
        }
