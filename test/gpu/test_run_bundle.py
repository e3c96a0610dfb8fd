"""The bundle's script, with shell scripts in place of its programs."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path


class RunBundle(unittest.TestCase):
    def setUp(self) -> None:
        self.bundle = Path(tempfile.mkdtemp(suffix=" a bundle"))
        self.addCleanup(shutil.rmtree, self.bundle)
        shutil.copy(Path(__file__).with_name("run-bundle"), self.bundle / "run")
        (self.bundle / "bin").mkdir()
        self.add_program("yoke-gpu-test", 'echo "tests with $*"')

    def add_program(self, name: str, commands: str) -> None:
        program = self.bundle / "bin" / name
        program.write_text(f"#!/bin/sh\n{commands}\n")
        program.chmod(0o755)

    def run_bundle(self, status: int, *options: str) -> str:
        done = subprocess.run([self.bundle / "run", *options], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_one_log_has_everything_and_a_failure_shows_its_end(self) -> None:
        self.add_program("yoke-gpu-train", "echo first line; seq 100; echo last line >&2; exit 3")
        self.add_program("yoke-bench", "echo relaxed")
        shown = self.run_bundle(1, "--only", "^(kernels|trainer|heat)$")
        self.assertRegex(shown, r"kernels +passed.*\ntrainer +FAILED +exit status 3.*\nheat +passed")
        self.assertIn("last line", shown)
        self.assertNotIn("first line", shown)
        (log,) = (self.bundle / "results").iterdir()
        self.assertRegex(log.read_text(), r"(?s)tests with.*first line.*last line.*relaxed.*FAILED")

    def test_the_fault_is_opt_in(self) -> None:
        self.assertNotIn("--test-case=fault", self.run_bundle(0, "--only", "fault"))
        self.assertRegex(self.run_bundle(0, "--only", "fault", "--fault"), "fault +passed")

    def test_a_step_without_test_cases_fails(self) -> None:
        self.add_program("yoke-gpu-train", "echo '[doctest] test cases: 0 | 0 passed'")
        self.assertRegex(self.run_bundle(1, "--only", "trainer"), "FAILED +no test ran")

    def test_a_hang_is_stopped_and_later_steps_are_named(self) -> None:
        self.add_program("yoke-gpu-train", "exec sleep 600")
        self.assertRegex(self.run_bundle(1, "--only", "trainer|heat", "--seconds", "2"), "heat +NOT RUN")

    def test_without_a_gpu_nothing_passes(self) -> None:
        self.add_program("yoke-gpu-test", "echo skipped: no driver; exit 77")
        shown = self.run_bundle(77)
        self.assertIn("no driver", shown)
        self.assertNotRegex(shown, "passed|FAILED")

    def test_wrong_options_are_refused(self) -> None:
        for options in (["--fast"], ["--only"], ["--only", "nothing"], ["--seconds", "0"], ["--stand-in", "/"]):
            with self.subTest(options):
                self.assertIn("usage:", self.run_bundle(2, *options))


if __name__ == "__main__":
    unittest.main()
