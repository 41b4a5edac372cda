import numpy as np
import pytest
from scipy import ndimage

import echocast
from echocast.forecasting.extrapolation.advection import departures
from echocast.forecasting.extrapolation.motion import estimate_motion
from echocast.forecasting.extrapolation.rover import rover_flow
from echocast.quantity import DBZ

MOVERS = ["flow", "rover", "rover:1", "rover:3"]


def blob(row, column, side=64):
    y, x = np.mgrid[:side, :side]
    return np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * 6**2)).astype(np.float32)


def dbz(frames):
    return echocast.RadarSequence(np.stack(frames), DBZ)


def test_rover_finds_the_shift_of_a_gaussian_blob():
    earlier = 200 * blob(30, 30)

    flow = rover_flow(earlier, 200 * blob(31, 32))

    assert flow[earlier > 50].mean(axis=0) == pytest.approx([2, 1], abs=0.04)


@pytest.mark.parametrize(("variant", "speed"), [(1, 3), (2, 2.5), (3, 0.7 * 3 + 0.2 * 2 + 0.1)])
def test_rover_variants_weigh_the_latest_flows(variant, speed):
    past = dbz([50 * blob(32, column) for column in (20, 21, 23, 26)])

    frame = echocast.nowcast(past, f"rover:{variant}", 2).values[-1]

    assert ndimage.center_of_mass(frame.clip(20) - 20)[1] == pytest.approx(26 + 2 * speed, abs=0.2)


@pytest.mark.parametrize("model", MOVERS)
def test_a_moving_storm_arrives_with_its_core(model):
    frames = [50 * blob(20 + step, 15 + 2 * step, 96) for step in range(16)]

    last = echocast.nowcast(dbz(frames[:4]), model, 12).values[-1]

    # ROVER's flow fades in the dry area ahead of a lone storm, which slows it by up to a tenth.
    miss = 1 if model == "flow" else 2.7
    assert ndimage.center_of_mass(last.clip(20) - 20) == pytest.approx((35, 45), abs=miss)
    assert last.max() > 49


def test_motion_is_in_pixels_of_the_input_grid():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 4)
    rain = 20 + 12 * texture / texture.std()
    past = dbz([rain[50 + 3 * t : 351 + 3 * t, 50 - 5 * t : 307 - 5 * t] for t in range(4)])

    motion = estimate_motion(past)

    assert np.median(motion, axis=(0, 1)) == pytest.approx([5, -3], abs=0.1)


def test_departures_follow_a_rotation():
    y, x = np.mgrid[:101, :101] - 50
    motion = np.dstack([-y, x]).astype(np.float32) * np.pi / 200

    *_, origin = departures(motion, (101, 101), 100)

    assert origin[80, 50] == pytest.approx([80, 50], abs=0.6)  # A quarter turn ago, due east.


def test_rain_from_outside_the_grid_is_marked_unknown():
    past = dbz([50 * blob(32, 20 + 3 * step) for step in range(4)])

    inflow = echocast.nowcast(past, "flow", 4).inflow[-1]

    assert inflow[:, :10].all()
    assert not inflow[8:-8, 15:].any()


def test_flow_does_not_depend_on_the_unit():
    radar = echocast.open_radar("sample")[20:24]

    from_rate = echocast.nowcast(radar.to("mm/h"), "flow", 3).to("dBZ").values
    from_dbz = echocast.nowcast(radar, "flow", 3).values

    assert np.nanmean(np.abs(from_rate.clip(0) - from_dbz.clip(0))) < 0.05
