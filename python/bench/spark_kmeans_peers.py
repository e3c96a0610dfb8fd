"""Ten iterations of the Spark example's k-means, and of MLlib's, on the same cached images. See docs/spark.md.

PYTHONPATH=examples/spark python python/bench/spark_kmeans_peers.py {yoke,mllib}

Each is a process of its own, so that neither warms the JVM for the other.
"""

import argparse
import os
import tempfile
import time

import main as example
import numpy as np
import spark_kmeans
from idx_images import read_images
from numpy.typing import NDArray
from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame

import yoke.spark

CLUSTERS = 10
ITERATIONS = 10
PARTITIONS = 8


def with_yoke(frame: DataFrame, centres: NDArray[np.float64]) -> float:
    with yoke.spark.Table(frame) as points:
        for _ in range(ITERATIONS):
            centres, _counts, inertia = spark_kmeans.step(points, centres)
    return inertia


def with_mllib(frame: DataFrame, centres: NDArray[np.float64]) -> float:
    """This API takes no first centres, so it starts from random points, which is its cheapest way."""
    vectors = frame.select(array_to_vector("image").alias("features"))
    summary = KMeans(k=len(centres), maxIter=ITERATIONS, tol=0, initMode="random", seed=1).fit(vectors).summary
    assert summary.numIter == ITERATIONS
    return float(summary.trainingCost)


def main() -> None:
    methods = {"yoke": with_yoke, "mllib": with_mllib}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=methods)
    name = parser.parse_args().method
    images = read_images(example.FASHION_MNIST / "train-images-idx3-ubyte.gz")
    cores = len(os.sched_getaffinity(0))
    workers = 1 if name == "yoke" else cores  # MLlib's tasks have one thread each.
    with tempfile.TemporaryDirectory() as folder, example.local_session(workers, cores // workers) as spark:
        frame = example.cached_frame(spark, images, PARTITIONS, folder)
        for state in "cold", "warm":
            started = time.monotonic()
            inertia = methods[name](frame, np.array(images[:CLUSTERS].to_pylist()))
            print(f"{name}, {state}: {time.monotonic() - started:.2f} s, inertia {inertia:.0f}", flush=True)


if __name__ == "__main__":
    main()
