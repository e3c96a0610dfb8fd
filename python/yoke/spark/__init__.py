"""A function over a DataFrame, on every device of Spark's Python workers, where the rows stay between calls."""

from ._table import Table, WorkerReport

__all__ = ["Table", "WorkerReport"]
