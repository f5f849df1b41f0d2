"""Timing a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

EVENHAND = (sys.executable, "-m", "evenhand")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return "{:,.0f} s, {:,.0f} s of CPU, {:,.0f} MB".format(*self)


def measure(command: list, log: Path, statuses: tuple = (0,), **environment: str) -> Cost:
    """The output goes to `log`."""
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        sys.exit(log.read_text()[-3000:])
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024)
