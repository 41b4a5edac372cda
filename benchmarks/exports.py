"""Exports of the observation and two forecasts of 12 steps, from forecasts in memory.

The bundled storm is tiled to three sizes and put on a polar stereographic grid over Europe. The
loop's peer is Matplotlib's usual recipe: `FuncAnimation` over `imshow`, saved by Pillow at the same
size, without any map lines. The command rows are whole processes, forecasts included.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, best_of, command
from echocast import nowcast, open_radar
from echocast.grid import Grid
from echocast.plots.exhibit import Exhibit
from echocast.plots.exports import FORMATS
from echocast.plots.geography import map_layers

POLAR = "+proj=stere +lat_0=90 +lon_0=10 +lat_ts=60 +ellps=WGS84"
SHAPES = ((190, 228), (640, 710), (2000, 2270))


def _exhibit(shape: tuple[int, int]) -> Exhibit:
    storm = open_radar("sample")[21:37]
    padding = [
        (0, 0),
        *((0, want - have) for want, have in zip(shape, storm.shape[1:], strict=True)),
    ]
    grid = Grid(shape, 1000, 1000, -500 * shape[1], -4.2e6 + 500 * shape[0], POLAR)
    radar = replace(storm, values=np.pad(storm.values, padding, "symmetric"), grid=grid)
    return Exhibit(radar, 3, {name: nowcast(radar[:4], name) for name in ("flow", "persistence")})


def _animate(exhibit: Exhibit, path: Path) -> None:
    from matplotlib.animation import FuncAnimation
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12.9, 5.5), dpi=120)
    images = [
        axes.imshow(exhibit.panels(0)[0].field, vmin=5, vmax=70) for axes in figure.subplots(1, 3)
    ]

    def show(lead: int) -> None:
        for image, panel in zip(images, exhibit.panels(lead), strict=True):
            image.set_data(panel.field)

    FuncAnimation(figure, show, range(-3, 13)).save(path, writer="pillow", fps=4)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for shape in SHAPES:
            exhibit, size = _exhibit(shape), "12 x {} x {}".format(*shape)
            small = shape != SHAPES[-1]
            timed = partial(best_of, repeats=2 if small else 1, warm_up=shape == SHAPES[0])
            layers = partial(map_layers.__wrapped__, exhibit.radar.grid)
            yield Row("Map layers", "Python", size, timed(layers))
            strip = partial(FORMATS[".png"].make, replace(exhibit, strip=True))
            yield Row("Film strip", "Python", size, timed(strip))
            for suffix, kind in FORMATS.items():
                if suffix == ".nc":
                    continue
                row = Row(kind.title, "Python", size, timed(partial(kind.make, exhibit)))
                if suffix == ".gif" and small:
                    peer = timed(partial(_animate, exhibit, Path(folder) / "peer.gif"), repeats=1)
                    row = replace(row, peer="Matplotlib animation", peer_seconds=peer, target=2)
                yield row
        for suffix in (".gif", ".png", ".html"):
            options = ("--models", "flow,persistence", "--out", Path(folder) / f"storm{suffix}")
            cost = command("export", "sample", "--at", "16:00", *options)
            yield Row(FORMATS[suffix].title, "command", "12 x 190 x 228", *cost)
