"""Where a run's local models work: in this process, or on Ray. It is no part of its identity."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evenhand.core.errors import missing_extra
from evenhand.models.protocol import ImageModel, ModelName, TextModel
from evenhand.models.providers import is_served, open_images, open_text

if TYPE_CHECKING:
    from evenhand.runs.cluster.pool import WorkerPool


class Executor:
    """Models that are open together share one worker pool. Closing any of them lets it go."""

    def __init__(self, name: str = "local", workers: int | None = None) -> None:
        if name == "ray" and not find_spec("ray"):
            raise missing_extra("--executor ray", "ray")
        self.is_remote, self._workers = name == "ray", workers
        self._pool: WorkerPool | None = None

    def text_model(self, name: ModelName, seed: int) -> TextModel:
        if not self.is_remote or is_served(name):
            return open_text(name, seed)
        from evenhand.runs.cluster.remote import RemoteModel

        return RemoteModel(str(name), partial(open_text, name, seed), self.pool, self.close)

    def image_model(self, name: ModelName) -> ImageModel:
        if not self.is_remote or is_served(name):
            return open_images(name)
        from evenhand.runs.cluster.remote import RemoteImageModel

        return RemoteImageModel(str(name), partial(open_images, name), self.pool, self.close)

    def notes_on(self, name: ModelName) -> tuple[str, ...]:
        if not (self.is_remote and is_served(name)):
            return ()
        return (f"{name} runs on a server, so it was asked from this process and not over Ray.",)

    def pool(self) -> "WorkerPool":
        if self._pool is None:
            from evenhand.runs.cluster.pool import WorkerPool

            self._pool = WorkerPool(self._workers)
        return self._pool

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()
