"""Tables of rows that live wherever tasks need them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments, _core
from ._views import host_view

_DLPACK_HOST_DEVICES = (1, 3)  # kDLCPU, and kDLCUDAHost for pinned memory.
_NUMERIC_KINDS = "biufc"


def _as_array(source: Any) -> NDArray[Any]:
    if isinstance(source, np.ma.MaskedArray):
        raise TypeError("a buffer has no mask; fill the masked array first")
    if isinstance(source, np.ndarray):
        return source
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"a buffer needs a NumPy or DLPack array, not {type(source).__name__}")
    if source.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
        raise ValueError("a buffer starts in host memory, and this array is on a device; copy it to the host")
    return np.from_dlpack(source)


class Buffer:
    """A copy of a NumPy or DLPack array. Its first axis is the rows, which stay on the devices between runs."""

    def __init__(self, array: Any) -> None:
        source = _as_array(array)
        self._set_up(source.shape, source.dtype, borrowed=None)
        self.write()[...] = source

    @classmethod
    def zeros(cls, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Buffer:
        extents = shape if isinstance(shape, Sequence) else [shape]
        made = cls.__new__(cls)
        made._set_up(tuple(_arguments.count("an extent", each) for each in extents), np.dtype(dtype), borrowed=None)
        return made

    def _set_up(self, shape: tuple[int, ...], dtype: np.dtype[Any], borrowed: NDArray[Any] | None) -> None:
        if dtype.kind not in _NUMERIC_KINDS or not dtype.isnative:
            raise TypeError(f"a buffer holds booleans or numbers in the machine's byte order, not dtype {dtype}")
        if not shape:
            raise ValueError("a buffer needs at least one axis, and the shape is ()")
        self._shape = shape
        self._dtype = dtype
        self._borrowed = borrowed
        columns = _arguments.count("the elements in a row", math.prod(shape[1:]))
        address = None if borrowed is None else borrowed.ctypes.data
        self._storage = _core.Storage(shape[0], columns, dtype.itemsize, address)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<yoke.Buffer {self._shape} of {self._dtype}>"

    def read(self) -> NDArray[Any]:
        """Brings the rows to the host. The array is a read-only view, and is current until the next epoch starts."""
        return self._on_host(writes=False)

    def write(self) -> NDArray[Any]:
        """Like read(), but the view is writable until then, and the devices' copies are dropped."""
        self._require_writable()
        return self._on_host(writes=True)

    def _on_host(self, writes: bool) -> NDArray[Any]:
        address, owner = self._storage.on_host(writes)
        return host_view(address, self._shape, self._dtype, writes, (owner, self._borrowed))

    def _require_writable(self) -> None:
        if self._borrowed is not None and not self._borrowed.flags.writeable:
            raise ValueError("the borrowed array is read-only")


def borrow(array: Any) -> Buffer:
    """A buffer over the array's own memory, which is read when a run starts and is current again when it returns."""
    source = _as_array(array)
    if not source.flags.c_contiguous:
        raise ValueError(f"an array with strides {source.strides} is not C-contiguous; yoke.Buffer would copy it")
    if not source.flags.aligned:
        raise ValueError(f"the array is not aligned for {source.dtype}; yoke.Buffer would copy it")
    made = Buffer.__new__(Buffer)
    made._set_up(source.shape, source.dtype, borrowed=source)
    return made


def swap_contents(a: Buffer, b: Buffer) -> None:
    """Between epochs, exchanges the contents of two buffers, device copies included."""
    for each in (a, b):
        _arguments.instance("what is swapped", each, Buffer)._require_writable()
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        raise ValueError(f"swap_contents needs one shape and dtype, not {a} and {b}")
    a._storage.swap(b._storage)
