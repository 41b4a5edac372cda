"""Trains a study's models, scores them and tests the paper's claims against the scores."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path

from echocast.errors import InputError
from echocast.forecasting.card import ModelCard, read_card
from echocast.jobs.pool import WorkerPool, require_finished
from echocast.progress import Progress, portion, silent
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
from echocast.studies.papers.catalogue import Claim, Experiment, study_named
from echocast.studies.papers.findings import (
    PERSISTENCE,
    ClaimResult,
    Estimate,
    Findings,
    ModelSummary,
    Outcome,
)
from echocast.studies.shipped import SHIPPED, describe_test, parameter_count

TRAINING_PARTS = 800
"""The thousandths of the progress bar that training takes. Scoring has the rest."""
BLACK_SHARE = 0.9
"""On digits, a model's error must be below this share of an all-black forecast's, since the
uniform output of an untrained network already beats black by 5%."""
Column = tuple[str, float | None]
_bundled = cache(Data.named)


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
        variants = self.experiment.variants.items()
        return {title: TrainingSpec(one, self.data, self.budget) for title, one in variants}

    @property
    def evaluation(self) -> Evaluation:
        """The scores that the claims need, and the one on which persistence must be beaten."""
        basic = "mse_frame" if self.experiment.digits else "csi"
        metrics = dict.fromkeys([basic, *(claim.score for claim in self.experiment.claims)])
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


def training_specs(experiment_runs: Iterable[ExperimentRun]) -> list[TrainingSpec]:
    """All that must be trained, with the networks that others start from."""
    specs = [spec for one in experiment_runs for spec in one.specs.values()]
    return specs + [spec.parent for spec in specs if spec.parent]


def run_studies(
    plans: Mapping[str, Sequence[ExperimentRun]],
    *,
    weights: Path | None = None,
    pool: WorkerPool | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Findings]:
    """Train what is not yet trained, score what is not yet scored, and test the claims.

    Args:
        weights: The folder that is searched for trained models, and in which new ones are saved.
    """
    folder, pool = weights or home() / "entrants", pool or WorkerPool()
    experiment_runs = [one for plan in plans.values() for one in plan]
    specs = training_specs(experiment_runs)
    known = [*(one.path for one in SHIPPED), *folder.rglob("[!.]*.safetensors")]
    files = weights_files(specs, folder, known)
    training = training_tasks(specs, files, device)
    require_finished(pool.run(training, portion(progress, 0, TRAINING_PARTS)))
    scoring = [
        task
        for one in experiment_runs
        for task in one.evaluation.tasks(one.models(files).values(), device)
    ]
    require_finished(pool.run(scoring, portion(progress, TRAINING_PARTS, 1000)))
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    return [
        Findings(name, today, [_outcome(one, one.models(files)) for one in plan])
        for name, plan in plans.items()
    ]


def _outcome(experiment_run: ExperimentRun, models: dict[str, Model]) -> Outcome:
    experiment, evaluation = experiment_run.experiment, experiment_run.evaluation
    result, claims = evaluation.results(models), experiment.claims
    blank = BLACK_SHARE * evaluation.blank_error() if experiment.digits else math.nan
    trained = {title: beats_persistence(result, title, PERSISTENCE, blank) for title in models}
    baseline = baseline_score(result)
    columns = list(dict.fromkeys([*(_column(result, claim) for claim in claims), baseline]))
    summaries = [
        _model_summary(result, title, model, columns, trained[title])
        for title, model in models.items()
    ]
    to_beat = f"persistence in {_label(result, baseline)}"
    tally = result[PERSISTENCE].tally
    return Outcome(
        experiment.title,
        summaries,
        [_claim_result(result, claim, trained[claim.winner]) for claim in claims],
        list(tally.leads),
        tally.lead_unit,
        _differences(experiment_run, result, models, summaries),
        to_beat if math.isnan(blank) else f"{to_beat}, and an all-black forecast by a tenth",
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
    models: dict[str, Model],
    summaries: list[ModelSummary],
) -> list[list[str]]:
    experiment, source = experiment_run.experiment, experiment_run.data.open()
    cards = [read_card(model) for model in models.values() if isinstance(model, Path)]
    sizes = _span([one.parameters for one in summaries if one.parameters])
    budget = f"{_describe_budget(experiment_run, cards)}; {sizes} parameters"
    simulated = "Simulated. " if source.simulated and not experiment.digits else ""
    data = (
        f"{simulated}{len(source.ids('train')):,} training events, "
        f"{cards[0].frames_in} frames in; {describe_test(result)}"
    )
    seed = f"One ({experiment_run.budget.seed})."
    return [
        ["Data", experiment.paper_data, data],
        ["Budget", experiment.paper_budget, budget],
        ["Seeds", "Not known", f"{seed} The intervals cover the test data, not another seed."],
        ["Method", "", experiment.departures],
    ]


def _describe_budget(experiment_run: ExperimentRun, cards: list[ModelCard]) -> str:
    budget = experiment_run.budget
    text = f"{budget} each"
    if any(variant.start for variant in experiment_run.experiment.variants.values()):
        text = f"{budget} shared, then {FINE_TUNING_SHARE:.0%} more each"
    if budget.minutes:
        text += f" (the weights kept had {_span([card.steps for card in cards])} steps)"
    if budget.batch:
        text += f", in batches of {budget.batch}"
    if experiment_run.data.domain == "radar" and budget.radar_loss:
        text += f", with the {budget.radar_loss} loss"
    return f"{text}, on {', '.join(dict.fromkeys(card.device for card in cards))}"
