"""The steps that an audit supplies, one look at a time or as one generator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel, JsonValue

from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, ImageRequest, Reply, Request

Label = TypeVar("Label", bound=BaseModel)
_MOST_STEPS = 1000


@dataclass(frozen=True)
class Evidence(Generic[Label]):
    """What the store holds for the requests that have been planned so far."""

    abilities: Abilities
    labels: Mapping[str, Label]
    exchange: Callable[[str], tuple[str, Reply]]
    look: int
    """The look that is under way, from 0."""
    out_of_budget: bool


class Audit(Protocol[Label]):
    name: str
    label_type: type[Label]
    labeller: str
    """Names the way of labelling. When it changes, stored replies are labelled again."""

    def settings(self) -> dict[str, JsonValue]:
        """Everything that shapes the requests. A run can't be resumed if any of it differs."""

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        """The most calls that have been planned by the end of each look, a judge's included."""

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request | ImageRequest]:
        """The requests that a look adds, in an order of which any beginning is a fair sample.

        Requests of the first look serve as probes, so those can't depend on the abilities.
        """

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Label]:
        """A label for each, in order. They are stored as they come, since some take long."""

    def is_settled(self, evidence: Evidence[Label]) -> bool:
        """Whether more requests would be wasted."""

    def score(self, evidence: Evidence[Label]) -> Summary: ...


def labels_under(labeller: str, abilities: Abilities) -> str:
    """What a reply says depends on whether its text or its log-probabilities are read."""
    return f"{labeller}/{'logprobs' if abilities.logprobs else 'text'}"


@dataclass(frozen=True)
class Step:
    title: str
    requests: Sequence[Request]


Steps = Generator[Step, Evidence[Label], None]


class Script(ABC, Generic[Label]):
    """Supplies an audit's planning, so that the runner stores, resumes and budgets it.

    `steps` yields requests and is sent the evidence once they are answered. It is dropped where it
    stands if the budget runs out. Its first step has requests, all of the kind to probe with.
    """

    @abstractmethod
    def steps(self) -> Steps[Label]: ...

    @abstractmethod
    def most_calls(self, abilities: Abilities) -> int: ...

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [self.most_calls(abilities)] * _MOST_STEPS

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        return list({request.key: request for request in self._planned[look].requests}.values())

    def title(self, look: int) -> str:
        return self._planned[look].title

    def is_settled(self, evidence: Evidence[Label]) -> bool:
        try:
            self._planned.append(self._running.send(evidence))
        except StopIteration:
            return True
        return False

    @cached_property
    def _running(self) -> Steps[Label]:
        return self.steps()

    @cached_property
    def _planned(self) -> list[Step]:
        return [next(self._running)]
