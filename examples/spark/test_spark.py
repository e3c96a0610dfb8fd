"""The Spark example, from its C interface to the whole job. Run it with scripts/spark-example --test."""

import contextlib
import gzip
import io
import math
import os
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

import main
import pyarrow as pa
from pyspark.resource import ResourceInformation
from pyspark.sql.functions import expr
from spark_kmeans import KMeans
from spark_worker import devices_of
from yoke_kmeans import BadDataError, Devices, Executor, ExecutorError, Pass

LIBRARY = Path(os.environ["YOKE_SPARK_LIBRARY"])
PLAIN = os.environ["YOKE_SPARK_PLAIN"]

# The jobs are too short to repay Java's optimising compiler.
os.environ["SPARK_SUBMIT_OPTS"] = "-XX:TieredStopAtLevel=1"

CENTRES = [[0.0, 0.0], [10.0, 10.0]]
POINTS = [[1, 2], [9, 11], [0, 1]]
TOTALS = {"sums": [1, 3, 9, 11], "counts": [2, 1], "inertia": 8}


def column(rows):
    return pa.array(rows, pa.list_(pa.float32()))


class Interface(unittest.TestCase):
    """Without Spark, which cannot send all of these."""

    def setUp(self):
        self.executor = Executor(str(LIBRARY), Devices(cores=2, gpus=(), emulated=(2,)))

    def totals_of(self, *batches, centres=CENTRES):
        totals = Pass(centres)
        for batch in batches:
            self.executor.add_batch(batch, totals)
        return totals.totals()

    def test_batches_add_up_and_empty_ones_add_nothing(self):
        self.assertEqual(self.totals_of(column(POINTS[:1]), column([]), column(POINTS[1:])), TOTALS)
        self.assertEqual(self.executor.history().batches, 2)

    def test_a_slice_ignores_what_lies_outside_it(self):
        self.assertEqual(self.totals_of(column([None, [None]] * 5 + POINTS + [None])[10:13]), TOTALS)
        values = pa.array([None, 7, 1, 2, 9, 11, 0, 1], pa.float32())[2:]
        self.assertEqual(self.totals_of(pa.ListArray.from_arrays([0, 2, 4, 6], values)), TOTALS)

    def test_a_bad_batch_is_named_and_changes_nothing(self):
        totals = Pass(CENTRES)
        self.executor.add_batch(column(POINTS), totals)
        for batch, message in [
            (column([*POINTS, None]), "row 3 is null"),
            (column([*POINTS * 4, None])[9:], "row 3 is null"),
            (column([*POINTS, [1, None]])[1:], "row 2 has a null at position 1"),
            (column([[1, 2, 3], [4]]), "row 0 has 3 values, not 2"),
            (column([[1, 2], []]), "row 1 has 0 values, not 2"),
            (column([*POINTS, [math.inf, 0]]), "row 3 is at no finite distance"),
            (pa.array([[1.0, 2.0]]), "must be of type array<float>.* not \\+l of g"),
            (pa.array(["1, 2"]), "must be of type array<float>.* not u"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(BadDataError, message):
                self.executor.add_batch(batch, totals)
        self.assertEqual(totals.totals(), TOTALS)

    def test_a_body_may_throw_on_any_device(self):
        good = column(POINTS * 2000)
        for row in range(0, len(good), 599):
            batch = pa.concat_arrays([good[:row], column([[math.nan, 0]]), good[row:]])
            with self.assertRaisesRegex(BadDataError, f"row {row} is at no finite distance"):
                self.totals_of(batch)
        self.assertEqual(self.totals_of(good)["counts"], [4000, 2000])

    def test_bad_centres_are_refused(self):
        for centres, message in [
            ([], "must be a centre"),
            ([[]], "must be a centre"),
            ([[0, 0], [0]], "differ in length"),
            ([[0, 0], [0, math.nan]], "a centre holds a NaN"),
        ]:
            with self.subTest(centres), self.assertRaisesRegex(BadDataError, message):
                self.totals_of(column(POINTS), centres=centres)

    def test_a_gpu_that_is_missing_is_an_error(self):
        with self.assertRaisesRegex(ExecutorError, "(?i)gpu|cuda"):
            Executor(str(LIBRARY), Devices(cores=1, gpus=(999,)))

    def test_a_worker_takes_what_spark_granted(self):
        def task(**resources):
            return SimpleNamespace(cpus=lambda: 6, resources=lambda: resources)

        self.assertEqual(devices_of(task(), ()), Devices(6, None))
        self.assertEqual(devices_of(task(gpu=ResourceInformation("gpu", ["3", "1"])), ()), Devices(6, (1, 3)))


class Job(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.printed = io.StringIO()

    def run_job(self, **options):
        arguments = [f"--{name}={value}" for name, value in {"library": LIBRARY, **options}.items()]
        with contextlib.redirect_stdout(self.printed), contextlib.redirect_stderr(self.printed):
            main.main(arguments)

    def test_two_workers_reach_the_centres_of_the_plain_program(self):
        images = main.FASHION_MNIST / "t10k-images-idx3-ubyte.gz"
        output = self.folder / "centres"
        self.run_job(images=images, iterations=4, partitions=5, workers=2, emulated=3, output=output)
        plain = subprocess.run([PLAIN, images, "10", "4"], check=True, capture_output=True, text=True).stdout

        ours, theirs = ([float(word) for word in text.split()] for text in (output.read_text(), plain))
        self.assertEqual((len(ours), len(theirs)), (10 * 784, 10 * 784))
        self.assertTrue(all(abs(a - b) <= 1e-12 for a, b in zip(ours, theirs)))
        batches = [int(count) for count in re.findall(r"has run (\d+) batches", self.printed.getvalue())]
        self.assertEqual((len(batches), sum(batches)), (2, 4 * 5))

    def test_a_bad_file_is_refused(self):
        two_images = struct.pack(">IIII", 0x803, 2, 2, 2) + bytes(8)
        for content, message in [
            (b"", "not an IDX file"),
            (two_images[:-1], "declares 2 images of 2 x 2, and holds 7 pixels"),
            (gzip.compress(two_images)[:-5], "ended before"),
            (two_images, "2 images are too few for 10 clusters"),
        ]:
            with self.subTest(message):
                (self.folder / "images").write_bytes(content)
                self.assertRaises(SystemExit, self.run_job, images=self.folder / "images")
                self.assertIn(message, self.printed.getvalue())


class OneWorker(unittest.TestCase):
    GOOD = "array(float(id), float(1))"

    @classmethod
    def setUpClass(cls):
        cls.spark = main.local_session(workers=1, cores_each=1)
        cls.addClassCleanup(cls.spark.stop)
        cls.spark.sparkContext.setLogLevel("OFF")  # Tasks fail on purpose.
        cls.spark.sparkContext.environment["CUDA_VISIBLE_DEVICES"] = ""  # These tests count on the devices.
        cls.spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 2000)
        cls.kmeans = KMeans(cls.spark, LIBRARY)

    def step(self, point=GOOD, rows=6000, partitions=1, centres=CENTRES, kmeans=None):
        table = self.spark.range(rows, numPartitions=partitions)
        return (kmeans or self.kmeans).step(table, expr(point), centres)

    def assert_task_fails(self, message, **step):
        with self.assertRaises(Exception) as failure:
            self.step(**step)
        self.assertIn(message, str(failure.exception))
        tracker = self.spark.sparkContext.statusTracker()
        self.spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        (stage,) = tracker.getJobInfo(max(tracker.getJobIdsForGroup())).stageIds
        self.assertEqual(tracker.getStageInfo(stage).numFailedTasks, 1)

    def test_later_partitions_start_from_the_shares_learnt(self):
        slow = KMeans(self.spark, LIBRARY, emulated=[30])
        centres = [[float(i)] * 100 for i in range(50)]
        step = self.step("array_repeat(float(id % 50), 100)", rows=12000, partitions=6, centres=centres, kmeans=slow)
        self.assertEqual(step.counts, [240] * 50)
        self.assertEqual(len({row.worker for row in step.partitions}), 1)
        self.assertEqual([row.batches for row in step.partitions], [1, 2, 3, 4, 5, 6])

        (cpu, emulated), *later = (row.last_batch for row in step.partitions)
        self.assertGreater(min(cpu.rows, emulated.rows), 0)  # Each has had a trial.
        learnt = [emulated.planned_share < cpu.planned_share / 2 for cpu, emulated in later]
        self.assertGreaterEqual(sum(learnt), 4, later)  # A busy host may spoil one batch's timings.

    def test_empty_partitions_and_clusters_do_no_harm(self):
        step = self.step(rows=2, partitions=5)
        self.assertEqual((step.centres, step.counts), ([[0.5, 1], CENTRES[1]], [2, 0]))
        with self.assertRaisesRegex(ValueError, "no points"):
            self.step(rows=0)

    def test_bad_data_fails_the_task_and_the_same_executor_goes_on(self):
        (before,) = self.step().partitions
        for point, cause in [
            ("null", "is null"),
            ("array(float(1))", "has 1 values, not 2"),
            ("array(float('nan'), float(1))", "is at no finite distance"),  # Thrown by the body.
        ]:
            with self.subTest(point):
                message = f"partition 0, batch from row 2000: row 7 {cause}"
                self.assert_task_fails(message, point=f"if(id = 2007, {point}, {self.GOOD})")
        self.assert_task_fails("must be of type array<float>", point="array(1.0d, 2.0d)")

        (after,) = self.step().partitions
        self.assertEqual((after.worker, after.sums), (before.worker, before.sums))
        self.assertEqual(after.batches, before.batches + 3 + 3)  # One before each bad row, and the last step's.

    def test_any_other_exception_fails_the_task_and_a_new_worker_goes_on(self):
        (before,) = self.step().partitions
        self.assert_task_fails("slowdown must be a finite number", kmeans=KMeans(self.spark, LIBRARY, emulated=[0.5]))
        (after,) = self.step().partitions
        self.assertNotEqual(after.worker, before.worker)
        self.assertEqual(after.sums, before.sums)


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # PySpark leaves sockets to the garbage collector.
