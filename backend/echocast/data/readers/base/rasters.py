"""What the formats that are read through rasterio share."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from echocast.data.readers.base.header import Index
from echocast.data.readers.base.projections import describe_crs, placed_grid
from echocast.errors import InputError

if TYPE_CHECKING:
    from rasterio import DatasetReader


def open_raster(path: Path, driver: str) -> "DatasetReader":
    """Open with this driver alone: others, such as VRT, can be made to read other files."""
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning

    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        return rasterio.open(path, driver=driver)


def read_bands(path: Path, driver: str, bands: list[int], index: Index) -> NDArray[Any]:
    """A (band, y, x) window of these bands, which are numbered from 1."""
    chosen, rows, columns = index
    window = (rows.start, rows.stop), (columns.start, columns.stop)
    with open_raster(path, driver) as raster:
        return raster.read(bands[chosen], window=window)


def placement(raster: "DatasetReader") -> dict[str, Any]:
    """The `FileHeader` fields that say where a raster lies and which way up it is."""
    transform, (rows, columns) = raster.transform, raster.shape
    if transform.is_identity:
        return {"first_row": None}
    if transform.b or transform.d:
        raise InputError("Its grid is rotated. Warp it to north up first, such as with gdalwarp.")
    grid = None
    if raster.crs:
        crs = raster.crs.to_wkt()
        unit = describe_crs(crs)[1]
        left = min(transform.c, transform.c + transform.a * columns)
        top = max(transform.f, transform.f + transform.e * rows)
        lengths = (length * unit for length in (abs(transform.a), abs(transform.e), left, top))
        dx, dy, left, top = lengths
        grid = placed_grid((rows, columns), dx, dy, left, top, crs)
    first_row = "south" if transform.e > 0 else "north"
    return {"grid": grid, "first_row": first_row, "east_first": transform.a < 0}
