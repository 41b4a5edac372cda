"""A user's own runs of the studies, one folder each. Importing this loads no torch."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echocast.data.options import ReadOptions
from echocast.jobs.stored import StoredJob
from echocast.progress import Progress
from echocast.storage.paths import home
from echocast.studies.cached.training import RADAR_LOSS, STEPS, Budget, Data, digest
from echocast.studies.papers.findings import Findings, read_findings

if TYPE_CHECKING:
    from echocast.studies.papers.driver import ExperimentRun


@dataclass(frozen=True)
class StudyRequest:
    """A study, with the data and the budget to run it on.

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


@dataclass(frozen=True)
class Rerun(StoredJob):
    """One run of a study on the Studies page, finished or not."""

    request: StudyRequest

    PATTERN = "studies/[!.]*"
    worker = f"{__name__}:work"

    @property
    def data(self) -> str:
        return self.request.data

    @property
    def finished(self) -> bool:
        """Whether it has findings."""
        return (self.folder / f"{self.request.study}.json").is_file()

    def describe(self) -> str:
        asked = self.request
        text = f"{Path(asked.data).name or 'bundled data'}, {asked.budget}, seed {asked.seed}"
        text += f", batches of {asked.batch}" if asked.batch else ""
        text += f", {asked.radar_loss or 'preset'} loss" if asked.radar_loss != RADAR_LOSS else ""
        return text + (f", {asked.cases} test forecasts" if asked.cases else "")

    def findings(self) -> Findings:
        """Its results, once it has finished."""
        return read_findings(self.folder, self.request.study)


def create_rerun(request: StudyRequest) -> Rerun:
    """Store a request, without starting it. The same request always gets the same folder."""
    folder = home() / "studies" / f"{request.study}-{digest(asdict(request))}"
    return Rerun(folder, request).create()


def list_reruns(study: str) -> list[Rerun]:
    """The readable reruns of a study, the last started first."""
    reruns = [rerun for rerun in Rerun.scan()[0] if rerun.request.study == study]
    return sorted(reruns, key=lambda rerun: rerun.status().submitted, reverse=True)


def work(folder: Path, progress: Progress) -> None:
    """The background job."""
    from echocast.studies.papers.driver import run_studies

    request = Rerun.read(folder).request
    (findings,) = run_studies({request.study: request.plan()}, progress=progress)
    findings.save(folder)
