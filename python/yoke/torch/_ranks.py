"""Making the ranks succeed or fail together, so that none is left waiting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Callable, TypeVar

import torch.distributed as dist

T = TypeVar("T")


def side_group(gradients: dist.ProcessGroup | None) -> dist.ProcessGroup:
    """The same ranks on gloo. Its messages stay off the GPUs, and out of the order of the user's collectives."""
    if not dist.is_initialized():
        raise RuntimeError("a Balancer needs torch.distributed.init_process_group first")
    if gradients is None or dist.get_world_size(gradients) == dist.get_world_size():
        return dist.new_group(backend="gloo")
    return dist.new_group(dist.get_process_group_ranks(gradients), backend="gloo", use_local_synchronization=True)


def gather(group: dist.ProcessGroup, action: Callable[[], T]) -> list[T]:
    """Each rank's result. If the action fails on any, every rank raises."""
    failure = None
    try:
        own: tuple[Any, Any] = (None, action())
    except Exception as cause:
        failure = cause
        own = (next((kind for kind in (TypeError, ValueError) if isinstance(cause, kind)), RuntimeError), str(cause))
    outcomes: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(outcomes, own, group)
    for rank, (kind, message) in enumerate(outcomes):
        if kind is not None:
            raise kind(f"rank {rank}: {message}") from failure
    return [result for _, result in outcomes]


def require_equal(ranks: Sequence[Mapping[str, object]], but: str) -> None:
    for rank, settings in enumerate(ranks):
        for name, first in ranks[0].items():
            if name != but and settings[name] != first:
                raise ValueError(
                    f"the ranks disagree on {name}: rank 0 has {first}, and rank {rank} has {settings[name]}"
                )
