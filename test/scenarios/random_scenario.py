"""Random scenarios: mixtures of the traits that the fixed ones show one at a time."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _plain(dice: random.Random) -> Json:
    """Two to eight unequal GPUs, sometimes a CPU, and one task over resident data."""
    devices: list[Json] = [
        {
            "name": f"g{i}",
            "speed": round(2 ** dice.uniform(0, 3.3), 2),
            "memory_mib": 16384,
            "link_gb_s": dice.choice([6, 12, 12, 24]),
            "latency_us": dice.choice([5, 8, 12]),
            "item_us": dice.choice([2, 3, 5]),
        }
        for i in range(dice.choice([2, 3, 3, 4, 4, 6, 8]))
    ]
    if dice.random() < 0.3:
        cpu = {"name": "cpu", "speed": round(dice.uniform(0.3, 1), 2), "latency_us": 2, "item_us": 2}
        devices.insert(dice.randrange(len(devices) + 1), cpu)
    size = dice.randrange(1_000_000, 8_000_000)
    epoch_ns = dice.uniform(15e6, 50e6)
    cost = round(epoch_ns * sum(device["speed"] for device in devices) / size, 1)
    return {
        "epochs": dice.randrange(40, 90),
        "size": size,
        "devices": devices,
        "buffers": {"in": {"bytes_per_index": dice.choice([16, 32, 64])}, "out": {"bytes_per_index": 4}},
        "tasks": [{"name": "work", "ns_per_index": cost, "reads": ["in"], "writes": ["out"]}],
    }


def _steady(scenario: Json) -> list[Json]:
    return [device for device in scenario["devices"] if not isinstance(device["speed"], list)]


def _linked(scenario: Json) -> list[Json]:
    return [device for device in scenario["devices"] if "link_gb_s" in device]


def _throttled(scenario: Json, dice: random.Random) -> None:
    for device in _steady(scenario)[:1]:
        start, speed = dice.uniform(100, 600), device["speed"]
        device["speed"] = [[0, speed], [start, speed * dice.uniform(0.2, 0.6)], [start + dice.uniform(200, 700), speed]]


def _tenant(scenario: Json, dice: random.Random) -> None:
    for device in _steady(scenario)[-1:]:
        period, speed = dice.uniform(8, 60), device["speed"]
        device["speed"] = [[0, speed], [period * dice.uniform(0.5, 0.85), speed * dice.uniform(0.2, 0.5)]]
        device["repeat_ms"] = period


def _noisy(scenario: Json, dice: random.Random) -> None:
    for device in _steady(scenario):
        step, steps = dice.uniform(2, 6), dice.randrange(5, 12)
        device["speed"] = [[i * step, device["speed"] * dice.uniform(0.8, 1.2)] for i in range(steps)]
        device["repeat_ms"] = step * steps


def _irregular(scenario: Json, dice: random.Random) -> None:
    for task in scenario["tasks"]:
        shape = [2 ** dice.uniform(-2, 3.3) for _ in range(dice.choice([3, 5, 10, 16, 40]))]
        task["shape"] = [weight * len(shape) / sum(shape) for weight in shape]


def _small_kernels(scenario: Json, dice: random.Random) -> None:
    for task in scenario["tasks"]:
        task["occupancy"] = 0.9999 / dice.choice([2, 3, 4, 6, 8])


def _fresh(scenario: Json, dice: random.Random) -> None:
    scenario["buffers"]["in"]["fresh"] = True
    dice.choice(_linked(scenario))["link_gb_s"] = dice.choice([1.5, 3])


def _small_memory(scenario: Json, dice: random.Random) -> None:
    """Streaming what does not fit takes less time than the work, so the ideal can still be approached."""
    row_bytes = sum(buffer["bytes_per_index"] for buffer in scenario["buffers"].values())
    device = dice.choice(_linked(scenario))
    device["memory_mib"] = scenario["size"] * row_bytes / len(scenario["devices"]) * dice.uniform(0.2, 0.6) / 2**20
    device["link_gb_s"] = 24


def _affinity(scenario: Json, dice: random.Random) -> None:
    first = scenario["tasks"][0]
    for i in range(dice.choice([1, 1, 2])):
        task = {"name": f"other{i}", "ns_per_index": first["ns_per_index"] * dice.uniform(0.3, 1)}
        if dice.random() < 0.5:
            task["reads"] = ["in"]
        task["affinity"] = {device["name"]: 2 ** dice.uniform(-4, 1) for device in dice.sample(scenario["devices"], 2)}
        scenario["tasks"].append(task)


def _chain(scenario: Json, dice: random.Random) -> None:
    """A second task reads what the first wrote, and updates a buffer of its own."""
    scenario["buffers"]["state"] = {"bytes_per_index": dice.choice([4, 16])}
    cost = scenario["tasks"][0]["ns_per_index"] * dice.uniform(0.2, 1)
    scenario["tasks"].append({"name": "next", "ns_per_index": cost, "reads": ["out", "state"], "writes": ["state"]})


def _stencil(scenario: Json, dice: random.Random) -> None:
    size, row_bytes, halo = dice.choice([8192, 16384]), dice.choice([16384, 65536]), dice.choice([1, 1, 2])
    cost = dice.uniform(1.5e6, 4e6) * sum(device["speed"] for device in scenario["devices"]) / size
    scenario.update(size=size, epochs=dice.randrange(500, 1000))
    scenario["buffers"] = {name: {"bytes_per_index": row_bytes} for name in "uv"}
    scenario["tasks"] = [
        {"name": f"to_{new}", "ns_per_index": cost, "reads": [old], "writes": [new], "halo": halo}
        for old, new in (("u", "v"), ("v", "u"))
    ]


def _peers(scenario: Json, dice: random.Random) -> None:
    scenario["peer_gb_s"] = dice.choice([10, 50])


def _one_epoch(scenario: Json, dice: random.Random) -> None:
    scenario["epochs"] = 1
    for task in scenario["tasks"]:
        task["ns_per_index"] *= dice.uniform(5, 10)


def _weak_helper(scenario: Json, dice: random.Random) -> None:
    weak = {"name": "weak", "speed": dice.uniform(0.05, 0.3), "link_gb_s": 0.8}
    scenario["devices"].insert(dice.randrange(len(scenario["devices"]) + 1), _linked(scenario)[0] | weak)


# In the order in which they are applied.
TRAITS: dict[str, Callable[[Json, random.Random], None]] = {
    "weak": _weak_helper,
    "stencil": _stencil,
    "chain": _chain,
    "affinity": _affinity,
    "fresh": _fresh,
    "memory": _small_memory,
    "irregular": _irregular,
    "kernels": _small_kernels,
    "throttled": _throttled,
    "tenant": _tenant,
    "noisy": _noisy,
    "peers": _peers,
    "once": _one_epoch,
}
_VARYING = {"throttled", "tenant", "noisy"}
# For these the checker's ideal is no bound, or lies far beyond what the links allow.
_CLASHES = {
    "fresh": {"irregular", "peers", *_VARYING},
    "affinity": _VARYING,
    "stencil": {"chain", "affinity", "fresh", "memory", "once", "tenant"},
}


def random_scenario(seed: int) -> Json:
    """Up to three traits at once. The name lists them."""
    dice = random.Random(seed)
    chosen: set[str] = set()
    for trait in dice.sample(list(TRAITS), dice.choice([1, 2, 2, 3])):
        wider = chosen | {trait}
        if not any(name in wider and wider & others for name, others in _CLASHES.items()):
            chosen = wider
    scenario = _plain(dice)
    names = [name for name in TRAITS if name in chosen]
    for name in names:
        TRAITS[name](scenario, dice)
    return {"name": "-".join([str(seed), *names]), **scenario}
