"""Scores as Plotly figures. Each takes tallies by the model's title.

Every figure has one trace for each model, in the same order, so that a model keeps its colour
under any theme. Persistence is the grey dashed baseline.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from echocast.plots.charts.figures import GREY, layout, plain_label
from echocast.scores.bootstrap import Interval
from echocast.scores.catalogue import score_named
from echocast.scores.formatting import score_label
from echocast.scores.tally import Tally

Tallies = Mapping[str, Tally]
T = TypeVar("T")

BASELINE_TITLE = "Persistence"
MARKERS = ("circle", "square", "diamond", "triangle-up", "cross", "star", "triangle-down", "x")


def by_lead(tallies: Tallies, score: str, threshold: float | None = None) -> go.Figure:
    """A score against lead time, broken where it is undefined."""
    first = _first(tallies)
    figure = _figure(tallies, lambda one: (one.leads, one.by_lead(score, threshold)))
    _titles(figure, f"Lead ({first.lead_unit})", score_label(score, None, first.scoring.unit))
    if score.startswith("fss_") and "counts" in first.sums:
        _guide(figure, first.leads, first.by_lead("useful_fss", threshold), "Useful above")
    return _mark_ideal(figure, score)


def stored_by_lead(
    values: Mapping[str, Sequence[float | None]], leads: Sequence[float], unit: str, label: str
) -> go.Figure:
    """`by_lead` for scores that were kept without their tallies."""
    return _titles(_figure(values, lambda one: (leads, one)), f"Lead ({unit})", label)


def by_threshold(tallies: Tallies, score: str) -> go.Figure:
    """A score over all leads against the threshold."""
    scoring = _first(tallies).scoring
    levels = scoring.thresholds
    figure = _figure(tallies, lambda one: (levels, [one.value(score, level) for level in levels]))
    _titles(figure, f"Threshold ({scoring.unit})", score_named(score).title)
    if scoring.unit == "mm/h":
        figure.update_xaxes(type="log", tickvals=levels)
    return _mark_ideal(figure, score)


def by_scale(tallies: Tallies, threshold: float) -> go.Figure:
    """The FSS over all leads against the width of its window."""
    first = _first(tallies)
    names = [name for name in first.scoring.metrics if name.startswith("fss_")]
    widths = [round(int(name[4:]) * (first.pixel_km or 1), 1) for name in names]
    figure = _figure(tallies, lambda one: (widths, [one.value(name, threshold) for name in names]))
    _guide(figure, widths, [first.value("useful_fss", threshold)] * len(widths), "Useful above")
    figure.update_xaxes(type="log", tickvals=widths).update_yaxes(range=(0, 1.02))
    return _titles(figure, f"Window ({_length_unit(first)})", "FSS")


def performance_diagram(tallies: Tallies, threshold: float) -> go.Figure:
    """POD against success ratio, lead by lead, over lines of equal CSI and bias (Roebber, 2009)."""
    first = _first(tallies)
    figure = _figure(
        tallies, lambda one: (1 - one.by_lead("far", threshold), one.by_lead("pod", threshold))
    )
    figure.update_traces(
        marker_size=np.linspace(14, 6, len(first.leads)),
        text=[f"+{lead:g} {first.lead_unit}" for lead in first.leads],
        hovertemplate="%{text}: POD %{y:.2f}, success ratio %{x:.2f}",
    )
    label: dict[str, Any] = {"showarrow": False, "font": {"color": GREY, "size": 12}}
    for csi in (0.1, 0.2, 0.4, 0.6, 0.8):
        success = np.geomspace(csi, 1, 40)
        _guide(figure, success, 1 / (1 / csi + 1 - 1 / success), dash="solid")
        figure.add_annotation(x=1, y=csi, text=f"CSI {csi}", xanchor="left", **label)
    for bias in (0.5, 1, 2):
        x, y = min(1, 1 / bias), min(1, bias)
        _guide(figure, (0, x), (0, y))
        figure.add_annotation(x=0.3 * x, y=0.3 * y, text=f"bias {bias}", yanchor="bottom", **label)
    _square(figure, 560).update_layout(margin_r=60)
    return _titles(figure, "Success ratio (1 − FAR)", "POD")


def power_spectrum(tallies: Tallies, lead: int | None = None) -> go.Figure:
    """Power against wavelength, long waves first, for one index into the leads or for all."""
    first = _first(tallies)
    figure = _figure(tallies, lambda one: one.spectrum(lead)[:2]).update_traces(mode="lines")
    wavelengths, _, observed = first.spectrum(lead)
    line = {"color": GREY, "width": 7}
    figure.add_scatter(
        x=wavelengths, y=observed, name="Observed", line=line, opacity=0.4, mode="lines"
    )
    figure.update_xaxes(type="log", autorange="reversed", tickvals=2 ** np.arange(-2.0, 13))
    figure.update_yaxes(type="log", dtick=1, exponentformat="power")
    unit = first.scoring.unit
    return _titles(figure, f"Wavelength ({_length_unit(first)})", f"Power ({unit} squared)")


def reliability_diagram(tallies: Tallies, threshold: float) -> go.Figure:
    """Observed frequency against forecast probability. Markers grow with their pixel count."""
    figure = _figure(tallies, lambda one: one.reliability(threshold)[:2])
    for trace, title in zip(figure.data, _ordered(tallies), strict=True):
        pixels = tallies[title].reliability(threshold)[2]
        trace.update(
            marker_size=3 + 2 * np.log10(pixels),
            cliponaxis=False,
            text=[f"{count:,.0f}" for count in pixels],
            hovertemplate="Forecast %{x:.2f}, observed %{y:.2f}, %{text} pixels",
        )
    _guide(figure, (0, 1), (0, 1), "Perfect")
    return _titles(_square(figure, 340), "Forecast probability", "Observed frequency")


def rank_histogram(tallies: Tallies) -> go.Figure:
    """Where the observation falls among the members; flat is ideal."""
    figure = go.Figure(layout=layout())
    for title, one in tallies.items():
        shares = one.rank_histogram()
        figure.add_bar(x=np.arange(len(shares)), y=shares, name=plain_label(title))
    _guide(figure, (-0.5, len(shares) - 0.5), [1 / len(shares)] * 2, "Ideal")
    figure.update_xaxes(dtick=1).update_layout(height=340)
    return _titles(figure, "Members below the observation", "Share of wet pixels")


def intervals(found: Mapping[str, Interval], label: str) -> go.Figure:
    """Each model's score with its interval, from the top down in the order given."""
    figure = go.Figure(layout=layout() | {"showlegend": False, "hovermode": "closest"})
    values = np.array([(one.value, one.low, one.high) for one in found.values()]).T
    figure.add_scatter(
        x=values[0],
        y=[plain_label(title) for title in found],
        error_x={"array": values[2] - values[0], "arrayminus": values[0] - values[1]},
        mode="markers",
        marker_size=11,
        hovertemplate="%{y}: %{x:.4g}<extra></extra>",
    )
    figure.update_yaxes(range=(len(found) - 0.5, -0.5), type="category")
    return _titles(figure.update_layout(height=max(300, 36 * len(found))), label, "")


