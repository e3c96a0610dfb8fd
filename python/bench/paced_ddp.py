"""A convolutional net on Fashion-MNIST, on three gloo ranks that sleeps pace. See docs/pytorch.md.

torchrun --standalone --nproc-per-node 3 python/bench/paced_ddp.py {unequal,straggler,equal,scaling}
"""

from __future__ import annotations

import argparse
import copy
import gzip
import itertools
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import yoke.torch

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
UNEQUAL = (4.0, 2.0, 1.0)
EQUAL = (7 / 3,) * 3  # As fast together.
FIXED_SECONDS = 0.002
SLOWDOWN = 4  # Of the fastest rank, while it straggles.
SLOW_SAMPLES = range(15_000, 45_000)
SAMPLES_BETWEEN_SNAPSHOTS = 3000
MOST_BATCH = 1680
STEPS_IN_A_TURN = 25

Data = tuple[torch.Tensor, torch.Tensor]


class Method(NamedTuple):
    name: str
    batch: int
    rate: float
    weights: Sequence[float] | None = None  # Of a fixed split, in place of yoke.
    most_batch: int | None = None


def read_set(name: str) -> Data:
    def read(kind: str, header: int) -> torch.Tensor:
        content = gzip.decompress((FASHION_MNIST / f"{name}-{kind}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    return read("images-idx3", 16).reshape(-1, 1, 28, 28) / 127.5 - 1, read("labels-idx1", 8).long()


class Times(NamedTuple):
    to_accuracy: float
    first_pass: float


class PacedNet(nn.Module):  # type: ignore[misc]
    """Its forward and backward passes together take as long as on a device of that speed. All else is real."""

    def __init__(self) -> None:
        super().__init__()
        convolutions = nn.Conv2d(1, 8, 4, 2, 1), nn.ReLU(), nn.Conv2d(8, 16, 4, 2, 1), nn.ReLU()
        self.layers = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(16 * 7 * 7, 10))
        self.seconds_per_sample = 0.0
        self._deadline = 0.0
        self.layers[0].weight.register_hook(lambda _: time.sleep(max(self._deadline - time.perf_counter(), 0)))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        self._deadline = time.perf_counter() + FIXED_SECONDS + len(images) * self.seconds_per_sample
        return self.layers(images)


def fixed_split(samples: int, method: Method, seed: int) -> Iterator[tuple[list[int], float]]:
    """This rank's samples, and the weight of its loss. The order is yoke's, so the global batches are the same."""
    borders = np.cumsum([0, *(method.weights or ())]) / sum(method.weights or ())
    order = np.empty(samples, np.uintp)
    for number in itertools.count():
        yoke._core.shuffle(order, seed, number)
        for first in range(0, samples, method.batch):
            batch = order[first : first + method.batch]
            begin, end = (round(border * len(batch)) for border in borders[dist.get_rank() :][:2])
            yield batch[begin:end].tolist(), dist.get_world_size() * (end - begin) / len(batch)


class Training:
    def __init__(self, data: Data, method: Method, seed: int, options: argparse.Namespace) -> None:
        torch.manual_seed(seed)
        self.data, self.method, self.straggles = data, method, options.case == "straggler"
        speeds = EQUAL if options.case == "equal" else UNEQUAL
        self.seconds_per_sample = options.sample_ms / 1000 / speeds[dist.get_rank()]
        self.net = PacedNet()
        self.model = DistributedDataParallel(self.net)
        self.optimizer = torch.optim.Adam(self.model.parameters(), method.rate)
        self.steps = 0
        self.balancer = None
        if method.weights:
            self.batches = fixed_split(len(data[0]), method, seed)
        else:
            self.balancer = balancer = yoke.torch.Balancer(
                self.model,
                self.optimizer,
                samples=len(data[0]),
                batch=method.batch,
                most_batch=method.most_batch,
                seed=seed,
            )
            self.batches = ((indices, 1.0) for _ in itertools.count() for indices in balancer.batch_sampler)

    def samples_used(self) -> int:
        samples = len(self.data[0])
        if self.balancer:
            return round(self.balancer.passes * samples)
        passes, steps = divmod(self.steps, math.ceil(samples / self.method.batch))
        return passes * samples + steps * self.method.batch

    def step(self) -> None:
        is_slow = self.straggles and dist.get_rank() == 0 and self.samples_used() in SLOW_SAMPLES
        self.net.seconds_per_sample = self.seconds_per_sample * (SLOWDOWN if is_slow else 1)
        indices, weight = next(self.batches)
        chosen = torch.tensor(indices)
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(self.data[0][chosen]), self.data[1][chosen])
        (loss if weight == 1 else loss * weight).backward()
        self.optimizer.step()
        self.steps += 1


