"""The film strip: the observation and each model as rows, leads as columns."""

import textwrap

import numpy as np

from echocast.plots.exhibit import Exhibit
from echocast.plots.render.drawing import Sheet, text_style

COLUMNS = 6


def strip_leads(steps: int) -> list[int]:
    """At most `COLUMNS` evenly spaced leads that end with the last."""
    stride = int(np.ceil(steps / COLUMNS))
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
