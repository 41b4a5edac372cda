"""Cached scores of models on a source's test events, stored by a checksum of the weights.

Each model is scored by itself, so that the work can be shared among processes and resumed.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from echocast.jobs.pool import Task
from echocast.progress import Progress, silent
from echocast.storage.paths import PACKAGE, home
from echocast.studies.cached.training import Data, digest
from echocast.studies.comparison import compare
from echocast.studies.comparison.results import Comparison, read_comparison
from echocast.studies.comparison.schedule import CaseSchedule, chosen_events

Model = str | Path
"""A baseline's name or a weights file."""

MAX_CASES = {"radar": 60, "mnist": 300}
BASELINE_DBZ = 20


@dataclass(frozen=True)
class Evaluation:
    """What is scored. Thresholds, if given, are in dBZ; otherwise they are the data's own."""

    data: Data
    metrics: tuple[str, ...]
    thresholds: tuple[float, ...] | None = None
    cases: int | None = None

    @property
    def max_cases(self) -> int:
        """How many forecasts each model makes, if the test events hold as many."""
        return self.cases or MAX_CASES[self.data.domain]

    def tasks(self, models: Iterable[Model], device: str) -> list[Task]:
        """The scoring that is still to do."""
        files = {self._file(model): model for model in models}
        return [
            Task(
                f"Scores of {Path(model).stem} ({file.stem[:6]})",
                partial(self._store, model, device, file),
            )
            for file, model in files.items()
            if not file.is_file()
        ]

    def results(self, models: Mapping[str, Model]) -> Comparison:
        """The cached results of these models together, under the given names."""

        def read(name: str) -> Comparison:
            one = read_comparison(self._file(models[name]))
            model_result = replace(one.entrants[0], name=name, title=name)
            protocol = replace(one.protocol, data=self.data.label)
            return replace(one, protocol=protocol, entrants=(model_result,))

        return reduce(Comparison.merge, map(read, models))

    def evaluate(self, model: Model, device: str, progress: Progress = silent) -> Comparison:
        """Score one model now."""
        return compare(
            [model],
            self.data.open(),
            cases=self.max_cases,
            thresholds=self.thresholds,
            metrics=self.metrics,
            unit="dBZ" if self.thresholds else None,
            baselines=(),
            device=device,
            progress=progress,
        )

    def blank_error(self) -> float:
        """The squared error per frame of forecasting black, which on digits beats persistence."""
        source, most = self.data.open(), self.max_cases
        events, steps = chosen_events(source, "test", most), source.frames_out
        schedule = CaseSchedule(source, events, source.frames_in, steps, steps, most)
        truths = (case.truth.values for case, _, _ in schedule.forecast_cases(silent))
        return float(np.nanmean([np.square(truth).sum(axis=(1, 2)) for truth in truths]))

    def _store(self, model: Model, device: str, file: Path, progress: Progress) -> None:
        self.evaluate(model, device, progress).save(file)

    def _file(self, model: Model) -> Path:
        content = hashlib.sha256()
        if isinstance(model, Path):  # Not the card, which changes when scores are written to it.
            for _, tensor in sorted(load_file(model).items()):
                content.update(tensor.tobytes())
        else:
            content.update(model.encode())
        scoring = [self.data.name, self.data.checksum, self.metrics, self.thresholds]
        key = digest([scoring, self.max_cases, content.hexdigest(), _code_checksum()])
        return home() / "cache" / "scores" / f"{key}.json"


@cache
def _code_checksum() -> str:
    """Changes with the code that forecasts and scores, so that stale results are not reused."""
    folders = ("networks", "forecasting", "scores")
    files = sorted(file for folder in folders for file in (PACKAGE / folder).rglob("*.py"))
    files.append(PACKAGE / "studies" / "forecast_case.py")
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def baseline_score(comparison: Comparison) -> tuple[str, float | None]:
    """The score on which a network must beat persistence to count as trained."""
    scoring = comparison.protocol.scoring
    if not scoring.thresholds:
        return "mse_frame", None
    usual = scoring.unit == "dBZ" and BASELINE_DBZ in scoring.thresholds
    return "csi", BASELINE_DBZ if usual else scoring.thresholds[0]


def beats_persistence(comparison: Comparison, name: str, persistence: str, blank: float) -> bool:
    """Whether a model beats persistence and, on digits, the `blank` error too."""
    score, threshold = baseline_score(comparison)
    ours, theirs = (comparison[one].tally.value(score, threshold) for one in (name, persistence))
    return ours > theirs if score == "csi" else ours < min(theirs, blank)
