"""Agreement with independent libraries on real events, where the conventions match."""

from dataclasses import replace

import numpy as np
import pytest
import xarray
from pytest import approx

import echocast
from echocast.scores.metrics.spectrum import radial_spectrum
from echocast.scores.verification import tally

THRESHOLD = 25.0


@pytest.fixture(scope="module", params=["bundled", "knmi/20100826", "bom/20180616"])
def event(request, storm):
    """Three frames of a flow forecast, with lagged frames as members, and what was observed."""
    if request.param == "bundled":
        radar = storm[20:28]
    else:
        files = sorted((request.getfixturevalue("shared_data") / request.param).iterdir())
        radar = echocast.open_radar(files[-8:]).to("dBZ")
    forecast = echocast.nowcast(radar[:5], "flow", 3)
    lagged = np.stack([forecast.values, *(radar.values[start : start + 3] for start in range(3))])
    return replace(forecast, members=np.nan_to_num(lagged)), radar[5:]


@pytest.fixture(scope="module")
def arrays(event):
    """Forecast, observation and members in 0..80 dBZ; NaN where either field is."""
    forecast, observed = event
    missing = np.isnan(forecast.values + observed.values)
    dims = ("member", "time", "y", "x")
    return [
        xarray.DataArray(np.where(missing, np.nan, one.clip(0, 80)), dims=dims[-one.ndim :]).astype(
            float
        )
        for one in (forecast.values, observed.values, forecast.members)
    ]


@pytest.fixture(scope="module")
def filled(event, arrays):
    """The event with no missing pixels, which pysteps and scikit-image cannot leave out."""
    forecast, observed = (array.fillna(0).to_numpy() for array in arrays[:2])
    return replace(event[0], values=forecast, uncovered=None), replace(event[1], values=observed)


def test_categorical_and_continuous_scores_match_scores(event, arrays):
    scores = pytest.importorskip("scores")
    forecast, observed, _ = arrays
    operator = scores.categorical.ThresholdEventOperator()
    table = operator.make_contingency_manager(forecast, observed, event_threshold=THRESHOLD)
    expected = {
        "csi": table.critical_success_index(),
        "pod": table.probability_of_detection(),
        "far": table.false_alarm_ratio(),
        "bias": table.frequency_bias(),
        "hss": table.heidke_skill_score(),
        "ets": table.equitable_threat_score(),
        "mae": scores.continuous.mae(forecast, observed),
        "mse": scores.continuous.mse(forecast, observed),
        "rmse": scores.continuous.rmse(forecast, observed),
        "correlation": xarray.corr(forecast, observed, ["y", "x"]).mean(),
    }

    ours = tally(*event, thresholds=THRESHOLD, metrics=expected)

    assert 0.1 < ours.value("csi", THRESHOLD) < 1
    for name, value in expected.items():
        assert ours.value(name, THRESHOLD) == approx(float(value), rel=1e-6), name


def test_ensemble_scores_match_scores(event, arrays):
    probability = pytest.importorskip("scores").probability
    _, observed, members = (array[..., :1, :, :] for array in arrays)

    ours = tally(event[0][:1], event[1], thresholds=THRESHOLD, metrics="crps,fair_crps,brier")

    for name, method in (("crps", "ecdf"), ("fair_crps", "fair")):
        expected = probability.crps_for_ensemble(members, observed, "member", method=method)
        assert ours.value(name) == approx(float(expected), rel=1e-6)
    brier = probability.brier_score_for_ensemble(
        members, observed, "member", THRESHOLD, fair_correction=False
    )
    assert ours.value("brier", THRESHOLD) == approx(brier.item(), rel=1e-9)


def test_categorical_scores_and_fss_match_pysteps(filled):
    verification = pytest.importorskip("pysteps.verification")
    forecast, observed = (one.values for one in filled)
    expected = verification.det_cat_fct(forecast, observed, THRESHOLD)
    expected["ETS"] = expected["GSS"]

    strict = tally(*filled, thresholds=THRESHOLD, strict=True)
    spatial = tally(*filled, thresholds=THRESHOLD, metrics="fss")

    for name in ("csi", "pod", "far", "bias", "hss", "ets"):
        assert strict.value(name, THRESHOLD) == approx(expected[name.upper()]), name
    for size in (1, 5, 41):
        sums = verification.fss_init(THRESHOLD, size)
        for frames in zip(forecast, observed, strict=True):
            verification.fss_accum(sums, *frames)
        assert spatial.value(f"fss_{size}", THRESHOLD) == approx(verification.fss_compute(sums))


def test_the_spectrum_matches_pysteps(filled):
    spectral = pytest.importorskip("pysteps.utils.spectral")
    frame = filled[1].values[0]
    top, left = ((size - 180) // 2 for size in frame.shape)

    for side in (179, 180):
        square = frame[top : top + side, left : left + side]
        expected = spectral.rapsd(square.astype(float), fft_method=np.fft)
        assert radial_spectrum(square) == approx(expected[1 : side // 2], rel=1e-4)


def test_ssim_and_psnr_match_scikit_image(filled):
    metrics = pytest.importorskip("skimage.metrics")
    frames = list(zip(*(one.values.astype(float) for one in filled), strict=True))
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    ssim = [metrics.structural_similarity(*pair, data_range=80, **window) for pair in frames]
    psnr = [metrics.peak_signal_noise_ratio(*pair, data_range=80) for pair in frames]

    ours = tally(*filled, metrics="ssim,psnr")

    assert ours.by_lead("ssim") == approx(ssim, abs=1e-5)
    assert ours.by_lead("psnr") == approx(psnr, rel=1e-6)
