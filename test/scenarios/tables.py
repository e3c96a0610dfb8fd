"""Prints the tables of docs/simulator.md: python3 tables.py path/to/yoke-bench"""

from __future__ import annotations

import statistics
import sys

from random_scenario import random_scenario
from scoring import HARSH, Scorer, fixed_scenarios

POLICIES = ("even", "static", "dynamic", "guided", "stealing")
PARTS = ("stealing", "detector", "pid", "cost-map", "stream-tuning")
RANDOM_SEEDS = range(1000, 1100)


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
        policies.append([name, f"{scenario['target']:.2f}", f"**{default:.3f}**", *(f"{x:.3f}" for x in others)])
        changes = [scorer.unchecked("--without", part) - default for part in PARTS]
        ablation.append([name, *(f"{x:+.3f}" if abs(x) >= 0.002 else "" for x in changes)])
    print_table(["Scenario", "Target", "yoke", "yoke, harsh", *POLICIES], policies)
    print_table(["Without", *PARTS], ablation)

    scores = sorted((Scorer(bench, each).unchecked(), each["name"]) for each in map(random_scenario, RANDOM_SEEDS))
    print(f"Random: median {statistics.median(score for score, _ in scores):.3f}")
    print(f"At least 0.95: {sum(score >= 0.95 for score, _ in scores)} of {len(scores)}")
    print("Under it:", ", ".join(f"{name} {score:.2f}" for score, name in scores if score < 0.95))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
