"""HDF5 files that follow no radar convention."""

import h5py

from echocast.data.options import ReadOptions
from echocast.data.readers.cf import declared_coding
from echocast.data.readers.contents import Contents, choose_array, unlabelled
from echocast.data.readers.hdf5 import Attributes, lazy_dataset
from echocast.data.readers.probe import Probe


def recognises(probe: Probe) -> bool:
    """Whether this is HDF5 at all."""
    return probe.is_hdf5


def scan(probe: Probe, options: ReadOptions) -> Contents:
    """Find the array, and take its unit, scale and fill value from CF attributes if it has any."""
    fields: dict[str, h5py.Dataset] = {}

    def collect(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim >= 2 and item.dtype.kind in "biuf":
            fields[name] = item

    probe.hdf5.visititems(collect)
    name = choose_array(list(fields), [], options)
    coding = declared_coding(name, Attributes(fields[name]), fields[name].dtype)
    return unlabelled(lazy_dataset(probe.path, fields[name]), coding, options)
