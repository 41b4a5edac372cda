"""Rebuild bundle.npz from the three packages that carry its sources.

In an empty folder:

    npm install world-atlas@2.0.2 us-atlas@3.0.1
    apt-get download libmagics++-data && dpkg -x libmagics++-data_*.deb magics
    python -m echocast.maintenance.natural_earth
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapefile
import shapely
from numpy.typing import NDArray

from echocast.plots.natural_earth import BUNDLE, LONGEST_SEGMENT_DEGREES, UNITS_PER_DEGREE

Line = NDArray[np.float64]

WORLD = Path("node_modules/world-atlas/countries-10m.json")
STATES = Path("node_modules/us-atlas/states-10m.json")
PLACES = Path("magics/usr/share/magics/10m/ne_10m_populated_places_simple.shp")
GREAT_LAKES = (-92.5, 41.3, -76.0, 47.9)
"""West, south, east, north. The countries file has no lakes; the states end at their shores."""


def outer_and_shared_arcs(path: Path, name: str) -> tuple[list[Line], list[Line]]:
    """A TopoJSON object's arcs that bound one area (shores) and those between two (borders)."""
    topology = json.loads(path.read_text(encoding="utf-8"))
    scale, origin = topology["transform"]["scale"], topology["transform"]["translate"]
    areas = topology["objects"][name]["geometries"]
    uses = Counter(index for area in areas for index in _arc_indices(area["arcs"]))
    arcs = {index: np.cumsum(topology["arcs"][index], axis=0) * scale + origin for index in uses}
    return (
        [arc for index, arc in arcs.items() if uses[index] == 1],
        [arc for index, arc in arcs.items() if uses[index] > 1],
    )


def _arc_indices(nested: Any) -> Iterator[int]:
    if isinstance(nested, int):
        yield max(nested, ~nested)
    else:
        for part in nested:
            yield from _arc_indices(part)


def pack(layer: str, arcs: list[Line]) -> dict[str, NDArray[np.int32]]:
    """Split at the antimeridian, shorten long segments so they bend in projection, delta-code."""
    pieces = [
        shapely.get_coordinates(shapely.LineString(piece).segmentize(LONGEST_SEGMENT_DEGREES))
        for arc in arcs
        for piece in np.split(arc, np.flatnonzero(np.abs(np.diff(arc[:, 0])) > 180) + 1)
        if np.ptp(piece, axis=0).any()
    ]
    points = np.rint(np.concatenate(pieces) * UNITS_PER_DEGREE).T
    return {
        f"{layer}_steps": np.ascontiguousarray(np.diff(points, prepend=0), np.int32),
        f"{layer}_lengths": np.array([len(piece) for piece in pieces], np.int32),
    }


def read_towns() -> dict[str, NDArray[Any]]:
    """Names and positions, most populous first."""
    with shapefile.Reader(str(PLACES), encoding="cp1252", encodingErrors="replace") as reader:
        places = sorted(reader.shapeRecords(), key=lambda place: -place.record["pop_max"])
    points = np.array([place.shape.points[0] for place in places])
    return {
        "town_points": np.rint(points * UNITS_PER_DEGREE).astype(np.int32),
        "town_names": np.array([_name(place.record) for place in places]),
    }


def _name(record: Any) -> str:
    """The accented name, unless the file's code page has lost some of its letters."""
    name = record["name"] if not set(record["name"]) & set("?\ufffd") else record["nameascii"]
    return " ".join(name.split())


def main() -> None:
    """Write the bundle."""
    coast, borders = outer_and_shared_arcs(WORLD, "countries")
    shores, state_lines = outer_and_shared_arcs(STATES, "states")
    lakes = shapely.clip_by_rect(shapely.MultiLineString(shores), *GREAT_LAKES)
    coast += [shapely.get_coordinates(shore) for shore in lakes.geoms]
    arrays: dict[str, Any] = pack("coast", coast) | pack("borders", borders + state_lines)
    arrays |= read_towns()
    np.savez_compressed(BUNDLE, **arrays)


if __name__ == "__main__":
    main()
