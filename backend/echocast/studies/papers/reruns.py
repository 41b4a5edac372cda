"""A user's own runs of the studies, one folder each. Importing this loads no torch."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echocast.data.options import ReadOptions
from echocast.errors import InputError
from echocast.jobs.job import Job
from echocast.progress import Progress
from echocast.storage import write_json
from echocast.storage.paths import home
from echocast.storage.versioned import stored_json
from echocast.studies.cached.training import RADAR_LOSS, STEPS, Budget, Data, digest
from echocast.studies.papers.findings import FORMAT_VERSION, Findings, read_findings

if TYPE_CHECKING:
    from echocast.studies.papers.driver import ExperimentRun


@dataclass(frozen=True)
class Rerun:
    """A study on chosen data and budget. Asking for the same again finds the same folder.

    Attributes:
        data, options: A source's name or path, and its read options; no name keeps the defaults.
        cases: The most forecasts that each model is scored on.
    """

    study: str
    data: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    steps: int | None = STEPS
    batch: int | None = None
    seed: int = 0
    cases: int | None = None
    radar_loss: str | None = RADAR_LOSS
    minutes: float | None = None

    @property
    def folder(self) -> Path:
        """Where its job and findings are."""
        request = asdict(self)
        if self.minutes is None:  # Stored requests may lack it, and must keep their folders.
            del request["minutes"]
        return home() / "studies" / f"{self.study}-{digest(request)}"

    @property
    def job(self) -> Job:
        """The background job that runs it."""
        return Job(self.folder)

    @property
    def finished(self) -> bool:
        """Whether `findings` will answer."""
        return (self.folder / f"{self.study}.json").is_file()

    @property
    def budget(self) -> Budget:
        """What each model gets."""
        return Budget(self.steps, self.batch, self.seed, self.radar_loss, self.minutes)

    def plan(self) -> list["ExperimentRun"]:
        """Its experiments, ready for `run_studies`. Unusable data or budgets are refused here."""
        from echocast.studies.papers.driver import plan_study, training_specs

        data = Data.named(self.data, ReadOptions.from_dict(self.options)) if self.data else None
        experiment_runs = plan_study(self.study, data, self.budget, self.cases)
        training_specs(experiment_runs)
        return experiment_runs

    def save(self) -> None:
        """List it on the Studies page."""
        stored = {"format_version": FORMAT_VERSION, "request": asdict(self)}
        write_json(self.folder / "request.json", stored)

    def start(self) -> None:
        """Run or resume it in the background, after any that were started before."""
        self.save()
        self.job.start(f"{__name__}:work")

    def findings(self) -> Findings:
        """Its results, once it has finished."""
        return read_findings(self.folder, self.study)


def read_rerun(folder: Path) -> Rerun:
    """The request in a folder."""
    with stored_json(folder / "request.json", FORMAT_VERSION) as stored:
        return Rerun(**stored["request"])


def list_reruns(study: str) -> list[Rerun]:
    """The readable reruns of a study, the last started first."""
    found = []
    for folder in (home() / "studies").glob(f"{study}-*"):
        with suppress(InputError):
            found.append(read_rerun(folder))
    return sorted(found, key=lambda one: one.job.status().submitted, reverse=True)


def work(folder: Path, progress: Progress) -> None:
    """The background job."""
    from echocast.studies.papers.driver import run_studies

    rerun = read_rerun(folder)
    (findings,) = run_studies({rerun.study: rerun.plan()}, progress=progress)
    findings.save(folder)
