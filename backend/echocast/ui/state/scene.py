"""The scene: which forecasts a visitor is looking at. It lives in the session and in the URL."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import streamlit as st

from echocast.data.cases import Case
from echocast.forecast import Forecast
from echocast.forecasting.registry import load_forecaster, model_fingerprint, ready_models
from echocast.plots.exhibit import Exhibit
from echocast.quantity import BRIGHTNESS, RAIN_RATE, convert, quantity_named
from echocast.scores.formatting import lead_text
from echocast.scores.tally import Tally
from echocast.sequence import RadarSequence
from echocast.studies.forecast_case import CaseScores, quantity_to_score
from echocast.ui.shell.layout import HOME_PAGE, page_file, showing, user_errors
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.cases import (
    case_picker,
    choose_case,
    current_case,
    load_case,
    source_fingerprint,
)
from echocast.ui.state.scene_settings import (
    FORECAST_BUDGET_BYTES,
    MAX_MODELS,
    MAX_STEPS,
    SETTINGS,
    Scene,
    carried_over,
    fit,
    max_steps,
)

_STATE = "scene"


def current_scene() -> Scene:
    """This visitor's scene, fitted to its case and written to the URL."""
    case = current_case()
    scene = st.session_state.get(_STATE) or Scene.from_query(st.query_params, case)
    if scene.case != case:
        scene = carried_over(scene, case, load_case(case))
    scene = st.session_state[_STATE] = fit(scene, load_case(case))
    settings = scene.settings()
    url = {name: text for name, text in st.query_params.items() if name not in SETTINGS}
    if url | settings != st.query_params.to_dict():
        st.query_params.from_dict(url | settings)
    return scene


def change_scene(**changes: Any) -> None:
    """Change some fields of this visitor's scene; for widget callbacks."""
    st.session_state[_STATE] = replace(st.session_state[_STATE], **changes)


def set_scene(scene: Scene) -> None:
    """Make `scene` this visitor's, from the next run on; for callbacks too."""
    choose_case(scene.case)
    st.session_state[_STATE] = scene


def open_in_viewer(case: Case, issue: int, steps: int, models: Iterable[str]) -> NoReturn:
    """Go to the Forecast page with this scene. Not for callbacks."""
    set_scene(Scene(case, issue, steps, tuple(models)))
    st.switch_page(page_file(HOME_PAGE))


def _size_in_bytes(forecast: Forecast) -> int:
    logits = forecast.exceedance.logits if forecast.exceedance else None
    arrays = (forecast.values, forecast.members, forecast.inflow, logits)
    return sum(array.nbytes for array in arrays if array is not None)


_forecasts = SharedResults(FORECAST_BUDGET_BYTES, _size_in_bytes)


def forecast_key(scene: Scene, model: str) -> Hashable:
    """A cache key of everything that one model's forecast depends on."""
    weights = model_fingerprint(model, load_case(scene.case).quantity)
    frames = scene.case, source_fingerprint(scene.case.source), scene.issue
    return frames, scene.steps, model, weights, _members(scene, model)


def _members(scene: Scene, model: str) -> int | None:
    if scene.members and load_forecaster(model, load_case(scene.case).quantity).draws_members:
        return scene.members
    return None


def scene_forecast(scene: Scene, model: str) -> Forecast:
    """One model's forecast over the whole grid, in the case's unit; computed once for all tabs."""
    from echocast.forecasting.nowcast import nowcast

    return _forecasts.get(
        forecast_key(scene, model),
        lambda: nowcast(_past(scene), model, scene.steps, members=_members(scene, model)),
    )


def final_frame(scene: Scene, model: str) -> Forecast:
    """The last frame of `scene_forecast`, kept without the frames that lead up to it."""
    from echocast.forecasting.nowcast import last_frame

    key = forecast_key(replace(scene, members=0), model), "last"
    return _forecasts.get(key, lambda: last_frame(_past(scene), model, scene.steps))


def _past(scene: Scene) -> RadarSequence:
    return load_case(scene.case)[: scene.issue + 1]


def scene_exhibit(scene: Scene, forecasts: Mapping[str, Forecast]) -> Exhibit:
    """Combine these forecasts, keyed by title, with the scene's display settings."""
    return Exhibit(
        load_case(scene.case),
        scene.issue,
        forecasts,
        unit=scene.unit,
        palette=scene.palette,
        threshold=scene.threshold,
        box=scene.box,
    )


