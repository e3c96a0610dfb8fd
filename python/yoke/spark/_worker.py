"""What runs in Spark's Python workers. They import this by name, so its state outlasts their tasks."""

from __future__ import annotations

import functools
import os
import pickle
import socket
import traceback
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext, cloudpickle

import yoke

from ._columns import ColumnReader
from ._devices import Batch, devices_of
from ._messages import Answer, Call, Contents, Failure, Request

_NAME = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:8]}"  # A pid alone may be used again.
_held: dict[tuple[str, int], list[Batch]] = {}  # By table and partition.
_last_job = ""


class _Sums:
    """Runs one call over batches, and adds up their results."""

    def __init__(self, call: Call, task: TaskContext) -> None:
        self._call = call
        self._devices = devices_of(task, call.cuda is not None, call.emulated)
        self._inputs = [yoke.read(yoke.Buffer(array), yoke.whole) for array in call.inputs]
        self._sums = [yoke.Buffer.zeros(shape, dtype) for shape, dtype in call.sums]
        self.reports: list[yoke.Report] = []

    def add(self, batches: Sequence[Batch]) -> None:
        self.reports += self._devices.keep(batches)
        graph = yoke.Graph()
        for batch in batches:
            accesses = [*map(yoke.read, batch), *self._inputs, *map(yoke.accumulate_into, self._sums)]
            graph.for_chunks(self._call.name, len(batch[0]), accesses, self._call.body, cuda=self._call.cuda)
        self.reports.append(self._devices.executor.run(graph))

    def totals(self) -> list[NDArray[Any]]:
        return [each.read().copy() for each in self._sums]


def load(request: Request, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A task of a job over the DataFrame. It keeps its partition, and runs the call on it."""
    return _answer(functools.partial(_load, request, batches), request, batches)


def compute(request: Request, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A task of a job without data. Spark cannot aim a task at a worker, so it runs on whatever this one holds."""
    return _answer(functools.partial(_compute, request), request, batches)


def _load(request: Request, batches: Iterator[pa.RecordBatch], answer: Answer) -> None:
    task = TaskContext.get()
    partition = task.partitionId()
    if request.call is None or partition in request.owners:
        return
    sums = _Sums(request.call, task)
    readers = [ColumnReader(name, partition) for name in request.columns]
    kept: list[Batch] = []
    checksum = 0
    running: Future[None] | None = None
    with ThreadPoolExecutor(1) as runner:  # So that this thread reads the next batch meanwhile.
        for record in filter(len, batches):
            arrays = [reader.read(column) for reader, column in zip(readers, record.columns)]
            checksum += sum(int(array.view(f"u{array.itemsize}").sum(dtype=np.uint64)) for array in arrays)
            kept.append([yoke.Buffer(array) for array in arrays])
            if running is not None:
                running.result()
            running = runner.submit(sums.add, kept[-1:])
    if running is not None:
        running.result()

    _held[request.table, partition] = kept
    row_shapes = tuple(column.shape[1:] for column in kept[0]) if kept else ()
    answer.loaded = Contents(sum(len(batch[0]) for batch in kept), row_shapes, checksum % 2**64)
    answer.partitions, answer.sums, answer.reports = [partition], sums.totals(), sums.reports


def _compute(request: Request, answer: Answer) -> None:
    global _last_job
    if request.job == _last_job:  # It has answered in another of the job's tasks.
        return
    _last_job = request.job
    mine = [partition for partition in sorted(request.wanted) if (request.table, partition) in _held]
    if request.call is not None and mine:
        sums = _Sums(request.call, TaskContext.get())
        sums.add([batch for partition in mine for batch in _held[request.table, partition]])
        answer.partitions, answer.sums, answer.reports = mine, sums.totals(), sums.reports


def _drop_unneeded(request: Request) -> None:
    for table, partition in list(_held):
        has_moved = table == request.table and request.owners.get(partition, _NAME) != _NAME
        if has_moved or table not in request.open_tables:
            del _held[table, partition]


def _answer(work: Callable[[Answer], None], request: Request, batches: Iterator[object]) -> Iterator[pa.RecordBatch]:
    """Spark ends a worker that raises or leaves input unread, and its rows would go with it. So the driver raises."""
    _drop_unneeded(request)
    answer = Answer(_NAME)
    try:
        work(answer)
    except yoke.Error:
        raise  # A GPU's fault may demand a new process.
    except Exception as cause:
        answer = Answer(_NAME, failure=Failure(_portable(cause), traceback.format_exc()))
    for _ in batches:
        pass
    yield pa.record_batch([pa.array([cloudpickle.dumps(answer)])], ["answer"])


def _portable(failure: Exception) -> Exception:
    try:
        pickle.loads(cloudpickle.dumps(failure))
    except Exception:
        return RuntimeError(f"{type(failure).__name__}: {failure}")
    return failure
