"""A Streamlit script for `pages`: the same four panels in the viewer or as Plotly heatmap frames.

The fields are in memory beforehand. Each side codes them afresh at every click.
"""

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from plotly.subplots import make_subplots

from benchmarks.harness import ARCHIVE
from echocast import open_radar
from echocast.forecast import Forecast
from echocast.plots.exhibit import Exhibit
from echocast.plots.viewer.animations import forecast_animation
from echocast.sequence import RadarSequence
from echocast.ui.forecast.viewer import play
from echocast.ui.state.scene import Scene

FRAMES, SIDE = 25, 384


@st.cache_resource
def panels() -> list[RadarSequence]:
    """Four mirror images of one event, so that no two panels share a picture."""
    knmi = ARCHIVE / "knmi" / "20100826"
    if knmi.is_dir():
        radar = open_radar(sorted(knmi.iterdir())[40 : 40 + FRAMES])
        radar = radar.crop(slice(235, 235 + SIDE), slice(175, 175 + SIDE))
    else:
        radar = open_radar("sevir")[:FRAMES]
    radar = radar.to("dBZ")
    return [
        RadarSequence(np.flip(radar.values, axes).copy(), radar.quantity, radar.step)
        for axes in ((), 1, 2, (1, 2))
    ]


def viewer(truth: RadarSequence, *others: RadarSequence) -> None:
    forecasts = {
        f"Model {number}": Forecast(**vars(one[1:]), inputs=1) for number, one in enumerate(others)
    }
    play(forecast_animation(Exhibit(truth, 0, forecasts)), Scene())


def heatmaps(*sequences: RadarSequence) -> None:
    codes = [
        (np.nan_to_num(one.quantity.scale(one.values)) * 255).astype(np.uint8) for one in sequences
    ]
    figure = make_subplots(1, len(codes))
    for column, stack in enumerate(codes, start=1):
        figure.add_trace(go.Heatmap(z=stack[0], coloraxis="coloraxis"), 1, column)
    figure.frames = [
        go.Frame(data=[go.Heatmap(z=stack[index]) for stack in codes], name=str(index))
        for index in range(FRAMES)
    ]
    st.plotly_chart(figure.update_layout(coloraxis={"cmin": 0, "cmax": 255}))


if __name__ == "__main__":
    fields = panels()
    for draw in (viewer, heatmaps):
        if st.button(draw.__name__):
            draw(*fields)
