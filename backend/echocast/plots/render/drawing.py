"""Matplotlib parts that maps, loops and film strips share. Nothing here touches pyplot."""

import io
import math
import textwrap
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox, Transform

from echocast.plots.colours import MISSING, Codes, ColourScale
from echocast.plots.exhibit import Exhibit, Panel
from echocast.plots.geography import MapLayers, Polyline, map_layers, round_below
from echocast.quantity import BRIGHTNESS

INK, FAINT_INK = "#202020", "#606060"
HALO: list[Any] = [withStroke(linewidth=2, foreground="white")]
ARROW_STEPS = 3
HATCH_GREY = 153
WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS")
"""Fallbacks, where installed, for the characters that Matplotlib's own font lacks."""


@cache
def text_style() -> dict[str, Any]:
    """Keywords that keep a user's text plain and let it use the installed CJK fonts."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)]
    return {"fontfamily": families, "parse_math": False, "color": INK}


def paint(panel: Panel, scale: ColourScale, size: tuple[int, int]) -> Codes:
    """The (height, width, 3) picture of a panel on white, by nearest pixel, hatched if unknown."""
    resize = partial(cv2.resize, dsize=size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    codes = scale.encode(resize(panel.field))
    picture = np.take(on_white(scale), codes, axis=0)
    if panel.unknown is not None:
        rows, columns = np.nonzero(resize(panel.unknown.astype(np.uint8)) & (codes != MISSING))
        period = max(max(size) // 50, 6)
        striped = (rows + columns) % period < period // 5
        picture[rows[striped], columns[striped]] = HATCH_GREY
    return picture


def on_white(scale: ColourScale) -> Codes:
    """The scale's (256, 3) colours as they look on paper."""
    opacity = scale.table[:, 3:] / 255
    return np.asarray(np.rint(scale.table[:, :3] * opacity + 255 * (1 - opacity)), np.uint8)


