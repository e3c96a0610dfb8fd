"""Arrays over yoke's memory, without copies."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def _interface(address: int, shape: tuple[int, ...], dtype: np.dtype[Any], read_only: bool) -> dict[str, Any]:
    return {"version": 3, "data": (address, read_only), "shape": shape, "typestr": dtype.str}


class _HostMemory:
    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self._owner = owner


def host_view(address: int, shape: tuple[int, ...], dtype: np.dtype[Any], writes: bool, owner: object) -> NDArray[Any]:
    if 0 in shape:  # Its address may be null, which NumPy refuses.
        return np.empty(shape, dtype)
    return np.asarray(_HostMemory(_interface(address, shape, dtype, not writes), owner))


class CudaView:
    """Rows on a GPU, for cupy.asarray, numba.cuda.as_cuda_array or torch.as_tensor."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape = shape
        self.dtype = dtype
        # PyTorch refuses read-only memory. No stream is named, since a consumer would synchronise with it.
        self.__cuda_array_interface__ = _interface(0 if 0 in shape else address, shape, dtype, read_only=False)

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        raise TypeError("these rows are on a GPU; use cupy.asarray, numba.cuda.as_cuda_array or torch.as_tensor")
