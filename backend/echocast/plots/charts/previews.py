"""Previews of radar files: one frame, raw values whose unit is unknown, and a histogram."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from echocast.data.loading.summary import FrameStatistics
from echocast.plots.charts.figures import FRAME, GREY, colour_bar, png_address
from echocast.plots.colours import colour_scale
from echocast.plots.geography import Polyline, map_layers
from echocast.quantity import BRIGHTNESS, RAIN_RATE, Quantity
from echocast.sequence import RadarSequence

SIDE_PIXELS = 900
"""Larger frames are subsampled to about this size for the preview."""
HEIGHTS = (280, 470)
OUTLINE = "#e8590c"


def frame_preview(radar: RadarSequence, window: tuple[slice, slice] | None = None) -> go.Figure:
    """The first frame on row and column axes, with coasts if it has a position.

    `window` is outlined: the rows and columns that a crop keeps.
    """
    scale, (_, rows, columns) = colour_scale(radar.quantity), radar.shape
    stride = math.ceil(max(rows, columns) / SIDE_PIXELS)
    colours = scale.table[scale.encode(radar.values[0, ::stride, ::stride])]
    enlarge = max(SIDE_PIXELS // max(rows, columns), 1)  # A browser would blur the pixels.
    figure = go.Figure([colour_bar(scale)])
    figure.add_layout_image(
        source=png_address(colours.repeat(enlarge, 0).repeat(enlarge, 1)),
        x=0,
        y=0,
        sizex=columns,
        sizey=rows,
        xref="x",
        yref="y",
        sizing="stretch",
        layer="below",
    )
    height_km, width_km = radar.grid.spacing_km if radar.grid else (1, 1)
    if radar.grid and radar.grid.crs:
        layers = map_layers(radar.grid)
        figure.add_traces([_lines(layers.coast, 1), _lines(layers.borders, 0.5)])
    if window:
        (top, bottom, _), (left, right, _) = window[0].indices(rows), window[1].indices(columns)
        outline = {"color": OUTLINE, "width": 3}
        figure.add_shape(type="rect", x0=left, x1=right, y0=top, y1=bottom, line=outline)
    if radar.quantity == BRIGHTNESS:
        figure.update_layout(plot_bgcolor="black")
    return _on_pixel_axes(figure, rows, columns, height_km / width_km)


def stored_preview(stored: NDArray[Any]) -> go.Figure:
    """(y, x) numbers as a file holds them, first row on top, with a read-out under the cursor."""
    rows, columns = stored.shape
    stride = math.ceil(max(rows, columns) / 300)
    heatmap = go.Heatmap(
        z=stored[::stride, ::stride].astype(np.float32),
        x0=stride / 2,
        y0=stride / 2,
        dx=stride,
        dy=stride,
        colorscale="gray",
        colorbar={"title": {"text": "Stored number", "side": "right"}, "thickness": 12},
        hovertemplate="%{z}<extra></extra>",
    )
    return _on_pixel_axes(go.Figure([heatmap]), rows, columns, 1)


def histogram(statistics: FrameStatistics, quantity: Quantity) -> go.Figure:
    """How many pixels hold each value, in the colours of the map."""
    scale, edges = colour_scale(quantity), statistics.edges
    table = scale.table[scale.encode((edges[:-1] + edges[1:]) / 2)]
    places = np.log10(edges) if quantity == RAIN_RATE else edges
    bars = go.Bar(
        x=(places[:-1] + places[1:]) / 2,
        y=statistics.counts,
        width=np.diff(places) * 0.92,
        marker={
            "color": [f"rgb({r},{g},{b})" if opaque else GREY for r, g, b, opaque in table],
            "line": {"color": GREY, "width": 0.5},
        },
        customdata=np.column_stack([edges[:-1], edges[1:]]),
        hovertemplate="%{customdata[0]:.3~r} to %{customdata[1]:.3~r}: %{y:,}<extra></extra>",
    )
    figure = go.Figure([bars], {"height": 210, "margin": {"l": 0, "r": 0, "t": 8, "b": 0}})
    if quantity == RAIN_RATE:
        figure.update_xaxes(tickvals=[-1, 0, 1, 2], ticktext=["0.1", "1", "10", "100"])
    figure.update_xaxes(title=scale.label)
    return figure.update_yaxes(title="Pixels with echo", type="log", dtick=1)


def _on_pixel_axes(figure: go.Figure, rows: int, columns: int, aspect: float) -> go.Figure:
    figure.update_xaxes(FRAME, title="Column", range=[0, columns])
    figure.update_yaxes(FRAME, title="Row", range=[rows, 0], scaleanchor="x", scaleratio=aspect)
    margin = {"l": 0, "r": 0, "t": 8, "b": 0, "pad": 0}
    height = np.clip(60 + 370 * aspect * rows / columns, *HEIGHTS)
    return figure.update_layout(height=height, margin=margin, showlegend=False)


def _lines(polylines: list[Polyline], width: float) -> go.Scatter:
    points = np.array([n for line in polylines for n in (*line, np.nan, np.nan)], np.float32)
    line = {"color": GREY, "width": width}
    return go.Scatter(x=points[::2], y=points[1::2], mode="lines", line=line, hoverinfo="skip")
