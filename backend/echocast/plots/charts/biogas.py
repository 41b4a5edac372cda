"""Charts of a biogas record and of the models trained on it."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from echocast.plots.charts.figures import GREY, plain_label
from echocast.plots.charts.phase import DASHED, chart
from echocast.quantum.biogas import MODELS, BiogasStudy
from echocast.quantum.settings import WINDOW_DAYS


def record_chart(output: pd.Series, split: pd.Series) -> go.Figure:
    """The raw output, coloured by split."""
    traces = [
        go.Scatter(x=part.index, y=part, name=f"{name.title()}: {part.count()}", mode="lines")
        for name, part in output.groupby(split, sort=False)
    ]
    return chart("Days of output, split in time order", "", plain_label(str(output.name)), *traces)


def autocorrelation_chart(correlations: pd.Series) -> go.Figure:
    """The output's autocorrelation, with the lags inside the window highlighted."""
    inside = correlations.index < WINDOW_DAYS
    parts = {"In the three-day window": correlations[inside], "Older": correlations[~inside]}
    bars = [go.Bar(x=part.index, y=part, name=name) for name, part in parts.items()]
    figure = chart("Autocorrelation on training days", "Days earlier", "Correlation", *bars)
    return figure.update_layout(barmode="overlay")


def input_chart(raw: pd.Series, filled: pd.Series, smoothed: pd.Series) -> go.Figure:
    """One input as measured, imputed and smoothed."""
    gaps = filled[raw.isna()]
    return chart(
        "One input, prepared",
        "",
        "",
        go.Scatter(x=smoothed.index, y=smoothed, name="Smoothed", mode="lines"),
        go.Scatter(
            x=gaps.index, y=gaps, name=f"Imputed: {len(gaps)}", mode="markers", marker_size=8
        ),
        go.Scatter(
            x=raw.index,
            y=raw,
            name="Measured",
            mode="markers",
            marker={"size": 3, "color": GREY},
        ),
    )


def loss_chart(title: str, losses: NDArray[np.float64]) -> go.Figure:
    """Training and validation loss, a line for each seed."""
    epochs = np.tile(np.append(np.arange(1, len(losses) + 1), np.nan), losses.shape[2])
    lines = np.pad(losses, ((0, 1), (0, 0), (0, 0)), constant_values=np.nan)
    traces = [
        go.Scatter(x=epochs, y=lines[:, part].T.ravel(), name=name, mode="lines")
        for part, name in enumerate(("Training", "Validation"))
    ]
    return chart(f"{title}: loss of each seed", "Epoch", "Standardised MSE", *traces)


def accuracy_chart(scores: pd.DataFrame) -> go.Figure:
    """Each model's test accuracy, with its spread over seeds."""
    ranked = scores.sort_values("accuracy")
    points = go.Scatter(
        x=ranked["accuracy"],
        y=ranked.index.map(MODELS),
        error_x={"array": ranked["accuracy_sd"].fillna(0)},
        mode="markers+text",
        marker_size=13,
        texttemplate="%{x:.1f}",
        textposition="top center",
        textfont_size=14,
        cliponaxis=False,
    )
    return chart("Accuracy on test days", "100 − mean percentage error", "", points)


def prediction_charts(study: BiogasStudy, model: str) -> tuple[go.Figure, go.Figure]:
    """A model's test days, averaged over seeds: in time, and against the truth."""
    test = study.samples.within("test")
    true, predicted = study.samples.days["output"][test], study.predictions[model][:, test].mean(0)
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    in_time = chart(
        "Test days",
        "",
        plain_label(study.settings.target),
        go.Scatter(x=true.index, y=predicted, name=MODELS[model], mode="lines", line_width=3),
        go.Scatter(x=true.index, y=true, name="True", mode="lines"),
    )
    against = chart(
        "Predicted against true",
        "True",
        "Predicted",
        go.Scatter(x=true, y=predicted, name="A test day", mode="markers"),
        go.Scatter(x=ends, y=ends, name="Perfect", mode="lines", line=DASHED),
    )
    return in_time, against


def window_chart(studies: list[BiogasStudy], score: str) -> go.Figure:
    """One score for the window and for the single day."""
    bars, template = [], "%{y:.2f}" if score == "kappa" else "%{y:.1f}"
    for study in sorted(studies, key=lambda study: -study.settings.days):
        values = study.scores()[score].drop(["persistence", "mean"])
        name = "Single day" if study.settings.days == 1 else "Three-day window"
        labels = values.index.map(MODELS).str.replace(", ", "<br>")
        bars.append(go.Bar(x=labels, y=values, name=name, texttemplate=template))
    return chart(f"{score.title()} on test days", "", score.title(), *bars)
