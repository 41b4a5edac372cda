"""Scoring several models on the same cases, one event in memory at a time."""

import math
import time
import warnings
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from echocast.data.datasets.source import EventSource
from echocast.data.sources import open_source
from echocast.errors import ForecastWarning, InputError
from echocast.forecasting.nowcast import MAX_STEPS, nowcast
from echocast.forecasting.registry import load_forecaster, model_card, ready_models, split_models
from echocast.progress import Progress, silent
from echocast.quantity import Quantity, quantity_named
from echocast.scores.bootstrap import MIN_UNITS
from echocast.scores.catalogue import DIAGRAMS, score_named
from echocast.scores.metrics.pair import Sums
from echocast.scores.tally import Scoring, Tally
from echocast.scores.verification import usual_thresholds
from echocast.studies.comparison.leakage import Scored, describe_training
from echocast.studies.comparison.results import (
    Comparison,
    ModelResult,
    Protocol,
    ScoredCase,
    primary_score,
)
from echocast.studies.comparison.schedule import CaseSchedule, chosen_events, first_frame
from echocast.studies.forecast_case import (
    DIGIT_METRICS,
    RADAR_METRICS,
    ForecastCase,
    usual_quantity,
)

BASELINES = ("persistence", "flow")
MAX_GROUPS = 200
"""With more events than this, neighbouring ones are resampled together to keep memory constant."""
WET_SHARE = 0.005
"""A case with events on less of its area counts as best or worst only if no case has more."""
MAX_WARNINGS = 3
MAX_NOTES = 10

Model = str | PathLike[str]


def compare(
    models: Iterable[Model] | Mapping[str, Model],
    source: EventSource | Model,
    *,
    split: str = "test",
    steps: int | None = None,
    frames_in: int | None = None,
    every: int | None = None,
    cases: int | None = None,
    thresholds: Iterable[float] | None = None,
    metrics: Iterable[str] | None = None,
    unit: str | None = None,
    members: int | None = None,
    baselines: Iterable[str] = BASELINES,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Comparison:
    """Score models and baselines on the same forecasts of a source's split.

    Args:
        models: Names, runs or weights files; a mapping also gives each its name in the result.
        split: "test", "validation", "train" or "all".
        steps, frames_in: The source's usual task by default. Models see all earlier frames.
        every: Frames between issue times; by default `steps`, so that forecasts do not overlap.
        cases: The most forecasts to make with each model, spread evenly; all by default.
        unit: That of thresholds and errors. Rain rate is scored as dBZ by default.
        members: The ensemble size for the models that draw one.
    """
    if not isinstance(source, EventSource):
        source = open_source(fspath(source))
    steps = source.frames_out if steps is None else steps
    _check_counts(steps=steps, frames_in=frames_in, every=every, cases=cases, members=members)
    split = split.strip().lower()
    events = chosen_events(source, split, cases)
    first = first_frame(source, events)
    runners = [
        _Runner(name, model, first.quantity, members, seed, device)
        for name, model in _named(models, baselines).items()
    ]
    frames_in = max(frames_in or source.frames_in, *(runner.min_frames for runner in runners))
    quantity = quantity_named(unit or usual_quantity(first.quantity))
    levels = usual_thresholds(first, quantity) if thresholds is None else tuple(thresholds)
    scoring = _scoring(quantity, levels, metrics, members)
    schedule = CaseSchedule(source, events, frames_in, steps, every or steps, cases, quantity)
    log = _run(schedule, runners, scoring, progress)
    by_event = len(log.scored.events) >= MIN_UNITS
    counts = len(log.scored.events), log.cases
    return Comparison(
        Protocol(source.name, split, frames_in, steps, members, *counts, scoring, log.checksum),
        tuple(runner.model_result(source, log.scored, by_event) for runner in runners),
        source.title,
        source.split_rule,
        "events" if by_event else "blocks of time",
        seed,
        _notes(schedule, log, runners),
    )


@dataclass
class _Log:
    scored: Scored = field(default_factory=Scored)
    cases: int = 0
    cut_short: int = 0
    checksum: int = 0


def _run(
    schedule: CaseSchedule, runners: list["_Runner"], scoring: Scoring, progress: Progress
) -> _Log:
    log, count = _Log(), len(schedule.events)
    for case, event, number in schedule.forecast_cases(progress):
        # Blocks of time are kept apart only while they may yet be needed in place of events.
        few = len(log.scored.events) < MIN_UNITS
        block = case.issue // schedule.steps if few else 0
        group = number * min(count, MAX_GROUPS) // count
        for runner in runners:
            runner.run(case, event, scoring, (group, block))
        log.scored.add(event, case.truth)
        log.cases += 1
        log.cut_short += None in case.frames
        sample = np.stack([case.values(index)[::4, ::4] for index in case.frames])
        log.checksum = zlib.crc32(np.nan_to_num(sample, nan=-999).round(2).tobytes(), log.checksum)
        del case  # It holds the whole event.
    if not log.cases:
        raise InputError(f"{schedule.source.title} has nothing to score. {schedule.first_error}")
    return log


class _Runner:
    """One model's running totals."""

    def __init__(
        self, name: str, model: str, quantity: Quantity, members: int | None, seed: int, device: str
    ) -> None:
        forecaster = load_forecaster(model, quantity)
        self.name, self.model, self.seed, self.device = name, model, seed, device
        self.min_frames = forecaster.min_frames
        self.members = members if forecaster.draws_members else None
        self.card = model_card(model, quantity)
        titles = {info.name: info.title for info in ready_models(quantity)}
        self.title = titles.get(name, name)
        self.total: Tally | None = None
        self.units: dict[tuple[int, int], dict[str, Sums]] = {}
        self.extremes: dict[int, tuple[tuple[bool, float], ScoredCase]] = {}
        self.warnings: dict[str, None] = {}
        self.cases, self.seconds = 0, 0.0

    def run(self, case: ForecastCase, event: str, scoring: Scoring, unit: tuple[int, int]) -> None:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ForecastWarning):
            forecast = nowcast(
                case.past,
                self.model,
                case.steps,
                members=self.members,
                seed=self.seed,
                device=self.device,
            )
        self.cases += 1
        # The first forecast includes imports and warm-up, so it is not counted if there are more.
        self.seconds = (self.seconds if self.cases > 2 else 0) + time.perf_counter() - start
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings |= dict.fromkeys(forecast.warnings)
        one = case.tally(forecast, scoring.metrics, scoring.thresholds)
        self.total = one if self.total is None else self.total + one
        sums = {name: each for name, each in one.pooled.items() if name not in DIAGRAMS.values()}
        _add(self.units.setdefault(unit, {}), sums)
        self._note_extremes(case, event, one)

    def _note_extremes(self, case: ForecastCase, event: str, one: Tally) -> None:
        thresholds = one.scoring.thresholds
        score = primary_score(thresholds)
        value = one.value(score)
        if math.isnan(value):
            return
        happened = one.pooled["counts"][:, [0, 2]].sum(axis=1).max() if thresholds else math.inf
        scored = ScoredCase(event, case.issue, case.past.label(-1), value)
        for sign in (1, -1):
            merit = sign * float(score_named(score).merit(np.array(value)))
            claim = (bool(happened >= WET_SHARE * one.pixels), merit)
            if sign not in self.extremes or claim > self.extremes[sign][0]:
                self.extremes[sign] = claim, scored

    def model_result(self, source: EventSource, scored: Scored, by_event: bool) -> ModelResult:
        assert self.total
        units: dict[object, dict[str, Sums]] = {}
        for (group, block), sums in self.units.items():
            _add(units.setdefault(group if by_event else (group, block), {}), sums)
        best, worst = (self.extremes[sign][1] if self.extremes else None for sign in (1, -1))
        return ModelResult(
            self.name,
            self.model,
            self.title,
            replace(self.total, notes=self.total.notes[:MAX_NOTES]),
            {name: np.array([unit[name] for unit in units.values()]) for name in sums},
            self.seconds / max(self.cases - 1, 1),
            best,
            worst,
            describe_training(self.card),
            scored.leak(self.card, source),
            tuple(self.warnings),
        )


