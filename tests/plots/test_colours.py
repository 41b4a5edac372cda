import json

import numpy as np
import pytest

from echocast.errors import InputError
from echocast.plots import colours
from echocast.plots.colours import MISSING, PALETTES, colour_scale
from echocast.quantity import BRIGHTNESS, DBZ, QUANTITIES, RAIN_RATE, VIL, convert


def test_dbz_is_coded_in_half_decibels_with_a_code_for_missing():
    codes = colour_scale(DBZ).encode([-40, -32, 0, 19.99, 20, 200, np.inf, np.nan])

    assert codes.tolist() == [0, 0, 64, 103, 104, 254, 254, MISSING]


@pytest.mark.parametrize("quantity", QUANTITIES, ids=lambda quantity: quantity.unit)
def test_codes_split_at_the_default_thresholds_exactly_as_values_do(quantity):
    scale = colour_scale(quantity)
    values = np.random.default_rng(0).uniform(0, 1, 20_000).astype(np.float32) ** 4 * quantity.high
    for threshold in np.float32(quantity.thresholds or (0.5,)):
        near = np.r_[values, threshold, np.nextafter(threshold, np.float32(0))]
        assert ((scale.encode(near) >= scale.encode(threshold)) == (near >= threshold)).all()


@pytest.mark.parametrize("palette", PALETTES)
@pytest.mark.parametrize("quantity", [DBZ, RAIN_RATE, VIL], ids=lambda quantity: quantity.unit)
def test_dry_is_clear_missing_is_grey_and_storms_are_opaque(quantity, palette):
    scale = colour_scale(quantity, palette)

    dry, missing, storm = scale.table[scale.encode([quantity.dry, np.nan, quantity.high])]

    assert dry[3] == 0 and storm[3] == 255
    assert missing[0] == missing[1] == missing[2] and missing[3] > 0


def test_a_storm_keeps_its_colours_as_rain_rate():
    rates = np.float32([0.5, 2, 10, 30])
    as_rain, as_dbz = colour_scale(RAIN_RATE), colour_scale(DBZ)

    difference = as_rain.table[as_rain.encode(rates)].astype(int)
    difference -= as_dbz.table[as_dbz.encode(convert(rates, RAIN_RATE, DBZ))]

    assert np.abs(difference).max() <= 10


def test_each_tick_stands_at_the_value_that_it_names():
    scales = [*map(colour_scale, QUANTITIES), colours.accumulation_scale()]
    for scale in scales:
        for code, label in scale.ticks:
            assert scale.levels[code] == pytest.approx(float(label))
    assert colours.probability_scale().ticks[2] == (50, "50")
    assert json.loads(json.dumps(colour_scale(BRIGHTNESS).to_json()))["table"][:4] == [0, 0, 0, 255]


def test_outcomes_leave_out_unobserved_pixels():
    forecast, observed = np.float32([[30, 0, 30, 0, 30], [30, 30, 0, 0, np.nan]])

    codes = colours.outcome_codes(forecast, observed, 30)

    expected = [colours.HIT, colours.MISS, colours.FALSE_ALARM, colours.NO_EVENT, MISSING]
    assert codes.tolist() == expected


def test_an_unknown_palette_is_refused():
    with pytest.raises(InputError, match="ChaseSpectral"):
        colour_scale(DBZ, "jet")
