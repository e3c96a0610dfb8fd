"""Prints the tables of docs/figures.md: python3 tables.py path/to/yoke-bench"""

from __future__ import annotations

import statistics
import sys

from random_scenario import random_scenario
from scoring import HARSH, Scorer, fixed_scenarios

POLICIES = ("even", "static", "dynamic", "guided", "stealing")
PARTS = ("stealing", "detector", "pid", "cost-map", "stream-tuning")
RANDOM_SEEDS = range(6000, 6300)  # No test uses these.
# The strongest baseline: stealing from the even split, with the streams tuned.
TUNED_STEALING = ("--without", "retuning")


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    for cells in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def main(bench: str) -> None:
    policies, ablation = [], []
    for scenario in fixed_scenarios():
        scorer, name = Scorer(bench, scenario), f"`{scenario['name']}`"
        default = scorer.checked()
        others = [scorer.unchecked(*HARSH), *(scorer.unchecked("--policy", policy) for policy in POLICIES)]
        others.append(scorer.unchecked(*TUNED_STEALING))
        policies.append([name, f"{scenario['target']:.2f}", f"**{default:.3f}**", *(f"{x:.3f}" for x in others)])
        changes = [scorer.unchecked("--without", part) - default for part in PARTS]
        ablation.append([name, *(f"{x:+.3f}" if abs(x) >= 0.002 else "" for x in changes)])
    print_table(["Scenario", "Target", "yoke", "yoke, harsh", *POLICIES, "tuned stealing"], policies)
    print_table(["Without", *PARTS], ablation)

    scorers = [Scorer(bench, random_scenario(seed)) for seed in RANDOM_SEEDS]
    rows = []
    for name, options in (("yoke", ()), ("Tuned stealing", TUNED_STEALING), ("even", ("--policy", "even"))):
        scores = sorted((each.unchecked(*options), each.scenario["name"]) for each in scorers)
        median = statistics.median(score for score, _ in scores)
        worst = ", ".join(f"{score:.2f} (`{scenario}`)" for score, scenario in scores[:3])
        rows.append([name, f"{median:.3f}", str(sum(score >= 0.95 for score, _ in scores)), worst])
    print_table([f"{len(scorers)} random scenarios", "Median", "At least 0.95", "The worst"], rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
