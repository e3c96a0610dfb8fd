"""The controller on simulated machines. Virtual time is exact, so these figures are the same everywhere.

YOKE_BENCH=path/to/yoke-bench python3 test_scenarios.py [TestCase...]
"""

import json
import os
import statistics
import subprocess
import tempfile
import unittest
from pathlib import Path

from random_scenario import random_scenario
from scoring import HARSH, Scorer, fixed_scenarios

BENCH = os.environ["YOKE_BENCH"]


def fixed(name):
    return next(scenario for scenario in fixed_scenarios() if scenario["name"] == name)


class Targets(unittest.TestCase):
    def test_every_scenario_reaches_its_target(self):
        self.assertGreaterEqual(len(fixed_scenarios()), 15)
        for scenario in fixed_scenarios():
            with self.subTest(scenario["name"]):
                self.assertGreaterEqual(Scorer(BENCH, scenario).checked(), scenario["target"])

    def test_the_targets_hold_when_the_number_of_epochs_is_not_told(self):
        for scenario in fixed_scenarios():
            scorer = Scorer(BENCH, scenario)
            for calls in ("loop", "until"):
                with self.subTest(scenario["name"], calls=calls):
                    self.assertGreaterEqual(scorer.unchecked("--calls", calls), scenario["target"])

    def test_a_single_epoch_copes_with_very_uneven_costs(self):
        scenario = fixed("one-epoch")
        scenario["tasks"][0]["shape"] = fixed("irregular")["tasks"][0]["shape"]
        self.assertGreaterEqual(Scorer(BENCH, scenario).checked(), 0.96)

    def test_uneven_costs_are_mapped_without_stealing_too(self):
        self.assertGreaterEqual(Scorer(BENCH, fixed("irregular")).unchecked("--without", "stealing"), 0.95)

    def test_a_narrow_link_uploads_beside_the_next_task(self):
        self.assertGreaterEqual(Scorer(BENCH, random_scenario(5143)).checked(), 0.95)

    def test_harsh_hardware_costs_long_epochs_at_most_three_points(self):
        for scenario in fixed_scenarios():
            scorer = Scorer(BENCH, scenario)
            if scorer.ideal_ms / scenario["epochs"] <= 10:
                continue
            kind = scorer.unchecked()
            for seed in "123":
                with self.subTest(scenario["name"], seed=seed):
                    self.assertLessEqual(kind - scorer.unchecked(*HARSH, "--seed", seed), 0.03)

    def test_each_part_of_the_controller_earns_its_place(self):
        # The models count one launch for a share, and miss the second that its border takes.
        slow_borders = fixed("stencil")
        slow_borders["devices"] = fixed("slow-launches")["devices"]
        for part, scenario in {
            "stealing": fixed("co-tenant"),
            "retuning": fixed("stencil"),
            "detector": fixed("throttled-stencil"),
            "pid": slow_borders,
            "cost-map": fixed("irregular"),
            "stream-tuning": fixed("small-kernels"),
        }.items():
            with self.subTest(part):
                scorer = Scorer(BENCH, scenario)
                self.assertGreater(scorer.unchecked() - scorer.unchecked("--without", part), 0.01)


class Baselines(unittest.TestCase):
    def test_they_make_valid_schedules_that_the_default_beats(self):
        for name in ("throttled", "small-memory"):
            scorer = Scorer(BENCH, fixed(name))
            default = scorer.unchecked()
            for policy in ("even", "static", "dynamic", "guided", "stealing"):
                with self.subTest(name, policy=policy):
                    self.assertLess(scorer.checked("--policy", policy), default)

    def test_the_even_split_waits_for_the_slowest(self):
        self.assertAlmostEqual(Scorer(BENCH, fixed("unequal")).checked("--policy", "even"), 4 / 15, delta=0.005)


