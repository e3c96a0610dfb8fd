"""What the driver asks of the workers, and what they answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._graph import Body
from .._report import Report


class Call(NamedTuple):
    name: str
    body: Body | None
    cuda: Body | None
    inputs: list[NDArray[Any]]
    sums: list[tuple[tuple[int, ...], Any]]  # Shapes and dtypes.
    emulated: tuple[float, ...]


class Request(NamedTuple):
    """For one Spark job."""

    job: str
    table: str
    open_tables: frozenset[str]  # A worker drops the others.
    owners: dict[int, str]  # The worker that holds each partition. A job that loads takes the others.
    wanted: frozenset[int]  # Of those that are held.
    columns: list[str]
    call: Call | None


class Contents(NamedTuple):
    """Enough to tell whether a partition that is loaded again has the same rows, in any order."""

    rows: int
    row_shapes: tuple[tuple[int, ...], ...]
    checksum: int


class Failure(NamedTuple):
    exception: BaseException
    traceback: str


@dataclass
class Answer:
    """Of one Spark task."""

    worker: str
    partitions: list[int] = field(default_factory=list)  # Those in the sums.
    sums: list[NDArray[Any]] = field(default_factory=list)
    loaded: Contents | None = None
    reports: list[Report] = field(default_factory=list)
    failure: Failure | None = None
