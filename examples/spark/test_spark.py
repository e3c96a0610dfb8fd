"""The Spark example as a whole. Run it with scripts/spark-example --test."""

import contextlib
import gzip
import io
import os
import re
import struct
import tempfile
import unittest
from pathlib import Path

import main
import numpy as np

# The jobs are too short to repay Java's optimising compiler.
os.environ["SPARK_SUBMIT_OPTS"] = "-XX:TieredStopAtLevel=1"


def plain_kmeans(file, clusters, iterations):
    """The textbook's form, sharing no code with the job."""
    pixels = np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16).reshape(-1, 784)
    images = (pixels / np.float32(255)).astype(np.float64)
    centres = images[:clusters]
    for _ in range(iterations):
        nearest = np.argmin([((images - centre) ** 2).sum(axis=1) for centre in centres], axis=0)
        centres = np.array([images[nearest == cluster].mean(axis=0) for cluster in range(clusters)])
    return centres


class Job(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.printed = io.StringIO()

    def run_job(self, **options):
        with contextlib.redirect_stdout(self.printed), contextlib.redirect_stderr(self.printed):
            main.main([f"--{name}={value}" for name, value in options.items()])

    def test_two_workers_reach_the_plain_centres_and_move_the_images_once(self):
        images = main.FASHION_MNIST / "t10k-images-idx3-ubyte.gz"
        output = self.folder / "centres"
        self.run_job(images=images, iterations=4, partitions=5, workers=2, emulated=3, output=output)
        np.testing.assert_allclose(np.loadtxt(output), plain_kmeans(images, 10, 4), rtol=0, atol=1e-12)

        moved = re.findall(r"(\d+) rows to Python, (\d+) bytes to devices", self.printed.getvalue())
        self.assertEqual([int(rows) for rows, _ in moved], [10_000, 0, 0, 0])
        centres_bytes = 10 * 784 * 8
        self.assertLessEqual({int(copied) for _, copied in moved[1:]}, {0, centres_bytes, 2 * centres_bytes})

    def test_a_centre_without_points_stays(self):
        (self.folder / "images").write_bytes(struct.pack(">IIII", 0x803, 3, 1, 1) + bytes([0, 0, 255]))
        self.run_job(images=self.folder / "images", clusters=2, iterations=1, output=self.folder / "centres")
        self.assertEqual(np.loadtxt(self.folder / "centres").tolist(), [1 / 3, 0])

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


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # PySpark leaves sockets to the garbage collector.
