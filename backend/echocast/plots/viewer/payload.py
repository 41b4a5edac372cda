"""An animation as bytes: the header's length (uint32), the JSON header, then zlib streams.

The header names each stream by its content, so a picture that several panels share is sent
once, and the browser inflates only those that it has not seen.
"""

import hashlib
import json
import math
import weakref
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from echocast.errors import InputError
from echocast.plots.colours import accumulation_scale, outcome_scale, probability_scale
from echocast.plots.exhibit import Exhibit
from echocast.plots.geography import map_layers
from echocast.plots.viewer.animations import HOUR, Animation
from echocast.plots.viewer.pictures import second_quantity
from echocast.quantity import BRIGHTNESS, DBZ, EQUIVALENT_DBZ_NOTE, VIL, Quantity
from echocast.sequence import RadarSequence, block_peaks
from echocast.storage.typed_json import to_plain

ARROWS_A_SIDE = 64
EXTENT_MARGIN = 0.03


def pack(animation: Animation, page: Mapping[str, object] | None = None) -> bytes:
    """The payload. Only the app gives `page`, with the clicked place and a session id."""
    streams: dict[bytes, str] = {}

    def named(stream: object) -> object:
        if not isinstance(stream, bytes):
            return stream
        if stream not in streams:
            streams[stream] = hashlib.sha256(stream).hexdigest()[:16]
        return streams[stream]

    exhibit, factor = animation.encoder.exhibit, animation.encoder.factor
    radar, issue, cache = exhibit.radar, exhibit.issue, animation.encoder.cache
    scales = {image.scale for _, images in animation.panels for image in images}
    header = {
        "title": exhibit.case.title,
        "origin": _origin(radar),
        "issued": radar.label(issue),
        "notes": _notes(exhibit, factor, "total" in scales),
        "size": radar.shape[:0:-1],
        "factor": factor,
        "scales": _scales(exhibit),
        "map": named(cache((weakref.ref(radar), "map"), lambda: _deflate(_map(radar)))),
        "motion": named(
            cache((weakref.ref(radar), "motion", issue), lambda: _deflate(_motion(exhibit)))
        ),
        "clock": animation.clock,
        "ticks": [asdict(tick) for tick in animation.ticks],
        "panels": [
            {"title": title, "images": [{k: named(v) for k, v in vars(s).items()} for s in images]}
            for title, images in animation.panels
        ],
        "streams": [(name, len(stream)) for stream, name in streams.items()],
        "box": exhibit.box,
        "page": page,
    }
    text = json.dumps(header, allow_nan=False).encode()
    return b"".join([len(text).to_bytes(4, "little"), text, *streams])


def _origin(radar: RadarSequence) -> str:
    if radar.quantity == BRIGHTNESS:
        return "Synthetic"
    return "Simulated" if radar.simulated else "Real radar"


def _notes(exhibit: Exhibit, factor: int, totals: bool) -> list[str]:
    radar = exhibit.radar
    notes = list(radar.notes)
    if radar.quantity == VIL and (totals or exhibit.quantity != VIL):
        notes.append(EQUIVALENT_DBZ_NOTE)
    converts = radar.quantity != BRIGHTNESS and (totals or radar.quantity != VIL)
    if converts and str(radar.zr) not in " ".join(notes):
        notes.append(f"dBZ and mm/h convert through {radar.zr}.")
    if factor > 1:
        notes.append(
            f"Reduced {factor} x {factor} for display: each map pixel shows its block's strongest "
            "value. Forecasts and scores use the full grid."
        )
    if radar.grid and radar.grid.crs:
        notes.append("Map: Natural Earth.")
    elif radar.grid:
        notes.append("The data give no position, so the axes are in km.")
    return list(dict.fromkeys(notes))


def _scales(exhibit: Exhibit) -> dict[str, dict[str, Any]]:
    """Each colour scale, with the units of its pictures' readings and the label of code 0."""
    own, shown, level = exhibit.radar.quantity, exhibit.quantity, exhibit.threshold_label

    def unit(quantity: Quantity) -> str:
        return "dBZ (estimate)" if (own, quantity) == (VIL, DBZ) else quantity.unit

    field = exhibit.scale.to_json() | {
        "units": [unit(one) for one in (shown, second_quantity(exhibit)) if one],
        "zero": "0 brightness" if shown == BRIGHTNESS else "no echo",
    }
    if (own, shown) == (VIL, DBZ):
        field["label"] = "Equivalent reflectivity (dBZ, estimate)"
    chance = {"label": f"Chance of {level} or more (%)"}
    return {
        "field": field,
        "chance": probability_scale().to_json() | chance | {"units": ["%"], "zero": "under 1 %"},
        "total": accumulation_scale().to_json() | {"units": ["mm"], "zero": "0 mm"},
        "outcome": outcome_scale().to_json() | {"label": f"At {level} or more"},
    }


def _map(radar: RadarSequence) -> dict[str, Any]:
    layers = to_plain(map_layers(radar.grid)) if radar.grid else {}
    return layers | {"extent": covered_extent(radar)}


def covered_extent(radar: RadarSequence) -> list[int]:
    """(left, top, right, bottom) of the observed pixels, since many grids are mostly empty."""
    covered = np.zeros(radar.shape[1:], bool)
    for frame in radar.values:
        covered |= ~np.isnan(frame)
    spans = []
    for occupied in (covered.max(axis=0), covered.max(axis=1)):
        first, end = int(occupied.argmax()), len(occupied) - int(occupied[::-1].argmax())
        margin = math.ceil((end - first) * EXTENT_MARGIN)
        spans.append((max(first - margin, 0), min(end + margin, len(occupied))))
    (left, right), (top, bottom) = spans
    return [left, top, right, bottom]


def _motion(exhibit: Exhibit) -> dict[str, Any] | None:
    """Pixels per step, east and south, on a square lattice `spacing` pixels apart."""
    radar, issue = exhibit.radar, exhibit.issue
    try:
        coarse = exhibit.case.motion(coarse=True)
    except InputError:  # Too few frames: the switch is not offered.
        return None
    spacing = math.ceil(max(radar.shape[1:]) / ARROWS_A_SIDE)
    rows, columns = (
        np.arange(0, size, spacing) * small // size
        for size, small in zip(radar.shape[1:], coarse.shape, strict=False)
    )
    covered = block_peaks(~np.isnan(radar.values[issue]), spacing)
    vectors = coarse[np.ix_(rows, columns)].astype(float) * covered[..., None]
    return {
        "spacing": spacing,
        "vectors": vectors.round(2).tolist(),
        "steps_an_hour": exhibit.case.step and HOUR / exhibit.case.step,
    }


def _deflate(value: object) -> bytes:
    return zlib.compress(json.dumps(value, allow_nan=False).encode(), 1)
