import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echocast import InputError
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, VIL, ZR, convert, vil_kg_m2


@pytest.mark.parametrize(
    ("zr", "expected"),
    [
        (ZR(), [18.19, 27.83, 34.19, 39.01, 46.64]),
        (ZR(58.53, 1.56), [12.98, 22.37, 28.58, 33.27, 40.72]),
    ],
)
def test_rain_rates_give_the_published_reflectivities(zr, expected):
    assert convert([0.5, 2, 5, 10, 30], RAIN_RATE, DBZ, zr) == pytest.approx(expected, abs=0.006)


def test_vil_codes_give_the_published_amounts_and_estimates():
    assert vil_kg_m2([5, 254]) == pytest.approx([0, 79.2614], abs=1e-3)
    assert convert([16, 74, 133, 219], VIL, DBZ) == pytest.approx([13, 25, 37, 54], abs=0.5)


@pytest.mark.parametrize("quantity", [RAIN_RATE, VIL])
def test_dry_stays_dry_and_missing_stays_missing(quantity):
    dbz = convert([0, np.nan], quantity, DBZ)

    np.testing.assert_array_equal(dbz, [DBZ.dry, np.nan])
    np.testing.assert_array_equal(convert(dbz, DBZ, quantity), [0, np.nan])


@settings(derandomize=True)
@given(st.floats(0.001, 1500), st.integers(6, 254))
def test_conversions_undo_each_other(rate, code):
    assert convert(convert(rate, RAIN_RATE, DBZ), DBZ, RAIN_RATE) == pytest.approx(rate, rel=1e-4)
    assert convert(convert(code, VIL, DBZ), DBZ, VIL) == pytest.approx(code, abs=0.2)


def test_brightness_never_becomes_radar():
    with pytest.raises(InputError, match="not a radar quantity"):
        convert([0.5], BRIGHTNESS, DBZ)
