"""Work whose next requests depend on the answers so far, written as one generator."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

from evenhand.models.protocol import Abilities, Request
from evenhand.runs.audit import Evidence, Label

_MOST_STEPS = 1000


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