class Sheet:
    """A page of equal map panels under a heading, with one legend and the notes at its foot.

    Lengths are in inches. `gap` is the room (left of, below) each panel for its labels.
    """

    def __init__(
        self,
        exhibit: Exhibit,
        rows: int,
        columns: int,
        *,
        panel: float,
        gap: tuple[float, float],
        dpi: int,
        margin: float = 0.0,
    ) -> None:
        self.exhibit, self.gap, self.margin = exhibit, gap, margin
        grid = exhibit.radar.grid
        self.layers = grid and map_layers(grid)
        height, width = np.multiply(exhibit.radar.shape[1:], grid.spacing_km if grid else 1)
        self.panel = [
            max(round(panel * dpi * side / max(width, height)), 8) / dpi for side in (width, height)
        ]
        self.cell = [max(self.panel[0], panel / 2) + gap[0], self.panel[1] + gap[1]]
        self.width = max(margin + columns * self.cell[0] + 0.3, 7.6)
        notes = self._notes()
        self.foot = 0.85 + 0.14 * len(notes)
        self.height = 0.95 + rows * self.cell[1] + self.foot
        even = [2 * math.ceil(side * dpi / 2) / dpi for side in (self.width, self.height)]
        self.figure = Figure(figsize=(even[0], even[1]), dpi=dpi)  # Video needs even sides.
        FigureCanvasAgg(self.figure)
        title = textwrap.shorten(exhibit.case.title, int(self.width * 9), placeholder=" …")
        self.write(0.15, self.height - 0.3, title, size=12, weight="bold")
        self.write(0.15, 0.1, "\n".join(notes), size=7, color=FAINT_INK, va="bottom")
        self._legend()

    def _notes(self) -> list[str]:
        notes = list(self.exhibit.notes)
        if self.exhibit.arrows:
            span = self.exhibit.lead_label(ARROW_STEPS)
            notes.append(f"Arrows: the motion at the issue time, drawn to {span}.")
        if self.layers and self.layers.placed:
            notes.append("Map: Natural Earth.")
        elif self.layers:
            notes.append("The data give no position: distances are from the south-west corner.")
        return textwrap.wrap(" ".join(notes), int(self.width * 17))

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        """Put text at a place on the page."""
        inches = self.figure.dpi_scale_trans
        self.figure.text(x, y, text, transform=inches, **(text_style() | style))

    def box(self, left: float, bottom: float, width: float, height: float) -> tuple[float, ...]:
        """A rectangle as shares of the figure, aligned to whole pixels."""
        dpi, (across, up) = self.figure.dpi, self.figure.bbox.size
        dots = np.rint(np.array([left, bottom, width, height]) * dpi)
        return tuple(dots / [across, up, across, up])

    def add_panel(self, row: int, column: int, projection: Any = None) -> Axes:
        """Axes for one map; without a projection they count pixels from the north-west corner."""
        left = self.margin + column * self.cell[0] + self.gap[0]
        top = self.height - 0.95 - row * self.cell[1]
        place: Any = self.box(left, top - self.panel[1], *self.panel)
        axes: Axes = self.figure.add_axes(place, projection=projection)
        if projection is None:
            _, rows, columns = self.exhibit.radar.shape
            axes.set(xlim=(0, columns), ylim=(rows, 0), xticks=[], yticks=[])
        return axes

    def show(self, axes: Axes, panel: Panel, extent: tuple[float, ...] | None = None) -> None:
        """Fill axes with a panel's picture."""
        field = panel.field
        width, height = np.rint(axes.bbox.size).astype(int)
        extent = extent or (0, field.shape[1], field.shape[0], 0)
        picture = paint(panel, self.exhibit.scale, (height, width))
        axes.imshow(picture, extent=extent, origin="upper", aspect="auto", interpolation="none")  # type: ignore[arg-type]
        if np.isnan(field).all():
            axes.text(0.5, 0.5, "No observation", transform=axes.transAxes, ha="center", size=8)

    def _legend(self) -> None:
        scale = self.exhibit.scale
        first, last = scale.shown
        place: Any = self.box(0.25, self.foot - 0.42, 4.5, 0.14)
        bar = self.figure.add_axes(place)
        colours = on_white(scale)
        bar.imshow(colours[None, first : last + 1], extent=(first, last + 1, 0, 1), aspect="auto")
        bar.set_xticks(*zip(*scale.ticks, strict=True), fontsize=8)
        bar.set_yticks([])
        self.write(0.25, self.foot - 0.22, scale.label, size=9)
        if self.exhibit.quantity == BRIGHTNESS:
            return
        self._swatch(5.0, "No coverage", facecolor=colours[MISSING] / 255)
        if any(forecast.inflow is not None for forecast in self.exhibit.forecasts.values()):
            self._swatch(6.2, "Unknown inflow", facecolor="white", hatch="//////")

    def _swatch(self, left: float, label: str, **style: Any) -> None:
        swatch = Rectangle((left, self.foot - 0.42), 0.25, 0.14, lw=0.8, ec=FAINT_INK, **style)
        swatch.set_transform(self.figure.dpi_scale_trans)
        self.figure.add_artist(swatch)
        self.write(left + 0.31, self.foot - 0.39, label, size=8)

    def draw_lines(self, axes: Axes, pixels: Transform, weight: float = 1.0) -> None:
        """Coastlines and, if wanted, borders. `pixels` maps pixel coordinates to the page."""
        if self.layers:
            _lines(axes, self.layers.coast, pixels, INK, 0.6 * weight)
            if self.exhibit.borders:
                _lines(axes, self.layers.borders, pixels, FAINT_INK, 0.45 * weight)

    def draw_details(self, axes: Axes, pixels: Transform) -> None:
        """Lines, towns, the scale bar and, if wanted, motion arrows."""
        self.draw_lines(axes, pixels)
        if self.layers:
            taken = _scale_bar(axes, self.layers.pixel_km[0] * self.exhibit.radar.shape[2])
            _towns(axes, self.layers, pixels, [taken])
        if self.exhibit.arrows:
            _arrows(axes, self.exhibit, pixels)

    def draw_graticule(self, axes: Axes) -> None:
        """Gridlines on pixel axes, labelled where they meet the left and the lower edge."""
        if not self.layers:
            return
        lines = self.layers.graticule
        _lines(axes, [line.points for line in lines], axes.transData, "#00000030", 0.4)
        rows = self.exhibit.radar.shape[1]
        ends = [
            (line, end[0], end[1]) for line in lines for end in (line.points[:2], line.points[-2:])
        ]
        below = {x: line.label for line, x, y in ends if line.axis == "x" and y == rows}
        left = {y: line.label for line, x, y in ends if line.axis == "y" and x == 0}
        axes.set_xticks(list(below), below.values(), fontsize=7)
        axes.set_yticks(list(left), left.values(), fontsize=7)

    def to_bytes(self, kind: str) -> bytes:
        """The page as "png" or "pdf", with the caption in the file's metadata."""
        buffer = io.BytesIO()
        with rc_context({"pdf.fonttype": 42}):  # Journals refuse the default Type 3 fonts.
            self.figure.savefig(buffer, format=kind, metadata={"Title": self.exhibit.caption})
        return buffer.getvalue()


