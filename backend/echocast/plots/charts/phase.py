"""Charts of phase estimation's precision, and of an image shift seen as a phase."""

import numpy as np
import plotly.graph_objects as go

from echocast.plots.charts.figures import GREY
from echocast.quantum.phase import MAX_QUBITS, Floats
from echocast.quantum.phase_estimation.precision import (
    BEST_BOUND,
    amplified_chance,
    best_chance,
    best_error,
    majority_chance,
    pair_chance,
)
from echocast.quantum.phase_estimation.shift import ShiftReading

DASHED = {"dash": "dash", "color": GREY}


def chart(title: str, x: str, y: str, *traces: object, height: int = 360) -> go.Figure:
    """A figure with type large enough for a projector."""
    axis = {"tickfont_size": 14, "title_font_size": 15}
    return go.Figure(
        list(traces),
        {
            "title": {"text": title, "font_size": 17, "y": 0.97, "yanchor": "top"},
            "xaxis": axis | {"title_text": x},
            "yaxis": axis | {"title_text": y},
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "font_size": 14},
            "margin": {"l": 10, "r": 10, "t": 84 if len(traces) > 1 else 44, "b": 10},
            "height": height,
        },
    )


def _current_setting(x: float, y: float) -> go.Scatter:
    return go.Scatter(x=[x], y=[y], name="Your setting", mode="markers", marker_size=14)


def best_chance_chart(phase: float, qubits: int) -> go.Figure:
    """The nearest outcome's chance against phase, over at most eight outcomes around this one."""
    span = min(1, 8 / 2**qubits)
    phases = phase // span * span + np.linspace(0, span, 513)
    figure = chart(
        "Chance of the nearest outcome",
        "Phase (turns)",
        "Probability",
        go.Scatter(x=phases, y=best_chance(phases, qubits), name="Exact", line_width=3),
        _current_setting(phase, float(best_chance(phase, qubits))),
        go.Scatter(
            x=phases[[0, -1]], y=[BEST_BOUND] * 2, name="4/π² bound", mode="lines", line=DASHED
        ),
    )
    return figure.update_yaxes(range=[0, 1.05])


def error_chart(phase: float, qubits: int) -> go.Figure:
    """The nearest outcome's error against counting qubits."""
    counts = np.arange(1, MAX_QUBITS + 1)
    errors = best_error(phase, counts)
    figure = chart(
        "Error of the nearest outcome",
        "Counting qubits t",
        "Error (turns)",
        go.Scatter(x=counts, y=errors, name="This phase", mode="lines+markers", line_width=3),
        _current_setting(qubits, float(errors[qubits - 1])),
        go.Scatter(x=counts, y=0.5 ** (counts + 1), name="2<sup>−(t+1)</sup> bound", line=DASHED,
                   mode="lines"),
    )  # fmt: skip
    if not errors.all():
        note = f"The error is exactly 0 from t = {counts[errors == 0][0]}"
        figure.add_annotation(
            text=note, xref="paper", yref="paper", x=1, y=1, showarrow=False, font_size=15
        )
    return figure.update_yaxes(type="log", exponentformat="power", dtick=1)


def repetition_chart(phase: float, qubits: int) -> go.Figure:
    """The chance that most shots fall on the two outcomes beside the phase."""
    shots = list(range(1, 22, 2))
    here, worst = (
        [majority_chance(chance, count) for count in shots]
        for chance in (pair_chance(phase, qubits), 2 * BEST_BOUND)
    )
    return chart(
        "Most shots land on the two nearest outcomes",
        "Repetitions",
        "Probability",
        go.Scatter(x=shots, y=here, name="This phase", mode="lines+markers", line_width=3),
        go.Scatter(x=shots, y=worst, name="Bound, from 8/π² a shot", mode="lines", line=DASHED),
    )


def amplification_chart(phase: float, qubits: int) -> go.Figure:
    """The nearest outcome's chance after each round of amplitude amplification."""
    rounds = np.arange(11)
    chances = amplified_chance(float(best_chance(phase, qubits)), rounds)
    figure = chart(
        "Amplifying the nearest outcome",
        "Rounds of amplitude amplification",
        "Probability",
        go.Bar(x=rounds, y=chances),
    )
    return figure.update_yaxes(range=[0, 1.05]).update_xaxes(dtick=1)


def _picture(title: str, heatmap: go.Heatmap, axes: str) -> go.Figure:
    """A square picture with row 0 at the top, under its colour key."""
    key = {"orientation": "h", "thickness": 8, "y": 1, "ypad": 2, "nticks": 4}
    figure = chart("", axes, "", heatmap.update(colorbar=key), height=320)
    # Automatic margins misplace the axis titles of plots with a fixed aspect.
    bare = {"constrain": "domain", "showgrid": False, "zeroline": False, "automargin": False}
    figure.update_layout(margin={"l": 36, "r": 8, "t": 76, "b": 56, "pad": 2, "autoexpand": False})
    # A layout title is pushed off the top by a horizontal colour bar.
    place = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 1, "yanchor": "bottom", "yshift": 40}
    figure.add_annotation(place, text=f"<b>{title}</b>", showarrow=False, font_size=15)
    figure.update_xaxes(bare, nticks=4, title_standoff=6)
    return figure.update_yaxes(bare, nticks=4, scaleanchor="x", autorange="reversed")


def frame_picture(title: str, dbz: Floats) -> go.Figure:
    """One radar frame."""
    heatmap = go.Heatmap(z=dbz.astype("f4"), zmin=0, zmax=55, colorscale="Viridis", name="dBZ")
    return _picture(title, heatmap, "Pixels")


def phase_picture(reading: ShiftReading) -> go.Figure:
    """The phase that each of the longer waves gained."""
    middle = np.abs(reading.offsets) <= 24
    waves, turns = reading.offsets[middle], reading.turns[np.ix_(middle, middle)]
    heatmap = go.Heatmap(z=turns, x=waves, y=waves, zmin=0, zmax=1, colorscale="Twilight")
    return _picture("3. Phase change (turns)", heatmap, "Wave number")


def outcome_picture(reading: ShiftReading) -> go.Figure:
    """The chance of each displacement near zero."""
    middle = np.abs(reading.offsets) <= max(16, *map(abs, reading.displacement))
    steps, chances = reading.offsets[middle], reading.chances[np.ix_(middle, middle)]
    heatmap = go.Heatmap(z=chances.round(6), x=steps, y=steps, zmin=0, colorscale="Viridis")
    return _picture("4. Chance of each shift", heatmap, "Shift in pixels")
