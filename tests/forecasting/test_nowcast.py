from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import echocast
from echocast.errors import ForecastWarning
from echocast.forecasting.registry import list_models
from echocast.grid import Grid
from echocast.quantity import DBZ

START = datetime(2020, 1, 1, tzinfo=UTC)
READY = [info.name for info in list_models() if not info.trainable or "radar" in info.weights]


def radar(values, minutes=None):
    times = tuple(START + timedelta(minutes=m) for m in minutes or range(0, 5 * len(values), 5))
    return echocast.RadarSequence(values, DBZ, times=times, grid=Grid.unplaced(values.shape[1:], 1))


def storm(frames=4, shape=(48, 56), speed=1, peak=50):
    t, y, x = np.ogrid[:frames, : shape[0], : shape[1]]
    distance = (y - shape[0] // 2) ** 2 + (x - shape[1] // 3 - speed * t) ** 2
    return np.maximum(peak - distance / 2, DBZ.dry).astype(np.float32)


def awkward_scenes():
    dry = np.full((4, 48, 56), DBZ.dry, np.float32)
    one_pixel, half_missing = dry.copy(), storm()
    one_pixel[-1, 5, 5] = 45
    half_missing[:, :, 20:] = np.nan
    return {
        "dry": dry,
        "motionless": storm(speed=0),
        "one wet pixel": one_pixel,
        "half missing": half_missing,
        "one pixel": storm(shape=(1, 1)),
        "odd": storm(shape=(7, 131)),
        "very intense": storm(peak=120),
    }


@pytest.mark.parametrize("model", READY)
@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
def test_awkward_weather_gives_a_value_wherever_there_is_coverage(model):
    for name, values in awkward_scenes().items():
        forecast = echocast.nowcast(radar(values), model, 3)

        assert forecast.shape == (3, *values.shape[1:]), name
        assert (np.isfinite(forecast.values) == np.isfinite(values[-1])).all(), name
        if name == "dry":
            assert forecast.values.max() < 5


@pytest.mark.parametrize("model", ["persistence", "flow", "rover"])
def test_motionless_rain_stays_where_it_is(model):
    past = radar(storm(speed=0))

    assert np.abs(echocast.nowcast(past, model).values - past.values[-1]).clip(0).mean() < 0.05


def test_a_forecast_continues_the_clock():
    forecast = echocast.nowcast(radar(storm(6)), "flow", 2)

    assert forecast.issued == START + timedelta(minutes=25)
    assert forecast.times == (START + timedelta(minutes=30), START + timedelta(minutes=35))
    assert (forecast.model, forecast.inputs) == ("flow", 4)


def test_too_few_frames_says_how_many_are_needed():
    with pytest.raises(echocast.InputError, match=r"rover needs 3 .* got 2"):
        echocast.nowcast(radar(storm(2)), "rover")


def test_a_long_gap_before_the_last_frame_is_refused_by_name():
    with pytest.raises(echocast.InputError, match=r"gap between 2020-01-01 00:10 .* 00:25"):
        echocast.nowcast(radar(storm(), (0, 5, 10, 25)), "flow")


def test_an_earlier_long_gap_is_named_and_does_not_change_the_motion():
    frames = storm(6, speed=2)

    with pytest.warns(ForecastWarning, match="gap between 2020-01-01 00:00"):
        forecast = echocast.nowcast(radar(frames[[0, 3, 4, 5]], (0, 15, 20, 25)), "flow")

    unbroken = echocast.nowcast(radar(frames[3:]), "flow")
    np.testing.assert_array_equal(forecast.values, unbroken.values)


def test_two_wholly_missing_frames_at_the_end_are_refused_by_name():
    frames = storm()
    frames[-2:] = np.nan

    with pytest.raises(echocast.InputError, match="wholly missing frame at 2020-01-01 00:15"):
        echocast.nowcast(radar(frames), "persistence")


def test_a_forecast_never_changes_its_input():
    past = radar(awkward_scenes()["half missing"])
    before = past.values.copy()

    for model in READY[:4]:
        echocast.nowcast(past, model, 1)

    np.testing.assert_array_equal(past.values, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "flwo"}, "Unknown model 'flwo'"),
        ({"steps": 0}, "steps must be"),
        ({"steps": 2.5}, "steps must be"),
        ({"members": 1000}, "members must be"),
        ({"model": "flow", "members": 3}, "flow draws no ensemble"),
        ({"model": "convlstm", "members": 3}, "convlstm draws no ensemble"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(echocast.InputError, match=message):
        echocast.nowcast(radar(storm()), **options)


@pytest.mark.parametrize(("title", "name"), [("Optical flow", "flow"), ("predrnn++", "predrnn-pp")])
@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
def test_a_model_answers_to_the_title_that_the_app_shows(title, name):
    by_title, by_name = (echocast.nowcast(radar(storm()), one, 1) for one in (title, name))

    np.testing.assert_array_equal(by_title.values, by_name.values)
