"""kmeans.h for Python. It knows nothing of Spark."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import NamedTuple

import pyarrow as pa


class BadDataError(ValueError):
    """The executor is as good as before."""


class ExecutorError(RuntimeError):
    """Anything else that C++ threw. A GPU may be lost to the process."""


class Devices(NamedTuple):
    cores: int
    gpus: tuple[int, ...] | None = None  # None: every usable one.
    emulated: tuple[float, ...] = ()  # Their slowdowns.


class DeviceUse(NamedTuple):
    name: str
    planned_share: float
    rows: int


class History(NamedTuple):
    batches: int
    seconds: float
    last_batch: list[DeviceUse]


class _Devices(ctypes.Structure):
    _fields_ = (
        ("cores", c_size_t),
        ("every_gpu", c_int),
        ("gpus", POINTER(c_int)),
        ("gpu_count", c_size_t),
        ("slowdowns", POINTER(c_double)),
        ("emulated_count", c_size_t),
    )


class _DeviceUse(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("planned_share", c_double), ("rows", c_size_t))


class _History(ctypes.Structure):
    _fields_ = (
        ("batches", c_size_t),
        ("seconds", c_double),
        ("devices", POINTER(_DeviceUse)),
        ("device_count", c_size_t),
    )


class Pass(ctypes.Structure):
    """The centres of one pass of Lloyd's algorithm, and its totals so far."""

    _fields_ = (
        ("clusters", c_size_t),
        ("dimensions", c_size_t),
        ("centres", POINTER(c_double)),
        ("sums", POINTER(c_double)),
        ("counts", POINTER(c_int64)),
        ("inertia", c_double),
    )

    def __init__(self, centres: Sequence[Sequence[float]]) -> None:
        lengths = {len(centre) for centre in centres}
        if len(lengths) > 1:
            raise BadDataError(f"the centres differ in length: {sorted(lengths)}")
        flat = [value for centre in centres for value in centre]
        table = c_double * len(flat)
        super().__init__(len(centres), max(lengths, default=0), table(*flat), table(), (c_int64 * len(centres))(), 0)

    def totals(self) -> dict[str, object]:
        sums = self.sums[: self.clusters * self.dimensions]
        return {"sums": sums, "counts": self.counts[: self.clusters], "inertia": self.inertia}


_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.kmeans_open.argtypes = (POINTER(_Devices), POINTER(c_void_p))
    library.kmeans_close.argtypes = (c_void_p,)
    library.kmeans_close.restype = None
    library.kmeans_add_batch.argtypes = (c_void_p, c_void_p, c_void_p, POINTER(Pass))
    library.kmeans_history_of.argtypes = (c_void_p,)
    library.kmeans_history_of.restype = _History
    library.kmeans_last_error.restype = c_char_p
    return library


class Executor:
    """One yoke executor, which closes with its last reference."""

    def __init__(self, library: str, devices: Devices) -> None:
        self._library = _load(library)
        self._handle = c_void_p()
        gpus = (c_int * len(devices.gpus or ()))(*devices.gpus or ())
        slowdowns = (c_double * len(devices.emulated))(*devices.emulated)
        wanted = _Devices(devices.cores, devices.gpus is None, gpus, len(gpus), slowdowns, len(slowdowns))
        self._check(self._library.kmeans_open(wanted, self._handle))
        weakref.finalize(self, self._library.kmeans_close, self._handle)

    def add_batch(self, points: pa.Array, totals: Pass) -> None:
        schema, array = points.__arrow_c_array__()  # The capsules release what they hold, however the call ends.
        pointers = _pointer_in(schema, b"arrow_schema"), _pointer_in(array, b"arrow_array")
        self._check(self._library.kmeans_add_batch(self._handle, *pointers, totals))

    def history(self) -> History:
        seen = self._library.kmeans_history_of(self._handle)
        uses = [DeviceUse(use.name.decode(), use.planned_share, use.rows) for use in seen.devices[: seen.device_count]]
        return History(seen.batches, seen.seconds, uses)

    def _check(self, status: int) -> None:
        if status != 0:
            message = self._library.kmeans_last_error().decode(errors="replace")
            raise BadDataError(message) if status == 1 else ExecutorError(message)
