"""Scores for a daily output, in its own units. Predictions are (..., day); undefined is NaN."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Scores = NDArray[np.float64]


def accuracy(predicted: ArrayLike, true: ArrayLike) -> Scores:
    """100 minus the mean absolute percentage error, over the days whose output is not zero."""
    truth = np.asarray(true, float)
    errors = np.abs(np.subtract(predicted, truth)[..., truth != 0] / truth[truth != 0])
    with np.errstate(invalid="ignore"):
        return 100 - 100 * errors.sum(-1) / errors.shape[-1]


def kappa(predicted: ArrayLike, true: ArrayLike) -> Scores:
    """Cohen's kappa between the classes 0, 1 and 2."""
    said, was = (np.eye(3)[np.asarray(classes)] for classes in (predicted, true))
    agreed = (said * was).sum(-1).mean(-1)
    by_chance = (said.mean(-2) * was.mean(-2)).sum(-1)
    with np.errstate(invalid="ignore"):
        return (agreed - by_chance) / (1 - by_chance)


def score(predicted: Scores, true: Scores, training_output: Scores) -> dict[str, Scores]:
    """Accuracy, kappa on the training days' tertiles, and RMSE and MAE, also as % of the mean."""
    edges = np.quantile(training_output, [1 / 3, 2 / 3])
    rmse, mae = np.sqrt(np.square(predicted - true).mean(-1)), np.abs(predicted - true).mean(-1)
    percent = 100 / (abs(true.mean()) or np.nan)
    return {
        "accuracy": accuracy(predicted, true),
        "kappa": kappa(np.digitize(predicted, edges), np.digitize(true, edges)),
        "rmse": rmse,
        "mae": mae,
        "rmse_percent": rmse * percent,
        "mae_percent": mae * percent,
    }


def lead_interval(predicted: Scores, rival: Scores, true: Scores) -> tuple[float, float]:
    """A 95% interval for the gain in accuracy over `rival`, by a paired bootstrap of weeks."""
    days = len(true)
    starts = np.random.default_rng(0).integers(days, size=(1000, -(-days // 7), 1))
    draws = (starts + np.arange(7)).reshape(1000, -1)[:, :days] % days
    leads = [
        accuracy(predicted[:, draw], true[draw]).mean() - accuracy(rival[draw], true[draw])
        for draw in draws
    ]
    low, high = np.quantile(leads, [0.025, 0.975])
    return float(low), float(high)
