"""Lloyd's algorithm on a yoke.spark.Table with one column of points."""

from __future__ import annotations

import importlib.util
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import yoke
import yoke.spark


class Step(NamedTuple):
    centres: NDArray[np.float64]
    counts: NDArray[np.int64]  # Of the points nearest to the old centres, as is the inertia.
    inertia: float


def assign(_: yoke.Chunk, points: Any, centres: Any, sums: Any, counts: Any, inertia: Any) -> None:
    """On NumPy's arrays or CuPy's. A squared distance is |x|^2 - 2 x.c + |c|^2, and the first term decides nothing."""
    points = points.astype(centres.dtype)
    distances = (centres * centres).sum(axis=1) - 2 * (points @ centres.T)
    members = distances.argmin(axis=1) == np.arange(len(centres), like=centres)[:, None]
    sums += members.astype(sums.dtype) @ points
    counts += members.sum(axis=1)
    inertia += np.vdot(points, points) + distances.min(axis=1).sum()


def assign_on_gpu(chunk: yoke.Chunk, *views: Any) -> None:
    import cupy

    with cupy.cuda.ExternalStream(chunk.stream, chunk.ordinal):
        assign(chunk, *map(cupy.asarray, views))


def step(points: yoke.spark.Table, centres: NDArray[np.float64]) -> Step:
    """Moves each centre to the mean of its points. One without any stays."""
    sums, counts, inertia = points.aggregate(
        assign,
        cuda=assign_on_gpu if importlib.util.find_spec("cupy") else None,
        inputs=[centres],
        sums=[np.zeros_like(centres), np.zeros(len(centres), np.int64), np.zeros(1)],
    )
    if not np.isfinite(inertia[0]):
        raise ValueError("a point or a centre holds a NaN or an infinity")
    moved = np.divide(sums, counts[:, None], out=centres.copy(), where=counts[:, None] > 0)
    return Step(moved, counts, float(inertia[0]))
