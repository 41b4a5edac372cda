"""Events as training reads them: one byte a pixel, decoded once and then mapped from disk."""

import hashlib
import io
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from echocast.data.datasets.source import EventSource
from echocast.data.options import ReadOptions
from echocast.data.sources import fingerprint
from echocast.errors import InputError
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, Quantity, convert
from echocast.sequence import RadarSequence, minutes
from echocast.storage import delete_stale, write_bytes, write_json
from echocast.storage.paths import home

TOP_CODE = 254
"""The code of a scaled value of 1; a step is 0.3 dB of reflectivity."""
MISSING_CODE = 255
CELL = 16
"""The side, in pixels, of the cells in which echo is located."""
HELD_EVENTS = 128
SMALL_BYTES = 2**18
"""An event this small is decoded again when it is needed, rather than stored."""
CACHE_DAYS = 7

Codes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class EncodedEvent:
    """One event on the training grid.

    Attributes:
        codes: (time, y, x) scaled values, 0 to `TOP_CODE`, or `MISSING_CODE`.
        echo: (time, y / CELL, x / CELL) mean code of each cell, missing counted as dry.
        spans: The event's `RadarSequence.stretches`.
        source_pixels: The size of the event as it was read, which is what decoding costs.
    """

    codes: Codes
    echo: Codes
    spans: list[list[int]]
    unit: str
    thresholds: list[float]
    step_minutes: float | None
    pixel_km: float | None
    source_pixels: int

    @cached_property
    def frame_echo(self) -> NDArray[np.float64]:
        """(time,) sum of `echo`."""
        return self.echo.sum(axis=(1, 2), dtype=np.float64)


@dataclass(frozen=True)
class Encoding:
    """How events are brought to the form that a network trains on.

    Attributes:
        quantity: What radar is converted to. None turns rain rate into dBZ and keeps the rest.
        pixel_km: Coarsen towards this size, as far as leaves `least_side` pixels a side.
    """

    quantity: Quantity | None = None
    pixel_km: float | None = None
    least_side: int = 64

    def encode(self, radar: RadarSequence) -> EncodedEvent:
        """Coarsen, convert, scale and round an event."""
        coarse = radar.coarsen(self._factor(radar))
        quantity = self._quantity(radar.quantity)
        frames, rows, columns = coarse.shape
        codes = np.empty(coarse.shape, np.uint8)
        cells = (-(-columns // CELL), -(-rows // CELL))
        echo = np.empty((frames, *cells[::-1]), np.uint8)
        at_once = max(1, SMALL_BYTES // (rows * columns))
        for first in range(0, frames, at_once):
            block = slice(first, first + at_once)
            scaled = quantity.scale(
                convert(coarse.values[block], coarse.quantity, quantity, radar.zr)
            )
            missing = np.isnan(scaled)
            codes[block] = np.where(missing, 0, scaled * TOP_CODE + 0.5)
            echo[block] = [
                cv2.resize(one, cells, interpolation=cv2.INTER_AREA) for one in codes[block]
            ]
            codes[block][missing] = MISSING_CODE
        return EncodedEvent(
            codes,
            echo,
            spans=[list(stretch) for stretch in coarse.stretches()],
            unit=quantity.unit,
            thresholds=list((radar if quantity == radar.quantity else quantity).thresholds),
            step_minutes=minutes(radar.step) if radar.step else None,
            pixel_km=coarse.grid.pixel_km if coarse.grid else None,
            source_pixels=radar.values.size,
        )

    def _quantity(self, own: Quantity) -> Quantity:
        if self.quantity and BRIGHTNESS not in (self.quantity, own):
            return self.quantity
        return DBZ if own == RAIN_RATE else own

    def _factor(self, radar: RadarSequence) -> int:
        if not (self.pixel_km and radar.grid):
            return 1
        wanted = round(self.pixel_km / radar.grid.pixel_km)
        return max(1, min(wanted, min(radar.shape[1:]) // self.least_side))


class EventStore:
    """A source's encoded events. Runs that read the same files in the same way share them."""

    def __init__(
        self, source: EventSource, encoding: Encoding, options: ReadOptions | None = None
    ) -> None:
        self.source = source
        self.encoding = encoding
        identity = (source.name, source.title, source.simulated, source.ids("test"))
        key = repr((identity, fingerprint(source.name), encoding, options))
        self.folder = home() / "cache" / "training" / _digest(key)
        self._held: dict[str, EncodedEvent] = {}
        with suppress(OSError):
            os.utime(self.folder)
        delete_stale(self.folder.parent.glob("*/"), CACHE_DAYS)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_held": {}}

    def __getitem__(self, event_id: str) -> EncodedEvent:
        event = self._held.pop(event_id, None) or self._fetch(event_id)
        self._held[event_id] = event
        if len(self._held) > HELD_EVENTS:
            del self._held[next(iter(self._held))]
        return event

    def _fetch(self, event_id: str) -> EncodedEvent:
        stem = self.folder / _digest(event_id)
        with suppress(OSError, ValueError):
            return _read(stem)
        event = self.encoding.encode(self.source.load(event_id))
        if event.source_pixels <= SMALL_BYTES:
            return event
        _write(event, stem)
        return _read(stem)


def _write(event: EncodedEvent, stem: Path) -> None:
    facts = dict(vars(event))
    for name in ("codes", "echo"):
        array, path = facts.pop(name), stem.with_suffix(f".{name}.npy")
        try:
            content = io.BytesIO()  # NumPy's own writing would not name a full disk.
            np.save(content, array)
            write_bytes(path, content.getbuffer())
        except InputError:  # Windows will not replace a copy that another process has mapped.
            if not path.exists():
                raise
    write_json(stem.with_suffix(".json"), facts)  # Last: it marks the event as whole.


def _read(stem: Path) -> EncodedEvent:
    facts = json.loads(stem.with_suffix(".json").read_bytes())
    codes = np.asarray(np.load(stem.with_suffix(".codes.npy"), mmap_mode="r"))
    return EncodedEvent(codes, np.load(stem.with_suffix(".echo.npy")), **facts)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
