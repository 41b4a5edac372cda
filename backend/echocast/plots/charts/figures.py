"""What all Plotly figures share. Every module that makes one imports this."""

import base64
import html
import io
from typing import Any

import numpy as np
import pandas  # noqa: F401  Plotly fails on a pandas that another tab is still importing.
import plotly.graph_objects as go
from PIL import Image

from echocast.plots.colours import Codes, ColourScale

GREY = "#8793a0"
"""For baselines, guides and frames; it shows on both light and dark backgrounds."""
FRAME = {"showgrid": False, "zeroline": False, "constrain": "domain"}
FRAME |= {"showline": True, "mirror": True, "linecolor": GREY}
"""The axis of a picture."""


def layout() -> dict[str, Any]:
    """The size, margins and legend that all curves share."""
    return {
        "height": 300,
        "margin": {"l": 0, "r": 10, "t": 10, "b": 0},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "showlegend": True,
        "hovermode": "x unified",
    }


def plain_label(title: str) -> str:
    """Escape a label, since Plotly interprets HTML tags and LaTeX between dollar signs."""
    return html.escape(title, quote=False).replace("$", "&#36;")


def png_address(colours: Codes) -> str:
    """(y, x, 4) RGBA as the data URL that Plotly takes for a picture."""
    data = io.BytesIO()
    Image.fromarray(colours).save(data, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"


def colour_bar(scale: ColourScale) -> go.Scatter:
    """An empty trace that only draws the scale's colour bar."""
    first, last = scale.shown
    codes, labels = zip(*scale.ticks, strict=True)
    bar = {"title": {"text": scale.label, "side": "right"}, "thickness": 12}
    sampled = scale.table[np.linspace(first, last, 48).round().astype(int)]
    marker = {
        "color": [first],
        "cmin": first,
        "cmax": last,
        "colorscale": [f"rgb({r},{g},{b})" for r, g, b, _ in sampled],
        "colorbar": bar | {"tickvals": codes, "ticktext": labels},
    }
    return go.Scatter(
        x=[None], y=[None], mode="markers", marker=marker, hoverinfo="skip", showlegend=False
    )
