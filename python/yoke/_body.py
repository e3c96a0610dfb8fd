"""Calling a task's body with a chunk and views."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from ._access import Access
from ._views import CudaView, host_view


class Chunk(NamedTuple):
    """The indices from `begin` up to `end` of a task."""

    begin: int
    end: int
    first_rows: tuple[int, ...]
    """For each access, the row of its buffer that its view starts with."""
    device: int
    """The position in the executor's list."""
    lane: int
    """Chunks with the same device and lane do not run at once."""
    stream: int | None
    """On a GPU, the cudaStream_t to queue the work on."""
    ordinal: int | None
    """On a GPU, CUDA's number for it. It is the current device."""


class Launcher:
    """What the extension calls for each chunk."""

    def __init__(self, body: Callable[..., object], accesses: Sequence[Access], on_gpu: bool) -> None:
        self._body = body
        self._accesses = accesses
        self._on_gpu = on_gpu

    def __call__(
        self, windows: list[tuple[int, int, int]], begin: int, end: int, device: int, lane: int, stream: int, gpu: int
    ) -> None:
        first_rows = tuple(first for _, first, _ in windows)
        chunk = Chunk(begin, end, first_rows, device, lane, *((stream, gpu) if self._on_gpu else (None, None)))
        try:
            self._body(chunk, *map(self._view, self._accesses, windows))
        except BaseException as failure:
            _drop_locals(failure)
            raise

    def _view(self, access: Access, window: tuple[int, int, int]) -> Any:
        address, _, rows = window
        buffer = access._buffer
        shape = (rows, *buffer.shape[1:])
        if self._on_gpu:
            return CudaView(address, shape, buffer.dtype)
        return host_view(address, shape, buffer.dtype, access._writes, buffer)


def _drop_locals(failure: BaseException) -> None:
    """A debugger or a test runner would print the views in a traceback's frames, after their memory has gone."""
    waiting: list[BaseException | None] = [failure]
    seen = set()
    while waiting:
        each = waiting.pop()
        if each is not None and id(each) not in seen:
            seen.add(id(each))
            traceback.clear_frames(each.__traceback__)
            waiting += [each.__cause__, each.__context__]
