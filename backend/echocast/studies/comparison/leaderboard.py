"""Comparisons as background jobs whose results are kept, one folder each."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from echocast.data.options import ReadOptions
from echocast.data.sources import open_source
from echocast.jobs.stored import StoredJob
from echocast.progress import Progress
from echocast.storage.paths import home
from echocast.studies.comparison import compare
from echocast.studies.comparison.results import Comparison, read_comparison
from echocast.training.runs import list_runs

_TIME_FORMAT = "%Y%m%d-%H%M%S-%f"
_read_once = lru_cache(maxsize=16)(read_comparison)


@dataclass(frozen=True)
class ComparisonRequest:
    """The arguments of `compare`, with the source's name and read options in place of it."""

    models: list[str]
    data: str
    options: dict[str, Any] = field(default_factory=dict)
    split: str = "test"
    steps: int | None = None
    frames_in: int | None = None
    every: int | None = None
    cases: int | None = None
    thresholds: list[float] | None = None
    metrics: list[str] | None = None
    unit: str | None = None
    members: int | None = None
    seed: int = 0
    device: str = "auto"

    def run(self, progress: Progress) -> Comparison:
        """Make the comparison here and now."""
        arguments = asdict(self)
        source = open_source(arguments.pop("data"), ReadOptions.from_dict(arguments.pop("options")))
        result = compare(source=source, progress=progress, **arguments)
        return replace(result, title=self.with_selection(result.title))

    def with_selection(self, title: str) -> str:
        """A name for the data that also names any crop, coarsening or Z-R relation, once."""
        selection = ReadOptions.from_dict(self.options).describe_selection()
        return f"{title} ({selection})" if selection not in title else title


@dataclass(frozen=True)
class LeaderboardEntry(StoredJob):
    """One comparison on the leaderboard, finished or not."""

    request: ComparisonRequest

    PATTERN = "comparisons/????????-??????-??????-????"
    worker = f"{__name__}:work"

    @property
    def data(self) -> str:
        return self.request.data

    @property
    def made(self) -> datetime:
        """When it was asked for."""
        return datetime.strptime(self.id[:22], _TIME_FORMAT).replace(tzinfo=UTC)

    @property
    def finished(self) -> bool:
        """Whether it has a result."""
        return (self.folder / "result.json").is_file()

    def describe(self) -> str:
        names = {run.id: run.name for run in list_runs()}
        models = ", ".join(names.get(model, Path(model).name) for model in self.request.models)
        return f"{models or 'Baselines'} on {self.request.with_selection(Path(self.data).name)}"

    def result(self) -> Comparison:
        """What was found. The request supplies the selection if the stored title lacks it."""
        result = _read_once(self.folder / "result.json")
        return replace(result, title=self.request.with_selection(result.title))

    def keep(self, result: Comparison) -> None:
        """Store the result."""
        result.save(self.folder / "result.json")


def create_entry(request: ComparisonRequest) -> LeaderboardEntry:
    """Store a request, without starting it."""
    name = f"{datetime.now(UTC):{_TIME_FORMAT}}-{uuid.uuid4().hex[:4]}"
    return LeaderboardEntry(home() / "comparisons" / name, request).create()


def list_entries() -> list[LeaderboardEntry]:
    """The readable comparisons, newest first."""
    return LeaderboardEntry.scan()[0][::-1]


def work(folder: Path, progress: Progress) -> None:
    """The background job."""
    entry = LeaderboardEntry.read(folder)
    entry.keep(entry.request.run(progress))
