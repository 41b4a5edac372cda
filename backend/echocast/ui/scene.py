"""The scene: which forecasts a visitor is looking at. It lives in the session and in the URL."""

import math
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import streamlit as st

from echocast.data.cases import DEFAULT_CASE, Case
from echocast.data.sample import default_issue
from echocast.forecast import Forecast
from echocast.forecasting.registry import default_model, model_version, ready_models
from echocast.plots.colours import DEFAULT_PALETTE, PALETTES
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, VIL, Quantity, convert, quantity_named
from echocast.sequence import RadarSequence, minutes
from echocast.ui.cases import case_picker, choose_case, current_case, load_case
from echocast.ui.frame import HOME_PAGE, page_file, plain
from echocast.ui.memory import SharedResults

MAX_STEPS = 24
MAX_MODELS = 8
MAX_MEMBERS = 10
FORECAST_BUDGET_BYTES = 1_500_000_000
_STATE = "scene"


@dataclass(frozen=True)
class Scene:
    """Everything that decides what is shown. `current_scene` fits it to its case.

    Attributes:
        issue: Index of the last input frame; -1 asks for the case's default.
        models: Names that `nowcast` takes; None of them ready means the default model.
        threshold: In the case's own unit; NaN asks for the default.
        members: Ensemble size; 0 for none.
        box: (top, left, bottom, right) pixels to score inside, ends excluded.
        point: (row, column) of the place whose time series is shown.
        unit: The unit on the maps. Forecasts and scores stay in the case's own.
    """

    case: Case = DEFAULT_CASE
    issue: int = -1
    steps: int = 12
    models: tuple[str, ...] = ()
    threshold: float = math.nan
    members: int = 0
    box: tuple[int, ...] | None = None
    point: tuple[int, ...] | None = None
    unit: str = ""
    palette: str = DEFAULT_PALETTE

    @property
    def region(self) -> tuple[slice, slice]:
        """(rows, columns) to score: `forecast.crop(*scene.region)`."""
        top, left, bottom, right = self.box or (None,) * 4
        return slice(top, bottom), slice(left, right)

    def to_query(self) -> dict[str, str]:
        """The case and the settings as text, for a URL or a saved case."""
        return self.case.to_query() | self._settings()

    def _settings(self) -> dict[str, str]:
        values = {name: getattr(self, name) for name in _PARSERS}
        return {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for name, value in values.items()
            if value != getattr(Scene, name)
        }

    @classmethod
    def from_query(cls, query: Mapping[str, str], case: Case | None = None) -> "Scene":
        """The inverse of `to_query`. A setting that cannot be read takes its default."""
        settings = {}
        for name in _PARSERS.keys() & query.keys():
            with suppress(ValueError):
                settings[name] = _PARSERS[name](query[name])
        return cls(case or Case.from_query(query), **settings)


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


_PARSERS: dict[str, Callable[[str], Any]] = {
    "issue": int,
    "steps": int,
    "models": lambda text: tuple(text.split(",")),
    "threshold": float,
    "members": int,
    "box": _integers,
    "point": _integers,
    "unit": str,
    "palette": str,
}


def current_scene() -> Scene:
    """This visitor's scene, fitted to its case and written to the URL."""
    case = current_case()
    scene = st.session_state.get(_STATE) or Scene.from_query(st.query_params, case)
    if scene.case != case:
        scene = Scene(case, steps=scene.steps, models=scene.models, palette=scene.palette)
    scene = st.session_state[_STATE] = fit(scene, load_case(case))
    settings = scene._settings()
    url = {name: text for name, text in st.query_params.items() if name not in _PARSERS}
    if url | settings != st.query_params.to_dict():
        st.query_params.from_dict(url | settings)
    return scene


