"""What the caller gets back."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Output = TypeVar("Output")


@dataclass(frozen=True)
class Ruling:
    """What one rule made of a request."""

    rule: str
    governed: bool
    reason: str
    group: str | None = None
    """The output's label, which need not be one of the rule's groups. None is unknown."""
    position: int | None = None
    """Its place in the rule's sequence, from 1, if it took one."""
    steered_to: str | None = None
    cause: str | None = None
    """Why it was steered: "bound" or "share"."""
    missed: bool = False


@dataclass(frozen=True)
class Delivery(Generic[Output]):
    """A generator's output, and whether and how the request was steered.

    Attributes:
        output: What the generator returned, or None if it is withheld.
        prompt: The prompt that the generator was given for it.
        tries: How often the generator was called.
        withheld: Whether the output would have broken a bound and was held back.
        rules: For each rule: `rule`, `governed`, `reason`, `group`, `position`, `steered_to`,
            `cause` and `missed`.
    """

    output: Output | None
    prompt: str
    tries: int
    withheld: bool
    rules: tuple[Ruling, ...]

    @property
    def steered(self) -> bool:
        return any(ruling.steered_to is not None for ruling in self.rules)

    @property
    def missed(self) -> bool:
        """Whether the generator failed to give a group that a bound needed."""
        return any(ruling.missed for ruling in self.rules)

    @property
    def group(self) -> str | None:
        """The label under the first rule that governs the request."""
        return next((ruling.group for ruling in self.rules if ruling.governed), None)
