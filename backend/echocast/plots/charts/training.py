"""A run's curves and sample forecast as Plotly figures."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from echocast.plots.charts.figures import FRAME, GREY, colour_bar, layout, plain_label
from echocast.plots.colours import colour_scale
from echocast.quantity import Field, Quantity

Rows = list[dict[str, float]]
SAMPLE_LEADS = 3


def loss_curves(train: Rows, validation: Rows) -> go.Figure:
    """The loss that is minimised, on training batches and on the validation windows."""
    traces = [
        _curve(train, "loss", "Training").update(mode="lines" if train[1:] else "markers"),
        _curve(validation, "loss", "Validation"),
    ]
    return _figure(traces, "Loss")


def validation_curves(runs: Mapping[str, Rows], *, show_persistence: bool = True) -> go.Figure:
    """Validation MSE by name; `show_persistence` adds the first run's, if all share it."""
    figure = _figure([_curve(rows, "mse", name) for name, rows in runs.items()], "Validation MSE")
    rows = next(iter(runs.values()), [])
    if show_persistence and rows and "persistence_mse" in rows[0]:
        last = max(row["step"] for rows in runs.values() for row in rows)
        figure.add_scatter(
            x=[0, last],
            y=[rows[0]["persistence_mse"]] * 2,
            name="Persistence",
            mode="lines",
            line={"color": GREY, "dash": "dash", "width": 2},
        )
    return figure


def sample_forecast(
    frames: Mapping[str, Field], quantity: Quantity, step_minutes: float | None
) -> go.Figure:
    """The last input, then truth above forecast at a few leads. Frames are scaled to [0, 1]."""
    steps, scale = len(frames["truth"]), colour_scale(quantity)
    leads = np.unique(np.ceil(np.arange(1, SAMPLE_LEADS + 1) * steps / SAMPLE_LEADS)).astype(int)
    labels = [f"+{n * step_minutes:g} min" if step_minutes else f"+{n} frames" for n in leads]
    figure = make_subplots(
        2,
        len(leads) + 1,
        column_titles=["Last input", *labels],
        horizontal_spacing=0.015,
        vertical_spacing=0.02,
    )
    for row, name in enumerate(("truth", "forecast"), start=1):
        for column, frame in enumerate([frames["last"][0], *frames[name][leads - 1]], start=1):
            pixels = scale.table[scale.encode(quantity.unscale(frame.astype(np.float32)))]
            figure.add_image(z=pixels, colormodel="rgba256", hoverinfo="skip", row=row, col=column)
        figure.update_yaxes(title_text=name.capitalize(), title_standoff=12, row=row, col=1)
    figure.add_trace(colour_bar(scale))
    bare = FRAME | {"showticklabels": False, "ticks": ""}
    figure.update_xaxes(bare).update_yaxes(bare).update_annotations(font_size=14)
    return figure.update_layout(height=310, margin={"l": 0, "r": 0, "t": 28, "b": 2, "pad": 0})


def _curve(rows: Rows, key: str, name: str) -> go.Scatter:
    x, y = [row["step"] for row in rows], [row.get(key) for row in rows]
    return go.Scatter(
        x=x, y=y, name=plain_label(name), mode="lines+markers", hovertemplate="%{y:.4g}"
    )


def _figure(traces: list[go.Scatter], title: str) -> go.Figure:
    figure = go.Figure(traces, layout()).update_xaxes(rangemode="tozero")
    return figure.update_layout(xaxis_title="Step", yaxis_title=title, uirevision="kept")
