"""Unequal batches for unequal ranks, in an ordinary DistributedDataParallel loop."""

from ._balancer import Balancer

__all__ = ["Balancer"]
