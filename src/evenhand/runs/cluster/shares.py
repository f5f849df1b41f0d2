"""How many workers a cluster gets, and what each may use."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_CORES_FOR_A_WORKER = 4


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
