import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from echocast.data.cases import DEFAULT_CASE, Case
from echocast.forecasting import nowcast as nowcasting
from echocast.quantity import DBZ, RAIN_RATE
from echocast.sequence import RadarSequence
from echocast.storage import app_root
from echocast.ui.scene_settings import FORECAST_BUDGET_BYTES, Scene, fit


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
            raise MemoryError("no room")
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
    assert ["needs 2" in error.value for error in page.error] == [True] * (issue == "0")
    assert page.get("bidi_component")
