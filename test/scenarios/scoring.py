"""Runs yoke-bench simulate, and scores the run with the independent checker."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import check_schedule

Json = dict[str, Any]

# Ways in which real GPUs are less kind than a scenario.
HARSH = ("--submit-us", "5", "--completion-us", "50", "--stretch", "--noise", "0.1")


def fixed_scenarios() -> list[Json]:
    return [json.loads(path.read_text(encoding="utf-8")) for path in sorted(Path(__file__).parent.glob("*.json"))]


class Scorer:
    """Efficiencies of one scenario: the checker's ideal time over the run's."""

    def __init__(self, bench: str, scenario: Json) -> None:
        self.bench, self.scenario = bench, scenario
        self.ideal_ms: float = check_schedule.ideal_us(scenario) / 1e3

    def _simulate(self, folder: str, *options: str) -> float:
        path = Path(folder, "scenario.json")
        path.write_text(json.dumps(self.scenario), encoding="utf-8")
        command = [self.bench, "simulate", str(path), "--json", *options]
        return float(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["time_ms"])

    def checked(self, *options: str) -> float:
        """Raises check_schedule.Violation when the schedule was impossible or read stale data."""
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace.json")
            self._simulate(folder, "--trace", str(trace), *options)
            return float(check_schedule.score(self.scenario, json.loads(trace.read_bytes()))["efficiency"])

    def unchecked(self, *options: str) -> float:
        """For runs outside the checker's model, such as those whose items stretch each other."""
        with tempfile.TemporaryDirectory() as folder:
            return self.ideal_ms / self._simulate(folder, *options)
