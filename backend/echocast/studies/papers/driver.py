"""The one driver that trains a study's models, scores them and weighs the paper's claims."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path

from echocast.errors import InputError
from echocast.forecasting.card import read_card
from echocast.jobs.pool import WorkerPool, require_finished
from echocast.progress import Progress, silent
from echocast.scores.bootstrap import Interval
from echocast.scores.catalogue import score_named
from echocast.storage.paths import home
from echocast.studies.cached.evaluation import Evaluation, Model, baseline_score, beats_persistence
from echocast.studies.cached.training import (
    FINE_TUNING_SHARE,
    Budget,
    Data,
    TrainingSpec,
    training_tasks,
    weights_files,
)
from echocast.studies.comparison.results import Comparison
from echocast.studies.papers.catalogue import study_named
from echocast.studies.papers.findings import (
    PERSISTENCE,
    ClaimResult,
    Estimate,
    Findings,
    ModelSummary,
    Outcome,
)
from echocast.studies.papers.specs import Claim, Experiment
from echocast.studies.shipped import SHIPPED, describe_test, parameter_count

TRAINING_SHARE = 0.8
"""Of the progress bar; scoring has the rest."""
BLACK_SHARE = 0.9
"""An untrained network's even haze already beats black by 5%, so models must gain more."""
Column = tuple[str, float | None]


@dataclass(frozen=True)
class ExperimentRun:
    """One experiment with its data and budget chosen."""

    experiment: Experiment
    data: Data
    budget: Budget
    cases: int | None = None

    @cached_property
    def specs(self) -> dict[str, TrainingSpec]:
        """What must be trained, by model."""
        variants = self.experiment.variants
        return {
            title: TrainingSpec(variant, self.data, self.budget)
            for title, variant in variants.items()
        }

    @property
    def evaluation(self) -> Evaluation:
        """The scores that the claims and the floor need."""
        floor = "mse_frame" if self.experiment.digits else "csi"
        metrics = dict.fromkeys([floor, *(claim.score for claim in self.experiment.claims)])
        return Evaluation(self.data, tuple(metrics), self.experiment.thresholds, self.cases)

    def models(self, files: Mapping[str, Path]) -> dict[str, Model]:
        """Every model's weights file or baseline, by title."""
        return {
            title: one if isinstance(one, str) else files[self.specs[title].fingerprint]
            for title, one in self.experiment.models.items()
        } | {PERSISTENCE: "persistence"}


def plan_study(
    name: str, data: Data | None, budget: Budget, cases: int | None = None
) -> list[ExperimentRun]:
    """Give `data` to the experiments that suit its kind, and bundled data to the others."""
    experiments = study_named(name).experiments
    if data and all(one.domain != data.domain for one in experiments):
        raise InputError(f"The {name} study needs radar, and {data.label} holds digits.")
    return [
        ExperimentRun(
            one,
            data if data and data.domain == one.domain else _bundled(one.digits or "sample"),
            replace(budget, radar_loss=None) if one.about_loss else budget,
            cases,
        )
        for one in experiments
    ]


@cache
def _bundled(name: str) -> Data:
    return Data.named(name)


def training_specs(experiment_runs: Iterable[ExperimentRun]) -> list[TrainingSpec]:
    """All that must be trained, with the networks that others start from."""
    specs = [spec for experiment_run in experiment_runs for spec in experiment_run.specs.values()]
    return specs + [spec.parent for spec in specs if spec.parent]


def run_studies(
    plans: Mapping[str, Sequence[ExperimentRun]],
    *,
    weights: Path | None = None,
    pool: WorkerPool | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Findings]:
    """Train what is not yet trained, score what is not yet scored, and judge.

    Args:
        weights: Where models are looked for, besides the shipped ones, and new ones are kept.
    """
    folder, pool = weights or home() / "entrants", pool or WorkerPool()
    experiment_runs = [experiment_run for plan in plans.values() for experiment_run in plan]
    specs = training_specs(experiment_runs)
    known = [*(one.path for one in SHIPPED), *folder.rglob("[!.]*.safetensors")]
    files = weights_files(specs, folder, known)
    training = training_tasks(specs, files, device)
    require_finished(pool.run(training, _part(progress, 0, TRAINING_SHARE)))
    scoring = [
        task
        for experiment_run in experiment_runs
        for task in experiment_run.evaluation.tasks(experiment_run.models(files).values(), device)
    ]
    require_finished(pool.run(scoring, _part(progress, TRAINING_SHARE, 1)))
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    return [
        Findings(
            name,
            today,
            [_outcome(experiment_run, experiment_run.models(files)) for experiment_run in plan],
        )
        for name, plan in plans.items()
    ]


