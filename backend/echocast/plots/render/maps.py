"""Publication maps, as PNG or PDF: the observation beside each forecast at one lead.

The film strip has the observation and each model as rows, and leads as columns.
"""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D

from echocast.grid import Grid
from echocast.plots.exhibit import Exhibit, Panel
from echocast.plots.render.drawing import Sheet, text_style

DPI = 250
STRIP_COLUMNS = 6


def map_sheet(exhibit: Exhibit) -> Sheet:
    """The maps at the exhibit's lead."""
    lead = exhibit.steps if exhibit.lead is None else exhibit.lead
    panels = exhibit.panels(lead)
    rows, columns = arrange(len(panels))
    sheet = Sheet(exhibit, rows, columns, panel=3.6, gap=(0.6, 0.55), dpi=DPI)
    issued = exhibit.radar.label(exhibit.issue)
    sheet.write(0.15, sheet.height - 0.53, f"{exhibit.clock(lead)}, issued {issued}", size=9)
    grid = exhibit.radar.grid
    for index, panel in enumerate(panels):
        if grid and grid.crs:
            axes = _placed_panel(sheet, divmod(index, columns), grid, panel)
        else:
            axes = sheet.add_panel(*divmod(index, columns))
            sheet.show(axes, panel)
            sheet.draw_graticule(axes)
            sheet.draw_details(axes, axes.transData)
        name_panel(axes, panel.name)
    return sheet


def strip_leads(steps: int) -> list[int]:
    """At most `STRIP_COLUMNS` evenly spaced leads that end with the last."""
    stride = int(np.ceil(steps / STRIP_COLUMNS))
    return list(range(steps, 0, -stride))[::-1]


def film_strip(exhibit: Exhibit) -> Sheet:
    """Draw a row of maps for the observations and for each forecast."""
    leads = strip_leads(exhibit.steps)
    rows = len(exhibit.forecasts) + 1
    sheet = Sheet(exhibit, rows, len(leads), panel=1.7, gap=(0.06, 0.06), dpi=140, margin=0.45)
    sheet.write(0.15, sheet.height - 0.53, f"Issued {exhibit.radar.label(exhibit.issue)}", size=9)
    for column, lead in enumerate(leads):
        for row, panel in enumerate(exhibit.panels(lead)):
            axes = sheet.add_panel(row, column)
            sheet.show(axes, panel)
            sheet.draw_lines(axes, axes.transData, weight=0.6)
            if row == 0:
                axes.set_title(exhibit.lead_label(lead), fontsize=9, y=1, pad=4)
            if column == 0:
                lines = textwrap.wrap(panel.name, 20, max_lines=2, placeholder="…")
                axes.set_ylabel("\n".join(lines), fontsize=9, **text_style())
    return sheet


def arrange(panels: int) -> tuple[int, int]:
    """The (rows, columns) that suit this many maps."""
    columns = panels if panels <= 3 else math.ceil(math.sqrt(panels))
    return math.ceil(panels / columns), columns


def name_panel(axes: Axes, name: str) -> None:
    """Put a model's name above a panel."""
    short = textwrap.wrap(name, 40, max_lines=1, placeholder="…")
    axes.set_title("".join(short), fontsize=10, y=1, pad=4, **text_style())


def _placed_panel(sheet: Sheet, place: tuple[int, int], grid: Grid, panel: Panel) -> Axes:
    """Cartopy axes in the grid's own projection, so that no radar pixel is resampled twice."""
    from cartopy.mpl.ticker import LatitudeLocator, LongitudeLocator

    projection, left = _projection(grid)
    rows, columns = grid.shape
    extent = (left, left + columns * grid.dx, grid.top - rows * grid.dy, grid.top)
    axes: Any = sheet.add_panel(*place, projection)
    sheet.show(axes, panel, extent)
    axes.set(xlim=extent[:2], ylim=extent[2:], aspect="auto")
    axes.gridlines(
        draw_labels={"bottom": "x", "left": "y"},
        xlocs=LongitudeLocator(nbins=5, dms=False),
        ylocs=LatitudeLocator(nbins=5, dms=False),
        x_inline=False,
        y_inline=False,
        rotate_labels=False,
        color="#00000030",
        linewidth=0.4,
        xlabel_style={"size": 7},
        ylabel_style={"size": 7},
    )
    pixels = Affine2D().scale(grid.dx, -grid.dy).translate(left, grid.top) + axes.transData
    sheet.draw_details(axes, pixels)
    return axes


def _projection(grid: Grid) -> tuple[Any, float]:
    """A cartopy projection, and the grid's western edge in it."""
    import cartopy.crs

    width, height = grid.shape[1] * grid.dx, grid.shape[0] * grid.dy
    if grid.in_degrees:  # Centred on the grid, which may lie across the antimeridian.
        middle = (grid.left + width / 2 + 180) % 360 - 180
        return cartopy.crs.PlateCarree(central_longitude=middle), -width / 2
    projection = cartopy.crs.Projection(grid.crs)
    projection.bounds = (grid.left, grid.left + width, grid.top - height, grid.top)
    projection.threshold = min(width, height) / 500
    return projection, grid.left
