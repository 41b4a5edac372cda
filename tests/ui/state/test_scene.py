from dataclasses import replace

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from echocast.cf import write_netcdf
from echocast.data.cases import DEFAULT_CASE, Case
from echocast.forecasting import nowcast as nowcasting
from echocast.quantity import DBZ, RAIN_RATE
from echocast.sequence import RadarSequence
from echocast.storage.paths import app_root
from echocast.ui.state.scene_settings import FORECAST_BUDGET_BYTES, Scene, fit


def test_a_scene_survives_its_url():
    scene = Scene(
        Case("/radar/März & more"), 7, 6, ("flow", "rover:1"), 2.7343636, 4,
        (1, 2, 30, 40), (5, 6), "mm/h", "NWSRef", "issues", True,
    )  # fmt: skip

    assert Scene.from_query(scene.to_query()) == scene


@pytest.mark.parametrize(
    "query",
    [
        {"issue": "soon", "steps": "", "threshold": "high", "box": "1,2", "point": "a,b"},
        {"issue": "9999", "steps": "-3", "threshold": "inf", "box": "5,5,2,2", "point": "0,228"},
        {"models": "../weights.safetensors,", "unit": "VIL", "palette": "x", "view": "x"},
    ],
)
def test_a_damaged_url_gives_the_default_scene(query):
    radar = DEFAULT_CASE.load()

    assert fit(Scene.from_query(query), radar) == fit(Scene(), radar)


def test_the_default_threshold_is_30_dbz_in_the_unit_of_the_case():
    radar = RadarSequence(np.zeros((5, 4, 4)), RAIN_RATE)

    assert fit(Scene(), radar).threshold == pytest.approx((1000 / 200) ** (1 / 1.6))


def test_the_horizon_is_cut_to_what_fits_in_memory():
    radar = RadarSequence(np.broadcast_to(np.float32(0), (30, 3500, 7000)), DBZ)

    scene = fit(Scene(issue=3, steps=24, models=("flow", "persistence")), radar)

    assert 0 < 2 * scene.steps * 3500 * 7000 * 4 < FORECAST_BUDGET_BYTES


def forecast_page(**query):
    page = AppTest.from_file(app_root() / "app.py", default_timeout=120)
    page.query_params.update(query)
    return page.run()


def test_neither_widgets_nor_other_tabs_recompute_a_forecast(monkeypatch):
    models, nowcast = [], nowcasting.nowcast

    def counted(past, model, steps, members):
        models.append(model)
        return nowcast(past, model, steps, members=members)

    monkeypatch.setattr(nowcasting, "nowcast", counted)
    query = {"models": "flow", "issue": "31", "steps": "3"}
    page = forecast_page(**query)
    page.number_input("scene-threshold").set_value(40).run()
    page.selectbox("scene-unit").set_value("mm/h").run()
    page.multiselect("scene-models").set_value(["flow", "persistence"]).run()
    page.toggle("scene-blind").set_value(True).run()
    other = forecast_page(**query, view="members", point="5,5", box="0,0,50,50")

    assert not page.exception and not other.exception
    assert page.number_input("scene-threshold").value == pytest.approx(11.53)
    assert sorted(models) == ["flow", "persistence"]


def test_a_model_that_crashes_leaves_the_others(monkeypatch):
    nowcast = nowcasting.nowcast

    def crashing(past, model, steps, members):
        if model == "rover":
            raise RuntimeError("no room")
        return nowcast(past, model, steps)

    monkeypatch.setattr(nowcasting, "nowcast", crashing)

    page = forecast_page(models="rover,flow", issue="32", steps="2")

    assert not page.exception
    assert [("ROVER" in error.value, "no room" in error.value) for error in page.error] == [
        (True, True)
    ]
    assert list(page.table[0].value["Model"]) == ["Optical flow", "Persistence"]


@pytest.mark.parametrize("view", ["forecast", "total", "issues"])
@pytest.mark.parametrize("issue", ["0", "71", "72"])
def test_the_ends_of_a_record_can_be_issue_times(issue, view):
    page = forecast_page(models="flow", issue=issue, steps="2", view=view, point="90,90")

    assert not page.exception
    assert ["needs 2" in error.value for error in page.error] == ([True] if issue == "0" else [])
    assert page.get("bidi_component")


def test_a_new_file_in_a_nested_day_folder_shows_on_the_next_run(tmp_path):
    storm, day = DEFAULT_CASE.load().crop(slice(40), slice(40)), tmp_path / "2018" / "05" / "13"
    for index in range(3):
        write_netcdf(storm[index], day / f"{index}.nc")
    page = forecast_page(case=str(tmp_path), models="persistence")
    assert page.select_slider("scene-issue").options[-1] == "14:10"

    write_netcdf(storm[3], day / "3.nc")

    assert page.run().select_slider("scene-issue").options[-1] == "14:15"


def test_successive_issue_times_aim_at_one_valid_time_across_a_change_of_step(
    tmp_path, monkeypatch
):
    storm, kept = DEFAULT_CASE.load().crop(slice(40), slice(40)), [0, 2, 4, 6, 8, *range(9, 15)]
    times = tuple(storm.times[index] for index in kept)
    write_netcdf(replace(storm, values=storm.values[kept], times=times), tmp_path / "a.nc")
    aims, last_frame = [], nowcasting.last_frame

    def noted(past, model, steps):
        aims.append((steps, (forecast := last_frame(past, model, steps)).times[-1]))
        return forecast

    monkeypatch.setattr(nowcasting, "last_frame", noted)

    query = {"models": "persistence", "issue": "4", "steps": "3", "view": "issues"}
    page = forecast_page(case=str(tmp_path / "a.nc"), **query)

    assert not page.exception and not page.warning
    assert aims == [(steps, storm.times[14]) for steps in (3, 4, 2)]