def _lines(axes: Axes, lines: list[Polyline], pixels: Transform, colour: str, width: float) -> None:
    segments = [np.reshape(line, (-1, 2)) for line in lines]
    drawn = LineCollection(segments, colors=colour, linewidths=width, transform=pixels)
    axes.add_collection(drawn, autolim=False)


def _scale_bar(axes: Axes, width_km: float) -> Bbox:
    """Draw a round distance in the lower left corner; return the room it takes."""
    km = round_below(width_km / 4)
    ends = (0.05, 0.05 + km / width_km)
    common: dict[str, Any] = {"transform": axes.transAxes, "color": INK}
    axes.plot(ends, (0.04, 0.04), lw=2, solid_capstyle="butt", scalex=False, scaley=False, **common)
    label = axes.text(sum(ends) / 2, 0.055, f"{km:g} km", ha="center", size=7, **common)
    label.set_path_effects(HALO)
    return Bbox.union(
        [label.get_window_extent(), Bbox(axes.transAxes.transform([(0, 0), (ends[1], 0.06)]))]
    )


def _towns(axes: Axes, layers: MapLayers, pixels: Transform, taken: list[Bbox]) -> None:
    """Label the largest towns that leave room around one another and fit in the panel."""
    point = axes.figure.dpi / 72
    for town in layers.towns:
        x, y = pixels.transform((town.x, town.y))
        room = Bbox.from_bounds(
            x - 2 * point, y - 4 * point, (6 + 4.2 * len(town.name)) * point, 9 * point
        )
        inside = all(axes.bbox.contains(*corner) for corner in room.corners())
        if inside and not room.padded(12 * point).count_overlaps(taken):
            taken.append(room)
            axes.plot(
                town.x, town.y, "o", ms=2, c=INK, transform=pixels, scalex=False, scaley=False
            )
            label = axes.text(town.x, town.y, f"  {town.name}", size=6.5, c=INK, va="center")
            label.set(transform=pixels, path_effects=HALO)


def _arrows(axes: Axes, exhibit: Exhibit, pixels: Transform) -> None:
    """Where echo will be carried in `ARROW_STEPS`, at the motion of the issue time."""
    _, height, width = exhibit.radar.shape
    spacing = max(max(height, width) // 14, 1)
    rows, columns = np.mgrid[spacing // 2 : height : spacing, spacing // 2 : width : spacing]
    starts = np.stack([columns, rows], axis=-1).reshape(-1, 2) + 0.5
    ends = starts + ARROW_STEPS * exhibit.case.motion()[rows, columns].reshape(-1, 2)
    to_data = pixels - axes.transData
    starts, ends = to_data.transform(starts), to_data.transform(ends)
    Axes.quiver(
        axes,
        *starts.T,
        *(ends - starts).T,
        angles="xy",
        scale_units="xy",
        scale=1,
        color=INK,
        width=0.003,
    )
