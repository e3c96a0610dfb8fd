"""Traces, as Perfetto's trace processor reads them. YOKE_BENCH names the program."""

import json
import os
import subprocess
import tempfile
import unittest
from collections import Counter
from decimal import Decimal
from pathlib import Path

from trace_processor import ask

TESTS = Path(__file__).resolve().parents[1]
TROUBLE = "select name, value from stats where value > 0 and severity != 'info'"
SLICES = """select process.name as device, thread.name as row, pid, tid, ts, dur, slice.name as name from slice
            join thread_track on track_id = thread_track.id join thread using (utid) join process using (upid)"""


def slices_in(trace):
    """As SLICES should find them."""
    events = json.loads(trace, parse_float=Decimal)["traceEvents"]
    devices = {each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"}
    rows = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["name"] == "thread_name"}
    found = Counter()
    for each in events:
        if each["ph"] != "M":
            place = each["pid"], each["tid"]
            times = round(each["ts"] * 1000), round(each.get("dur", 0) * 1000)
            found[(devices[each["pid"]], rows.get(place), *place, *times, each["name"])] += 1
    return found


def traced(*arguments, **settings):
    """The file t.json that a command leaves."""
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ["YOKE_BENCH"], *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)
        return (Path(folder) / "t.json").read_bytes()


class Perfetto(unittest.TestCase):
    def assert_loads_whole(self, trace, fewest_slices):
        trouble, slices = ask(trace, TROUBLE, SLICES)
        self.assertEqual(trouble, [])
        self.assertGreaterEqual(len(slices), fewest_slices)
        self.assertEqual(Counter(slices), slices_in(trace))

    def test_simulated_traces(self):
        for name in ("streamed", "sixteen", "small-kernels", "small-memory"):
            with self.subTest(name):
                self.assert_loads_whole(traced("simulate", TESTS / f"scenarios/{name}.json", "--trace", "t.json"), 1000)

    def test_a_real_trace(self):
        devices = "cpu:2,emulated:link=4,emulated:slowdown=2,emulated:memory=256KiB"
        trace = traced("heat", "--size", "256", "--epochs", "30", "--devices", devices, YOKE_TRACE="t.json")
        self.assert_loads_whole(trace, 100)

    def test_rows_that_perfetto_merges_are_noticed(self):
        old = (TESTS / "bench/traces/trace-v1.json").read_bytes()
        self.assertNotEqual(Counter(ask(old, SLICES)[0]), slices_in(old))


if __name__ == "__main__":
    unittest.main()
