"""scripts/run-without-gpu, as a user calls it."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
SAMPLE = HERE / "sample_program.cu"
BROKEN_RULE = 86


def run(*arguments, folder=None):
    command = [ROOT / "scripts/run-without-gpu", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


class RunWithoutGpu(unittest.TestCase):
    def assert_ends(self, done, status, complaint=""):
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(complaint, done.stderr)

    def test_the_status_and_output_are_the_programs(self):
        done = run(SAMPLE, "return the last")
        self.assert_ends(done, 31)
        self.assertEqual(done.stdout, "2 GPUs, asked for <return the last>\nthe kernel ran\n")

    def test_options_change_the_machine(self):
        done = run("--gpus", "3,2,1", "--timed", SAMPLE, "--gpus=1")
        self.assert_ends(done, 0, "cudaLaunchKernel")
        self.assertIn("3 GPUs, asked for <--gpus=1>", done.stdout)

    def test_a_broken_rule_fails_a_program_that_returns_zero(self):
        self.assert_ends(run(SAMPLE, "overrun"), BROKEN_RULE, "sample_program.cu:10: thread 31 writes 4 bytes")
        self.assert_ends(run(SAMPLE, "unknown instruction"), BROKEN_RULE, "pmevent")
        self.assert_ends(run("--strict", "--allow=default_stream", SAMPLE), BROKEN_RULE, "leak")

    def test_a_name_is_not_given_to_a_shell(self):
        with tempfile.TemporaryDirectory(prefix="a b") as folder:
            name = 'it\'s $HOME, "mine".cu'
            shutil.copy(SAMPLE, Path(folder, name))
            self.assert_ends(run(name, folder=folder), 0)

    def test_mistakes_are_named(self):
        self.assert_ends(run("absent.cu"), 2, "there is no file absent.cu")
        self.assert_ends(run("--fast", SAMPLE), 2, "there is no option --fast")
        self.assert_ends(run("--gpus=1,0", SAMPLE), 2, "--gpus=1,0: expected")
        self.assert_ends(run(__file__), 2, "did not compile")

    def test_a_program_that_uses_yoke_and_thrust(self):
        self.assert_ends(run("--strict", ROOT / "examples/chunks.cu"), 0)


if __name__ == "__main__":
    unittest.main()