def _figure(tallies: Mapping[str, T], curve: Callable[[T], tuple[Any, Any]]) -> go.Figure:
    traces = []
    for place, title in enumerate(_ordered(tallies)):
        x, y = curve(tallies[title])
        line = (
            {"color": GREY, "dash": "dash", "width": 2}
            if title == BASELINE_TITLE
            else {"width": 2.5}
        )
        traces.append(
            go.Scatter(
                x=np.asarray(x).tolist(),
                y=np.asarray(y).tolist(),
                name=plain_label(title),
                mode="lines+markers",
                line=line,
                marker={"symbol": MARKERS[place % len(MARKERS)], "size": 6},
                hovertemplate="%{y:.4g}",
            )
        )
    return go.Figure(traces, layout())


def _guide(
    figure: go.Figure, x: ArrayLike, y: ArrayLike, name: str = "", dash: str = "dot"
) -> None:
    line = {"color": GREY, "width": 1, "dash": dash}
    figure.add_scatter(
        x=x, y=y, name=name, mode="lines", line=line, showlegend=bool(name), hoverinfo="skip"
    )


def _mark_ideal(figure: go.Figure, score: str) -> go.Figure:
    if score_named(score).better == "nearer 1":
        figure.add_hline(1, line={"color": GREY, "width": 1, "dash": "dot"})
    return figure.update_yaxes(rangemode="tozero")


def _square(figure: go.Figure, height: int) -> go.Figure:
    axis = {"range": (0, 1.02), "constrain": "domain", "dtick": 0.2, "showgrid": False}
    figure.update_xaxes(axis).update_yaxes(axis, scaleanchor="x")
    return figure.update_layout(height=height, hovermode="closest")


def _titles(figure: go.Figure, x: str, y: str) -> go.Figure:
    return figure.update_layout(xaxis_title=x, yaxis_title=y)


def _length_unit(first: Tally) -> str:
    return "km" if first.pixel_km else "pixels"


def _first(tallies: Tallies) -> Tally:
    return next(iter(tallies.values()))


def _ordered(tallies: Mapping[str, object]) -> list[str]:
    return sorted(tallies, key=lambda title: title == BASELINE_TITLE)
