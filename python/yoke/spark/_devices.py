"""A worker's executor, and the copies of its rows on the devices."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Sequence

from pyspark import TaskContext

import yoke

Batch = Sequence[yoke.Buffer]  # One for each column.


class Devices:
    def __init__(self, cores: int, gpus: tuple[int, ...] | None, emulated: tuple[float, ...]) -> None:
        cards = yoke.cuda_devices() if gpus is None else [yoke.cuda_device(ordinal) for ordinal in gpus]
        host = yoke.host_device(max(cores - len(cards), 1))  # Each GPU needs a core to drive it.
        self.listed = [host, *cards, *map(yoke.emulated_device, emulated)]
        self.executor = yoke.Executor(self.listed)
        # For the first buffer of each batch, the devices that have had room for it.
        self._holders: weakref.WeakKeyDictionary[yoke.Buffer, list[int]] = weakref.WeakKeyDictionary()

    def keep(self, batches: Sequence[Batch]) -> list[yoke.Report]:
        """Keeps all the rows on every device, so that shares can move and rows need not. yoke frees what goes unread.

        A device that has had to evict them is too small for that, and from then on holds only its share.
        """
        everywhere = list(range(1, len(self.listed)))
        were_copied = all(batch[0] in self._holders for batch in batches)
        tasks = [(batch, device) for batch in batches for device in self._holders.setdefault(batch[0], everywhere)]
        if not tasks:
            return []
        graph = yoke.Graph()
        for batch, device in tasks:
            graph.task("keep rows", map(yoke.read, batch), _nothing, cuda=_nothing).only_on([device])
        report = self.executor.run(graph)
        for batch in batches if were_copied else []:
            self._holders[batch[0]] = [each for each in self._holders[batch[0]] if report.devices[each].bytes_in == 0]
        return [report]


def _nothing(*_: object) -> None:
    pass


_opened = functools.lru_cache(maxsize=1)(Devices)


def devices_of(task: TaskContext, uses_gpus: bool, emulated: tuple[float, ...]) -> Devices:
    """The same as for the last task, unless Spark grants others. Where Spark does not schedule GPUs, it has all."""
    granted = task.resources().get("gpu")
    gpus = None if granted is None else tuple(sorted({int(address) for address in granted.addresses}))
    return _opened(task.cpus(), gpus if uses_gpus else (), emulated)
