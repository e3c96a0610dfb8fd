"""Measuring a batch on the CPU by the clock, and on a GPU by events that nothing waits for."""

from __future__ import annotations

import time
from typing import Any

import torch


class Meter:
    """For the CPU, where work is done when its call returns."""

    capacity_bytes = 0  # Not measured.

    def mark(self) -> Any:
        return time.perf_counter()

    def has_passed(self, mark: Any) -> bool:
        return True

    def seconds(self, begin: Any, end: Any) -> float:
        return float(end - begin)

    def bytes_in_use(self) -> int:
        return 0

    def reset_peak(self) -> None:
        pass

    def peak_bytes(self) -> int:
        return 0


class CudaMeter(Meter):
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.capacity_bytes = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)

    def mark(self) -> Any:
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self._device))
        return event

    def has_passed(self, mark: Any) -> bool:
        return bool(mark.query())

    def seconds(self, begin: Any, end: Any) -> float:
        return float(begin.elapsed_time(end)) / 1000

    def bytes_in_use(self) -> int:
        return int(torch.cuda.memory_allocated(self._device))

    def reset_peak(self) -> None:
        torch.cuda.reset_peak_memory_stats(self._device)

    def peak_bytes(self) -> int:
        return int(torch.cuda.max_memory_allocated(self._device))


def meter_for(device: torch.device) -> Meter:
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"the model must be on the CPU or a CUDA device, not on {device}")
    return CudaMeter(device) if device.type == "cuda" else Meter()


class Measurement:
    """Of one batch on this rank. A GPU may finish it some batches later."""

    FIELDS = 7  # Of batch_measurement in C++.

    def __init__(self, meter: Meter, began: Any, watches_memory: bool) -> None:
        self._meter = meter
        self._working = [began]  # The starts and ends of the rank's own work, in turn.
        self._ended: Any = None
        self._own_norms: list[tuple[torch.Tensor, Any]] = []
        self._whole_norms: list[tuple[torch.Tensor, Any]] = []
        self._resting_bytes = meter.bytes_in_use() if watches_memory else 0
        self._peak_bytes = 0
        if watches_memory:
            meter.reset_peak()  # An earlier peak, such as that of a validation, is not this batch's.

    def pause_or_resume(self) -> None:
        self._working.append(self._meter.mark())

    def end_work(self) -> None:
        self._working.append(self._meter.mark())
        if self._resting_bytes > 0:
            self._peak_bytes = self._meter.peak_bytes()

    def end(self) -> Any:
        self._ended = self._meter.mark()
        return self._ended

    def add_gradients(self, bucket: torch.Tensor, combined: bool) -> None:
        values = bucket.coalesce().values() if bucket.is_sparse else bucket
        norm = torch.linalg.vector_norm(values, dtype=torch.promote_types(values.dtype, torch.float32))
        norms = self._whole_norms if combined else self._own_norms
        norms.append((norm.to("cpu", non_blocking=True), self._meter.mark()))

    def is_ready(self) -> bool:
        marks = [*self._working, self._ended, *(mark for _, mark in self._own_norms + self._whole_norms)]
        return self._ended is not None and all(map(self._meter.has_passed, marks))

    def fields(self) -> list[float]:
        own = sum(map(self._meter.seconds, self._working[::2], self._working[1::2]))
        wait = self._meter.seconds(self._working[-1], self._ended)
        squares = (sum(norm.item() * norm.item() for norm, _ in each) for each in (self._own_norms, self._whole_norms))
        memory = (self._resting_bytes, self._peak_bytes, self._meter.capacity_bytes)
        return [max(own, 0.0), max(wait, 0.0), *squares, *memory]
