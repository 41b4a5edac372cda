"""The stages that rebuild the shipped weights: train, score and tabulate. Each can be resumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from echocast.errors import InputError
from echocast.jobs.pool import WorkerPool
from echocast.maintenance.cards import (
    BASELINE_NAMES,
    bundled_evaluation,
    held_out_evaluation,
    skill_table,
    write_scores,
)
from echocast.progress import Progress, silent
from echocast.studies.cached.evaluation import Evaluation, Model
from echocast.studies.cached.training import Budget, Data, training_tasks, weights_files
from echocast.studies.papers.catalogue import STUDIES
from echocast.studies.papers.driver import plan_study, training_specs
from echocast.studies.shipped import Shipped, possible_files


@dataclass(frozen=True)
class Rebuild:
    """Weights for one radar source and for Moving MNIST, in the folder `out`.

    Attributes:
        only: The files to work on. By default, the networks that share a budget are trained, and
            every file in `out` is scored.
        cases: The most test forecasts that each model makes.
        preset: "small", or "wide" for a GPU. Only the networks that have it are trained.
    """

    radar: Data
    out: Path
    only: Sequence[Shipped] = ()
    pool: WorkerPool = WorkerPool()  # noqa: RUF009  It is frozen.
    device: str = "auto"
    cases: int | None = None
    preset: str = "small"

    def __post_init__(self) -> None:
        if self.radar.domain != "radar":
            raise InputError(f"--data must be radar, but {self.radar.label} holds digits.")

    @cached_property
    def data(self) -> dict[str, Data]:
        """The data source of each domain."""
        return {"radar": self.radar, "mnist": Data.named("moving-mnist")}

    def train(
        self, budget: Budget, study_folder: Path | None = None, progress: Progress = silent
    ) -> dict[str, str]:
        """Train what `out` lacks, and return why anything is unfinished.

        Args:
            budget: With no steps or minutes, the wide presets and the networks with `own_budget`
                get their recipes' steps, and the others `STEPS`.
            study_folder: Also train the studies' other models, into this folder.
        """
        wanted = self.only or [one for one in possible_files() if not one.info.own_budget]
        chosen = [one for one in wanted if self.preset in one.info.presets]
        if not chosen:
            raise InputError(f"None of these networks has a preset {self.preset!r:.40}.")
        specs = [one.spec(self.data[one.domain], budget, self.preset) for one in chosen]
        files = {
            spec.fingerprint: self.out / one.path.name
            for spec, one in zip(specs, chosen, strict=True)
        }
        if study_folder:
            usual = budget if self.preset == "wide" else budget.or_usual()
            extra = training_specs(
                s for name in STUDIES for s in plan_study(name, self.radar, usual)
            )
            files = weights_files(extra, study_folder, self.out.glob("[!.]*.safetensors")) | files
            specs += extra
        return self.pool.run(training_tasks(specs, files, self.device), progress)

    def score(self, progress: Progress = silent) -> dict[str, str]:
        """Score the files and the baselines, write the cards, and return what is unfinished."""
        files, tasks = self._files(), []
        for domain, evaluation in self._evaluations().items():
            paths: list[Model] = [path for one, path in files.items() if one.domain == domain]
            tasks += evaluation.tasks([*BASELINE_NAMES, *paths], self.device)
            tasks += bundled_evaluation(domain).tasks(paths, "cpu")
        faults = self.pool.run(tasks, progress)
        for one, path in files.items():
            evaluation = self._evaluations()[one.domain]
            pending = evaluation.tasks([path, *BASELINE_NAMES], "")
            pending += bundled_evaluation(one.domain).tasks([path], "")
            if not pending:
                write_scores(path, evaluation)
        return faults

    def table(self) -> str:
        """The Markdown table of all that `score` has scored."""
        return skill_table(self._files(), self._evaluations())

    def _files(self) -> dict[Shipped, Path]:
        files = {one: self.out / one.path.name for one in self.only or possible_files()}
        if present := {one: path for one, path in files.items() if path.is_file()}:
            return present
        raise InputError(f"{self.out} holds no weights to score. Train them first.")

    def _evaluations(self) -> dict[str, Evaluation]:
        domains = {one.domain for one in self._files()}
        return {
            name: held_out_evaluation(self.data[name], self.cases)
            for name in self.data
            if name in domains
        }
