"""What runs in Spark's Python workers. They import it by name, so its executor outlasts their tasks."""

from __future__ import annotations

import functools
import os
import socket
from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyspark import SparkFiles, TaskContext
from yoke_kmeans import BadDataError, Devices, Executor, Pass

_DEVICE_USE = pa.struct([("name", pa.string()), ("planned_share", pa.float64()), ("rows", pa.int64())])

# One row for each partition that has points. After bad data, only `partition` and `error` are set.
RESULT = pa.schema(
    [
        ("partition", pa.int32()),
        ("error", pa.string()),
        ("sums", pa.list_(pa.float64())),
        ("counts", pa.list_(pa.int64())),
        ("inertia", pa.float64()),
        ("worker", pa.string()),
        ("batches", pa.int64()),
        ("seconds", pa.float64()),
        ("last_batch", pa.list_(_DEVICE_USE)),
    ]
)


def devices_of(task: TaskContext, emulated: tuple[float, ...]) -> Devices:
    """Spark divides a host among its tasks. Where it does not schedule GPUs, every worker uses all of them."""
    granted = task.resources().get("gpu")
    gpus = None if granted is None else tuple(sorted({int(address) for address in granted.addresses}))
    return Devices(task.cpus(), gpus, emulated)


@functools.lru_cache(maxsize=1)
def _executor(library_name: str, devices: Devices) -> Executor:
    """The process's one executor. It is replaced only if Spark grants a task other devices."""
    return Executor(SparkFiles.get(library_name), devices)


def sum_partition(
    library_name: str,
    emulated: tuple[float, ...],
    centres: Sequence[Sequence[float]],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    task = TaskContext.get()
    result: dict[str, object] = {"partition": task.partitionId()}
    rows = 0
    try:
        totals = Pass(centres)
        for batch in batches:
            executor = _executor(library_name, devices_of(task, emulated))
            executor.add_batch(batch.column(0), totals)
            rows += batch.num_rows
        if rows == 0:
            return
        result.update(totals.totals(), **executor.history()._asdict(), worker=f"{socket.gethostname()}:{os.getpid()}")
    except BadDataError as refused:
        # Spark ends a worker that raises or leaves input unread, and what yoke has learnt would go with it.
        # So the JVM raises this. Any other exception does end the worker, whose GPUs may need that.
        result["error"] = f"partition {task.partitionId()}, batch from row {rows}: {refused}"
        for _ in batches:
            pass
    yield pa.RecordBatch.from_pylist([result], RESULT)
