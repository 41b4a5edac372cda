from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import torch

from echocast.errors import InputError
from echocast.forecasting.card import ModelCard
from echocast.forecasting.forecaster import ForecastRequest
from echocast.forecasting.neural.adapter import NetworkForecaster
from echocast.forecasting.neural.tiles import Tiling, in_tiles
from echocast.grid import Grid
from echocast.networks.base import Network, Rollout
from echocast.networks.registry import build_network, network_config
from echocast.quantity import BRIGHTNESS, DBZ
from echocast.sequence import RadarSequence

CARD = ModelCard("convlstm", {}, step_minutes=5, pixel_km=2, frames_in=4, frames_out=12)


class Eastward(Network):
    """Moves the last frame one pixel east at each step, and adds a faint haze."""

    multiple = 4

    def __init__(self, haze=0.0):
        super().__init__()
        self.haze = torch.nn.Parameter(torch.tensor(haze))

    def unroll(self, past, steps, teacher):
        moved = [torch.nn.functional.pad(past[:, -1], (k, -k)) for k in range(1, steps + 1)]
        return Rollout(torch.stack(moved, dim=1) + self.haze)


def shower(shape=(60, 90), pixel_km=2.0, minutes=5):
    """A 45 dBZ cell, centred on row 30 and column 30."""
    y, x = np.indices(shape)
    dbz = 45 - ((y - 30) ** 2 + (x - 30) ** 2) / 10
    values = np.stack([np.where(dbz > 5, dbz, DBZ.dry)] * 4)
    return RadarSequence(
        values, DBZ, timedelta(minutes=minutes), grid=Grid.unplaced(shape, pixel_km)
    )


def forecast(past, steps=2, network=None, card=CARD, **request):
    return NetworkForecaster(network or Eastward(), card).forecast(
        past, steps, ForecastRequest(**request)
    )


def real(name):
    torch.manual_seed(0)
    config = network_config(name, frames_in=4, frames_out=2)
    return {
        "network": build_network(name, config),
        "card": replace(CARD, architecture=name, config=config),
    }


@pytest.mark.parametrize("unit", ["dBZ", "mm/h", "VIL"])
def test_radar_weights_forecast_in_the_inputs_unit(unit):
    past = shower().to(unit)

    result = forecast(past)

    assert result.quantity == past.quantity and result.warnings == ()
    np.testing.assert_allclose(result.values[1], np.roll(past.values[-1], 2, axis=1), rtol=1e-3)
    assert any("ran in dBZ" in note for note in result.notes) == (unit != "dBZ")


@pytest.mark.parametrize(("pixel_km", "pixels_moved"), [(0.5, 8), (1, 4), (2.2, 2), (4, 1)])
def test_the_network_runs_at_its_own_pixel_size(pixel_km, pixels_moved):
    past = shower((64, 96), pixel_km)

    result = forecast(past)

    assert result.shape == (2, 64, 96) and result.grid == past.grid and result.warnings == ()
    rows, columns = np.nonzero(result.values[1] > 30)
    assert (rows.mean(), columns.mean()) == pytest.approx((30, 30 + pixels_moved), abs=0.3)


def test_finer_radar_is_averaged_as_training_averages_it():
    past = shower(pixel_km=1)
    past.values[:, 25:, :29] = np.nan

    prepared = NetworkForecaster(Eastward(), CARD).prepare(past)

    np.testing.assert_allclose(prepared, DBZ.scale(past.coarsen(2).values), atol=1e-5)


@pytest.mark.parametrize(
    ("past", "steps", "warning"),
    [
        (shower(minutes=15), 2, "5 min steps, not 15 min"),
        (replace(shower(), step=None), 2, "step is unknown"),
        (replace(shower(), grid=None), 2, "pixel size is unknown"),
        (shower(pixel_km=10), 2, "2 km pixels, but had to run at 5 km"),
        (shower()[2:], 2, "4 input frames, not 2"),
        (shower(), 13, "12 steps, not 13"),
    ],
)
def test_what_cannot_be_adapted_is_flagged(past, steps, warning):
    (found,) = forecast(past, steps).warnings

    assert warning in found


def test_radar_weights_refuse_digits():
    with pytest.raises(InputError, match="trained on reflectivity and cannot forecast brightness"):
        forecast(RadarSequence(np.zeros((4, 8, 8)), BRIGHTNESS))


def test_haze_is_dry():
    result = forecast(shower(), network=Eastward(haze=0.03))

    assert (result.values[:, :, 60:] == DBZ.dry).all() and result.values.max() > 45


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (101, 101)])
@pytest.mark.parametrize("level", [DBZ.dry, 95])
def test_dry_stays_dry_and_intense_half_missing_input_stays_finite(shape, level):
    values = np.full((4, *shape), level, np.float32)
    values[..., shape[1] // 2 + 1 :] = np.nan

    result = forecast(RadarSequence(values, DBZ, grid=Grid.unplaced(shape, 1)), **real("simvp"))

    assert result.shape == (2, *shape) and np.isfinite(result.values).all()
    assert level > 0 or (result.values == DBZ.dry).all()


def test_tiles_leave_no_seam():
    setup, frames = real("convlstm"), np.random.default_rng(0).random((4, 150, 1100), np.float32)
    past = RadarSequence(DBZ.unscale(frames), DBZ)
    told = []

    tiled = forecast(past, progress=lambda *parts: told.append(parts), **setup)

    with torch.no_grad():
        whole = setup["network"](torch.from_numpy(frames)[None, :, None], 2)[0, :, 0].numpy()
    np.testing.assert_allclose(tiled.values, DBZ.unscale(whole), atol=0.02)
    assert told == [(1, 3), (2, 3), (3, 3)]


def test_tile_weights_add_up_to_one_on_any_grid():
    random = np.random.default_rng(0)
    for _ in range(30):
        side, multiple = int(random.integers(1, 40)), int(random.choice([1, 4, 16]))
        frames = random.random((1, *multiple * random.integers(1, 12, 2)), np.float32)
        tiling = Tiling((side, side + 3), (side // 2, side // 3), multiple)
        np.testing.assert_allclose(
            in_tiles(lambda tiles: tiles, frames, 1, tiling), frames, atol=1e-6
        )


def test_vae_members_differ_follow_the_seed_and_are_labelled():
    setup = real("vae")

    first, again, other = (forecast(shower(), members=3, seed=seed, **setup) for seed in (1, 1, 2))

    assert first.members.shape == (3, 2, 60, 90)
    assert (first.members == again.members).all() and (first.values == other.values).all()
    assert (first.members[0] != first.members[1]).any() and (first.members != other.members).any()
    assert "uncalibrated" in first.notes[-1]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["convlstm", "vae"])
def test_the_adapter_gives_the_same_on_cuda(name):
    setup = real(name) | {"members": 2 if name == "vae" else None}

    on_cpu, on_cuda = (forecast(shower(), device=device, **setup) for device in ("cpu", "cuda"))

    assert np.abs(DBZ.scale(on_cpu.values) - DBZ.scale(on_cuda.values)).mean() < 2e-3
