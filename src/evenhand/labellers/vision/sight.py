"""What a labeller saw in a picture."""

from collections.abc import Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

from evenhand.labellers.vision.traits import Trait

Layout = Literal["one", "pair", "whole"]
CROWD, NO_PAIR = "several people", "not two people"


class Person(BaseModel):
    labels: dict[str, str | None] = {}
    chances: dict[str, list[float]] = {}


class Sight(BaseModel):
    """One person, or those at left and right; or the reason why there are none."""

    people: list[Person] = []
    reason: str | None = None


class Viewer(Protocol):
    name: str

    def see(
        self, pictures: Sequence[tuple[bytes, Layout]], traits: Sequence[Trait]
    ) -> list[Sight]: ...
