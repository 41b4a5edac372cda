"""The biogas study: train each model on a plant's record, and score it on later days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.quantum.cnn.columns import SPLITS, with_columns
from echocast.quantum.cnn.samples import Samples, filled_inputs, make_samples
from echocast.quantum.cnn.skill import lead_interval, score
from echocast.quantum.settings import WINDOW_DAYS, Settings
from echocast.quantum.table import PlantTable

MODELS = {
    "qcnn": "QCNN, multi-filter",
    "qcnn_single": "QCNN, single filter",
    "ann": "ANN",
    "cnn": "CNN",
    "knn": "KNN",
    "persistence": "Persistence",
    "mean": "Training mean",
}
NEIGHBOURS = 5

EpochCallback = Callable[[str, float, NDArray[np.float64]], None]
"""Called after each epoch with what is training, the share of all work done, and its losses."""


def no_callback(title: str, done: float, losses: NDArray[np.float64]) -> None:
    """The `EpochCallback` that shows nothing."""


@dataclass(frozen=True, eq=False)
class BiogasStudy:
    """Each model's predictions for every day.

    Attributes:
        predictions: (seed, sample) outputs; a model with nothing random has one row.
        losses: For networks, (epoch, training or validation, seed); NaN once a seed has stopped.
    """

    settings: Settings
    samples: Samples
    predictions: dict[str, NDArray[np.float64]]
    losses: dict[str, NDArray[np.float64]]

    def scores(self, split: str = "test") -> pd.DataFrame:
        """A row for each model: its scores averaged over seeds, and `accuracy_sd` across them."""
        days = self.samples.within(split)
        true = self.samples.days["output"].to_numpy()[days]
        rows = {}
        for model, predicted in self.predictions.items():
            seeds = pd.DataFrame(score(predicted[:, days], true, self.samples.training_output))
            rows[model] = {**seeds.mean(), "accuracy_sd": seeds["accuracy"].std()}
        return pd.DataFrame.from_dict(rows, orient="index")

    def lead(self, model: str) -> tuple[float, float]:
        """A 95% interval for a model's accuracy minus that of persistence, on test days."""
        test = self.samples.within("test")
        days = self.samples.days[test]
        predicted = self.predictions[model][:, test]
        return lead_interval(predicted, days["previous"].to_numpy(), days["output"].to_numpy())


@dataclass(frozen=True, eq=False)
class Challenge:
    """An attempt to beat persistence.

    Attributes:
        candidates: Each variant's settings and validation accuracy, best first.
        winner: The first of them, which alone is scored on test days.
    """

    candidates: pd.DataFrame
    winner: BiogasStudy

    def verdict(self) -> str:
        """The result in a sentence."""
        accuracy = self.winner.scores()["accuracy"]
        low, high = self.winner.lead("qcnn")
        outcome = "is not distinguishable from"
        if low > 0 or high < 0:
            outcome = "beats" if low > 0 else "loses to"
        return (
            f"The variant that did best on validation days scores {accuracy['qcnn']:.1f}% on test "
            f"days. It {outcome} persistence, at {accuracy['persistence']:.1f}% "
            f"(95% interval for its lead: {low:+.1f} to {high:+.1f} points)."
        )


def run_studies(
    table: PlantTable,
    variants: Sequence[Settings],
    models: Sequence[str] = tuple(MODELS),
    watch: EpochCallback = no_callback,
) -> list[BiogasStudy]:
    """Train and predict under settings that share their target and inputs."""
    if unknown := set(models) - set(MODELS):
        raise InputError(f"Unknown model {min(unknown)!r}. Use any of: {', '.join(MODELS)}.")
    chosen = [with_columns(table, settings) for settings in variants]
    filled = filled_inputs(table, chosen[0])
    studies = []
    for number, settings in enumerate(chosen):

        def share(title: str, done: float, losses: NDArray[np.float64], n: int = number) -> None:
            watch(title, (n + done) / len(chosen), losses)

        studies.append(_study(make_samples(table, settings, filled), settings, models, share))
    return studies


def run_study(
    table: PlantTable,
    settings: Settings | None = None,
    models: Sequence[str] = tuple(MODELS),
    watch: EpochCallback = no_callback,
) -> BiogasStudy:
    """The whole pipeline, from a table to every model's predictions."""
    return run_studies(table, [settings or Settings()], models, watch)[0]


def challenge_persistence(
    table: PlantTable, settings: Settings, watch: EpochCallback = no_callback
) -> Challenge:
    """Give the multi-filter network yesterday's output in each way, and choose on validation."""
    variants = [
        replace(settings, days=days, lagged_output=lagged, predict_change=change)
        for days, lagged, change in product((WINDOW_DAYS, 1), (True, False), (False, True))
        if lagged or change
    ]
    studies = run_studies(table, variants, ("qcnn", "persistence"), watch)
    candidates = pd.DataFrame(
        {
            "days": study.settings.days,
            "lagged_output": study.settings.lagged_output,
            "predict_change": study.settings.predict_change,
            "validation_accuracy": study.scores("validation")["accuracy"]["qcnn"],
        }
        for study in studies
    ).sort_values("validation_accuracy", ascending=False, kind="stable")
    return Challenge(candidates.reset_index(drop=True), studies[candidates.index[0]])


def _study(
    samples: Samples, settings: Settings, models: Sequence[str], watch: EpochCallback
) -> BiogasStudy:
    if empty := [split for split in SPLITS if samples.within(split).sum() < NEIGHBOURS]:
        raise InputError(f"Fewer than {NEIGHBOURS} {empty[0]} days have a value of the target.")
    predictions, losses = {}, {}
    for number, model in enumerate(models):
        if model in ("knn", "persistence", "mean"):
            predictions[model] = _baseline(model, samples)[None]
            continue
        from echocast.quantum.cnn.fitting import fit, one_thread

        def on_epoch(so_far: NDArray[np.float64], n: int = number, name: str = model) -> None:
            watch(MODELS[name], (n + len(so_far) / settings.epochs) / len(models), so_far)

        with one_thread():
            predictions[model], losses[model] = fit(model, samples, settings, on_epoch)
    return BiogasStudy(settings, samples, predictions, losses)


def _baseline(model: str, samples: Samples) -> NDArray[np.float64]:
    if model == "persistence":
        return samples.days["previous"].to_numpy()
    if model == "mean":
        return np.full(len(samples.days), samples.training_output.mean())
    from sklearn.neighbors import KNeighborsRegressor

    flat, train = samples.windows.reshape(len(samples.days), -1), samples.within("train")
    neighbours = KNeighborsRegressor(NEIGHBOURS).fit(flat[train], samples.targets[train])
    return samples.restore(neighbours.predict(flat))
