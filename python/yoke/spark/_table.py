"""The driver's side: which worker holds which partition, and the jobs that reach them."""

from __future__ import annotations

import functools
import pickle
import uuid
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyspark.sql import Column, DataFrame, functions

import yoke

from .. import _arguments
from .._graph import Body
from . import _worker
from ._columns import check_type
from ._messages import Answer, Call, Contents, Request

# A worker misses a job if another takes two of its tasks. So it gets this many before its rows count as lost.
_JOBS_TO_REACH_A_WORKER = 3

_open_tables: weakref.WeakValueDictionary[str, Table] = weakref.WeakValueDictionary()


class WorkerReport(NamedTuple):
    """What one Python worker did in a call."""

    name: str
    rows_loaded: int
    """Those that crossed from the JVM."""
    runs: list[yoke.Report]


class _WorkerTraceback(Exception):
    """Shown as the cause of what a worker raised."""


class Table:
    """Columns of a DataFrame, which the first call loads into Spark's Python workers and onto their devices.

    Each column holds numbers, or arrays of numbers of one length, without nulls. A lost worker's partitions are loaded
    again, so the DataFrame must give the same partitions each time. Each worker has the cores and GPUs that Spark
    grants its task, and an emulated device for each slowdown in `emulated`.
    """

    def __init__(self, frame: DataFrame, *columns: str | Column, emulated: Iterable[float] = ()) -> None:
        selected = _arguments.instance("frame", frame, DataFrame).select(*columns or ["*"])
        if not selected.columns:
            raise ValueError("a table needs a column")
        for field in selected.schema:
            check_type(field)
        self._emulated = tuple(emulated)
        for slowdown in self._emulated:
            yoke.emulated_device(slowdown)  # A bad one is reported here, and not by every worker.
        self._columns = selected.columns
        self._frame = selected.toDF(*(f"column{i}" for i in range(len(self._columns))))  # mapInArrow misreads dots.
        self._spark = frame.sparkSession
        self._context = self._spark.sparkContext  # Spark Connect has none, and says so.
        self._contents: dict[int, Contents] = {}
        self._owners: dict[int, str] = {}
        self._workers: list[WorkerReport] = []
        self._id = uuid.uuid4().hex
        _open_tables[self._id] = self

    @property
    def workers(self) -> list[WorkerReport]:
        """Those that took part in the last call."""
        return self._workers

    def aggregate(
        self,
        body: Body | None = None,
        *,
        cuda: Body | None = None,
        inputs: Sequence[ArrayLike] = (),
        sums: Sequence[ArrayLike],
    ) -> list[NDArray[Any]]:
        """Calls body(chunk, *columns, *inputs, *sums) for chunks of all the rows, as Graph.for_chunks does.

        The body adds to its `sums`. The result is the given arrays plus all that was added to them, in new arrays.
        """
        if self._id not in _open_tables:
            raise ValueError("the table is closed")
        totals = [np.array(each) for each in sums]
        call = _checked_call(body, cuda, [np.asarray(each) for each in inputs], totals, self._emulated)
        answers = self._compute(call)
        if not self._contents or len(self._owners) < len(self._contents):
            answers += self._load(call)
        for answer in answers:
            for total, part in zip(totals, answer.sums):
                total += part
        self._workers = _reports_of(answers)
        return totals

    def close(self) -> None:
        """Frees the rows. Those of a table that is merely forgotten go at another table's next call."""
        if _open_tables.pop(self._id, None) is not None and self._owners:
            self._run(_worker.compute, self._on_every_worker(), None, [])

    def __enter__(self) -> Table:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _compute(self, call: Call) -> list[Answer]:
        """Forgets the owners of the partitions that it could not reach."""
        answers: list[Answer] = []
        wanted = {partition for partition in self._owners if self._contents[partition].rows > 0}
        for _ in range(_JOBS_TO_REACH_A_WORKER):
            if wanted:
                answers += self._run(_worker.compute, self._on_every_worker(), call, wanted)
                wanted.difference_update(*(answer.partitions for answer in answers))
        for partition in wanted:
            del self._owners[partition]
        return answers

    def _load(self, call: Call) -> list[Answer]:
        frame = self._frame
        if self._owners:
            frame = frame.where(~functions.spark_partition_id().isin(list(self._owners)))
        answers = self._run(_worker.load, frame, call, [])
        loaded = {answer.partitions[0]: answer.loaded for answer in answers if answer.loaded is not None}
        if not self._contents:
            self._check_shapes(loaded)
            self._contents = loaded
        elif loaded != {partition: was for partition, was in self._contents.items() if partition not in self._owners}:
            raise RuntimeError(
                "a worker was lost, and the DataFrame's partitions are no longer what they were; "
                "cache or checkpoint it, and make another Table"
            )
        self._owners.update((answer.partitions[0], answer.worker) for answer in answers)
        return answers

    def _check_shapes(self, loaded: dict[int, Contents]) -> None:
        filled = [(partition, each.row_shapes) for partition, each in loaded.items() if each.rows > 0]
        for partition, shapes in filled:
            for name, first, shape in zip(self._columns, filled[0][1], shapes):
                if shape != first:
                    raise ValueError(
                        f"column {name}: rows have {first[0]} values in partition {filled[0][0]}, "
                        f"and {shape[0]} in partition {partition}"
                    )

    def _on_every_worker(self) -> DataFrame:
        """A task for each slot of the cluster, which may have grown."""
        slots = self._context.defaultParallelism // int(self._spark.conf.get("spark.task.cpus", "1"))
        tasks = max(slots, len(set(self._owners.values())))
        return self._spark.range(tasks, numPartitions=tasks)

    def _run(self, work: Body, frame: DataFrame, call: Call | None, wanted: Iterable[int]) -> list[Answer]:
        request = Request(
            uuid.uuid4().hex, self._id, frozenset(_open_tables), self._owners, frozenset(wanted), self._columns, call
        )
        rows = frame.mapInArrow(functools.partial(work, request), "answer binary").collect()
        answers: list[Answer] = [pickle.loads(row.answer) for row in rows]
        for answer in answers:
            if answer.failure is not None:
                raise answer.failure.exception from _WorkerTraceback(f"in {answer.worker}\n{answer.failure.traceback}")
        return [answer for answer in answers if answer.partitions]


def _checked_call(
    body: Body | None,
    cuda: Body | None,
    inputs: list[NDArray[Any]],
    sums: list[NDArray[Any]],
    emulated: tuple[float, ...],
) -> Call:
    """Builds the task once on the driver, so that bad arguments cost no job."""
    name = getattr(body or cuda, "__qualname__", "aggregate")  # The workers keep what they learn under it.
    accesses = [yoke.read(yoke.Buffer(each), yoke.whole) for each in inputs]
    accesses += [yoke.accumulate_into(yoke.Buffer(each)) for each in sums]
    yoke.Graph().for_chunks(name, 1, accesses, body, cuda=cuda)
    return Call(name, body, cuda, inputs, [(each.shape, each.dtype) for each in sums], emulated)


def _reports_of(answers: Sequence[Answer]) -> list[WorkerReport]:
    reports = []
    for name in sorted({answer.worker for answer in answers}):
        own = [answer for answer in answers if answer.worker == name]
        rows = sum(answer.loaded.rows for answer in own if answer.loaded is not None)
        reports.append(WorkerReport(name, rows, [report for answer in own for report in answer.reports]))
    return reports
