"""Scoring the shipped weights: the scores in their cards, and the table in the docs."""

import math
import time
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

from safetensors.numpy import load_file, save

from echocast.data.datasets.sample import default_issue
from echocast.data.sources import example
from echocast.errors import ForecastWarning
from echocast.forecasting.card import METADATA_KEY, read_card
from echocast.forecasting.nowcast import nowcast
from echocast.forecasting.registry import BASELINES
from echocast.storage import write_bytes
from echocast.studies.cached.evaluation import Evaluation, Model, baseline_score, beats_persistence
from echocast.studies.cached.training import Data
from echocast.studies.comparison.results import Comparison
from echocast.studies.shipped import COLUMNS, Shipped, describe_test, parameter_count

BASELINE_NAMES = tuple(info.name for info in BASELINES)
THRESHOLDS_DBZ = (20.0, 30.0, 40.0)
METRICS = {"radar": ("csi", "mae"), "mnist": ("mse_frame", "ssim")}
SHORTFALL = "Falls short:"
_SCORED = "Scores:"


def held_out_evaluation(data: Data, cases: int | None = None) -> Evaluation:
    """The scores that a card states for the test events of its data."""
    return Evaluation(
        data, METRICS[data.domain], THRESHOLDS_DBZ if data.domain == "radar" else None, cases
    )


@cache
def bundled_evaluation(domain: str) -> Evaluation:
    """A few forecasts of bundled data, by which anyone can check a file against its card."""
    name, cases = {"radar": ("sample", 2), "mnist": ("moving-mnist", 8)}[domain]
    return held_out_evaluation(Data.named(name), cases)


def figures(comparison: Comparison, name: str) -> dict[str, float]:
    """A model's defined scores, under names such as "csi_20"."""
    tally = comparison[name].tally
    values = {
        score if threshold is None else f"{score}_{threshold:g}": tally.value(score, threshold)
        for score, threshold in tally.scoring.columns()
        if score != "mean_csi_thresholds"
    }
    return {key: round(value, 4) for key, value in values.items() if math.isfinite(value)}


def write_scores(path: Path, evaluation: Evaluation) -> None:
    """Write the cached scores of a file and the baselines into its card. Tensors are unchanged."""
    domain, card = evaluation.data.domain, read_card(path)
    test = evaluation.results({"ours": path} | {name: name for name in BASELINE_NAMES})
    blank = evaluation.blank_error() if domain == "mnist" else math.nan
    groups = {
        "test": figures(test, "ours"),
        **{f"test_{name}": figures(test, name) for name in BASELINE_NAMES},
        "test_black": {"mse_frame": round(blank, 4)} if domain == "mnist" else {},
        "bundled": figures(bundled_evaluation(domain).results({"ours": path}), "ours"),
    }
    scores = {key: value for key, value in card.scores.items() if key.startswith("validation")}
    scores |= {f"{group}_{key}": value for group in groups for key, value in groups[group].items()}
    notes = [note for note in card.notes if not note.startswith((_SCORED, SHORTFALL))]
    notes.append(f"{_SCORED} {describe_test(test)}.")
    if not beats_persistence(test, "ours", "persistence", blank):
        score, threshold = baseline_score(test)
        rival = f"CSI at {threshold:g} dBZ" if score == "csi" else "MSE, or an all-black forecast"
        notes.append(f"{SHORTFALL} on the test events it does not beat persistence in {rival}.")
    metadata = {METADATA_KEY: replace(card, scores=scores, notes=tuple(notes)).to_json()}
    write_bytes(path, save(load_file(path), metadata))


def skill_table(files: dict[Shipped, Path], evaluations: dict[str, Evaluation]) -> str:
    """Markdown: every model's cached test scores, its size, and its time on this CPU."""
    rows: dict[str, dict[str, Model]] = {
        info.title: dict.fromkeys(evaluations, info.name) for info in BASELINES
    }
    for one, path in files.items():
        rows.setdefault(one.info.title, {})[one.domain] = path
    results = {
        domain: evaluation.results(
            {title: row[domain] for title, row in rows.items() if domain in row}
        )
        for domain, evaluation in evaluations.items()
    }
    heads = [head for domain, _, head, _ in COLUMNS if domain in evaluations]
    lines = [["Model", *heads, "Parameters", "File (kB)", "Time (ms)"]]
    lines.append(["---"] + ["--:"] * (len(heads) + 3))
    for title, row in rows.items():
        found = {domain: figures(results[domain], title) for domain in row}
        cells = [
            format(found[domain][key], form) if key in found.get(domain, ()) else "n/a"
            for domain, key, _, form in COLUMNS
            if domain in evaluations
        ]
        lines.append([title, *cells, *_cost(row)])
    methods = [f"{describe_test(result)}." for result in results.values()]
    if "mnist" in evaluations:
        methods.append(
            f"An all-black forecast has a digit MSE of {evaluations['mnist'].blank_error():.1f}."
        )
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{table}\n\n" + "\n".join(f"- {text}" for text in methods)


def _cost(row: dict[str, Model]) -> list[str]:
    """Parameters, kilobytes, and the best time of three for 12 steps of the bundled example."""
    domain, model = next(iter(row.items()))
    source, event = example(bundled_evaluation(domain).data.name)
    radar = source.load(event)
    past, times = radar[: default_issue(radar) + 1], []
    for _ in range(3):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ForecastWarning):
            nowcast(past, model, 12, device="cpu")
        times.append(time.perf_counter() - start)
    size = (
        (parameter_count(model), model.stat().st_size / 1000) if isinstance(model, Path) else (0, 0)
    )
    return [f"{figure:,.0f}" for figure in (*size, 1000 * min(times))]
