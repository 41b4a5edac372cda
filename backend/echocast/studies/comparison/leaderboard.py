"""Comparisons as background jobs whose results are kept, one folder each."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from echocast.data.options import ReadOptions
from echocast.data.selections import describe_selection
from echocast.errors import InputError
from echocast.jobs.job import Job
from echocast.progress import Progress
from echocast.storage import write_json
from echocast.storage.paths import home
from echocast.storage.versioned import stored_json
from echocast.studies.comparison.results import FORMAT_VERSION, Comparison, read_comparison
from echocast.training.runs import list_runs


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
        from echocast.data.sources import open_source
        from echocast.studies.comparison import compare

        arguments = asdict(self)
        source = open_source(arguments.pop("data"), ReadOptions.from_dict(arguments.pop("options")))
        result = compare(source=source, progress=progress, **arguments)
        return replace(result, title=self.with_selection(result.title))

    def with_selection(self, title: str) -> str:
        """A name for the data that also names any crop, coarsening or Z-R relation, once."""
        selection = describe_selection(self.options)
        return f"{title} ({selection})" if selection not in title else title


@dataclass(frozen=True)
class LeaderboardEntry:
    """One comparison on the leaderboard, finished or not."""

    folder: Path

    @property
    def job(self) -> Job:
        """The job that computes it."""
        return Job(self.folder)

    @property
    def made(self) -> datetime:
        """When it was asked for."""
        return datetime.strptime(self.folder.name[:22], _STAMP).replace(tzinfo=UTC)

    @property
    def finished(self) -> bool:
        """Whether `result` will answer."""
        return (self.folder / "result.json").is_file()

    def request(self) -> ComparisonRequest:
        """What was asked for."""
        with stored_json(self.folder / "request.json", FORMAT_VERSION) as stored:
            return ComparisonRequest(**stored["request"])

    def describe(self) -> str:
        """The models and the data, without the folders that they lie in."""
        try:
            request = self.request()
        except InputError:
            return "A comparison that cannot be read"
        names = {run.id: run.name for run in list_runs()}
        models = ", ".join(names.get(model, Path(model).name) for model in request.models)
        return f"{models or 'Baselines'} on {request.with_selection(Path(request.data).name)}"

    def result(self) -> Comparison:
        """What was found. The request tells the selection where the stored title lacks it."""
        result = _result(self.folder / "result.json")
        return replace(result, title=self.request().with_selection(result.title))

    def start(self) -> None:
        """Compute it in the background, after any that were started before."""
        self.job.start(f"{__name__}:work")

    def keep(self, result: Comparison) -> None:
        """Store the result."""
        result.save(self.folder / "result.json")


_STAMP = "%Y%m%d-%H%M%S-%f"


def create_entry(request: ComparisonRequest) -> LeaderboardEntry:
    """Store a request, without starting it."""
    folder = home() / "comparisons" / f"{datetime.now(UTC):{_STAMP}}-{uuid.uuid4().hex[:4]}"
    write_json(
        folder / "request.json", {"format_version": FORMAT_VERSION, "request": asdict(request)}
    )
    return LeaderboardEntry(folder)


def list_entries() -> list[LeaderboardEntry]:
    """Newest first."""
    requests = (home() / "comparisons").glob("????????-??????-??????-????/request.json")
    return [LeaderboardEntry(path.parent) for path in sorted(requests, reverse=True)]


def work(folder: Path, progress: Progress) -> None:
    """The background job."""
    entry = LeaderboardEntry(folder)
    entry.keep(entry.request().run(progress))


_result = lru_cache(maxsize=16)(read_comparison)