def _part(progress: Progress, start: float, end: float) -> Progress:
    return lambda done, total: progress(int(1000 * (start + (end - start) * done / total)), 1000)


def _outcome(experiment_run: ExperimentRun, models: dict[str, Model]) -> Outcome:
    result, claims = experiment_run.evaluation.results(models), experiment_run.experiment.claims
    blank = (
        BLACK_SHARE * experiment_run.evaluation.blank_error()
        if experiment_run.experiment.digits
        else math.nan
    )
    trained = {title: beats_persistence(result, title, PERSISTENCE, blank) for title in models}
    columns = list(
        dict.fromkeys([*(_column(result, claim) for claim in claims), baseline_score(result)])
    )
    summaries = [
        _model_summary(result, title, model, columns, trained[title])
        for title, model in models.items()
    ]
    floor = f"persistence in {_label(result, baseline_score(result))}"
    tally = result[PERSISTENCE].tally
    return Outcome(
        experiment_run.experiment.title,
        summaries,
        [_claim_result(result, claim, trained[claim.winner]) for claim in claims],
        list(tally.leads),
        tally.lead_unit,
        _differences(experiment_run, result, summaries, models),
        floor if math.isnan(blank) else f"{floor}, and an all-black forecast by a tenth",
        [result.describe_intervals(), *(f"{e.title} {e.leak}" for e in result.entrants if e.leak)],
    )


def _column(result: Comparison, claim: Claim) -> Column:
    if not score_named(claim.score).by_threshold:
        return claim.score, None
    thresholds = result.protocol.scoring.thresholds
    return claim.score, claim.threshold or thresholds[len(thresholds) // 2]


def _label(result: Comparison, column: Column) -> str:
    score, threshold = column
    at = "" if threshold is None else f" at {threshold:g} {result.protocol.scoring.unit}"
    return score_named(score).title + at


def _model_summary(
    result: Comparison, title: str, model: Model, columns: list[Column], trained: bool
) -> ModelSummary:
    network = model if isinstance(model, Path) else None
    notes = read_card(network).notes if network else ()
    return ModelSummary(
        title,
        parameter_count(network) if network else 0,
        {_label(result, one): _estimate(result.interval(title, *one)) for one in columns},
        {_label(result, one): _rounded(result.by_lead(*one)[title]) for one in columns},
        trained,
        [note for note in notes if note.startswith(("Budget:", "The perceptual"))],
    )


def _claim_result(result: Comparison, claim: Claim, trained: bool) -> ClaimResult:
    column = _column(result, claim)
    gain = _estimate(result.gain(claim.winner, claim.rival, *column))
    return ClaimResult(
        claim.winner, claim.rival, _label(result, column), claim.quoted, gain, trained
    )


def _estimate(interval: Interval) -> Estimate:
    return _rounded([interval.value, interval.low, interval.high])


def _rounded(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.4g}") if math.isfinite(value) else None for value in values]


def _span(counts: list[int]) -> str:
    return " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts))))


def _differences(
    experiment_run: ExperimentRun,
    result: Comparison,
    summaries: list[ModelSummary],
    models: dict[str, Model],
) -> list[list[str]]:
    experiment, source = experiment_run.experiment, experiment_run.data.open()
    cards = [read_card(model) for model in models.values() if isinstance(model, Path)]
    simulated = "Simulated. " if source.simulated and not experiment.digits else ""
    data = (
        f"{simulated}{len(source.ids('train')):,} training events, {cards[0].frames_in} frames in; "
        f"{describe_test(result)}"
    )
    sizes = [one.parameters for one in summaries if one.parameters]
    budget = f"{experiment_run.budget} each"
    if any(variant.start for variant in experiment.variants.values()):
        budget = f"{experiment_run.budget} shared, then {FINE_TUNING_SHARE:.0%} more each"
    if experiment_run.budget.minutes:
        steps = [card.steps for card in cards]
        budget += f" (the weights kept had {_span(steps)} steps)"
    if experiment_run.budget.batch:
        budget += f", in batches of {experiment_run.budget.batch}"
    if experiment_run.data.domain == "radar" and experiment_run.budget.radar_loss:
        budget += f", with the {experiment_run.budget.radar_loss} loss"
    devices = ", ".join(dict.fromkeys(card.device for card in cards))
    budget += f", on {devices}; {_span(sizes)} parameters"
    seeds = (
        f"One ({experiment_run.budget.seed}). The intervals cover the test data, not another seed."
    )
    return [
        ["Data", experiment.paper_data, data],
        ["Budget", experiment.paper_budget, budget],
        ["Seeds", "Not known", seeds],
        ["Method", "", experiment.departures],
    ]
