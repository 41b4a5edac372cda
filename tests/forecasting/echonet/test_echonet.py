"""The shipped EchoNet, on a validation day of the bundled radar."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy import ndimage, special

import echocast
from echocast.data.datasets.sample import default_issue
from echocast.errors import ForecastWarning
from echocast.forecasting.echonet import probability_matching
from echocast.forecasting.echonet.members import MemberSampler
from echocast.forecasting.extrapolation.advection import pixel_positions
from echocast.forecasting.nowcast import last_frame
from echocast.forecasting.weights import load_weights, save_weights
from echocast.grid import Grid
from echocast.model_info import shipped_weights
from echocast.networks.blocks import unet
from echocast.networks.models.echonet import LEVELS_DBZ
from echocast.quantity import DBZ

LEVELS = np.array(LEVELS_DBZ, np.float32)[:, None, None]


@pytest.fixture(scope="module")
def case():
    radar = echocast.open_radar("sample", event="radklim-20180520")
    issue = default_issue(radar)
    return radar[issue - 3 : issue + 1], radar[issue + 1 : issue + 13]


@pytest.fixture(scope="module")
def forecast(case):
    return echocast.nowcast(case[0], members=8, seed=1)


def moving_storm(pixel_km, step_minutes, frames=4):
    """A 45 dBZ cell that starts 30 km along a 128 km square and moves east at 36 km/h."""
    t, y, x = np.ogrid[:frames, 0:128:pixel_km, 0:128:pixel_km]
    east = 30 + 0.6 * step_minutes * (t - frames + 1) + 10
    values = np.maximum(45 - ((y - 64) ** 2 + (x - east) ** 2) / 6, DBZ.dry)
    step, grid = timedelta(minutes=step_minutes), Grid.unplaced(values.shape[1:], pixel_km)
    return echocast.RadarSequence(values, DBZ, step, grid=grid)


def test_it_is_the_default_and_at_most_3_mb(forecast):
    assert forecast.model == "echonet"
    assert shipped_weights("echonet", "radar").stat().st_size <= 3e6


def test_it_beats_extrapolation(case, forecast):
    ours, flow = (
        echocast.verify(one, case[1], metrics=["mean_csi"]).value[0]
        for one in (forecast, echocast.nowcast(case[0], "flow"))
    )

    assert ours > 1.05 * flow


def test_the_field_is_continuous_and_keeps_cores(case, forecast):
    last = forecast.values[-1]

    assert len(np.unique(last[last > 20])) > 0.9 * (last > 20).sum()
    assert np.nanmax(last) > 30


def test_chances_fall_with_the_threshold_and_members_follow_them(forecast):
    chances = np.stack([forecast.chance(level) for level in (12, 20, 27.5, 40, 60)])

    assert np.nanmin(chances) >= 0 and np.nanmax(chances) <= 1
    assert np.nanmax(np.diff(chances, axis=0)) <= 1e-6
    share = (forecast.members >= 20).sum() / len(forecast.members)
    assert share == pytest.approx(np.nansum(chances[1]), rel=0.15)


@pytest.mark.parametrize("model", ["echonet", "flow"])
def test_the_last_frame_alone_is_that_of_the_whole_forecast(case, model):
    alone, whole = last_frame(case[0], model, 5), echocast.nowcast(case[0], model, 5)[-1]

    np.testing.assert_array_equal(alone.values, whole.values)
    np.testing.assert_array_equal(alone.inflow, whole.inflow)
    assert (alone.times, alone.issued) == (whole.times, whole.issued)


def test_the_same_seed_gives_the_same_members(case, forecast):
    again, other = (echocast.nowcast(case[0], members=8, seed=seed).members for seed in (1, 2))

    np.testing.assert_array_equal(again, forecast.members)
    assert np.nanmean(np.abs(other - again)) > 1


def test_members_change_smoothly_from_lead_to_lead(forecast):
    departure = np.nan_to_num(forecast.members.clip(10) - forecast.members.clip(10).mean(axis=0))

    assert np.corrcoef(departure[:, -2].ravel(), departure[:, -1].ravel())[0, 1] > 0.5


def test_a_dry_scene_stays_dry(case):
    dry = replace(case[0], values=np.full_like(case[0].values, DBZ.dry))

    forecast = echocast.nowcast(dry, steps=24, members=3)

    assert forecast.values.max() == forecast.members.max() == DBZ.dry
    assert forecast.chance(10).max() < 1e-3


def test_a_stronger_storm_gives_a_stronger_forecast(case):
    areas = [
        (echocast.nowcast(replace(case[0], values=case[0].values + gain)).values >= 30).sum()
        for gain in (-6, 0, 6, 12)
    ]

    assert (np.diff(areas) > 0).all()


@pytest.mark.parametrize(
    ("pixel_km", "step_minutes", "frames"),
    [(0.25, 5, 4), (1, 2, 4), (1, 2, 7), (2, 10, 4), (4, 15, 4)],
)
def test_a_storm_keeps_its_speed_at_any_pixel_size_and_step(pixel_km, step_minutes, frames):
    past = moving_storm(pixel_km, step_minutes, frames)

    last = echocast.nowcast(past, steps=30 // step_minutes).values[-1]

    centre_km = np.multiply(ndimage.center_of_mass(last >= 25), pixel_km)
    assert centre_km == pytest.approx((64, 40 + 18), abs=4)


def test_rain_rate_gives_the_same_forecast(case, forecast):
    from_rate = echocast.nowcast(case[0].to("mm/h"))

    assert from_rate.quantity.unit == "mm/h"
    assert np.nanmean(np.abs(from_rate.to("dBZ").values.clip(5) - forecast.values.clip(5))) < 0.2


def test_input_outside_its_range_is_flagged():
    with pytest.warns(ForecastWarning, match="time step of 2 to 15 min, not 30") as caught:
        echocast.nowcast(moving_storm(2, 30), steps=1)

    assert caught[0].filename == __file__


def test_tiles_leave_no_seams(case, monkeypatch):
    wide = np.tile(case[0].values[:, 60:124], (1, 1, 3))
    past = replace(case[0], values=wide, grid=Grid.unplaced(wide.shape[1:], 2))
    whole = echocast.nowcast(past, steps=2).chance(20)

    monkeypatch.setattr(unet, "TILE", 64)

    assert np.nanmax(np.abs(echocast.nowcast(past, steps=2).chance(20) - whole)) < 0.05


@pytest.mark.gpu
def test_cuda_gives_the_cpu_forecast(case):
    cpu, cuda = (echocast.nowcast(case[0], device=one).chance(20) for one in ("cpu", "cuda"))

    assert np.nanmean(np.abs(cpu - cuda)) < 0.005


def test_the_thresholds_are_crossed_at_the_quantile():
    medians = np.array([[2, 17.5, 31, 53]], np.float32)

    assert probability_matching.crossing((medians - LEVELS) / 4, 0.0)[0] == pytest.approx(
        [0, 17.5, 31, 53]
    )


def test_probability_matching_keeps_the_expected_area_of_an_uncertain_core():
    chance = np.linspace(0.1, 0.3, 1000, dtype=np.float32)[None]
    logits = special.logit(chance) + (40 - LEVELS) / 5

    field = probability_matching.probability_matched_field(logits, np.ones((1, 1000), bool))

    assert (field >= 40).sum() == pytest.approx(1.05 * chance.sum(), abs=5)
    assert (np.diff(field) >= 0).all()


def test_each_pixel_of_a_member_follows_the_forecast_distribution():
    texture = np.random.default_rng(0).normal(size=(96, 96)).astype(np.float32)
    logits = np.broadcast_to((30 - LEVELS) / 4, (len(LEVELS), 96, 96)).copy()

    members = np.array(MemberSampler(texture, 20, 0, 1, 5).draw(logits, pixel_positions((96, 96))))

    for level in (20, 30, 42):
        assert (members >= level).mean() == pytest.approx(special.expit((30 - level) / 4), abs=0.01)


def test_a_hail_core_above_the_top_threshold_is_not_cut_off():
    t, y, x = np.ogrid[:4, :128, :128]
    core = 70 * np.exp(-((y - 64) ** 2 + (x - 60 - t) ** 2) / (2 * 15**2))
    past = echocast.RadarSequence(
        core, DBZ, step=timedelta(minutes=5), grid=Grid.unplaced((128, 128), 1)
    )

    assert 66 < echocast.nowcast(past, steps=1).values.max() <= 70


@pytest.mark.parametrize(("trained_km", "factor"), [(1, 1), (2, 2), (4, 4), (None, 2)])
def test_it_works_at_the_pixel_size_in_its_card(tmp_path, trained_km, factor):
    network, card = load_weights(shipped_weights("echonet", "radar"))
    save_weights(tmp_path / "w.safetensors", network, replace(card, pixel_km=trained_km))

    forecast = echocast.nowcast(moving_storm(1, 5), tmp_path / "w.safetensors", steps=1)

    assert forecast.exceedance.logits.shape[2:] == (128 // factor, 128 // factor)
