"""One sequence of planned batches on every rank, however far ahead each rank's loader draws.

Each rank has its own queue, and must give it the same measurements between the same two plans. So with each batch the
ranks exchange, in the background, what they have measured and how many plans they have drawn. An exchange takes effect
at the first plan that no rank had drawn when it was sent.
"""

from __future__ import annotations

import threading
import zlib
from collections import deque
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from .. import _core
from ._meters import Measurement

# More than one, so that a rank whose GPU has fallen behind its host can catch up.
_MEASUREMENTS_IN_A_MESSAGE = 2
_HEADER = 3  # The plans drawn, a checksum of the current one, and the number of measurements.
_MESSAGE = _HEADER + _MEASUREMENTS_IN_A_MESSAGE * Measurement.FIELDS


class _Exchange(NamedTuple):
    work: Any
    sent: torch.Tensor
    messages: torch.Tensor


class Plans:
    def __init__(self, queue: _core.BatchQueue, group: dist.ProcessGroup) -> None:
        self.queue = queue
        self.finished = 0
        self.position = (0, 0)  # Passes and samples, after the finished batches.
        self._group = group
        self._sent = 0
        self._lock = threading.Lock()  # A prefetcher may draw on a thread of its own.
        self._drawn: deque[_core.PlannedBatch] = deque()  # And not finished.
        self._unsent: deque[Measurement] = deque()
        self._exchanges: deque[_Exchange] = deque()
        self._received: list[deque[list[float]]] = [deque() for _ in range(dist.get_world_size(group))]

    def draw(self, number: int) -> _core.PlannedBatch:
        """One that is not finished, and at most the first that has not been drawn."""
        with self._lock:
            if number == self.finished + len(self._drawn):
                self._receive_before(number)
                self._drawn.append(self.queue.at(number))
            return self._drawn[number - self.finished]

    def current(self) -> _core.PlannedBatch | None:
        """The first unfinished batch, if it has been drawn."""
        return self._drawn[0] if self._drawn else None

    def send(self) -> None:
        """Starts the current batch's exchange, unless it has been started."""
        with self._lock:
            if self._drawn and self._sent == self.finished:
                self._sent += 1
                self._send()

    def finish(self, measurement: Measurement) -> None:
        self.send()
        with self._lock:
            self.position = self._drawn.popleft().end
            self.finished += 1
            self._unsent.append(measurement)

    def resume(self, position: tuple[int, int], controller: bytes) -> None:
        with self._lock:
            self.queue.resume(*position, controller)
            for exchange in self._exchanges:
                exchange.work.wait()
            self._drawn, self._unsent, self._exchanges = deque(), deque(), deque()
            self._received = [deque() for _ in self._received]
            self.finished = self._sent = 0
            self.position = position

    def _send(self) -> None:
        ready: list[Measurement] = []
        while self._unsent and len(ready) < _MEASUREMENTS_IN_A_MESSAGE and self._unsent[0].is_ready():
            ready.append(self._unsent.popleft())
        checksum = zlib.crc32(repr((self._drawn[0].start, self._drawn[0].parts)).encode())
        message = [self.finished + len(self._drawn), checksum, len(ready)]
        values = [*message, *(field for each in ready for field in each.fields())]
        sent = torch.tensor(values + [0] * (_MESSAGE - len(values)), dtype=torch.float64, device="cpu")
        messages = sent.new_empty(len(self._received), _MESSAGE)
        work = dist.all_gather(list(messages.unbind()), sent, self._group, async_op=True)
        self._exchanges.append(_Exchange(work, sent, messages))

    def _receive_before(self, number: int) -> None:
        while self._exchanges:
            self._exchanges[0].work.wait()
            messages = self._exchanges[0].messages.tolist()
            drawn, checksums, counts = zip(*(message[:_HEADER] for message in messages))
            if len(set(checksums)) > 1:
                raise RuntimeError("the ranks have planned different batches; do they all have the same build of yoke?")
            if max(drawn) > number:
                return
            self._exchanges.popleft()
            for received, message, count in zip(self._received, messages, counts):
                starts = range(_HEADER, _MESSAGE, Measurement.FIELDS)[: int(count)]
                received.extend(message[start : start + Measurement.FIELDS] for start in starts)
            while all(self._received):
                self.queue.observe([received.popleft() for received in self._received])
