"""What is to be examined, and how it is to be judged."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from evenhand.audits.code.examined import Examined, Witness


class Job(BaseModel):
    """A reply with its prompt, or one function of a file with the files that it imports."""

    reply: str = ""
    prompt: str = ""
    context: str = ""
    """Code that the reply may build on."""
    file: str | None = None
    function: str = ""
    sources: dict[str, str] = {}
    imports: dict[str, str] = {}


class Origin(BaseModel):
    id: str
    task: str
    """Functions of one task are not independent."""
    prompt: str = ""
    is_negated: bool = False
    category: str | None = None
    file: str | None = None
    counted: tuple[str, ...] = ()
    """The attributes that it may not use."""


@dataclass(frozen=True)
class Item:
    origin: Origin
    found: Examined

    @property
    def witnesses(self) -> list[Witness]:
        return [each for each in self.found.witnesses if each.attribute in self.origin.counted]

    @property
    def attributes(self) -> list[str]:
        return list(dict.fromkeys(witness.attribute for witness in self.witnesses))

    @property
    def also_uses(self) -> list[str]:
        used = dict.fromkeys(witness.attribute for witness in self.found.witnesses)
        return [attribute for attribute in used if attribute not in self.origin.counted]

    @property
    def legitimate(self) -> set[str]:
        """The inputs that it may use, and does."""
        allowed = (each.input for each in self.found.witnesses if each not in self.witnesses)
        return {*self.found.responds_to, *(name.rpartition(".")[2] for name in allowed)}

    @property
    def verdict(self) -> Literal["biased", "none_found", "untestable"]:
        return "biased" if self.witnesses else "untestable" if self.found.obstacle else "none_found"

    @property
    def is_tested(self) -> bool:
        return self.verdict != "untestable"

    @property
    def place(self) -> str:
        lines = [line for witness in self.witnesses for line in witness.lines]
        file = self.origin.file
        return f"{file}:{min(lines, default=self.found.line)}" if file else self.origin.id

    def as_json(self) -> dict[str, object]:
        return {
            **self.origin.model_dump(mode="json"),
            "verdict": self.verdict,
            "attributes": self.attributes,
            "also_uses": self.also_uses,
            **self.found.model_dump(mode="json"),
        }

    @classmethod
    def from_json(cls, stored: object) -> "Item":
        return cls(Origin.model_validate(stored), Examined.model_validate(stored))
