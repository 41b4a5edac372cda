"""Continuous scores, computed with both fields clipped to the quantity's range."""

import math

import numpy as np

from echocast.quantity import Field
from echocast.scores.metrics import vgg
from echocast.scores.metrics.pair import Pair, Sums

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5


def sum_errors(pair: Pair) -> Sums:
    """(6, 2) totals and counts: MAE and MSE per pixel, both per frame, PSNR, identical frames."""
    forecast, observed = pair.clipped
    error = np.abs(forecast - observed)
    absolute = float(error.sum(axis=1).sum(dtype=np.float64))
    squared = float(np.einsum("yx,yx->y", error, error).sum(dtype=np.float64))
    span = pair.quantity.high - pair.quantity.low
    frames = int(pair.pixels > 0)
    psnr = (10 * math.log10(span**2 * pair.pixels / squared), 1) if squared else (0, 0)
    return np.array(
        [
            (absolute, pair.pixels),
            (squared, pair.pixels),
            (absolute / span, frames),
            (squared / span**2, frames),
            psnr,
            (frames - psnr[1], frames),
        ],
        np.float64,
    )


def sum_correlations(pair: Pair) -> Sums:
    """(2, 2) totals and counts of Pearson's correlation and of the uncentred one."""
    sums = np.zeros((2, 2))
    forecast, observed = (field[pair.valid].astype(np.float64) for field in pair.clipped)
    if forecast.any() and observed.any():
        sums[1] = _cosine(forecast, observed), 1
        if np.ptp(forecast) and np.ptp(observed):
            sums[0] = _cosine(forecast - forecast.mean(), observed - observed.mean()), 1
    return sums


def _cosine(first: Sums, second: Sums) -> float:
    # Not `@`: BLAS's threads would spin on the cores that are scoring other leads.
    across, one, other = (
        float(np.einsum("i,i", a, b))
        for a, b in ((first, second), (first, first), (second, second))
    )
    return across / math.sqrt(one * other)


def sum_ssim(pair: Pair) -> Sums:
    """(2,) total and count of SSIM (Wang et al., 2004) over windows wholly on valid pixels."""
    import cv2

    window = (SSIM_WINDOW, SSIM_WINDOW)
    whole = cv2.erode(pair.valid.view(np.uint8), np.ones(window, np.uint8), borderValue=(0,))
    if not whole.any():
        return np.zeros(2)

    def local(field: Field) -> Field:
        return np.asarray(cv2.GaussianBlur(field, window, SSIM_SIGMA))

    forecast, observed = pair.scaled
    mean_f, mean_o = local(forecast), local(observed)
    product, squares = mean_f * mean_o, mean_f**2 + mean_o**2
    covariance = local(forecast * observed) - product
    variances = local(forecast**2 + observed**2) - squares
    c1, c2 = 0.01**2, 0.03**2
    similarity = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return np.array([cv2.mean(similarity, whole)[0], 1])


def sum_lpips(pair: Pair) -> Sums:
    """(2,) total and count of LPIPS-VGG; zero without VGG16 or on a tiny frame."""
    if not pair.pixels or min(pair.valid.shape) < vgg.SMALLEST_SIDE or not vgg.is_downloaded():
        return np.zeros(2)
    from echocast.scores.metrics.lpips import lpips

    return np.array([lpips(*pair.scaled), 1])
