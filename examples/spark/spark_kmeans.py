"""Lloyd's algorithm on a DataFrame: the driver's side. It works with any classic Spark session."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import spark_worker
import yoke_kmeans
from pyspark.sql import Column, DataFrame, Row, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema


class Step(NamedTuple):
    centres: list[list[float]]
    counts: list[int]  # Of the points nearest to the old centres, as is the inertia.
    inertia: float
    partitions: list[Row]  # As in spark_worker.RESULT.


class KMeans:
    def __init__(self, spark: SparkSession, library: Path, emulated: Sequence[float] = ()) -> None:
        """Sends the code to the workers. Each also gets an emulated device for every slowdown in `emulated`."""
        spark.sparkContext.addFile(str(library))
        for module in (yoke_kmeans, spark_worker):
            spark.sparkContext.addPyFile(module.__file__)
        self._sum_partition = functools.partial(spark_worker.sum_partition, library.name, tuple(emulated))

    def step(self, table: DataFrame, column: str | Column, centres: Sequence[Sequence[float]]) -> Step:
        """Moves each centre to the mean of its points, which are of type array<float>. One without any stays."""
        sum_partition = functools.partial(self._sum_partition, centres)
        points = table.select(column).toDF("point")  # mapInArrow misreads a name with a dot in it.
        results = points.mapInArrow(sum_partition, from_arrow_schema(spark_worker.RESULT))
        partitions = _failing_on_error(results).collect()
        if not partitions:
            raise ValueError("there are no points")

        counts = [sum(each) for each in zip(*(row.counts for row in partitions))]
        sums = [math.fsum(each) for each in zip(*(row.sums for row in partitions))]
        size = len(centres[0])
        moved = [
            [total / count for total in sums[i * size : (i + 1) * size]] if count > 0 else list(centres[i])
            for i, count in enumerate(counts)
        ]
        return Step(moved, counts, math.fsum(row.inertia for row in partitions), partitions)


def _failing_on_error(results: DataFrame) -> DataFrame:
    """Fails the task whose row has an error. The sort reads the worker's output to its end first, which frees it."""
    error = functions.col("error")
    checked = functions.when(error.isNotNull(), functions.raise_error(error)).cast("string")
    return results.sortWithinPartitions("partition").withColumn("error", checked)