def fit(scene: Scene, radar: RadarSequence) -> Scene:
    """Fill in defaults, and bring what a URL or another case left within this case's limits."""
    ready = {model.name for model in ready_models(radar.quantity)}
    models = tuple(name for name in dict.fromkeys(scene.models) if name in ready)[:MAX_MODELS]
    units = map_units(radar.quantity)
    in_range = radar.quantity.dry < scene.threshold <= radar.quantity.high
    _, rows, columns = radar.shape
    fitted = replace(
        scene,
        issue=scene.issue if 0 <= scene.issue < len(radar) else default_issue(radar),
        models=models or (default_model(radar.quantity),),
        threshold=scene.threshold if in_range else _default_threshold(radar),
        members=min(max(scene.members, 0), MAX_MEMBERS),
        unit=scene.unit if scene.unit in units else units[0],
        palette=scene.palette if scene.palette in PALETTES else DEFAULT_PALETTE,
    )
    match scene.box:
        case (top, left, bottom, right) if (
            0 <= top < bottom <= rows and 0 <= left < right <= columns
        ):
            pass
        case _:
            fitted = replace(fitted, box=None)
    match scene.point:
        case (row, column) if 0 <= row < rows and 0 <= column < columns:
            pass
        case _:
            fitted = replace(fitted, point=None)
    return replace(fitted, steps=min(max(scene.steps, 1), most_steps(fitted, radar)))


def most_steps(scene: Scene, radar: RadarSequence) -> int:
    """The longest horizon at which all the scene's forecasts stay in memory together."""
    fields = len(scene.models) * (1.5 + scene.members) + 1.25
    affordable = FORECAST_BUDGET_BYTES / (fields * radar.values[0].nbytes)
    return min(max(int(affordable), 1), MAX_STEPS)


def map_units(quantity: Quantity) -> tuple[str, ...]:
    """The units that maps of a quantity can wear; the first is the default."""
    if quantity == BRIGHTNESS:
        return (quantity.unit,)
    return (VIL.unit, DBZ.unit) if quantity == VIL else (DBZ.unit, RAIN_RATE.unit)


def _default_threshold(radar: RadarSequence) -> float:
    if radar.quantity in (DBZ, RAIN_RATE):
        return float(convert(30, DBZ, radar.quantity, radar.zr))
    return radar.thresholds[1] if len(radar.thresholds) > 1 else radar.quantity.high / 2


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


def _weigh(forecast: Forecast) -> int:
    logits = forecast.exceedance and forecast.exceedance.logits
    arrays = (forecast.values, forecast.members, forecast.inflow, logits)
    return sum(array.nbytes for array in arrays if array is not None)


_forecasts = SharedResults(FORECAST_BUDGET_BYTES, _weigh)


def forecast_key(scene: Scene, model: str) -> Hashable:
    """What a forecast depends on. The checksum notices files that changed under the same name."""
    radar = load_case(scene.case)
    stride = math.ceil(max(radar.shape[1:]) / 256)
    checksum = zlib.crc32(radar.values[scene.issue, ::stride, ::stride].tobytes())
    version = model_version(model, radar.quantity)
    return scene.case, scene.issue, checksum, scene.steps, model, version, scene.members


def scene_forecast(scene: Scene, model: str) -> Forecast:
    """One model's forecast over the whole grid, in the case's unit; computed once for all tabs."""

    def compute() -> Forecast:
        from echocast.forecasting.nowcast import nowcast

        past = load_case(scene.case)[: scene.issue + 1]
        return nowcast(past, model, scene.steps, members=scene.members or None)

    return _forecasts.get(forecast_key(scene, model), compute)


def scene_truth(scene: Scene) -> RadarSequence:
    """The frames observed within the horizon: fewer than `steps` at a gap or the record's end."""
    radar = load_case(scene.case)
    later = radar[scene.issue + 1 : scene.issue + 1 + scene.steps]
    if radar.times is None or later.times is None or radar.step is None:
        return later
    end = radar.times[scene.issue] + radar.step * (scene.steps + 0.5)
    return later[: sum(time < end for time in later.times)]


def model_titles(scene: Scene) -> dict[str, str]:
    """The title of every model that can forecast the scene's case, by name."""
    return {model.name: model.title for model in ready_models(load_case(scene.case).quantity)}


