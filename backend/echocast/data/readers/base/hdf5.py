"""Attributes and arrays of HDF5 files, for the formats that are built on it."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5t
from numpy.typing import NDArray

from echocast.data.readers.base.header import MAX_VALUES, Index, LazyArray
from echocast.errors import InputError

_DEFLATE, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE


def plain(value: Any) -> Any:
    """An attribute as a Python number, text or list; one-element arrays are unwrapped."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype == np.float32:  # By way of text, so that 0.1 stays 0.1.
            value = value.astype(str).astype(float)
        value = value.item() if value.size == 1 else value.tolist()
    return (
        value.decode("utf-8", "replace").partition("\0")[0] if isinstance(value, bytes) else value
    )


class Attributes(Mapping[str, Any]):
    """The `plain` attributes of a group or dataset, each read when asked for.

    Single numbers and texts take h5py's low-level calls: on a small file, `attrs` would cost more
    time than the pixels do.
    """

    def __init__(self, owner: h5py.HLObject) -> None:
        self._owner, self._id = owner, owner.id

    def __contains__(self, name: object) -> bool:
        return h5a.exists(self._id, str(name).encode())

    def __getitem__(self, name: str) -> Any:
        attribute = h5a.open(self._id, name.encode())
        kind = attribute.get_type()
        size = kind.get_size()
        if attribute.get_space().get_simple_extent_npoints() != 1:
            return plain(self._owner.attrs[name])
        if isinstance(kind, h5t.TypeStringID) and not kind.is_variable_str():
            value, memory = np.empty((), f"S{size}"), kind
        elif isinstance(kind, h5t.TypeIntegerID):
            value, memory = np.empty((), np.int64), h5t.NATIVE_INT64
        elif isinstance(kind, h5t.TypeFloatID) and size == 8:
            value, memory = np.empty((), np.float64), h5t.NATIVE_DOUBLE
        else:
            return plain(self._owner.attrs[name])
        attribute.read(value, mtype=memory)
        return plain(value)

    def get(self, name: str, default: Any = None) -> Any:
        """The attribute, or `default` if it is absent."""
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        names: list[bytes] = []
        h5a.iterate(self._id, names.append)
        return (name.decode() for name in names)

    def __len__(self) -> int:
        return h5a.get_num_attrs(self._id)


def lazy_dataset(path: Path, dataset: h5py.Dataset) -> LazyArray:
    """A dataset that can be read after its file has been closed."""
    return LazyArray(dataset.shape, dataset.dtype, partial(_fetch, path, dataset.name))


def _fetch(path: Path, name: str, index: Index) -> NDArray[Any]:
    """Read a block. ISA-L inflates chunks up to twice as fast as h5py, and without its lock."""
    from isal import isal_zlib

    with h5py.File(path, "r") as file:
        dataset = file[name]
        layout, dtype, chunk = dataset.id.get_create_plist(), dataset.dtype, dataset.chunks
        if chunk and math.prod(chunk) > MAX_VALUES // 4:
            raise InputError(f"Its chunks of {chunk} values are past the size limit.")
        filters = [layout.get_filter(number)[0] for number in range(layout.get_nfilters())]
        if filters not in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
            return dataset[index]
        starts = [
            range(part.start - part.start % size, part.stop, size)
            for part, size in zip(index, chunk, strict=True)
        ]
        try:
            packed = {corner: dataset.id.read_direct_chunk(corner) for corner in product(*starts)}
        except (RuntimeError, OSError):  # A chunk was never written and holds the fill value.
            return dataset[index]
        if any(skipped_filters for skipped_filters, _ in packed.values()):
            return dataset[index]
    size = math.prod(chunk) * dtype.itemsize
    block = np.empty([part.stop - part.start for part in index], dtype)
    for corner, (_, body) in packed.items():
        inflater = isal_zlib.decompressobj()
        data = np.frombuffer(inflater.decompress(body, size + 1), np.uint8)
        if not inflater.eof or data.size != size:
            raise OSError("a chunk does not inflate to its size")
        if _SHUFFLE in filters:
            data = np.stack(list(data.reshape(dtype.itemsize, -1)), axis=1)
        _place(data.view(dtype).reshape(chunk), corner, block, index)
    return block


def _place(chunk: NDArray[Any], corner: tuple[int, ...], block: NDArray[Any], index: Index) -> None:
    """Copy the part of a chunk that lies in `index` to its place in `block`."""
    source, target = [], []
    for origin, size, part in zip(corner, chunk.shape, index, strict=True):
        start, stop = max(origin, part.start), min(origin + size, part.stop)
        source.append(slice(start - origin, stop - origin))
        target.append(slice(start - part.start, stop - part.start))
    block[tuple(target)] = chunk[tuple(source)]
