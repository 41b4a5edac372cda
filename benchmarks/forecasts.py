"""Forecasts of 12 steps from frames in memory, motion included, beside pysteps (see peers/).

Command rows are whole processes: start-up, reading, forecasting and writing netCDF.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import ARCHIVE, Row, best_of, command, in_process
from benchmarks.peers.nowcasts import pysteps_nowcast
from echocast import RadarSequence, nowcast, open_radar
from echocast.forecasting.registry import ready_models
from echocast.quantity import DBZ

SWISS, FINNISH = ARCHIVE / "meteoswiss/20160711", ARCHIVE / "fmi/pgm/20160928"
EUROPEAN = ARCHIVE / "opera/20241126_dbzh"
RIVALS = {"flow": ("extrapolation", 15), "echonet": ("sprog", 10)}


def _size(past: RadarSequence) -> str:
    return "{} x {}".format(*past.shape[1:])


def _four(source: Path | str, first: int = 0) -> RadarSequence:
    return open_radar(source, frames=(first, first + 4)).to(DBZ)


def european_composite() -> RadarSequence:
    """Four frames of 4400 x 3800. The archive has three, so the first is repeated."""
    radar = open_radar(EUROPEAN)
    return replace(radar, values=np.concatenate([radar.values[:1], radar.values]), times=None)


def _weighed(past: str, model: str, members: int | None = None) -> float:
    """Peak megabytes of a process that reads the frames and makes the forecast."""
    code = f"from benchmarks.forecasts import *; nowcast({past}, {model!r}, members={members})"
    return in_process("-c", f"from benchmarks.forecasts import _four; {code}")[1]


def run() -> Iterator[Row]:
    sources = ("sample", ARCHIVE / "bom/20180616", SWISS, ARCHIVE / "knmi/20100826", FINNISH)
    for source in sources:
        past = _four(source, 20)
        for model, (peer, target) in RIVALS.items():
            yield Row(
                model,
                "Python",
                _size(past),
                best_of(partial(nowcast, past, model), 5),
                _weighed(f"_four({str(source)!r})", model) if source in (SWISS, FINNISH) else None,
                f"pysteps {peer}",
                best_of(partial(pysteps_nowcast, peer, past), 2, warm_up=False),
                target if model == "flow" or source == SWISS else None,
            )
    past = _four(SWISS, 20)
    yield Row(
        "echonet, 10 members",
        "Python",
        _size(past),
        best_of(partial(nowcast, past, "echonet", members=10)),
        _weighed(f"_four({str(SWISS)!r})", "echonet", 10),
        "pysteps steps",
        best_of(partial(pysteps_nowcast, "steps", past), 1, warm_up=False),
        20,
    )
    for info in ready_models(DBZ):
        if info.name not in RIVALS and ":" not in info.name:
            yield Row(
                info.name, "Python", _size(past), best_of(partial(nowcast, past, info.name), 1)
            )
    past = european_composite()
    for model in RIVALS:
        seconds = best_of(partial(nowcast, past, model), 2, warm_up=False)
        yield Row(model, "Python", _size(past), seconds, _weighed("european_composite()", model))
    yield from _commands()


def _commands() -> Iterator[Row]:
    for arguments in (["--help"], ["models"]):
        yield Row(arguments[0], "command", "", *command(*arguments))
    with tempfile.TemporaryDirectory() as folder:
        out = ("--out", Path(folder) / "forecast.nc")
        inputs = {
            "190 x 228": ["sample"],
            "640 x 710": [SWISS],
            "7000 x 3500 cropped to 2000 x 2000": [
                ARCHIVE / "mrms/20190610",
                "--crop",
                "1000:3000,3500:5500",
            ],
        }
        for size, source in inputs.items():
            for model in RIVALS:
                measured = command("forecast", *source, "--model", model, *out)
                yield Row(f"forecast {model}", "command", size, *measured)
