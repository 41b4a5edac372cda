"""The stages that rebuild the shipped weights: train, score and tabulate. Each can be resumed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from echocast.errors import InputError
from echocast.jobs.pool import Crew
from echocast.maintenance.cards import bundled_exam, held_out_exam, skill_table, write_scores
from echocast.networks.registry import NETWORKS
from echocast.progress import Progress, silent
from echocast.studies.cached.evaluation import Exam, Model
from echocast.studies.cached.training import Budget, Data, place, training_tasks
from echocast.studies.papers.catalogue import STUDIES
from echocast.studies.papers.driver import orders_of, plan_study
from echocast.studies.shipped import BASELINES, ECHONET, SHIPPED, Shipped


@dataclass(frozen=True)
class Rebuild:
    """Weights for one radar source and for Moving MNIST, in the folder `out`.

    Attributes:
        only: The files to work on. Empty trains all but EchoNet, and scores all that are there.
        cases: The most test forecasts that each model makes.
        preset: "small", or "wide" for a GPU. Only the networks that have it are trained.
    """

    radar: Data
    out: Path
    only: Sequence[Shipped] = ()
    crew: Crew = Crew()  # noqa: RUF009  It is frozen.
    device: str = "auto"
    cases: int | None = None
    preset: str = "small"

    def __post_init__(self) -> None:
        if self.radar.domain != "radar":
            raise InputError(f"--data must be radar, but {self.radar.label} holds digits.")

    @cached_property
    def data(self) -> dict[str, Data]:
        """By domain."""
        return {"radar": self.radar, "mnist": Data.named("moving-mnist")}

    def train(
        self, budget: Budget, entrants: Path | None = None, progress: Progress = silent
    ) -> dict[str, str]:
        """Train what `out` lacks, and return why anything is unfinished.

        Args:
            budget: With no steps or minutes, EchoNet and the wide presets get their recipes'
                steps, and the others `STEPS`.
            entrants: Also train the studies' other entrants, into this folder.
        """
        usual = budget if self.preset == "wide" else budget.or_usual()
        own = replace(budget, radar_loss=None)
        wanted = self.only or [one for one in SHIPPED if one.network != ECHONET]
        chosen = [one for one in wanted if self.preset in NETWORKS[one.network].presets]
        if not chosen:
            raise InputError(f"None of these networks has a preset {self.preset!r:.40}.")
        orders = [
            one.order(self.data[one.domain], own if one.network == ECHONET else usual, self.preset)
            for one in chosen
        ]
        files = {o.stamp: self.out / one.path.name for o, one in zip(orders, chosen, strict=True)}
        if entrants:
            extra = orders_of(s for name in STUDIES for s in plan_study(name, self.radar, usual))
            files = place(extra, entrants, self.out.glob("[!.]*.safetensors")) | files
            orders += extra
        return self.crew.run(training_tasks(orders, files, self.device), progress)

    def score(self, progress: Progress = silent) -> dict[str, str]:
        """Score the files and the baselines, write the cards, and return what is unfinished."""
        files, tasks = self._files(), []
        for domain, exam in self._exams().items():
            paths: list[Model] = [path for one, path in files.items() if one.domain == domain]
            tasks += exam.tasks([*BASELINES, *paths], self.device)
            tasks += bundled_exam(domain).tasks(paths, "cpu")
        faults = self.crew.run(tasks, progress)
        for one, path in files.items():
            exam = self._exams()[one.domain]
            left = exam.tasks([path, *BASELINES], "") + bundled_exam(one.domain).tasks([path], "")
            if not left:
                write_scores(path, exam)
        return faults

    def table(self) -> str:
        """The Markdown table of all that `score` has scored."""
        return skill_table(self._files(), self._exams())

    def _files(self) -> dict[Shipped, Path]:
        files = {one: self.out / one.path.name for one in self.only or SHIPPED}
        if present := {one: path for one, path in files.items() if path.is_file()}:
            return present
        raise InputError(f"{self.out} holds no weights to score. Train them first.")

    def _exams(self) -> dict[str, Exam]:
        domains = {one.domain for one in self._files()}
        return {
            name: held_out_exam(self.data[name], self.cases)
            for name in self.data
            if name in domains
        }
