"""K-means on Fashion-MNIST in a local Spark, with the images kept on the devices of its Python workers."""

from __future__ import annotations

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import spark_kmeans
from idx_images import read_images
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession

import yoke.spark

cloudpickle.register_pickle_by_value(spark_kmeans)  # The workers have yoke, but not this folder.

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
LOOPBACK = "127.0.0.1"
TASK_ATTEMPTS = 4  # As on a cluster, so that the job outlives a worker.


def local_session(workers: int, cores_each: int) -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.task.cpus": cores_each,
        "spark.executorEnv.OMP_NUM_THREADS": 1,  # yoke has a thread on each core, so BLAS needs none.
    }
    master = f"local[{workers * cores_each},{TASK_ATTEMPTS}]"
    return SparkSession.builder.master(master).appName("yoke k-means").config(map=settings).getOrCreate()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def slowdown(text: str) -> float:
    if not 1 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a finite number of at least 1")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="spark-example", description=__doc__)
    add = parser.add_argument
    add("--images", type=Path, default=FASHION_MNIST / "train-images-idx3-ubyte.gz", help="an IDX file")
    add("--clusters", type=count, default=10, help="the first images are their first centres (default: 10)")
    add("--iterations", type=count, default=10, help="(default: 10)")
    add("--partitions", type=count, default=8, help="(default: 8)")
    add("--workers", type=count, default=1, help="Python workers, which divide the cores (default: 1)")
    add("--emulated", type=slowdown, nargs="+", default=[], metavar="SLOWDOWN", help="more devices for each worker")
    add("--output", type=Path, help="write the centres here, one on each line")
    return parser


def print_workers(workers: Sequence[yoke.spark.WorkerReport]) -> None:
    for worker in workers:
        print(f"worker {worker.name} in its last run:", *worker.runs[-1:], sep="\n")


def cached_frame(spark: SparkSession, images: pa.Array, partitions: int, folder: str) -> DataFrame:
    pq.write_table(pa.table({"image": images}), Path(folder, "images.parquet"), row_group_size=5000)
    frame = spark.read.parquet(folder).repartition(partitions).cache()
    print(f"{frame.count()} images in {partitions} partitions")
    return frame


def cluster(options: argparse.Namespace, images: pa.Array) -> list[list[float]]:
    centres = np.array(images[: options.clusters].to_pylist())
    cores_each = max(len(os.sched_getaffinity(0)) // options.workers, 1)
    with tempfile.TemporaryDirectory() as folder, local_session(options.workers, cores_each) as spark:
        points = yoke.spark.Table(cached_frame(spark, images, options.partitions, folder), emulated=options.emulated)
        for iteration in range(1, options.iterations + 1):
            started = time.monotonic()
            centres, counts, inertia = spark_kmeans.step(points, centres)
            seconds = time.monotonic() - started
            loaded = sum(worker.rows_loaded for worker in points.workers)
            copied = sum(each.bytes_in for worker in points.workers for run in worker.runs for each in run.devices)
            moved = f"{loaded} rows to Python, {copied} bytes to devices"
            print(f"iteration {iteration}: inertia {inertia:.1f}, {seconds:.2f} s, {moved}", flush=True)
    print("cluster sizes:", *counts)
    print_workers(points.workers)
    return [centre.tolist() for centre in centres]


def main(arguments: Sequence[str]) -> None:
    parser = make_parser()
    options = parser.parse_args(arguments)
    try:
        images = read_images(options.images)
        if len(images) < options.clusters:
            raise ValueError(f"{options.images}: {len(images)} images are too few for {options.clusters} clusters")
        if options.output:
            options.output.open("a").close()  # A bad path must not wait until the work is done.
    except (OSError, ValueError) as cause:
        parser.error(str(cause))
    centres = cluster(options, images)
    if options.output:
        options.output.write_text("".join(" ".join(map(repr, centre)) + "\n" for centre in centres))


if __name__ == "__main__":
    main(sys.argv[1:])
