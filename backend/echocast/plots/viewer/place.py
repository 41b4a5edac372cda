"""What happened at one place: each forecast beside the observations, and when rain arrived."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from echocast.plots.exhibit import OBSERVED, Exhibit
from echocast.quantity import Field, Quantity, convert
from echocast.sequence import minutes

if TYPE_CHECKING:
    import plotly.graph_objects as go

PAST_STEPS = 6


@dataclass(frozen=True, eq=False)
class History:
    """One pixel through time.

    Attributes:
        leads: Steps from the issue time, which is 0.
        values: For the observations and each forecast, a value a lead in the case's unit; NaN
            where there is none. A forecast starts from what was observed at lead 0.
        unknown: For each forecast, the first lead whose rain would come from outside coverage.
    """

    leads: range
    values: dict[str, Field]
    unknown: dict[str, int]

    def arrival(self, name: str, threshold: float) -> int | None:
        """The first lead, from 0, at which the threshold is reached."""
        reached = np.flatnonzero(self.ahead(name) >= threshold)
        return int(reached[0]) if len(reached) else None

    def ahead(self, name: str) -> Field:
        """The values from lead 0 on."""
        return self.values[name][self.leads.index(0) :]


def history_at(exhibit: Exhibit, row: int, column: int) -> History:
    """The full-resolution values at a pixel, from a little before the issue time."""
    leads = range(-min(PAST_STEPS, exhibit.issue), exhibit.steps + 1)
    frames = [exhibit.frame(lead) for lead in leads]
    series = exhibit.radar.values[:, row, column]
    observed = np.array([np.nan if i is None else series[i] for i in frames], np.float32)
    before = np.r_[np.full(leads.index(0), np.nan), series[exhibit.issue]]
    values, unknown = {OBSERVED: observed}, {}
    for name, forecast in exhibit.forecasts.items():
        ahead = forecast.values[: exhibit.steps, row, column]
        values[name] = np.r_[before, ahead].astype(np.float32)
        if forecast.inflow is not None and forecast.inflow[:, row, column].any():
            unknown[name] = int(forecast.inflow[:, row, column].argmax()) + 1
    return History(leads, values, unknown)


def history_figure(
    exhibit: Exhibit, history: History, threshold: float, quantity: Quantity
) -> "go.Figure":
    """Observations as bars and forecasts as lines, in `quantity`. No echo is drawn as 0."""
    import plotly.graph_objects as go

    from echocast.plots.charts.figures import GREY, plain_label

    radar = exhibit.radar
    x = [lead * (minutes(exhibit.step) if exhibit.step else 1) for lead in history.leads]
    figure = go.Figure()
    for name, values in history.values.items():
        y = np.maximum(convert(values, radar.quantity, quantity, radar.zr), 0).tolist()
        if name != OBSERVED:
            figure.add_scatter(x=x, y=y, name=plain_label(name), mode="lines+markers")
        else:
            bars = go.Bar(x=x, y=y, name=name, marker_color=GREY, opacity=0.45, legendrank=0)
    figure.add_trace(bars)  # Last, so that the models take the theme's first colours.
    level = float(convert(threshold, radar.quantity, quantity, radar.zr))
    guide = {"color": GREY, "width": 1.5, "dash": "dot"}
    figure.add_hline(level, line=guide, annotation_text="threshold")
    figure.add_vline(0, line=guide, annotation_text="now")
    return figure.update_traces(hovertemplate="%{y:.1f}").update_layout(
        height=260,
        margin={"l": 0, "r": 10, "t": 10, "b": 0},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        hovermode="x unified",
        xaxis_title=f"{'Minutes' if radar.step else 'Frames'} from {radar.label(exhibit.issue)}",
        yaxis={"title": quantity.unit, "rangemode": "tozero"},
    )
