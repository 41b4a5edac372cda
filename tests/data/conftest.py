"""Small radar files, written from each format's description."""

import gzip
import io
import shutil
import struct
from datetime import datetime, timedelta
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from PIL import Image

CODED = {"unit": "dBZ", "scale": 0.5, "offset": -32, "missing": 255, "first_row": "north"}
NOON = datetime(2024, 6, 1, 12)
LAEA = "+proj=laea +lat_0=55 +lon_0=10 +ellps=WGS84"
CODES = np.array([[255, 0, 104, 124], [0, 144, 64, 0], [0, 0, 0, 84]], np.uint8)
DBZ = np.array([[np.nan, -32, 20, 30], [-32, 40, 0, -32], [-32, -32, -32, 10]], np.float32)


def annotate(group, **attributes):
    for name, value in attributes.items():
        group.attrs[name] = np.bytes_(value) if isinstance(value, str) else value


def odim(path, minute=0, codes=CODES, quantity="DBZH", kind="COMP", where=None, **storage):
    time = NOON + timedelta(minutes=minute)
    place = {"projdef": LAEA, "xscale": 1e3, "yscale": 1e3, "UL_lon": 10.0, "UL_lat": 55.0}
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        annotate(
            file.create_group("what"), object=kind, date=f"{time:%Y%m%d}", time=f"{time:%H%M%S}"
        )
        annotate(file.create_group("where"), **(where or place))
        file.create_dataset("dataset1/data1/data", data=codes, **{"compression": "gzip"} | storage)
        coding = {"gain": 0.5, "offset": -32.0, "nodata": 255.0, "undetect": 0.0}
        annotate(file.create_group("dataset1/data1/what"), quantity=quantity, **coding)
    return path


def knmi(path, formula="GEO = 0.500000 * PV + -32.000000"):
    with h5py.File(path, "w") as file:
        file.create_dataset("image1/image_data", data=CODES, compression="gzip")
        annotate(file["image1"], image_geo_parameter="REFLECTIVITY_[DBZ]")
        annotate(
            file.create_group("image1/calibration"),
            calibration_formulas=formula,
            calibration_missing_data=[0],
            calibration_out_of_image=[255],
        )
        annotate(file.create_group("overview"), product_datetime_end="01-JUN-2024;12:00:00.000")
        annotate(
            file.create_group("geographic"),
            geo_pixel_size_x=[1.0],
            geo_pixel_size_y=[-1.0],
            geo_column_offset=[0.0],
            geo_row_offset=[3650.0],
        )
        annotate(
            file.create_group("geographic/map_projection"),
            projection_proj4_params="+proj=stere +lat_0=90 +lon_0=0 +lat_ts=60 +a=6378.14 "
            "+b=6356.75 +x_0=0 y_0=0",
        )
    return path


def fmi(path):
    lines = ["obstime 202406011200", "type stereographic", "centrallongitude 25"]
    lines += ["centrallatitude 90", "truelatitude 60", "bottomleft 24 60", "topright 25 61"]
    header = "P5\n" + "".join(f"# {line}\n" for line in lines) + "4 3\n255\n"
    path.write_bytes(gzip.compress(header.encode() + CODES.tobytes(), mtime=0))
    return path


def meteoswiss(path, product="AQC"):
    indices = np.full((640, 710), 255, np.uint8)
    indices[0, :4] = 0, 1, 252, 121
    image = Image.fromarray(indices).convert("P")
    image.putpalette([channel for index in range(256) for channel in (index, 255 - index, 7)])
    image.save(path, "GIF", comment=f"PRDT={product}241531200 ACCUm=000005", optimize=False)
    return path


def geotiff(path, values=CODES, tags=None, **profile):
    import rasterio

    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, 5, 0, -0.1, 50)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=values.dtype, **place | profile
    ) as raster:
        raster.write(values)
        coding = {"units": "dBZ", "gain": 0.5, "offset": -32, "nodata": 255}
        raster.update_tags(**coding if tags is None else tags)
    return path


def mrms(path, product=(6, 1), reference=-30.0, codes=None):
    """PNG-packed tenths above `reference`, from 40.005 N 260.005 E in steps of 0.01 degree."""
    codes = np.array([[0, 30, 31, 1518], [30, 30, 55, 30], [30] * 4] if codes is None else codes)
    rows, columns = codes.shape
    png = io.BytesIO()
    Image.fromarray(codes.astype(np.uint16)).save(png, "PNG")
    corners = (
        40_005_000,
        260_005_000,
        48,
        40_015_000 - rows * 10_000,
        259_995_000 + columns * 10_000,
    )
    sections = {
        1: struct.pack(">HHBBBHBBBBBBB", 161, 0, 255, 1, 3, 2024, 6, 1, 12, 0, 0, 2, 7),
        3: struct.pack(">BIBBHB15xIIII", 0, codes.size, 0, 0, 0, 6, columns, rows, 0, 0)
        + struct.pack(">IIBIIIIB", *corners, 10_000, 10_000, 0),
        4: struct.pack(">HHBBBBB3xBIB5xB5x", 0, 0, *product, 8, 0, 97, 0, 0, 102, 255),
        5: struct.pack(">IHfHHBB", codes.size, 41, reference, 0, 1, 16, 0),
        6: b"\xff",
        7: png.getvalue(),
    }
    body = b"".join(struct.pack(">IB", len(data) + 5, n) + data for n, data in sections.items())
    path.write_bytes(b"GRIB\0\0\xd1\x02" + struct.pack(">Q", len(body) + 20) + body + b"7777")
    return path


def amend(path, group, **attributes):
    """Add attributes to a group or an array of an HDF5 file."""
    with h5py.File(path, "a") as file:
        annotate(file[group] if group in file else file.create_group(group), **attributes)
    return path


def array():
    """Two frames of `DBZ` on longitude and latitude."""
    import xarray

    times = [NOON, NOON + timedelta(minutes=5)]
    coordinates = {"time": times, "lat": [50.2, 50.1, 50.0], "lon": [5.0, 5.1, 5.2, 5.3]}
    return xarray.DataArray(np.stack([DBZ, DBZ]), coordinates, name="z", attrs={"units": "dBZ"})


def of_kind(kind, folder):
    """A small file in the named format, and the answers that it needs."""
    path = folder / f"a.{kind}"
    if kind in ("netcdf", "classic"):
        array().to_netcdf(path, engine="scipy" if kind == "classic" else "netcdf4")
    elif kind in ("npy", "npz"):
        (np.save if kind == "npy" else np.savez)(path, CODES)
    elif kind == "hdf5":
        with h5py.File(path, "w") as file:
            file["z"] = CODES
    elif kind == "png":
        Image.fromarray(CODES).save(path)
    elif kind == "zip":
        shutil.make_archive(folder / "a", "zip", odim(folder / "inside" / "a.h5").parent)
    else:
        globals()[kind](path)
    return path, CODED if kind in ("npy", "npz", "hdf5", "png") else {}


@pytest.fixture(scope="session")
def make():
    """Writers that, unless told otherwise, store `make.DBZ`, valid at noon on 1 June 2024."""
    writers = (odim, knmi, fmi, meteoswiss, geotiff, mrms, array, annotate, amend, of_kind)
    named = {writer.__name__: writer for writer in writers}
    return SimpleNamespace(**named, CODES=CODES, DBZ=DBZ, LAEA=LAEA)