class Random(unittest.TestCase):
    def test_mixtures_are_valid_and_near_the_ideal(self):
        scores = []
        for scenario in map(random_scenario, range(60)):
            with self.subTest(scenario["name"]):
                scores.append(Scorer(BENCH, scenario).checked())
                self.assertGreater(scores[-1], 0.85)
        self.assertGreater(statistics.median(scores), 0.985)


class Files(unittest.TestCase):
    def simulate(self, contents, *options):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "s.json").write_bytes(contents)
            command = [BENCH, "simulate", "s.json", *options]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            self.assertEqual(Path(folder, "s.json").read_bytes(), contents)
            trace = Path(folder, "t.json")
            return result, json.loads(trace.read_bytes()) if trace.exists() else None

    def assert_refused(self, contents, *words, options=()):
        result, _ = self.simulate(contents, *options)
        self.assertEqual(result.returncode, 2)
        for word in ("s.json", *words):
            self.assertIn(word, result.stderr)

    def test_a_bad_field_is_named(self):
        for field, change in {
            "epochs": lambda s: s.update(epochs=10**9),
            "size": lambda s: s.update(size=2.5),
            "devices": lambda s: s.update(devices=s["devices"] * 100),
            "devices[1].name": lambda s: s["devices"][1].update(name="a"),
            "devices[0].speed": lambda s: s["devices"][0].update(speed=0),
            "devices[0].speed[1][0]": lambda s: s["devices"][0].update(speed=[[0, 1], [0, 2]]),
            "devices[2].link_gb_s": lambda s: s["devices"][2].pop("link_gb_s"),
            "devices[0].sped": lambda s: s["devices"][0].update(sped=1),
            "buffers.points.bytes_per_index": lambda s: s["buffers"]["points"].update(bytes_per_index="64"),
            "tasks[0].reads[0]": lambda s: s["tasks"][0].update(reads=["nothing"]),
            "tasks[0].affinity.z": lambda s: s["tasks"][0].update(affinity={"z": 2}),
            "tasks[0].halo": lambda s: s["tasks"][0].update(halo=1, reads=["labels"]),
            "version": lambda s: s.update(version=2),
        }.items():
            with self.subTest(field):
                scenario = fixed("unequal")
                change(scenario)
                self.assert_refused(json.dumps(scenario).encode(), field + " ")

    def test_a_damaged_file_is_refused(self):
        good = json.dumps(fixed("unequal"))
        self.assert_refused(good[:100].encode(), "not valid JSON")
        self.assert_refused(b"[" * 100_000, "nested")
        self.assert_refused(good.encode("utf-16"), "UTF-16")
        self.assert_refused(good.replace('"epochs"', '"size"').encode(), "twice")
        self.assert_refused(good.encode(), "overwrite", options=("--trace", "./s.json"))
        with tempfile.NamedTemporaryFile(suffix="-notes.json") as notes:
            Path(notes.name).write_text("mine")
            self.assert_refused(good.encode(), "other than a trace", options=("--trace", notes.name))
            self.assertEqual(Path(notes.name).read_text(), "mine")

    def test_a_byte_order_mark_and_crlf_change_nothing(self):
        text = json.dumps(fixed("one-epoch"), indent=1)
        plain, _ = self.simulate(text.encode())
        saved, _ = self.simulate(text.replace("\n", "\r\n").encode("utf-8-sig"))
        self.assertIn("simulated", plain.stdout)
        self.assertEqual(saved.stdout, plain.stdout)

    def test_names_stay_text_in_the_trace(self):
        scenario, name = fixed("one-epoch"), 'a "b"\\\n</script> ж'
        scenario["tasks"][0]["name"] = name
        _, trace = self.simulate(json.dumps(scenario).encode(), "--trace", "t.json")
        self.assertEqual(trace["yokeTraceVersion"], 2)
        self.assertEqual({event["args"]["task"] for event in trace["traceEvents"] if event["cat"] == "item"}, {name})


if __name__ == "__main__":
    unittest.main()