def _add(totals: dict[str, Sums], sums: dict[str, Sums]) -> None:
    for name, each in sums.items():
        totals[name] = totals.get(name, 0) + each


def _named(
    models: Iterable[Model] | Mapping[str, Model], baselines: Iterable[str]
) -> dict[str, str]:
    """Each model by its name in the result. Files that share a file name keep their paths."""
    if isinstance(models, Mapping):
        named = {name: fspath(model) for name, model in models.items()}
    else:
        given = split_models(models) if isinstance(models, str) else [fspath(one) for one in models]
        listed = list(dict.fromkeys(filter(None, map(str.strip, given))))
        short = [Path(model).name for model in listed]
        named = {
            name if short.count(name) == 1 else model: model
            for name, model in zip(short, listed, strict=True)
        }
    present = {name.lower() for name in named}
    named |= {name: name for name in baselines if name not in present}
    if not named:
        raise InputError("No model was chosen. Name at least one, such as flow.")
    return named


def _check_counts(**counts: int | None) -> None:
    for option, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"{option} must be 1 or more, got {count}.")
    if (counts["steps"] or 0) > MAX_STEPS:
        raise InputError(f"steps must be {MAX_STEPS} or fewer, got {counts['steps']}.")


def _scoring(
    quantity: Quantity,
    levels: tuple[float, ...],
    metrics: Iterable[str] | None,
    members: int | None,
) -> Scoring:
    if metrics is None:
        metrics = (RADAR_METRICS if levels else DIGIT_METRICS)["comparison"]
        if members:
            metrics = (*metrics, "crps", "brier")
    return Scoring(quantity.unit, levels, (primary_score(levels), *metrics))


def _notes(schedule: CaseSchedule, log: _Log, runners: list[_Runner]) -> tuple[str, ...]:
    notes = [note for one in runners if one.total for note in one.total.notes[:MAX_NOTES]]
    if schedule.source.simulated:
        notes.insert(0, "Simulated data.")
    if log.cut_short:
        notes.append(
            f"{log.cut_short} of {log.cases} cases end before the last lead, "
            "and are scored as far as they go."
        )
    if schedule.skipped:
        notes.append(
            f"{schedule.skipped} of {len(schedule.events)} events were left out, "
            f"the first being {schedule.first_error}"
        )
    return tuple(dict.fromkeys(notes))
