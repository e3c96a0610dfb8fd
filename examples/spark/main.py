"""K-means on Fashion-MNIST in a local Spark, with one yoke executor in each Python worker."""

from __future__ import annotations

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from idx_images import read_images
from pyspark.sql import Row, SparkSession
from spark_kmeans import KMeans

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
LOOPBACK = "127.0.0.1"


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
    }
    master = f"local[{workers * cores_each}]"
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
    add("--library", type=Path, required=True, help="the compiled kmeans.cpp, which scripts/spark-example supplies")
    add("--images", type=Path, default=FASHION_MNIST / "train-images-idx3-ubyte.gz", help="an IDX file")
    add("--clusters", type=count, default=10, help="the first images are their first centres (default: 10)")
    add("--iterations", type=count, default=10, help="(default: 10)")
    add("--partitions", type=count, default=8, help="(default: 8)")
    add("--workers", type=count, default=1, help="Python workers, which divide the cores (default: 1)")
    add("--emulated", type=slowdown, nargs="+", default=[], metavar="SLOWDOWN", help="more devices for each worker")
    add("--output", type=Path, help="write the centres here, one on each line")
    return parser


def print_workers(partitions: Sequence[Row]) -> None:
    latest = {row.worker: row for row in sorted(partitions, key=lambda row: row.batches)}
    for worker, row in latest.items():
        print(f"worker {worker} has run {row.batches} batches in {row.seconds:.2f} s. In the last:")
        for device in row.last_batch:
            print(f"  {device.name:<24} planned {device.planned_share:6.1%}, ran {device.rows} rows")


def cluster(options: argparse.Namespace, images: pa.Array) -> list[list[float]]:
    centres: list[list[float]] = images[: options.clusters].to_pylist()
    cores_each = max(len(os.sched_getaffinity(0)) // options.workers, 1)
    with tempfile.TemporaryDirectory() as folder, local_session(options.workers, cores_each) as spark:
        pq.write_table(pa.table({"image": images}), Path(folder, "images.parquet"), row_group_size=5000)
        table = spark.read.parquet(folder).repartition(options.partitions).cache()
        print(f"{table.count()} images in {options.partitions} partitions")

        kmeans = KMeans(spark, options.library.resolve(), options.emulated)
        for iteration in range(1, options.iterations + 1):
            started = time.monotonic()
            step = kmeans.step(table, "image", centres)
            centres = step.centres
            print(f"iteration {iteration}: inertia {step.inertia:.1f}, {time.monotonic() - started:.2f} s", flush=True)
    print("cluster sizes:", *step.counts)
    print_workers(step.partitions)
    return centres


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
