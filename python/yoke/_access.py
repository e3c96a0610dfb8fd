"""How a task uses a buffer, and which rows each of its indices touches."""

from __future__ import annotations

from typing import Literal

from . import _arguments, _core
from ._buffer import Buffer

_ACCUMULATED_DTYPES = ("float32", "float64", "int32", "int64")
_OPS = ("sum", "min", "max")


class Mapper:
    """What halo, periodic and rows return. Without one, index i touches row i, and an unsplit task every row."""

    def __init__(self, mapping: _core.Mapping) -> None:
        self._mapping = mapping


whole = Mapper(_core.Mapping.whole())
"""Every index touches every row."""


def halo(reach: int) -> Mapper:
    """Index i touches rows i - reach to i + reach, as far as the buffer has them."""
    return Mapper(_core.Mapping.halo(_arguments.count("reach", reach)))


def periodic(reach: int) -> Mapper:
    """Like halo, but wrapping round the buffer's ends."""
    return Mapper(_core.Mapping.periodic(_arguments.count("reach", reach)))


def rows(begin: int, end: int) -> Mapper:
    """Every index touches the rows from `begin` up to `end`."""
    return Mapper(_core.Mapping.rows(_arguments.count("begin", begin), _arguments.count("end", end)))


class Access:
    """What read, update, overwrite, accumulate and accumulate_into return."""

    def __init__(self, mode: str, buffer: Buffer, mapper: Mapper | None, op: str = "sum") -> None:
        self._buffer = _arguments.instance(f"what is given to {mode}", buffer, Buffer)
        self._writes = mode != "read"
        if self._writes:
            buffer._require_writable()
        if mode.startswith("accumulate") and buffer.dtype.name not in _ACCUMULATED_DTYPES:
            raise TypeError(f"{mode} needs one of {', '.join(_ACCUMULATED_DTYPES)}, not dtype {buffer.dtype}")
        if op not in _OPS:
            raise ValueError(f"op must be one of {', '.join(_OPS)}, not {op!r}")
        mapping = _core.Mapping.unstated() if mapper is None else _arguments.instance("mapper", mapper, Mapper)._mapping
        self._declared = (buffer._storage, mode, mapping, buffer.dtype.name, op)


def read(buffer: Buffer, mapper: Mapper | None = None) -> Access:
    return Access("read", buffer, mapper)


def update(buffer: Buffer, mapper: Mapper | None = None) -> Access:
    return Access("update", buffer, mapper)


def overwrite(buffer: Buffer, mapper: Mapper | None = None) -> Access:
    """The view's contents are undefined, and the body should write all of it."""
    return Access("overwrite", buffer, mapper)


def accumulate(buffer: Buffer, mapper: Mapper = whole, op: Literal["sum", "min", "max"] = "sum") -> Access:
    """The body joins its terms to partial results of its own. Each execution replaces the rows with the total."""
    return Access("accumulate", buffer, mapper, op)


def accumulate_into(buffer: Buffer, mapper: Mapper = whole, op: Literal["sum", "min", "max"] = "sum") -> Access:
    """Like accumulate, but what the rows hold is a term too."""
    return Access("accumulate_into", buffer, mapper, op)
