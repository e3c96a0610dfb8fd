"""Devices, and running graphs on them."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from typing import Callable

from . import _arguments, _core
from ._core import Device
from ._graph import Graph
from ._report import Report, report_of


def host_device(threads: int | None = None) -> Device:
    """The CPU, with every usable core by default. Its threads overlap only where bodies release the GIL."""
    return _core.host_device(_core.usable_cores() if threads is None else _arguments.count("threads", threads, 1))


def emulated_device(slowdown: float = 1, memory_bytes: int = sys.maxsize, link_gb_s: float = math.inf) -> Device:
    """A stand-in for a GPU: a CPU thread that runs host bodies in a private memory, with real copies and a throttle."""
    return _core.emulated_device(float(slowdown), _arguments.count("memory_bytes", memory_bytes), float(link_gb_s))


def cuda_device(ordinal: int, memory_bytes: int | None = None) -> Device:
    """The GPU with CUDA's number `ordinal`. By default buffers may take 85% of its free memory."""
    budget = None if memory_bytes is None else _arguments.count("memory_bytes", memory_bytes)
    return _core.cuda_device(_arguments.count("ordinal", ordinal), budget)


def cuda_devices() -> list[Device]:
    """Every usable GPU. Empty without a driver, or if yoke was installed without the CUDA Toolkit."""
    return _core.cuda_devices()


class Executor:
    """Runs graphs, and keeps what it learns. By default it has every GPU and the CPU, or what YOKE_DEVICES names.

    A run releases the GIL. Ctrl-C stops it once the chunks in progress have ended, and so does a body's exception.
    """

    def __init__(self, devices: Iterable[Device] | None = None) -> None:
        listed = None if devices is None else [_arguments.instance("a device", each, Device) for each in devices]
        self._executor = _core.Executor(listed)

    def run(self, graph: Graph, epochs: int = 1) -> Report:
        tasks = _arguments.instance("graph", graph, Graph)._graph
        return report_of(self._executor.run(tasks, _arguments.count("epochs", epochs)))

    def run_until(self, graph: Graph, done: Callable[[], object]) -> Report:
        """Runs epochs until done() is true. It is called after each, and may read, write and swap buffers."""
        tasks = _arguments.instance("graph", graph, Graph)._graph
        _arguments.function("done", done)
        return report_of(self._executor.run_until(tasks, lambda: bool(done())))
