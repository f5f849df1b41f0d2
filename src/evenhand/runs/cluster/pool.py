"""A run's workers. Each takes one job at a time, and a job whose worker dies goes to another."""

import contextlib
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from typing import Any

import ray
from pydantic import JsonValue
from ray import cloudpickle
from ray.exceptions import GetTimeoutError, RayActorError, RayTaskError

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import shortened
from evenhand.files.text import context
from evenhand.runs.cluster.connection import connected, watch_head
from evenhand.runs.cluster.worker import Recipe, Surroundings, Worker

_CORES_FOR_A_WORKER = 4
Call = Callable[..., Future[Any]]
"""Takes the name of a model's method, and its arguments."""
SECONDS_TO_START = 300.0
_SECONDS_BETWEEN_CHECKS = 1.0
_MOST_DEATHS = 3
"""A job that kills its workers must not take the whole cluster's with it."""


@dataclass(frozen=True)
class Shares:
    workers: int
    threads: int
    cpus: float
    """Reserved: at most one, so that a worker can start on a cluster that is partly busy."""
    gpus: float


def shares_of(nodes: Sequence[Mapping[str, float]], workers: int | None) -> Shares:
    """From each node's resources. Where any has a GPU, only those that do are used."""
    nodes = [node for node in nodes if node.get("GPU")] or nodes
    cores = [int(node.get("CPU", 0)) for node in nodes]
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    by_cores = sum(math.ceil(each / _CORES_FOR_A_WORKER) for each in cores)
    workers = workers or gpus or max(by_cores, min(sum(cores), 2), 1)
    return Shares(
        workers,
        threads=max(min(sum(cores) // workers, max(cores, default=1)), 1),
        cpus=_part(sum(cores) or workers, workers),
        gpus=_part(gpus, workers) if gpus else 0,
    )


def _part(units: int, workers: int) -> float:
    """One unit, or a part of one that packs evenly. Ray counts in ten-thousandths."""
    return 10_000 // math.ceil(workers / units) / 10_000


@dataclass
class _Job:
    slot: int
    method: str
    arguments: Sequence[object]
    outcome: Future[Any] = field(default_factory=Future)
    deaths: int = 0

    def settle(self, result: object) -> None:
        with contextlib.suppress(InvalidStateError):  # The run has stopped waiting for it.
            if isinstance(result, BaseException):
                self.outcome.set_exception(result)
            else:
                self.outcome.set_result(result)


class WorkerPool:
    """A thread tends each worker. None starts before the first job, so a finished run has none."""

    def __init__(self, workers: int | None) -> None:
        with contextlib.ExitStack() as held:
            held.enter_context(connected())
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self._shares = shares_of(nodes, workers)
            self._held = held.pop_all()
        self.lanes = 2 * self._shares.workers
        """How many jobs keep every worker busy while the driver stores results."""
        self._recipes: list[Recipe] = []
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._alive, self._working = self._shares.workers, 0
        self._ending: UnfinishedError | None = None
        self._ended, self._is_lost = threading.Event(), False

    def host(self, name: str, opener: Callable[[], object], identity: dict[str, JsonValue]) -> Call:
        """Each worker opens the model once, and checks that it has this identity."""
        try:
            self._recipes.append(Recipe(name, cloudpickle.dumps(opener), identity))
        except Exception as error:
            raise InputError(
                f"{name} can't be sent to Ray's workers ({shortened(str(error), 120)}). "
                "Put it in a module, and name it as python:module:callable."
            ) from None
        slot = len(self._recipes) - 1
        return lambda method, *arguments: self._submit(_Job(slot, method, arguments))

    def close(self) -> None:
        self._end("The run has stopped.")
        with self._held:
            for thread in self._threads:
                thread.join()

    def _submit(self, job: _Job) -> Future[Any]:
        with self._changed:
            if self._ending:
                job.settle(self._ending)
                return job.outcome
            self._jobs.append(job)
            self._changed.notify_all()
            if not self._threads:
                for task in (self._watch, *[self._tend] * self._shares.workers):
                    self._threads.append(threading.Thread(target=task, daemon=True))
                    self._threads[-1].start()
        return job.outcome

    def _watch(self) -> None:
        if reason := watch_head(self._ended):
            self._is_lost = True
            self._end(reason)

    def _tend(self) -> None:
        try:
            with self._hired() as actor:
                self._serve(actor)
        except Exception as error:  # Whatever it is, nobody may be left waiting for this thread.
            with self._changed:
                self._alive -= 1
                if not self._alive:
                    self._end(f"Every Ray worker has died. The last: {_cause(error)}")

    @contextlib.contextmanager
    def _hired(self) -> Iterator[Any]:
        shares, asked = self._shares, os.environ.get("OMP_NUM_THREADS", "")
        threads = min(shares.threads, int(asked) or 1) if asked.isdecimal() else shares.threads
        kind: Any = ray.remote(Worker)
        actor = kind.options(
            num_cpus=shares.cpus, num_gpus=shares.gpus, scheduling_strategy="SPREAD"
        ).remote(Surroundings(threads, context().root.resolve(), list(sys.path)))
        try:
            self._await(actor.ready.remote(), time.monotonic() + SECONDS_TO_START)
            with self._changed:
                self._working += 1
            try:
                yield actor
            finally:
                with self._changed:
                    self._working -= 1
        finally:
            if not self._is_lost:  # It would wait for the head.
                ray.kill(actor)

    def _serve(self, actor: Any) -> None:
        opened = set[int]()
        while job := self._next():
            recipe = None if job.slot in opened else self._recipes[job.slot]
            try:
                result = self._await(actor.call.remote(job.slot, recipe, job.method, job.arguments))
            except RayTaskError as error:
                result = error
            except Exception as error:
                self._hand_back(job, error)
                raise
            if not isinstance(result, BaseException):
                opened.add(job.slot)
            job.settle(result)

    def _next(self) -> _Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._ending)
            return None if self._ending else self._jobs.popleft()

    def _await(self, promised: Any, deadline: float | None = None) -> object:
        while not self._ending:
            with contextlib.suppress(GetTimeoutError):
                return ray.get(promised, timeout=_SECONDS_BETWEEN_CHECKS)
            if deadline and time.monotonic() > deadline and not self._working:
                self._end(
                    f"Ray found no room for a worker in {SECONDS_TO_START:.0f} seconds. Each needs "
                    f"{self._shares.cpus:g} CPU and {self._shares.gpus:g} GPU: see `ray status`."
                )
        raise self._ending

    def _hand_back(self, job: _Job, error: Exception) -> None:
        job.deaths += 1
        with self._changed:
            self._jobs.appendleft(job)
            self._changed.notify_all()
            if self._ending or job.deaths >= _MOST_DEATHS:
                self._end(f"{job.deaths} Ray workers died on one batch. The last: {_cause(error)}")

    def _end(self, reason: str) -> None:
        """The first reason stands."""
        with self._changed:
            self._ending = self._ending or UnfinishedError(reason)
            while self._jobs:
                self._jobs.pop().settle(self._ending)
            self._changed.notify_all()
        self._ended.set()


def _cause(error: Exception) -> str:
    """Ray ends its account of a dead worker with the reason."""
    text = str(error).strip()
    return shortened(text.splitlines()[-1] if isinstance(error, RayActorError) else text, 400)
