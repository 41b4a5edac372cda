"""HDF5 files that follow no radar convention."""

from dataclasses import replace

import h5py
import numpy as np

from echocast.data.options import ReadOptions
from echocast.data.readers.base.cf import declared_coding
from echocast.data.readers.base.hdf5 import Attributes, lazy_dataset
from echocast.data.readers.base.header import (
    FileHeader,
    LazyArray,
    Stored,
    choose_array,
    unlabelled,
)
from echocast.data.readers.base.probe import Probe
from echocast.data.readers.base.time_arrays import with_times
from echocast.data.readers.base.unsupported import POLAR
from echocast.errors import InputError


def recognises(probe: Probe) -> bool:
    """Whether this is HDF5 at all."""
    return probe.is_hdf5


def scan(probe: Probe, options: ReadOptions) -> FileHeader:
    """Find the array, and take its unit, scale and fill value from CF attributes if it has any."""
    fields: dict[str, h5py.Dataset] = {}
    vectors: dict[str, Stored] = {}

    def collect(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim >= 2 and item.dtype.kind in "biuf":
            fields[name] = item
        elif isinstance(item, h5py.Dataset) and item.ndim == 1:
            vectors[name] = _readable(item)

    probe.hdf5.visititems(collect)
    name = choose_array(list(fields), [], options)
    if "ray_header" in fields[name].parent:  # GAMIC's sweeps.
        raise InputError(POLAR)
    coding = declared_coding(name, Attributes(fields[name]), fields[name].dtype)
    header = unlabelled(lazy_dataset(probe.path, fields[name]), coding, options)
    return with_times(replace(header, name=name), vectors)


def _readable(vector: h5py.Dataset) -> Stored:
    """h5py gives texts of varying length as objects, which are not pickled."""
    if not vector.dtype.hasobject:
        return vector
    return LazyArray(vector.shape, np.dtype(bytes), lambda index: vector[index].astype(bytes))
