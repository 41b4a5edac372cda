"""netCDF files, classic and version 4, handed on as CF variables.

They are opened with h5py and SciPy: the netCDF library may not be used from two threads at once.
"""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from echocast.data.options import ReadOptions
from echocast.data.readers.base.cf import scan_variables
from echocast.data.readers.base.cf_axes import Variable
from echocast.data.readers.base.hdf5 import Attributes, lazy_dataset, plain
from echocast.data.readers.base.header import FileHeader, Index, LazyArray
from echocast.data.readers.base.probe import Probe
from echocast.errors import InputError

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


def recognises(probe: Probe) -> bool:
    """Whether this is classic netCDF, or HDF5 whose arrays have named dimensions."""
    if not probe.is_hdf5:
        return probe.head[:4] in (b"CDF\x01", b"CDF\x02", b"CDF\x05")
    file = probe.hdf5
    return "_NCProperties" in Attributes(file) or any(
        "DIMENSION_LIST" in item.attrs for item in file.values() if item is not None
    )


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Read the variables' attributes and the coordinates."""
    if not probe.is_hdf5:
        return _scan_classic(probe, options)
    variables = _variables(probe.path, probe.hdf5)
    if not any(len(variable.dims) >= 2 for variable in variables.values()):
        for group in probe.hdf5.values():
            if isinstance(group, h5py.Group):
                variables |= _variables(probe.path, group)
    return scan_variables(variables, Attributes(probe.hdf5), options)


def _variables(path: Path, group: h5py.Group) -> dict[str, Variable]:
    datasets = {name: item for name in group if isinstance(item := group[name], h5py.Dataset)}
    names = {item.id: name for name, item in datasets.items()}
    variables = {}
    for name, item in datasets.items():
        attributes, axes = Attributes(item), range(len(item.shape or ()))
        dims = (name,) * len(axes)
        if axes and "DIMENSION_LIST" in attributes:
            scales = (h5py.h5ds.iterate(item.id, axis, lambda scale: scale) for axis in axes)
            dims = tuple(names.get(each) or _name(each) for each in scales)
        elif item.shape is None or (
            axes and attributes.get("NAME", "").startswith(_BARE_DIMENSION)
        ):
            continue
        variables[name] = Variable(dims, attributes, item, partial(lazy_dataset, path, item))
    return variables


def _name(scale: h5py.h5d.DatasetID) -> str:
    return h5py.h5i.get_name(scale).decode().rpartition("/")[2]


def _scan_classic(probe: Probe, options: ReadOptions) -> FileHeader:
    from scipy.io import netcdf_file

    if probe.head[3] == 5:
        raise InputError("It is in netCDF's CDF-5 variant. Convert it with nccopy -k nc4.")
    variables = {}
    with netcdf_file(probe.path) as file:
        for name in file.variables:
            # The file cannot close while a name refers to one of its variables.
            array = LazyArray(
                file.variables[name].shape,
                file.variables[name].data.dtype,
                partial(_fetch_classic, probe.path, name),
            )
            attributes = _plain_attributes(file.variables[name])
            variables[name] = Variable(file.variables[name].dimensions, attributes, array)
        about = _plain_attributes(file)
    return scan_variables(variables, about, options)


def _plain_attributes(owner: Any) -> dict[str, Any]:
    return {name: plain(value) for name, value in owner._attributes.items()}


def _fetch_classic(path: Path, name: str, index: Index) -> NDArray[Any]:
    from scipy.io import netcdf_file

    with netcdf_file(path) as file:
        return np.array(file.variables[name].data[index])
