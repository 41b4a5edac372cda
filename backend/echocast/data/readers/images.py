"""Grey images, whose levels code a radar quantity in a way that the user states."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions
from echocast.data.readers.base.coding import Coding
from echocast.data.readers.base.header import FileHeader, Index, LazyArray
from echocast.data.readers.base.probe import Probe
from echocast.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG", b"GIF8": "GIF", b"BM": "BMP"}
FORMATS |= dict.fromkeys((b"P2\n", b"P5\n", b"P5 ", b"P6\n"), "PPM")
COLOURED = (
    "It is a coloured picture, such as a screenshot. Its colours, map lines and labels cannot be "
    "turned back into measurements. Use the provider's data files or grey images."
)


def recognises(probe: Probe) -> bool:
    """Whether this starts as a common kind of image."""
    text_that_starts_with_bm = probe.head[:2] == b"BM" and probe.head[6:10] != bytes(4)
    return probe.head.startswith(tuple(FORMATS)) and not text_that_starts_with_bm


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the size and depth; an animation gives several frames."""
    with _open(probe.path) as image:
        shape = (getattr(image, "n_frames", 1), image.height, image.width)
        dtype = np.dtype(np.uint16 if image.mode.startswith("I") else np.uint8)
        notes = ("JPEG compression has altered the values.",) if image.format == "JPEG" else ()
    array = LazyArray(shape, dtype, partial(_fetch, probe.path))
    return FileHeader(array, Coding(), "tyx", first_row=None, notes=notes)


def _open(path: Path) -> "Image":
    from PIL import Image

    try:
        return Image.open(path, formats=sorted(set(FORMATS.values())))
    except Image.DecompressionBombError:
        raise InputError("It has more pixels than the limit for a frame.") from None


def _fetch(path: Path, index: Index) -> NDArray[Any]:
    with _open(path) as image:
        image.verify()  # Decoding alone does not test a PNG's checksums.
    frames = []
    with _open(path) as image:
        for number in range(index[0].start, index[0].stop):
            image.seek(number)
            frames.append(_grey(image)[index[1:]])
    return np.stack(frames)


def _grey(image: "Image") -> NDArray[Any]:
    if image.mode == "L" or image.mode.startswith("I"):
        return np.asarray(image)
    colours = np.asarray(image.convert("RGBA"))
    if (colours[..., 1:3] != colours[..., :1]).any():
        raise InputError(COLOURED)
    return colours[..., 0]
