"""Small cases that can be checked by hand."""

import math

import numpy as np
import pytest
from pytest import approx

from echocast.forecast import Exceedance
from echocast.quantity import BRIGHTNESS, DBZ
from echocast.scores.metrics.spectrum import radial_spectrum
from echocast.scores.verification import tally

OBSERVED = np.array([[0, 0, 0, 0], [0, 20, 30, 0], [0, 20, 40, 0], [0, 0, 0, 0]], float)
FORECAST = np.array([[0, 0, 0, 0], [0, 0, 20, 30], [0, 0, 20, 40], [0, 0, 0, 20]], float)


def counts(result, statistic="counts"):
    return tuple(result.pooled[statistic][0])


@pytest.mark.parametrize(
    ("score", "expected"),
    {
        "csi": 2 / 7,
        "pod": 1 / 2,
        "far": 3 / 5,
        "bias": 5 / 4,
        "hss": 3 / 13,
        "ets": 3 / 23,
        "hits": 2,
        "false_alarms": 3,
        "misses": 2,
        "correct_negatives": 9,
        "csi_pool2": 1 / 2,
        "fss_1": 4 / 9,
        "fss_3": 89 / 109,
        "fss_7": 40 / 41,
        "fss_301": 40 / 41,
        "useful_fss": 0.625,
        "mae": 10,
        "mse": 262.5,
        "rmse": math.sqrt(262.5),
        "mae_frame": 160 / 255,
        "mse_frame": 4200 / 255**2,
        "psnr": 23.939511,
        "correlation": 0.195217,
        "uncentred_correlation": 0.400655,
        "crps": 10,
    }.items(),
)
def test_a_shifted_cell(fields, score, expected):
    result = tally(*fields(FORECAST, OBSERVED), thresholds=20, metrics=score)

    assert result.value(score, 20) == approx(expected, abs=1e-6)


def test_the_strict_operator_drops_values_at_the_threshold(fields):
    result = tally(*fields(FORECAST, OBSERVED), thresholds=20, strict=True)

    assert counts(result) == (0, 2, 2, 12)
    assert (result.value("csi", 20), result.value("hss", 20)) == approx((0, -1 / 7))


def test_a_missing_pixel_is_neither_dry_nor_a_false_alarm(fields):
    observed = OBSERVED.copy()
    observed[3, 3] = np.nan

    result = tally(*fields(FORECAST, observed), thresholds=20, metrics="all")

    assert counts(result) == (2, 2, 2, 9)
    assert (result.value("csi", 20), result.value("hss", 20)) == approx((1 / 3, 7 / 22))
    assert (result.value("mae"), result.value("fss_1", 20)) == approx((140 / 15, 1 / 2))


def test_pooling_keeps_partial_blocks_and_drops_unobserved_ones(fields):
    whole = tally(*fields(FORECAST, OBSERVED), thresholds=20, metrics="csi_pool2,csi_pool3")
    observed = OBSERVED.copy()
    observed[3, 3] = np.nan
    masked = tally(*fields(FORECAST, observed), thresholds=20, metrics="csi_pool3")

    assert counts(whole, "pooled:2") == (2, 0, 2, 0)
    assert counts(whole, "pooled:3") == (1, 2, 0, 1)
    assert counts(masked, "pooled:3") == (1, 1, 0, 1)


def test_counts_are_summed_before_dividing(fields):
    forecast = [[[1] + [0] * 9], [[1] * 5 + [0] * 5]]
    observed = [[[1] + [0] * 9], [[1] + [0] * 4 + [1] * 5]]

    result = tally(*fields(forecast, observed), thresholds=1)

    assert result.by_lead("csi", 1) == approx([1, 0.1])
    assert result.value("csi", 1) == approx(2 / 11)


def test_ssim_of_a_ramp_and_its_square(fields):
    ramp = np.add.outer(np.arange(16), np.arange(16)) / 30

    assert tally(*fields(ramp**2, ramp, BRIGHTNESS)).value("ssim") == approx(0.788321, abs=2e-6)


def test_crps_of_four_members(fields):
    members = np.float32([0, 1, 2, 5]).reshape(4, 1, 1, 1)

    result = tally(*fields(2, 3, members=members), metrics="crps,fair_crps,rank_histogram")

    assert (result.value("crps"), result.value("fair_crps")) == approx((1, 2 / 3))
    assert result.rank_histogram() == approx([0, 0, 0, 1, 0])


def test_brier_score_and_its_parts(fields):
    members = np.float32([[1, 1, 1, 1], [0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0]])[:, None, None]
    names = ["brier", "reliability", "resolution", "uncertainty", "brier_skill"]

    result = tally(*fields([0] * 4, [0, 0, 1, 0], members=members), thresholds=1, metrics=names)

    assert [result.value(name, 1) for name in names] == approx([3 / 16, 1 / 16, 1 / 16, 3 / 16, 0])
    assert np.array(result.reliability(1)).tolist() == [[0.25, 0.75], [0, 0.5], [2, 2]]


def test_calibrated_chances_are_scored_in_place_of_members(fields):
    exceedance = Exceedance((20, 30), np.zeros((1, 2, 1, 2), np.float16))
    members = np.full((3, 1, 1, 2), 50, np.float32)
    pair = fields([50, 50], [50, 50], DBZ, members=members, exceedance=exceedance)

    assert tally(*pair, thresholds=20).value("brier", 20) == approx(0.25)


def test_tied_ranks_are_shared_and_dry_pixels_left_out(fields):
    members = np.float32([[0, 0], [0, 0], [5, 0]])[:, None, None]

    result = tally(*fields([0, 0], [0, 0], members=members), metrics="rank_histogram")

    assert result.pooled["ranks"] == approx([1 / 3, 1 / 3, 1 / 3, 0])


def test_a_cosine_has_all_its_power_in_one_ring():
    wave = np.tile(np.cos(2 * np.pi * 4 * np.arange(32) / 32), (32, 1))

    for field in (wave, wave.T, np.pad(wave, [(0, 0), (3, 3)], constant_values=9)):
        assert radial_spectrum(field) == approx(16.0 * (np.arange(1, 16) == 4), abs=1e-9)


def test_undefined_scores_are_nan_and_the_mean_says_how_many_were_defined(fields):
    result = tally(*fields(FORECAST, OBSERVED), thresholds=[20, 99], metrics="all")
    dry = tally(*fields(0 * FORECAST, 0 * OBSERVED), thresholds=20, metrics="all")

    assert (result.value("mean_csi"), result.value("mean_csi_thresholds")) == approx((2 / 7, 1))
    for score in ("csi", "pod", "far", "bias", "hss", "ets", "fss_5", "psnr", "correlation"):
        assert math.isnan(dry.value(score, 20)), score
    assert (dry.value("identical_frames"), dry.value("mse")) == (1, 0)