def accuracy_of(parameters: dict[str, Any], test: Data) -> float:
    net = PacedNet().float()  # Several times as fast.
    net.load_state_dict(parameters)
    images, labels = (each[dist.get_rank() :: dist.get_world_size()] for each in test)
    with torch.no_grad():
        right = (net(images.float()).argmax(1) == labels).sum()
    dist.all_reduce(right)
    return float(right) / len(test[1])


def time_training(training: Training, test: Data, options: argparse.Namespace) -> Times:
    """Snapshots are tested after each pass, off the clock. Infinite if the passes do not suffice."""
    seconds = first_pass = 0.0
    for passes in range(1, options.passes + 1):
        snapshots = []
        dist.barrier()
        started = time.perf_counter() - seconds
        while (before := training.samples_used()) < passes * len(training.data[0]):
            training.step()
            if training.samples_used() // SAMPLES_BETWEEN_SNAPSHOTS > before // SAMPLES_BETWEEN_SNAPSHOTS:
                seconds = time.perf_counter() - started
                batch = sum(training.balancer.local_batches) if training.balancer else training.method.batch
                snapshots.append((seconds, training.samples_used(), batch, copy.deepcopy(training.net.state_dict())))
        first_pass = first_pass or seconds
        for at, samples, batch, parameters in snapshots:
            if (accuracy := accuracy_of(parameters, test)) >= options.accuracy:
                say(
                    f"  {training.method.name}: {accuracy:.2%} after {at:.2f} s and {samples} samples, at batch {batch}"
                )
                return Times(at, first_pass)
    say(f"  {training.method.name}: short of the accuracy after {seconds:.2f} s")
    return Times(math.inf, first_pass)


def race(methods: Sequence[Method], options: argparse.Namespace) -> None:
    """The methods take turns. Each is compared with the first on the same seed."""
    data, test = read_set("train"), read_set("t10k")
    rounds = [
        [time_training(Training(data, method, seed, options), test, options) for method in methods]
        for seed in range(options.seeds)
    ]
    for (field, name), (i, method) in itertools.product(enumerate(Times._fields), enumerate(methods)):
        ratios = " ".join(f"{each[i][field] / each[0][field]:.3f}" for each in rounds)
        median = statistics.median(each[i][field] for each in rounds)
        say(f"{name}, {method.name}: median {median:.2f} s; over the first method: {ratios}")


def cost_on_equal_ranks(methods: Sequence[Method], options: argparse.Namespace) -> None:
    """In short turns, so that whatever else the machine does falls on both alike."""
    data = read_set("train")
    for seed in range(options.seeds):
        trainings = [Training(data, method, seed, options) for method in methods]
        steps: list[list[float]] = [[] for _ in methods]
        while trainings[0].samples_used() < options.passes * len(data[0]):
            for training, seconds in zip(trainings, steps):
                for _ in range(STEPS_IN_A_TURN):
                    started = time.perf_counter()
                    training.step()
                    seconds.append(time.perf_counter() - started)
        for name, summary in ("mean", statistics.mean), ("median", statistics.median):
            ours, plain = (summary(each) for each in steps)
            say(f"seed {seed}: {name} step {1000 * ours:.2f} ms, plain DDP {1000 * plain:.2f} ms: {ours / plain:.4f}")


def say(line: str) -> None:
    if dist.get_rank() == 0:
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["unequal", "straggler", "equal", "scaling"])
    parser.add_argument("--batches", type=int, nargs="+", default=[210], help="global; only scaling takes several")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01], help="Adam's, one for each batch")
    parser.add_argument("--sample-ms", type=float, default=2.4, help="the time for a sample at speed 1")
    parser.add_argument("--accuracy", type=float, default=0.87)
    parser.add_argument("--passes", type=int, default=4, help="the most")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if len(options.batches) != len(options.rates):
        parser.error("--rates needs a rate for each of --batches")

    dist.init_process_group("gloo")
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)  # In floats, rounding alone moves the time to an accuracy by a fifth.
    base = options.batches[0], options.rates[0]
    ours, plain, told = Method("yoke", *base), Method("plain DDP", *base, EQUAL), Method("told split", *base, UNEQUAL)
    if options.case == "equal":
        cost_on_equal_ranks([ours, plain], options)
    elif options.case == "scaling":
        race(
            [
                Method(f"{'from' if most else 'fixed at'} {batch}, rate {rate}", batch, rate, most_batch=most)
                for batch, rate in zip(options.batches, options.rates)
                for most in (None, MOST_BATCH)
            ],
            options,
        )
    else:
        race([ours, told, plain], options)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
