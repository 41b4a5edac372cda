"""A network's activations as Plotly figures, in the pixel coordinates of the network's input."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from echocast.plots.charts.figures import FRAME, png_address
from echocast.plots.colours import ColourScale
from echocast.quantity import Field

if TYPE_CHECKING:
    from echocast.networks.insight import CodebookUse, LayerMaps

GATES = ("Input gate", "Forget gate", "Output gate")
ARROW = "#d6336c"
FANS_A_SIDE = 7
MEAN_GAIN = 5


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A frame to draw under or beside the maps. `shape` is the network's (rows, columns)."""

    title: str
    frame: Field
    scale: ColourScale
    shape: tuple[int, ...]

    def trace(self, opacity: float = 1.0) -> go.Image:
        """The frame, stretched over the network's grid."""
        source = png_address(self.scale.table[self.scale.encode(self.frame)])
        dy, dx = np.divide(self.shape, self.frame.shape)
        place = {"x0": dx / 2, "y0": dy / 2, "dx": dx, "dy": dy}
        return go.Image(source=source, opacity=opacity, hoverinfo="skip", **place)


def gates(backdrop: Backdrop, layer: "LayerMaps", values: NDArray[Any]) -> go.Figure:
    """The frame beside three (y, x) gates, all from 0 to 1."""
    figure = _panels(backdrop, GATES, height=640, rows=2)
    for gate, place in zip(values, ((1, 2), (2, 1), (2, 2)), strict=True):
        figure.add_trace(_cells(layer, gate, coloraxis="coloraxis"), *place)
    bar = {"tickvals": [0, 0.5, 1], "ticktext": ["0 closed", "0.5", "1 open"], "thickness": 12}
    return figure.update_layout(
        coloraxis={"cmin": 0, "cmax": 1, "colorscale": "Viridis", "colorbar": bar}
    )