_tallies: SharedResults[Tally] = SharedResults(
    50_000_000, lambda one: 4096 + sum(sums.nbytes for sums in one.sums.values())
)


def scene_scores(scene: Scene) -> CaseScores:
    """Gather the scene's forecasts for scoring. A model that fails shows why and is left out."""
    titles, persistence = model_titles(scene), partial(scene_forecast, scene, "persistence")
    forecasts = {}
    for model in scene.models:
        with user_errors():
            forecasts[titles[model]] = scene_forecast(scene, model)
    case = scene_exhibit(scene, forecasts or {titles["persistence"]: persistence()}).case
    return CaseScores(case, forecasts, persistence, _tallies.get)


def model_titles(scene: Scene) -> dict[str, str]:
    """A distinct title for every model that can forecast the scene's case, by name."""
    ready = ready_models(load_case(scene.case).quantity)
    uses = Counter(model.title for model in ready)
    return {
        model.name: f"{model.title} ({model.name})"
        if uses[model.title] > 1 and model.trainable
        else model.title
        for model in ready
    }


def scene_controls() -> Scene:
    """Draw the scene's widgets in the sidebar, and return the scene."""
    with st.sidebar:
        scene, radar = case_controls()
        _horizon_control(scene, radar)
        titles = model_titles(scene)
        st.multiselect(
            "Models",
            list(titles),
            format_func=titles.__getitem__,
            max_selections=MAX_MODELS,
            **bind_widget("models", list(scene.models), tuple, start={"default": scene.models}),
        )
        _threshold_control(scene, radar)
    return scene


def bind_widget(
    field: str,
    shown: Any,
    parse: Callable[[Any], Any] = lambda value: value,
    *,
    start: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Arguments for a widget that shows a field of the scene and writes changes back to it."""
    key = f"scene-{field}"
    return showing(key, shown, start) | {
        "on_change": lambda: change_scene(**{field: parse(st.session_state[key])})
    }


def case_controls() -> tuple[Scene, RadarSequence]:
    """Draw the choice of case and issue time, and return the scene with its frames."""
    case_picker()
    scene = current_scene()
    radar = load_case(scene.case)
    if len(radar) > 1:
        st.select_slider(
            "Issue time",
            range(len(radar)),
            format_func=lambda index: _short_label(radar, index),
            help="The last frame that the models see. Later frames are only for scoring.",
            **bind_widget("issue", scene.issue),
        )
    return scene, radar


def _horizon_control(scene: Scene, radar: RadarSequence) -> None:
    longest, step = max_steps(scene, radar), radar.step_at(scene.issue)
    if longest > 1:
        st.select_slider(
            "Horizon",
            range(1, longest + 1),
            format_func=lambda steps: lead_text(steps, step),
            **bind_widget("steps", scene.steps),
        )
    if longest < MAX_STEPS and scene.steps == longest:
        st.caption(
            f"Memory limits the horizon to {lead_text(longest, step)} on this grid. "
            "Crop or coarsen it on the Data page to look further."
        )


def _threshold_control(scene: Scene, radar: RadarSequence) -> None:
    quantity = quantity_to_score(radar, quantity_named(scene.unit))
    small = quantity in (RAIN_RATE, BRIGHTNESS)
    lowest, highest = 0.01 if small else 1.0, float(quantity.high)
    shown = round(float(convert(scene.threshold, radar.quantity, quantity, radar.zr)), 2)

    def parse(value: float) -> float:
        if quantity == radar.quantity:
            return value
        return min(float(convert(value, quantity, radar.quantity, radar.zr)), radar.quantity.high)

    st.number_input(
        f"Warning threshold ({quantity.unit})",
        lowest,
        highest,
        step={RAIN_RATE: 0.5, BRIGHTNESS: 0.1}.get(quantity, 1.0),
        format="%g",
        help="Values at or above this count as an event in hits and misses, chances and arrivals.",
        **bind_widget("threshold", min(max(shown, lowest), highest), parse),
    )


def _short_label(radar: RadarSequence, index: int) -> str:
    """A frame's time, with the date only if a time of day could mean two frames."""
    if radar.times is None:
        return radar.label(index)
    several_days = (radar.times[-1] - radar.times[0]).days > 0
    return f"{radar.times[index]:{'%Y-%m-%d %H:%M' if several_days else '%H:%M'}}"
