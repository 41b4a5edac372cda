"""The clicked place: observed and forecast values through time, and the threshold's arrival."""

import numpy as np
import streamlit as st

from echocast.plots.exhibit import Exhibit
from echocast.quantity import convert
from echocast.scores.formatting import lead_text
from echocast.studies.forecast_case import OBSERVED
from echocast.studies.place_history import History, history_at
from echocast.ui.shell.layout import plain, text_table
from echocast.ui.state.review import Review
from echocast.ui.state.scene import change_scene


def place_section(review: Review) -> None:
    """The chart and the arrival table for the scene's point, if it has one."""
    scene, exhibit = review.scene, review.exhibit
    if scene.point is None:
        return
    from echocast.plots.charts.place import history_figure  # Plotly is slow to import.

    history = history_at(exhibit.case, exhibit.forecasts, *scene.point)
    with st.container(border=True, key="place"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(_where(exhibit, *scene.point))}**", width="stretch")
            st.button("Clear the place", on_click=change_scene, kwargs={"point": None})
        if all(np.isnan(values).all() for values in history.values.values()):
            st.info("The radar does not cover this place.")
            return
        figure = history_figure(exhibit.case, history)
        st.plotly_chart(figure, config={"displayModeBar": False}, key="place-chart")
        text_table(_row(exhibit, history, name, scene.threshold) for name in history.values)


def _where(exhibit: Exhibit, row: int, column: int) -> str:
    grid, pixel = exhibit.radar.grid, f"row {row}, column {column}"
    if grid is None or grid.crs is None:
        return f"At {pixel}"
    lon, lat = map(float, grid.lon_lat(row, column))
    lon = (lon + 180) % 360 - 180
    return f"At {abs(lon):.3f}°{'EW'[lon < 0]} {abs(lat):.3f}°{'NS'[lat < 0]} ({pixel})"


def _row(exhibit: Exhibit, history: History, name: str, threshold: float) -> dict[str, str]:
    quantity = exhibit.case.quantity
    arrival, truth = (history.arrival(one, threshold) for one in (name, OBSERVED))
    ahead = history.ahead(name)[1:]
    unseen = np.isnan(history.ahead(OBSERVED)[: (truth or exhibit.steps) + 1]).any()
    if arrival == 0:
        when = "already at the issue time"
    elif arrival:
        valid = exhibit.case.valid(arrival)
        when = (f"{valid:%H:%M} UTC, " if valid else "") + exhibit.lead_label(arrival)
    elif name in history.unknown:
        when = f"unknown from {exhibit.lead_label(history.unknown[name])}"
    else:
        when = "not in the frames observed" if np.isnan(ahead).any() else "not within the horizon"
    peak = convert(np.fmax.reduce(ahead), exhibit.radar.quantity, quantity, exhibit.radar.zr)
    return {
        "Series": name,
        f"Arrival of {exhibit.threshold_label}": when,
        "Timing": "" if name == OBSERVED or unseen else _timing(exhibit, arrival, truth),
        "Peak": f"{peak:.1f} {quantity.unit}" if peak > quantity.dry else "none",
    }


def _timing(exhibit: Exhibit, arrival: int | None, truth: int | None) -> str:
    if truth is None:
        return "correct negative" if arrival is None else "false alarm"
    if arrival is None:
        return "missed"
    if arrival == truth:
        return "on time" if truth else ""
    error = lead_text(abs(arrival - truth), exhibit.case.step)
    return f"{error} {'late' if arrival > truth else 'early'}"
