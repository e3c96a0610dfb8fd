"""This rank's samples of each planned batch."""

from __future__ import annotations

import warnings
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
        self._last_pass = range(0)  # The batches of the latest iterator, if it ran to its end.

    def __len__(self) -> int:
        return self._plans.queue.batches_in_a_pass()

    def __iter__(self) -> Iterator[list[int]]:
        self._warn_of_skipped_batches()
        start = number = self._plans.finished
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
                self._last_pass = range(start, number)
                return
            if number < self._plans.finished:
                raise RuntimeError("there have been more backward passes than batches from this iterator")
            batch = self._plans.draw(number)

    def _warn_of_skipped_batches(self) -> None:
        """Not an error, since a loop that breaks off after its loader has drawn the last batch looks the same."""
        drawn, self._last_pass = self._last_pass, range(0)
        if self._plans.finished in drawn[1:]:
            warnings.warn(
                f"{drawn.stop - self._plans.finished} of the last loop's {len(drawn)} batches had no backward pass, so "
                "this loop repeats its last ones. Do not skip a batch with `continue`: use drop_last=True, or "
                "call backward() and skip only the optimiser's step",
                RuntimeWarning,
                stacklevel=3,
            )
