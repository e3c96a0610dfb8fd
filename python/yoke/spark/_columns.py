"""From Arrow's columns to buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import types

_NUMBERS = (types.ByteType, types.ShortType, types.IntegerType, types.LongType, types.FloatType, types.DoubleType)


def check_type(field: types.StructField) -> None:
    kind = field.dataType
    if not isinstance(kind.elementType if isinstance(kind, types.ArrayType) else kind, _NUMBERS):
        raise TypeError(
            f"column {field.name} must hold numbers or arrays of numbers, not {kind.simpleString()}; "
            "cast it, or for an MLlib vector use vector_to_array"
        )


class ColumnReader:
    """Reads one column of a partition, batch after batch. Its first row sets the length of the others."""

    def __init__(self, name: str, partition: int) -> None:
        self._name = name
        self._partition = partition
        self._rows = 0
        self._length: int | None = None

    def read(self, column: pa.Array) -> NDArray[Any]:
        """A view of a batch that has rows."""
        if column.null_count > 0:
            raise self._bad(_first(column.is_null()), "is null")
        shape: Sequence[int] = [len(column)]
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            shape = [len(column), self._length_of(column)]
            column = column.flatten()
            if column.null_count > 0:
                row, position = divmod(_first(column.is_null()), shape[1])
                raise self._bad(row, f"has a null at position {position}")
        self._rows += shape[0]
        values: NDArray[Any] = column.to_numpy().reshape(shape)
        return values

    def _length_of(self, column: pa.Array) -> int:
        lengths = column.value_lengths()
        if self._length is None:
            self._length = int(lengths[0].as_py())
        if (row := _first(pc.not_equal(lengths, self._length))) >= 0:
            raise self._bad(row, f"has {lengths[row]} values, and the first has {self._length}")
        return self._length

    def _bad(self, row: int, cause: str) -> ValueError:
        return ValueError(f"column {self._name}, partition {self._partition}: row {self._rows + row} {cause}")


def _first(flags: pa.Array) -> int:
    """-1 if none is set."""
    return int(pc.index(flags, True).as_py())
