"""Pixel losses. Each takes a forecast and a truth on the [0, 1] scale and skips NaN truth."""

from collections.abc import Callable

import torch
from torch import Tensor

from echocast.quantity import DBZ, RAIN_RATE, convert

Loss = Callable[[Tensor, Tensor], Tensor]

INTENSITY_EDGES = (30 / 80, 50 / 80)
INTENSITY_WEIGHTS = (0.3, 0.3, 0.4)
"""The spatially adaptive ConvLSTM's classes: below 30, 30 to 50 and from 50 dBZ."""
RAIN_EDGES = tuple(DBZ.scale(convert([2, 5, 10, 30], RAIN_RATE, DBZ)).tolist())
RAIN_WEIGHTS = (1.0, 2.0, 5.0, 10.0, 30.0)
"""TrajGRU's classes, which part at 2, 5, 10 and 30 mm/h."""
MIN_PROBABILITY = 1e-3
THRESHOLD_GROWTH, TOP_THRESHOLD = 0.08 * 80, 50 / 80
"""A threshold's weight grows by 8% a dB up to 50 dBZ, as high thresholds are seldom reached."""
FALSE_ALARM_SHARE, FALSE_ALARM_DECAY = 0.62, 0.03 * 80
"""A false alarm costs 34% of the weight at 20 dBZ and 19% at 40, and a miss the rest. These are
about the chances above which forecasting an event raises CSI."""


def masked_mean(values: Tensor, keep: Tensor) -> Tensor:
    """The mean of `values` where `keep`; zero if that is nowhere."""
    return torch.where(keep, values, 0).sum() / keep.expand_as(values).sum().clamp(min=1)


def mse(forecast: Tensor, truth: Tensor) -> Tensor:
    """Mean squared error."""
    return masked_mean(_error(forecast, truth).square(), ~truth.isnan())


def mae(forecast: Tensor, truth: Tensor) -> Tensor:
    """Mean absolute error."""
    return masked_mean(_error(forecast, truth).abs(), ~truth.isnan())


def mae_and_mse(forecast: Tensor, truth: Tensor) -> Tensor:
    """Their sum."""
    error = _error(forecast, truth)
    return masked_mean(error.abs() + error.square(), ~truth.isnan())


def cross_entropy(forecast: Tensor, truth: Tensor) -> Tensor:
    """Binary cross-entropy per pixel."""
    target = truth.nan_to_num(0)
    likelihood = target * _log(forecast) + (1 - target) * _log(1 - forecast)
    return masked_mean(-likelihood, ~truth.isnan())


def intensity_weighted(forecast: Tensor, truth: Tensor) -> Tensor:
    """Mean of the squared error times the weight of the true pixel's class."""
    weights = _class_weights(truth, INTENSITY_EDGES, INTENSITY_WEIGHTS)
    return masked_mean(weights * _error(forecast, truth).square(), ~truth.isnan())


def class_weighted(forecast: Tensor, truth: Tensor) -> Tensor:
    """The weighted sum of each class's own MSE, so rare heavy rain counts as much as the rest."""
    squares = _error(forecast, truth).square()
    lows, highs = (-torch.inf, *INTENSITY_EDGES), (*INTENSITY_EDGES, torch.inf)
    terms = [
        weight * masked_mean(squares, (truth >= low) & (truth < high))
        for weight, low, high in zip(INTENSITY_WEIGHTS, lows, highs, strict=True)
    ]
    return torch.stack(terms).sum()


def rain_weighted(forecast: Tensor, truth: Tensor) -> Tensor:
    """MAE + MSE, weighted up to 30 times by the true rain rate."""
    error = _error(forecast, truth)
    weights = _class_weights(truth, RAIN_EDGES, RAIN_WEIGHTS)
    return masked_mean(weights * (error.abs() + error.square()), ~truth.isnan())


def threshold_weighted(forecast: Tensor, truth: Tensor) -> Tensor:
    """The cost of every threshold between forecast and truth, as a miss or as a false alarm.

    The squared error is added, which pulls on forecasts that start far from the truth.
    """
    target = truth.nan_to_num(0)

    def integral(growth: float) -> Tensor:
        return _exponential_integral(forecast, growth) - _exponential_integral(target, growth)

    false_alarms = FALSE_ALARM_SHARE * integral(THRESHOLD_GROWTH - FALSE_ALARM_DECAY)
    cost = false_alarms + (-integral(THRESHOLD_GROWTH)).relu()
    return masked_mean(cost + (forecast - target).square(), ~truth.isnan())


PIXEL_LOSSES: dict[str, Loss] = {
    "mse": mse,
    "mae": mae,
    "mae+mse": mae_and_mse,
    "cross-entropy": cross_entropy,
    "intensity-weighted": intensity_weighted,
    "class-weighted": class_weighted,
    "rain-weighted": rain_weighted,
    "threshold-weighted": threshold_weighted,
}


def _error(forecast: Tensor, truth: Tensor) -> Tensor:
    """NaN goes before the arithmetic: masking afterwards would still leave it in the gradient."""
    return forecast - truth.nan_to_num(0)


def _exponential_integral(values: Tensor, growth: float) -> Tensor:
    """An integral of exp(growth x), which is held level below 0 and above `TOP_THRESHOLD`."""
    within = values.clamp(0, TOP_THRESHOLD)
    return (growth * within).exp() * (1 / growth + values - within)


def _log(probability: Tensor) -> Tensor:
    """The logarithm, continued by its tangent, so a forecast outside (0, 1) is still pulled in."""
    below = (probability - MIN_PROBABILITY).clamp(max=0)
    return probability.clamp(MIN_PROBABILITY, 1).log() + below / MIN_PROBABILITY


def _class_weights(truth: Tensor, edges: tuple[float, ...], weights: tuple[float, ...]) -> Tensor:
    result = torch.full_like(truth, weights[0])
    for edge, weight in zip(edges, weights[1:], strict=True):
        result = result.masked_fill(truth >= edge, weight)
    return result
