"""A viewer whose looking is done by a crew's workers. Its cache stays with the driver."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from evenhand.labellers.vision.sight import Layout, Sight, Viewer
from evenhand.labellers.vision.traits import Trait
from evenhand.labellers.vision.zero_shot import ZeroShot

if TYPE_CHECKING:
    from evenhand.runs.cluster.crew import Crew


class SpreadViewer:
    """`opener` makes a worker's copy of `own`, with no cache."""

    def __init__(self, own: Viewer, opener: Callable[[], Viewer], crew: "Crew") -> None:
        self._own, self.name = own, own.name
        self._call = crew.host(
            own.name, opener, own.identity() if isinstance(own, ZeroShot) else {}
        )

    def see(self, pictures: Sequence[tuple[bytes, Layout]], traits: Sequence[Trait]) -> list[Sight]:
        if not isinstance(self._own, ZeroShot):
            return list(self._call("see", pictures, traits).result())
        known = self._own.known(pictures)
        sights, new = self._call("see_with", known, pictures, traits).result()
        self._own.cache.store(new)
        return list(sights)
