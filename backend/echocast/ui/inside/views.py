"""The activations of a trained network as it forecasts the current case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from echocast.forecast import Forecast
from echocast.forecasting.registry import load_forecaster, model_card
from echocast.plots.charts import activations
from echocast.plots.colours import colour_scale
from echocast.quantity import Field
from echocast.sequence import RadarSequence
from echocast.ui.shell.layout import plain
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.cases import load_case
from echocast.ui.state.scene import Scene, forecast_key, model_titles

if TYPE_CHECKING:
    from echocast.networks.insight import LayerMaps

LARGEST_SIDE = 256
STEPS = 6
_CHART: dict[str, Any] = {"config": {"displayModeBar": False}}


@dataclass(frozen=True, eq=False)
class Inspection:
    """One network's forecast and activations for one input.

    Attributes:
        past: The frames that it read. `shape` is their (rows, columns) as it saw them.
        recorded: What the view's function of `networks.insight` returned.
    """

    past: RadarSequence
    forecast: Forecast
    shape: tuple[int, ...]
    recorded: Any
    palette: str

    def backdrop(self, lead: int = 0) -> activations.Backdrop:
        """An input frame for leads up to 0, and the network's forecast after that."""
        frame: Field = self.forecast.values[lead - 1] if lead > 0 else self.past.values[lead - 1]
        return activations.Backdrop(
            self.label(lead), frame, colour_scale(self.past.quantity, self.palette), self.shape
        )

    def label(self, lead: int) -> str:
        """The name of the frame at a lead."""
        if lead > 0:
            return f"Forecast {lead} of {STEPS}"
        return f"Input {len(self.past) + lead} of {len(self.past)}"


def _gates(inspection: Inspection, row: Any) -> None:
    layer = _pick_layer(inspection, row)
    time, backdrop = _pick_time(inspection, layer, row)
    values = layer.values
    varied = np.argsort(-values.std(axis=(3, 4)).mean(axis=(0, 1))).tolist()
    channel = row.selectbox("Channel, most varied first", varied, format_func=lambda i: f"{i + 1}")
    st.plotly_chart(activations.gates(backdrop, layer, values[time, :, channel]), **_CHART)


def _offsets(inspection: Inspection, row: Any) -> None:
    layer = _pick_layer(inspection, row)
    time, backdrop = _pick_time(inspection, layer, row)
    st.plotly_chart(activations.offsets(backdrop, layer, layer.values[time]), **_CHART)


