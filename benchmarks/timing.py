"""What a function or a whole command costs."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from tempfile import mkdtemp
from typing import Any, NamedTuple, TypeVar

from neurosieve.interfaces.files import read_json

Result = TypeVar("Result")
NEUROSIEVE = (sys.executable, "-m", "neurosieve.pipelines")


class Cost(NamedTuple):
    wall: float
    cpu: float
    gib: float
    """The peak memory of the largest process."""


def cpu_seconds(work: Callable[[], Result]) -> tuple[float, Result]:
    """CPU time of this process and of the children that `work` waited for, and its result."""
    before = _clock()
    result = work()
    return _clock() - before, result


def _clock() -> float:
    return sum(
        usage.ru_utime + usage.ru_stime for usage in map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN))
    )


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def neurosieve(*arguments: object, status: int = 0) -> Cost:
    """Run the command line, from a small process: a child's peak starts at its parent's size."""
    return in_new_process(_launch, [*NEUROSIEVE, *map(str, arguments)], status)


def _launch(command: list[str], status: int) -> Cost:
    started = time.monotonic()
    cpu, done = cpu_seconds(lambda: subprocess.run(command, capture_output=True, text=True))
    if done.returncode != status:
        raise RuntimeError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return Cost(time.monotonic() - started, cpu, getrusage(RUSAGE_CHILDREN).ru_maxrss / 2**20)


def job_seconds(out: Path, stage: str = "*", label: str = "*") -> list[float]:
    """The CPU seconds of a run's jobs; `stage` and `label` may be patterns."""
    manifests = out.glob(f".neurosieve/manifests/{stage}/{label}.json")
    return [read_json(path)["cpu_seconds"] for path in manifests]


def fresh(work: Path) -> Path:
    """An empty folder: a timed command must not resume an earlier one."""
    return Path(mkdtemp(dir=work))
