"""One task graph on every processor of a host, however unequal.

yoke.torch balances the ranks of PyTorch's DistributedDataParallel, and yoke.spark runs a function over a DataFrame.
Each is imported by name, so that this module needs only NumPy.
"""

from ._access import Access, Mapper, accumulate, accumulate_into, halo, overwrite, periodic, read, rows, update, whole
from ._body import Chunk
from ._buffer import Buffer, borrow, swap_contents
from ._core import Device, Error
from ._executor import Executor, cuda_device, cuda_devices, emulated_device, host_device
from ._graph import Graph, Node
from ._report import DeviceReport, Report

__all__ = [
    "Access",
    "Buffer",
    "Chunk",
    "Device",
    "DeviceReport",
    "Error",
    "Executor",
    "Graph",
    "Mapper",
    "Node",
    "Report",
    "accumulate",
    "accumulate_into",
    "borrow",
    "cuda_device",
    "cuda_devices",
    "emulated_device",
    "halo",
    "host_device",
    "overwrite",
    "periodic",
    "read",
    "rows",
    "swap_contents",
    "update",
    "whole",
]