def _attention(inspection: Inspection, row: Any) -> None:
    layer = _pick_layer(inspection, row)
    heads, _, _, rows, columns = layer.values.shape
    head = row.selectbox("Head", range(heads), format_func=lambda index: f"{index + 1}")
    y, x = (
        row.number_input(label, 1, size, size // 2 + 1) - 1
        for label, size in (("Cell's row", rows), ("Cell's column", columns))
    )
    st.plotly_chart(
        activations.attention(inspection.backdrop(), layer, layer.values[head], (y, x)), **_CHART
    )


def _codebook(inspection: Inspection, row: Any) -> None:
    use = inspection.recorded
    st.markdown(
        f"This input uses **{np.count_nonzero(use.counts)} of {len(use.counts)}** codes, which is "
        f"as varied as {use.perplexity:.1f} codes used equally. Colours repeat among rare codes."
    )
    st.plotly_chart(activations.code_map(inspection.backdrop(), use), **_CHART)
    st.plotly_chart(activations.code_counts(use), **_CHART)


@dataclass(frozen=True)
class View:
    """One kind of activation that networks of one architecture have."""

    architecture: str
    about: str
    record: Callable[[Any, Any, Field], Any]
    draw: Callable[[Inspection, Any], None]


VIEWS = {
    "ConvLSTM: gates": View(
        "convlstm",
        "At every place and step, three gates decide how much new information enters the memory, "
        "how much of the old is kept (the forget gate open), and how much is passed on.",
        lambda insight, network, frames: insight.lstm_gates(network, frames, STEPS),
        _gates,
    ),
    "Adaptive cell: sampling": View(
        "adaptive-convlstm",
        "A convolution reads a fixed square of neighbours. This cell starts from that square and "
        "learns to move each sample. Arrows run from a cell to the places that it reads.",
        lambda insight, network, frames: insight.sampling_offsets(network, frames, STEPS),
        _offsets,
    ),
    "VAE: attention": View(
        "vae",
        "Each cell of the latent map takes a weighted mean of the cells in a window around it. "
        "The weights depend on the input and sum to one.",
        lambda insight, network, frames: insight.attention_weights(network, frames),
        _attention,
    ),
    "VAE: codebook": View(
        "vae",
        "Each cell of the latent map is replaced by the nearest entry of a learned codebook, "
        "and the forecast is decoded from those entries alone.",
        lambda insight, network, frames: insight.codebook_use(network, frames),
        _codebook,
    ),
}


def inside_view(scene: Scene) -> None:
    """The chosen view of the chosen network."""
    name = st.segmented_control(
        "View",
        list(VIEWS),
        default=next(iter(VIEWS)),
        required=True,
        key="inside-view",
        label_visibility="collapsed",
    )
    view = VIEWS[name]
    titles = _trained(scene, view.architecture)
    st.markdown(view.about)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    model = row.selectbox("Network", list(titles), format_func=titles.__getitem__)
    key = forecast_key(scene, model), name, scene.palette
    with st.spinner("Running the network"):
        inspection = _inspections.get(key, lambda: _inspect(scene, model, view))
    view.draw(inspection, row)
    radar = load_case(scene.case)
    notes = [f"{scene.case.title}, issued {radar.label(scene.issue)}."]
    if radar.simulated:
        notes.append("Simulated data.")
    if inspection.past.shape[1:] != radar.shape[1:]:
        _, rows, columns = inspection.past.shape
        notes.append(f"Only {rows} x {columns} pixels around the echo are shown.")
    st.caption(plain(" ".join([*notes, *inspection.forecast.warnings])))


def _size_in_bytes(inspection: Inspection) -> int:
    layers = inspection.recorded if isinstance(inspection.recorded, list) else []
    return 3 * inspection.forecast.values.nbytes + sum(layer.values.nbytes for layer in layers)


_inspections: SharedResults[Inspection] = SharedResults(200_000_000, _size_in_bytes)


def _trained(scene: Scene, architecture: str) -> dict[str, str]:
    """The titles of the shipped network and the runs of an architecture, by name."""
    quantity = load_case(scene.case).quantity
    return {
        model: title
        for model, title in model_titles(scene).items()
        if (card := model_card(model, quantity)) and card.architecture == architecture
    }


def _pick_layer(inspection: Inspection, row: Any) -> "LayerMaps":
    layers = {layer.name: layer for layer in inspection.recorded}
    return layers[row.selectbox("Layer", list(layers), format_func=str.capitalize)]


def _pick_time(
    inspection: Inspection, layer: "LayerMaps", row: Any
) -> tuple[int, activations.Backdrop]:
    """An encoder's times end at the issue time, and a forecaster's start after it."""
    count = len(layer.values)
    first = 1 if "forecaster" in layer.name else 1 - count
    lead = first
    if count > 1:
        lead = row.select_slider(
            "Step",
            range(first, first + count),
            1 if first > 0 else 0,
            inspection.label,
        )
    return lead - first, inspection.backdrop(max(lead, 1 - len(inspection.past)))


def _inspect(scene: Scene, model: str, view: View) -> Inspection:
    from echocast.forecasting.neural.adapter import NetworkForecaster
    from echocast.forecasting.nowcast import nowcast
    from echocast.forecasting.outages.model_input import model_input
    from echocast.networks import insight

    past = _crop_to_echo(load_case(scene.case)[: scene.issue + 1])
    forecast = nowcast(past, model, STEPS)
    forecaster = load_forecaster(model, past.quantity)
    assert isinstance(forecaster, NetworkForecaster)
    past = model_input(past, forecaster, model).frames
    frames = forecaster.prepare(past)
    recorded = view.record(insight, forecaster.network, frames)
    return Inspection(past, forecast, frames.shape[1:], recorded, scene.palette)


def _crop_to_echo(past: RadarSequence) -> RadarSequence:
    """The square of at most `LARGEST_SIDE` that holds the most echo at the issue time."""
    import cv2

    echo = np.nan_to_num(past.quantity.scale(past.values[-1]))
    held = cv2.boxFilter(
        echo, -1, (LARGEST_SIDE,) * 2, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT
    )
    corners = held[
        : max(len(held) - LARGEST_SIDE, 0) + 1, : max(held.shape[1] - LARGEST_SIDE, 0) + 1
    ]
    top, left = divmod(int(corners.argmax()), corners.shape[1])
    return past.crop(slice(top, top + LARGEST_SIDE), slice(left, left + LARGEST_SIDE))
