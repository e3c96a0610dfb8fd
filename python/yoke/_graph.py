"""Tasks and what they touch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Callable

from . import _arguments, _core
from ._access import Access
from ._body import Launcher

Body = Callable[..., object]


class Node:
    """A task of a graph. Each method returns the node, so that calls chain."""

    def __init__(self, node: _core.Node) -> None:
        self._node = node

    def precede(self, later: Node) -> Node:
        """All of this task ends before any of `later` starts."""
        self._node.precede(_arguments.instance("later", later, Node)._node)
        return self

    def resize(self, size: int) -> Node:
        """Gives a split task another number of indices, and keeps what was learnt about it."""
        self._node.resize(_arguments.count("size", size))
        return self

    def pin(self, ratios: Iterable[float]) -> Node:
        """Splits the task in these proportions, one for each device, with no stealing and no retuning."""
        self._node.pin([float(ratio) for ratio in ratios])
        return self

    def min_item(self, indices: int) -> Node:
        """No chunk has fewer indices, unless the whole task has."""
        self._node.min_item(_arguments.count("indices", indices))
        return self

    def align(self, indices: int) -> Node:
        """Every chunk starts on a multiple of this."""
        self._node.align(_arguments.count("indices", indices))
        return self

    def only_on(self, devices: Iterable[int]) -> Node:
        """Runs the task only on the devices at these positions in the executor's list."""
        self._node.only_on([_arguments.count("a device's position", device) for device in devices])
        return self


class Graph:
    """Conflicting accesses take effect in the order in which they were added. Everything else may overlap.

    A body gets a view of the declared rows for each access, which is valid only until it returns. `body` runs on CPUs
    and emulated devices with NumPy arrays, and `cuda` on GPUs with objects that have __cuda_array_interface__.
    """

    def __init__(self) -> None:
        self._graph = _core.Graph()
        self._launchers: list[Launcher | None] = []  # The extension only borrows them.

    def for_chunks(
        self, name: str, size: int, accesses: Iterable[Access], body: Body | None = None, *, cuda: Body | None = None
    ) -> Node:
        """Calls body(chunk, *views) for chunks that cover the indices below `size`, split over the devices."""
        return self._add(name, _arguments.count("size", size), accesses, body, cuda)

    def task(
        self, name: str, accesses: Iterable[Access], body: Body | None = None, *, cuda: Body | None = None
    ) -> Node:
        """Calls body(chunk, *views) once, on the device where it ends soonest."""
        return self._add(name, None, accesses, body, cuda)

    def host_task(self, name: str, accesses: Iterable[Access], body: Body) -> Node:
        """Calls body(*views) once, on the host."""
        _arguments.function("a body", body)
        return self._add(name, None, accesses, lambda _, *views: body(*views), None, host_only=True)

    def _add(
        self,
        name: str,
        size: int | None,
        accesses: Iterable[Access],
        body: Body | None,
        cuda: Body | None,
        host_only: bool = False,
    ) -> Node:
        _arguments.instance("name", name, str)
        if not isinstance(accesses, Iterable):
            raise TypeError(f"accesses must be a list, such as [yoke.read(x)], not {type(accesses).__name__}")
        listed = [_arguments.instance("an access", each, Access) for each in accesses]
        if body is None and cuda is None:
            raise TypeError(f"task {name!r} needs a body, a cuda body or both")
        on_host, on_cuda = (
            None if each is None else Launcher(_arguments.function("a body", each), listed, on_gpu)
            for each, on_gpu in ((body, False), (cuda, True))
        )
        self._launchers += [on_host, on_cuda]
        return Node(self._graph.add(name, size, host_only, [each._declared for each in listed], on_host, on_cuda))
