"""What every benchmark shares: one row type, one way to time and one way to weigh memory."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

ARCHIVE = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """One measurement.

    Attributes:
        interface: "Python", "command" or "page".
        size: The input, such as "12 x 640 x 710".
        target: The least `peer_seconds / seconds` that we aim for.
    """

    feature: str
    interface: str
    size: str
    seconds: float
    peak_mb: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""


def best_of(work: Callable[[], object], repeats: int = 3, *, warm_up: bool = True) -> float:
    """The shortest wall-clock time of several runs, in seconds."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_process(*arguments: object) -> tuple[float, float]:
    """Run `python ARGUMENTS` afresh; return its seconds and its peak resident megabytes."""
    start = time.perf_counter()
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.005)
    if process.wait():
        raise RuntimeError(f"{arguments} exited with {process.returncode}")
    return time.perf_counter() - start, peak / 1e6


def command(*arguments: object) -> tuple[float, float]:
    """`in_process` for `echocast ARGUMENTS`."""
    return in_process("-m", "echocast", *arguments)
