"""Time every feature: `python -m benchmarks [TOPIC...]` prints one Markdown table a topic."""

import argparse
import subprocess
import sys
from importlib import import_module

from benchmarks.harness import Row

TOPICS = (
    "forecasts",
    "reading",
    "datasets",
    "scores",
    "training",
    "learning",
    "exports",
    "quantum",
    "pages",
)
HEADER = ("Feature", "Interface", "Input", "Time", "Peak MB", "Peer", "Its time", "Ratio", "Note")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def _cells(row: Row) -> tuple[str, ...]:
    ratio = ""
    if row.peer_seconds:
        gain = row.peer_seconds / row.seconds
        ratio = f"{gain:.1f}x" if gain >= 1 else f"{gain:.2f}x"
        if row.target:
            ratio += f" ({'meets' if gain >= row.target else 'MISSES'} {row.target:g}x)"
    memory = "" if row.peak_mb is None else f"{row.peak_mb:.0f}"
    measured = (_duration(row.seconds), memory, row.peer, _duration(row.peer_seconds), ratio)
    return (row.feature, row.interface, row.size, *measured, row.note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
    topics = parser.parse_args().topics
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"unknown topic {unknown.pop()}")
    if len(topics) > 1:  # A process each, so that no topic inherits another's memory or threads.
        statuses = [subprocess.call([sys.executable, "-m", "benchmarks", one]) for one in topics]
        sys.exit(max(statuses))
    print(f"\n### {topics[0].capitalize()}\n\n| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    for row in import_module(f"benchmarks.{topics[0]}").run():
        print(f"| {' | '.join(_cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