def offsets(backdrop: Backdrop, layer: "LayerMaps", values: NDArray[Any]) -> go.Figure:
    """Arrows to where cells sample, from (link, 2, y, x) offsets: every link, then their mean."""
    titles = (
        f"{backdrop.title}: every sample",
        f"The samples' mean, drawn {MEAN_GAIN} times as long",
    )
    figure = _frame(
        make_subplots(1, 2, subplot_titles=titles, horizontal_spacing=0.02), backdrop, 520
    )
    fans = max(-(-max(values.shape[2:]) // FANS_A_SIDE), 3)
    mean = MEAN_GAIN * values.mean(axis=0, keepdims=True)
    for column, (arrows, spacing) in enumerate([(values, fans), (mean, fans // 2)], start=1):
        figure.add_trace(backdrop.trace(0.6), 1, column)
        figure.add_trace(_arrows(layer, arrows, spacing), 1, column)
    return figure


def attention(
    backdrop: Backdrop, layer: "LayerMaps", weights: NDArray[Any], cell: tuple[int, int]
) -> go.Figure:
    """From (window, window, y, x) weights: one cell's window, and how peaked each cell's are."""
    figure = _panels(
        backdrop, ("The marked cell's weights", "Each cell's top weight over its mean"), height=420
    )
    reach = len(weights) // 2
    corner = (cell[0] - reach, cell[1] - reach)
    bar = {"orientation": "h", "thickness": 10, "len": 0.28, "y": -0.02, "yanchor": "top"}
    window = _cells(layer, weights[..., cell[0], cell[1]], corner, zmin=0, colorscale="Viridis")
    figure.add_trace(window.update(colorbar=bar | {"x": 0.5, "title": "Weight"}), 1, 2)
    y, x = (layer.origin[axis] + layer.stride * corner[axis] for axis in (0, 1))
    side = layer.stride * len(weights)
    figure.update_xaxes(range=(x, x + side), col=2).update_yaxes(range=(y + side, y), col=2)
    figure.add_shape(
        type="rect", x0=x, y0=y, x1=x + side, y1=y + side, line_color=ARROW, row=1, col=1
    )
    focus = weights.max(axis=(0, 1)) * np.count_nonzero(weights, axis=(0, 1))
    cells = _cells(layer, focus, colorscale="Cividis", colorbar=bar | {"x": 0.84, "title": "Ratio"})
    return figure.add_trace(cells, 1, 3)


def code_map(backdrop: Backdrop, use: "CodebookUse") -> go.Figure:
    """Each cell in the colour of its code."""
    figure = _panels(backdrop, ("The code that each cell chose",), height=420)
    chosen, count = use.chosen.values, len(qualitative.Alphabet)
    cells = _cells(use.chosen, _ranks(use)[chosen] % count, zmin=0, zmax=count - 1, showscale=False)
    cells.update(
        colorscale=list(qualitative.Alphabet),
        text=chosen,
        hovertemplate="Code %{text}<extra></extra>",
    )
    return figure.add_trace(cells, 1, 2)


def code_counts(use: "CodebookUse") -> go.Figure:
    """The codes in use, most used first, in the map's colours."""
    codes = np.argsort(_ranks(use))[: np.count_nonzero(use.counts)]
    colours = np.resize(qualitative.Alphabet, len(codes)).tolist()
    figure = go.Figure(go.Bar(x=codes.astype(str), y=use.counts[codes], marker_color=colours))
    figure.update_xaxes(title="Code", type="category").update_yaxes(
        title="Cells", type="log", dtick=1
    )
    return figure.update_layout(height=240, margin={"l": 0, "r": 0, "t": 10, "b": 0})


def _ranks(use: "CodebookUse") -> NDArray[np.intp]:
    return np.argsort(np.argsort(-use.counts, kind="stable"))


def _panels(backdrop: Backdrop, titles: tuple[str, ...], height: int, rows: int = 1) -> go.Figure:
    titles = (backdrop.title, *titles)
    figure = make_subplots(
        rows,
        len(titles) // rows,
        subplot_titles=titles,
        horizontal_spacing=0.02,
        vertical_spacing=0.06,
    )
    return _frame(figure.add_trace(backdrop.trace(), 1, 1), backdrop, height)


def _frame(figure: go.Figure, backdrop: Backdrop, height: int) -> go.Figure:
    """Make every panel a square-pixel map of the network's grid, with north up."""
    rows, columns = backdrop.shape
    axis = FRAME | {"showticklabels": False}
    figure.update_xaxes(axis, range=(0, columns))
    figure.update_yaxes(axis, range=(rows, 0), autorange=False, constraintoward="top")
    figure.for_each_yaxis(lambda one: one.update(scaleanchor=one.anchor))
    margin = {"l": 2, "r": 2, "t": 30, "b": 2, "pad": 0}
    return figure.update_layout(height=height, margin=margin, showlegend=False)


def _cells(
    layer: "LayerMaps", values: NDArray[Any], corner: tuple[int, int] = (0, 0), **style: Any
) -> go.Heatmap:
    y0, x0 = (layer.origin[axis] + layer.stride * (corner[axis] + 0.5) for axis in (0, 1))
    place = {"x0": x0, "y0": y0, "dx": layer.stride, "dy": layer.stride}
    return go.Heatmap(z=values, hovertemplate="%{z:.2f}<extra></extra>", **place, **style)


def _arrows(layer: "LayerMaps", values: NDArray[Any], spacing: int) -> go.Scatter:
    height, width = values.shape[2:]
    rows, columns = np.mgrid[
        min(spacing, height) // 2 : height : spacing, min(spacing, width) // 2 : width : spacing
    ]
    paths = []
    for axis, cells in enumerate((columns, rows)):
        start = layer.origin[1 - axis] + layer.stride * (cells + 0.5)
        end = start + layer.stride * values[:, axis, rows, columns]
        paths.append(np.stack(np.broadcast_arrays(start, end, np.nan), axis=-1).ravel())
    marker = {
        "symbol": "arrow",
        "angleref": "previous",
        "size": np.resize([0, 6, 0], len(paths[0])),
    }
    return go.Scatter(
        x=paths[0],
        y=paths[1],
        mode="lines+markers",
        line={"color": ARROW, "width": 1.2},
        marker=marker | {"color": ARROW, "opacity": 1, "line_width": 0},
        hoverinfo="skip",
    )
