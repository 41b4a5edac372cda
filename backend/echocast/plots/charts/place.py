"""The time series at one place, as a Plotly figure."""

import numpy as np
import plotly.graph_objects as go

from echocast.plots.charts.figures import GREY, layout, plain_label
from echocast.quantity import convert
from echocast.sequence import minutes
from echocast.studies.forecast_case import OBSERVED, ForecastCase
from echocast.studies.place_history import History


def history_figure(case: ForecastCase, history: History) -> go.Figure:
    """Observations as bars and forecasts as lines, in the scores' unit. No echo is drawn as 0."""
    radar, quantity = case.radar, case.quantity
    x = [lead * (minutes(case.step) if case.step else 1) for lead in history.leads]
    figure = go.Figure(layout=layout())
    for name, values in history.values.items():
        y = np.maximum(convert(values, radar.quantity, quantity, radar.zr), 0).tolist()
        if name != OBSERVED:
            figure.add_scatter(x=x, y=y, name=plain_label(name), mode="lines+markers")
        else:
            bars = go.Bar(x=x, y=y, name=name, marker_color=GREY, opacity=0.45, legendrank=0)
    figure.add_trace(bars)  # Last, so that the models take the theme's first colours.
    guide = {"color": GREY, "width": 1.5, "dash": "dot"}
    figure.add_hline(case.threshold, line=guide, annotation_text="threshold")
    figure.add_vline(0, line=guide, annotation_text="now")
    return figure.update_traces(hovertemplate="%{y:.1f}").update_layout(
        height=260,
        xaxis_title=f"{'Minutes' if radar.step else 'Frames'} from {radar.label(case.issue)}",
        yaxis={"title": quantity.unit, "rangemode": "tozero"},
    )
