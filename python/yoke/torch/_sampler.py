"""This rank's samples of each planned batch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .. import _core
from ._plans import Plans


class BatchSampler:
    """An iterator starts at the first batch that has had no backward pass, and ends with that pass over the data."""

    def __init__(self, plans: Plans, rank: int, samples: int, seed: int | None) -> None:
        self._plans = plans
        self._rank = rank
        self._samples = samples
        self.seed = seed  # None keeps the data set's order.

    def __len__(self) -> int:
        return self._plans.queue.batches_in_a_pass()

    def __iter__(self) -> Iterator[list[int]]:
        number = self._plans.finished
        batch = self._plans.draw(number)
        passes = batch.start[0]
        order = np.arange(self._samples, dtype=np.uintp)
        if self.seed is not None:
            _core.shuffle(order, self.seed, passes)
        while True:
            first = batch.start[1] + sum(batch.parts[: self._rank])
            yield order[first : first + batch.parts[self._rank]].tolist()
            number += 1
            if batch.end[0] > passes:
                return
            if number < self._plans.finished:
                raise RuntimeError("there have been more backward passes than batches from this iterator")
            batch = self._plans.draw(number)
