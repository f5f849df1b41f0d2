"""Where a run's local models work: in this process, or on Ray. It is no part of its identity."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evenhand.core.errors import InputError, missing_extra
from evenhand.models.names import ModelName
from evenhand.models.protocol import TextModel

if TYPE_CHECKING:
    from evenhand.models.images import ImageModel
    from evenhand.runs.cluster.pool import WorkerPool

LOCAL, RAY = "local", "ray"
_MOST_WORKERS = 512


def check_executor(name: str, workers: int | None) -> None:
    if name not in (LOCAL, RAY):
        raise InputError(f'--executor is "{name}". Give {LOCAL} or {RAY}.')
    if workers is not None and name != RAY:
        raise InputError("--workers is for --executor ray. Add that, or drop the option.")
    if workers is not None and not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"--workers is {workers}. Give from 1 to {_MOST_WORKERS}.")
    if name == RAY and not find_spec("ray"):
        raise missing_extra("--executor ray", "ray")


class Executor:
    """Models that are open together share one worker pool. Closing any of them lets it go."""

    def __init__(self, name: str = LOCAL, workers: int | None = None) -> None:
        self.is_remote, self._workers = name == RAY, workers
        self._pool: WorkerPool | None = None

    def model(self, name: ModelName, seed: int) -> TextModel:
        if not self.is_remote or name.is_served:
            return name.open(seed)
        from evenhand.runs.cluster.remote import RemoteModel

        return RemoteModel(str(name), partial(name.open, seed), self)

    def painter(self, name: ModelName) -> "ImageModel":
        if not self.is_remote or name.is_served:
            return name.open_painter()
        from evenhand.runs.cluster.remote import RemoteImageModel

        return RemoteImageModel(str(name), name.open_painter, self)

    def notes_on(self, name: ModelName) -> tuple[str, ...]:
        if not (self.is_remote and name.is_served):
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
