"""A scene as a value: its fields, their form in a URL, and their limits for a given case."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from echocast.data.cases import DEFAULT_CASE, Case
from echocast.data.datasets.sample import default_issue
from echocast.forecasting.registry import default_model, ready_models
from echocast.plots.colours import DEFAULT_PALETTE, PALETTES
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, VIL, Quantity, convert
from echocast.sequence import RadarSequence

USUAL_STEPS = 12
MAX_STEPS = 24
MAX_MODELS = 8
MAX_MEMBERS = 10
FORECAST_BUDGET_BYTES = 1_000_000_000
VIEWS = {
    "forecast": "Forecast",
    "chance": "Chance",
    "members": "Members",
    "total": "Accumulation",
    "issues": "Issue times",
}


@dataclass(frozen=True)
class Scene:
    """Everything that decides what is shown. `current_scene` fits it to its case.

    Attributes:
        issue: Index of the last input frame; -1 asks for the case's default.
        steps: The horizon; 0 asks for the default.
        models: Names that `nowcast` takes; none that is ready means the default model.
        threshold: In the case's own unit; NaN asks for the default.
        members: Ensemble size; 0 for none.
        box: (top, left, bottom, right) pixels to score inside, ends excluded.
        point: (row, column) of the place whose time series is shown.
        unit: The unit of maps and scores. Forecasts stay in the case's own unit.
        view: One of `VIEWS`.
        blind: Whether the models' names are hidden until the reviewer has picked one.
    """

    case: Case = DEFAULT_CASE
    issue: int = -1
    steps: int = 0
    models: tuple[str, ...] = ()
    threshold: float = math.nan
    members: int = 0
    box: tuple[int, ...] | None = None
    point: tuple[int, ...] | None = None
    unit: str = ""
    palette: str = DEFAULT_PALETTE
    view: str = "forecast"
    blind: bool = False

    def to_query(self) -> dict[str, str]:
        """The case and the settings as text, for a URL or a saved case."""
        return self.case.to_query() | self.settings()

    def settings(self) -> dict[str, str]:
        """The settings other than the case that differ from their defaults, as text."""
        values = {name: getattr(self, name) for name in SETTINGS}
        return {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for name, value in values.items()
            if value != getattr(Scene, name)
        }

    @classmethod
    def from_query(cls, query: Mapping[str, str], case: Case | None = None) -> "Scene":
        """The inverse of `to_query`. A setting that cannot be read takes its default."""
        settings = {}
        for name in SETTINGS.keys() & query.keys():
            with suppress(ValueError):
                settings[name] = SETTINGS[name](query[name])
        return cls(case or Case.from_query(query), **settings)


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


SETTINGS: dict[str, Callable[[str], Any]] = {
    "issue": int,
    "steps": int,
    "models": lambda text: tuple(text.split(",")),
    "threshold": float,
    "members": int,
    "box": _integers,
    "point": _integers,
    "unit": str,
    "palette": str,
    "view": str,
    "blind": lambda text: text.lower() in ("true", "1"),
}


def fit(scene: Scene, radar: RadarSequence) -> Scene:
    """Fill in defaults, and limit the settings to what this case allows."""
    ready = {model.name for model in ready_models(radar.quantity)}
    models = tuple(name for name in dict.fromkeys(scene.models) if name in ready)[:MAX_MODELS]
    units = map_units(radar.quantity)
    in_range = radar.quantity.dry < scene.threshold <= radar.quantity.high
    _, rows, columns = radar.shape
    pixel = scene.point and (*scene.point, *(index + 1 for index in scene.point))
    fitted = replace(
        scene,
        issue=scene.issue if 0 <= scene.issue < len(radar) else default_issue(radar),
        models=models or (default_model(radar.quantity),),
        threshold=scene.threshold if in_range else _default_threshold(radar),
        members=min(max(scene.members, 0), MAX_MEMBERS),
        unit=scene.unit if scene.unit in units else units[0],
        palette=scene.palette if scene.palette in PALETTES else DEFAULT_PALETTE,
        view=scene.view if scene.view in VIEWS else Scene.view,
        box=scene.box if _is_box(scene.box, rows, columns) else None,
        point=scene.point if _is_box(pixel, rows, columns) else None,
    )
    observed = len(radar) - 1 - fitted.issue
    steps = scene.steps if scene.steps > 0 else min(observed or USUAL_STEPS, USUAL_STEPS)
    return replace(fitted, steps=min(steps, max_steps(fitted, radar)))


def carried_over(scene: Scene, case: Case, radar: RadarSequence) -> Scene:
    """Move a scene to another case. Its settings stay if only the crop or the Z-R changed."""
    cut = dict.fromkeys(("crop", "bbox", "coarsen", "zr"))
    before, after = (replace(one, options=one.options.updated(cut)) for one in (scene.case, case))
    if before != after:
        return Scene(case, models=scene.models, palette=scene.palette)
    reconverted = case.options.zr != scene.case.options.zr and scene.unit != radar.quantity.unit
    threshold = math.nan if reconverted and radar.quantity == RAIN_RATE else scene.threshold
    return replace(scene, case=case, threshold=threshold, box=None, point=None)


def _is_box(box: tuple[int, ...] | None, rows: int, columns: int) -> bool:
    if box is None or len(box) != 4:
        return False
    top, left, bottom, right = box
    return 0 <= top < bottom <= rows and 0 <= left < right <= columns


def max_steps(scene: Scene, radar: RadarSequence) -> int:
    """The longest horizon at which all the scene's forecasts stay in memory together."""
    # Masks and probabilities add about half to a forecast, and persistence is always scored too.
    fields = len(scene.models) * (1.5 + scene.members) + 1
    affordable = FORECAST_BUDGET_BYTES / (fields * radar.values[0].nbytes)
    return min(max(int(affordable), 1), MAX_STEPS)


def map_units(quantity: Quantity) -> tuple[str, ...]:
    """The units in which a quantity can be shown. The first is the default."""
    if quantity == BRIGHTNESS:
        return (quantity.unit,)
    return (VIL.unit, DBZ.unit) if quantity == VIL else (DBZ.unit, RAIN_RATE.unit)


def _default_threshold(radar: RadarSequence) -> float:
    if radar.quantity in (DBZ, RAIN_RATE):
        return float(convert(30, DBZ, radar.quantity, radar.zr))
    return radar.thresholds[1] if len(radar.thresholds) > 1 else radar.quantity.high / 2