def scene_controls() -> Scene:
    """Draw the scene's widgets in the sidebar, and return the scene."""
    with st.sidebar:
        case_picker()
        scene = current_scene()
        radar = load_case(scene.case)
        _time_controls(scene, radar)
        titles = model_titles(scene)
        st.multiselect(
            "Models",
            list(titles),
            format_func=titles.__getitem__,
            max_selections=MAX_MODELS,
            **tie("models", list(scene.models), tuple),
        )
        _threshold_control(scene, radar)
    return scene


def tie(
    field: str, shown: Any, parse: Callable[[Any], Any] = lambda value: value
) -> dict[str, Any]:
    """Arguments that make a widget show `shown`, and write what it is set to into the scene."""
    key = f"scene-{field}"
    if st.session_state.get(key) != shown:
        st.session_state[key] = shown
    return {"key": key, "on_change": lambda: change_scene(**{field: parse(st.session_state[key])})}


def _time_controls(scene: Scene, radar: RadarSequence) -> None:
    if len(radar) > 1:
        st.select_slider(
            "Issue time",
            range(len(radar)),
            format_func=lambda index: short_label(radar, index),
            help="The last frame that the models see. Nothing later feeds the forecast.",
            **tie("issue", scene.issue),
        )
    longest = most_steps(scene, radar)
    if longest > 1:
        st.select_slider(
            "Horizon",
            range(1, longest + 1),
            format_func=lambda steps: lead_label(radar, steps),
            **tie("steps", scene.steps),
        )
    if longest < MAX_STEPS and scene.steps == longest:
        st.caption(
            f"Memory limits the horizon to {lead_label(radar, longest)} on this grid. "
            "Crop or coarsen it on the Data page to look further."
        )


def _threshold_control(scene: Scene, radar: RadarSequence) -> None:
    quantity = threshold_quantity(scene, radar)
    small = quantity in (RAIN_RATE, BRIGHTNESS)
    lowest, highest = 0.01 if small else 1.0, float(quantity.high)
    shown = round(float(convert(scene.threshold, radar.quantity, quantity, radar.zr)), 2)

    def parse(value: float) -> float:
        if quantity == radar.quantity:
            return value
        return min(float(convert(value, quantity, radar.quantity, radar.zr)), radar.quantity.high)

    st.number_input(
        plain(f"Warning threshold ({quantity.unit})"),
        lowest,
        highest,
        step={RAIN_RATE: 0.5, BRIGHTNESS: 0.1}.get(quantity, 1.0),
        format="%g",
        help="Values at or above this count as an event in hits and misses, chances and arrivals.",
        **tie("threshold", min(max(shown, lowest), highest), parse),
    )


def threshold_quantity(scene: Scene, radar: RadarSequence) -> Quantity:
    """What the threshold is written in: the maps' unit, but VIL is always judged as VIL."""
    return VIL if radar.quantity == VIL else quantity_named(scene.unit)


def threshold_label(scene: Scene, radar: RadarSequence) -> str:
    """The threshold with its unit, such as "30 dBZ"."""
    quantity = threshold_quantity(scene, radar)
    value = float(convert(scene.threshold, radar.quantity, quantity, radar.zr))
    return f"{round(value, 2):g} {quantity.unit}"


def short_label(radar: RadarSequence, index: int) -> str:
    """A frame's time, with the date only if a time of day could mean two frames."""
    if radar.times is None:
        return radar.label(index)
    several_days = (radar.times[-1] - radar.times[0]).days > 0
    return f"{radar.times[index]:{'%Y-%m-%d %H:%M' if several_days else '%H:%M'}}"


def lead_label(radar: RadarSequence, steps: int) -> str:
    """A number of steps as minutes or, where the step is unknown, as frames."""
    if radar.step is None:
        return f"{steps} frame{'s' * (abs(steps) != 1)}"
    return f"{round(minutes(radar.step * steps), 1):g} min"
