"""Every read option takes effect on every kind of source, or is refused by name."""

import json
import pickle
from dataclasses import fields

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echocast import Forecast, InputError, open_radar
from echocast.cf import write_netcdf
from echocast.data.options import ReadOptions, flag
from echocast.data.sources import open_source

CODED = {"unit": "dBZ", "scale": 0.5, "offset": -32, "missing": 255, "first_row": "north"}
FILES = "odim knmi fmi meteoswiss geotiff mrms netcdf classic npy npz hdf5 png own_file forecast"
OTHERS = "xarray own_array sequence sample cikm"
CONTRARY = {
    "array": "other",
    "axes": "xy",
    "level": 1,
    "unit": "VIL",
    "scale": 0.3,
    "offset": 7,
    "first_row": "south",
    "step_minutes": 7,
    "spacing": "even",
    "period_minutes": 7,
    "pixel_km": 3,
    "zr": (300, 1.4),
    "cikm_scale": "80",
    "frames": (1, 2),
    "crop": (0, 2, 0, 2),
    "bbox": (5.05, 49.95, 5.15, 50.05),
    "coarsen": 2,
}
"""Each says something that is not so by default. The codes depend on the source."""


def source_of(make, kind, folder):
    """(a source, the answers that it needs, the stored number of one of its echoes)."""
    path = folder / f"a.{kind}"
    if kind in ("sample", "cikm"):
        return kind, {}, float(np.nanmax(open_radar(kind).values))
    radar = open_radar(make.array())
    in_memory = {"xarray": make.array(), "own_array": radar.to_xarray(), "sequence": radar}
    if kind in in_memory:
        return in_memory[kind], {}, 20
    if kind in ("own_file", "forecast"):
        write_netcdf(Forecast(**vars(radar), model="flow") if kind == "forecast" else radar, path)
        return path, {}, 20
    codes = {"meteoswiss": 121, "mrms": 2.5, "netcdf": 20, "classic": 20}
    return *make.of_kind(kind, folder), codes.get(kind, 104)


def facts(radar):
    return radar.values.tobytes(), radar.shape, radar.quantity, radar.step, radar.grid, radar.zr


@pytest.mark.parametrize("kind", f"{FILES} {OTHERS}".split())
def test_every_option_takes_effect_or_is_refused_by_name(make, tmp_path, kind):
    source, answers, code = source_of(make, kind, tmp_path)
    plain = open_radar(source, **answers)
    contrary = CONTRARY | {"missing": (code, *[255] * len(answers))[:2], "no_echo": code}
    assert contrary.keys() == {option.name for option in fields(ReadOptions)}
    if plain.times is None:
        del contrary["spacing"]  # It is then true.

    for option, value in contrary.items():
        try:
            changed = open_radar(source, **answers | {option: value})
        except InputError as error:
            assert flag(option) in str(error)
        else:
            assert facts(changed) != facts(plain), option
    with pytest.raises(InputError, match="event"):
        open_radar(source, event="other", **answers)


@pytest.mark.parametrize("kind", f"{FILES} {OTHERS}".replace(" forecast", "").split())
def test_no_echo_nan_makes_every_unmeasured_pixel_dry(make, tmp_path, kind):
    source, answers, _ = source_of(make, kind, tmp_path)
    plain = open_radar(source, **answers)

    radar = open_radar(source, no_echo=float("nan"), **answers)

    stated = np.nan if answers else plain.quantity.dry  # --missing is never overruled.
    assert_allclose(radar.values, np.where(np.isnan(plain.values), stated, plain.values), atol=1e-4)


def test_options_that_agree_with_a_file_are_accepted(make, tmp_path):
    agreeing = CODED | {"axes": "tyx", "level": 0, "pixel_km": 1, "no_echo": 0}

    assert_array_equal(open_radar(make.odim(tmp_path / "a.h5"), **agreeing).values[0], make.DBZ)


def test_a_fill_value_can_be_declared_dry_and_stays_missing_beside_stored_nan(make, tmp_path):
    make.array().to_netcdf(tmp_path / "a.nc", encoding={"z": {"_FillValue": -99}})
    assert open_radar(tmp_path / "a.nc", no_echo=-99).values[0, 0, 0] == -32
    with h5py.File(tmp_path / "a.nc", "a") as file:
        file["z"][:, 0, 1] = np.nan

    assert_array_equal(open_radar(tmp_path / "a.nc", no_echo="nan").values[0], make.DBZ)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"no_echo": -99}, "from 0 to 255, so --no-echo -99 matches nothing"),
        ({"missing": "none"}, "states 255, but --missing says none"),
        ({"missing": 7, "no_echo": 7}, "both say 7"),
        ({"pixel_km": 2}, "states 1, but --pixel-km says 2"),
    ],
)
def test_refusals_say_why(make, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        open_radar(make.odim(tmp_path / "a.h5"), **options)


def test_options_reach_the_events_of_a_data_set():
    source = open_source("sample", ReadOptions(pixel_km=2, no_echo="nan"))
    radar = source.load(source.ids("test")[0])

    assert (radar.grid.pixel_km, np.isnan(radar.values).any()) == (2, False)
    with pytest.raises(InputError, match="--unit"):
        open_source("sample", ReadOptions(unit="mm/h")).load(source.ids("test")[0])


def test_nan_survives_json_text_and_pickling():
    options = ReadOptions(no_echo="NaN,-99")
    stored = json.loads(json.dumps(options.to_dict(), allow_nan=False))

    assert ReadOptions.from_dict(stored) == ReadOptions.from_dict(options.to_text()) == options
    assert pickle.loads(pickle.dumps(options)) == options
