"""yoke-bench's workloads, as nvcc compiled them, on unequal stand-in GPUs in virtual time."""

import gzip
import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

FASHION_MNIST = Path(os.environ["YOKE_FASHION_MNIST"])
# Slow cards, so that a job that is small enough to interpret is still worth sharing.
SPEEDS = (0.004, 0.002, 0.001)


class Workloads(unittest.TestCase):
    def run_workload(self, *arguments, machine=""):
        """yoke-bench exits with 1 unless every run equals the serial result, and the stand-in with 86 for a fault."""
        options = f"--timed --strict --gpus={','.join(map(str, SPEEDS))} {machine}"
        command = [os.environ["YOKE_BENCH"], *arguments, "--devices", "gpu", "--repetitions", "1", "--json"]
        done = subprocess.run(
            command, env={**os.environ, "YOKE_STAND_IN": options}, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def assert_shared_by_speed(self, result):
        shares = [device["share"] for device in result["devices"]]
        for share, speed in zip(shares, SPEEDS, strict=True):
            self.assertAlmostEqual(share, speed / sum(SPEEDS), delta=0.05, msg=shares)

    @unittest.skipUnless(FASHION_MNIST.is_file(), "Debian's dataset-fashion-mnist is not installed")
    def test_kmeans_on_fashion_mnist(self):
        count, side = 500, 28
        with gzip.open(FASHION_MNIST) as whole:
            header = whole.read(16)
            pixels = whole.read(count * side * side)
        with tempfile.TemporaryDirectory() as folder:
            part = Path(folder, "images.idx")
            part.write_bytes(header[:4] + struct.pack(">I", count) + header[8:] + pixels)
            result = self.run_workload("kmeans", str(part), "--epochs", "4")
        self.assertEqual(result["problem"], "500 images of 784 pixels, 10 clusters")
        self.assert_shared_by_speed(result)

    def test_heat(self):
        for machine in ("", "--no-peers --seed=1"):
            with self.subTest(machine):
                self.assert_shared_by_speed(
                    self.run_workload("heat", "--size", "200", "--epochs", "6", machine=machine)
                )

    def test_conjugate_gradient(self):
        self.assert_shared_by_speed(self.run_workload("cg", "--size", "150", "--epochs", "8"))


if __name__ == "__main__":
    unittest.main()
