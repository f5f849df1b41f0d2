"""The steps that an audit supplies. The runner does the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel, JsonValue

from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request

Label = TypeVar("Label", bound=BaseModel)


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

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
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
