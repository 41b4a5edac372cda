from dataclasses import replace

import numpy as np
import pytest

from echocast import nowcast, open_radar, verify
from echocast.forecast import Exceedance, Forecast
from echocast.quantity import DBZ, RAIN_RATE


@pytest.fixture(scope="module")
def storm():
    return open_radar("sample", frames=(20, 37), crop=(60, 124, 60, 124))


def leads(table):
    return table.lead.dropna().tolist()


def test_the_later_leads_keep_their_place_when_coarsened(storm):
    forecast, truth = nowcast(storm[:5], "flow", 12), storm.coarsen(2)

    later = verify(forecast[6:].coarsen(2), truth, metrics="mae")

    whole = verify(forecast.coarsen(2), truth, metrics="mae")
    assert leads(later) == [35, 40, 45, 50, 55, 60]
    assert later.value[1:].tolist() == whole.value[7:].tolist()


def test_without_times_a_slice_keeps_its_leads_too(storm):
    undated = replace(storm, times=None)
    forecast = nowcast(undated[:5], "flow", 12)

    table = verify(forecast[6:][::2].coarsen(2), undated[11::2].coarsen(2), metrics="mae")

    assert leads(table) == [35, 45, 55]


def test_coarsening_a_forecast_coarsens_its_members_and_masks():
    values = np.array([[[1, 3, np.nan, np.nan], [np.nan, 5, np.nan, np.nan]]], np.float32)
    forecast = Forecast(
        values,
        RAIN_RATE,
        model="flow",
        members=np.stack([values, 2 * values]),
        uncovered=np.isnan(values[0]),
        inflow=values > 2,
    )

    coarse = forecast.coarsen(2)

    np.testing.assert_allclose(coarse.members[:, 0, 0], [[3, np.nan], [6, np.nan]])
    assert (coarse.uncovered.tolist(), coarse.inflow.tolist()) == (
        [[False, True]],
        [[[True, False]]],
    )
    assert (coarse.model, coarse.chance(4)[0, 0, 0]) == ("flow", 0.5)


def test_chances_follow_a_crop_that_skips_pixels():
    logits = np.broadcast_to(np.add.outer(np.arange(8), np.arange(8)) * 4 - 28, (1, 2, 8, 8))
    exceedance = Exceedance((20, 30), logits.astype(np.int8), (2, 2))
    forecast = Forecast(np.zeros((1, 16, 16)), DBZ, exceedance=exceedance).crop(
        slice(2, 16), slice(16)
    )
    rows, columns = slice(1, None, 3), slice(0, None, 2)

    chance = forecast.crop(rows, columns).chance(20)

    np.testing.assert_allclose(chance, forecast.chance(20)[:, rows, columns], atol=0.01)
