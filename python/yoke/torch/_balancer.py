"""The Balancer's settings, its learning rate and its saved state."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from .. import _arguments, _core
from . import _ranks
from ._gradients import GradientHooks
from ._meters import meter_for
from ._plans import Plans
from ._sampler import BatchSampler

_STATE_VERSION = 1
# Even without torch.compile, a new shape has kernels chosen and memory allocated for it.
_CHANGE_SECONDS = 0.05


class Balancer:
    """Divides each global batch so that the ranks finish together, and weights their gradients to match.

    Every rank makes one, with the same arguments but for `most_local`, and gives `batch_sampler` to its DataLoader.
    The loss must be a mean over the local batch, and each batch takes one backward pass.

    Args:
        samples: The length of the data set.
        batch: The global batch, and the one that the learning rate was chosen for.
        most_batch: Lets the global batch grow up to this with the gradient noise scale. The learning rate follows.
        rate_scaling: How it follows. By default "linear" for SGD, and "square_root" for other optimisers.
        multiple: Of every local batch, but for one at the end of a pass.
        least_local: The smallest local batch.
        most_local: The largest that this rank holds. On a GPU, memory is measured as well.
        change_seconds: What a new shape costs. Sizes change once keeping them has lost that much time.
        shuffle: Whether each pass has an order of its own, which depends only on `seed` and its number.
        drop_last: Whether a pass leaves out the samples that do not fill a global batch.
    """

    def __init__(
        self,
        model: DistributedDataParallel,
        optimizer: torch.optim.Optimizer,
        *,
        samples: int,
        batch: int,
        most_batch: int | None = None,
        rate_scaling: Literal["linear", "square_root", "none"] | None = None,
        multiple: int = 1,
        least_local: int = 1,
        most_local: int | None = None,
        change_seconds: float = _CHANGE_SECONDS,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        def own_settings() -> dict[str, Any]:
            _arguments.instance("model", model, DistributedDataParallel)
            _arguments.instance("optimizer", optimizer, torch.optim.Optimizer)
            scaling = rate_scaling or ("linear" if isinstance(optimizer, torch.optim.SGD) else "square_root")
            if scaling not in _core.RateScaling.__members__:
                raise ValueError(
                    f"rate_scaling must be one of {', '.join(_core.RateScaling.__members__)}, not {scaling!r}"
                )
            return {
                "samples": _arguments.count("samples", samples, 1),
                "batch": _arguments.count("batch", batch, 1),
                "most_batch": _arguments.count("most_batch", batch if most_batch is None else most_batch, batch),
                "rate_scaling": scaling,
                "multiple": _arguments.count("multiple", multiple, 1),
                "least_local": _arguments.count("least_local", least_local, 1),
                "most_local": sys.maxsize if most_local is None else _arguments.count("most_local", most_local, 1),
                "change_seconds": float(change_seconds),
                "shuffle": bool(shuffle),
                "seed": _arguments.count("seed", seed),
                "drop_last": bool(drop_last),
            }

        self._group = _ranks.side_group(getattr(model, "process_group", None))
        ranks = _ranks.gather(self._group, own_settings)
        _ranks.require_equal(ranks, but="most_local")
        agreed = ranks[0]
        scales = agreed["most_batch"] > agreed["batch"]
        self._samples: int = agreed["samples"]
        self._plans = Plans(_queue_for(agreed, [each["most_local"] for each in ranks], scales), self._group)
        rank = dist.get_rank(self._group)
        self._sampler = BatchSampler(self._plans, rank, self._samples, agreed["seed"] if shuffle else None)

        def attach() -> None:
            self._hooks = GradientHooks(model, self._plans, meter_for(model.device), measures_noise=scales)
            self._hooks.attach()

        _ranks.gather(self._group, attach)
        if scales:
            _scale_rates_during_steps(optimizer, self._hooks)

    @property
    def batch_sampler(self) -> Iterable[list[int]]:
        """For DataLoader. It goes on to the next pass by itself, so there is no set_epoch."""
        return self._sampler

    @property
    def local_batches(self) -> list[int]:
        """Each rank's part of the batches that are being planned now. Their sum is the global batch."""
        return self._plans.queue.shares()

    @property
    def straggling(self) -> list[bool]:
        return [self._plans.queue.straggling(rank) for rank in range(dist.get_world_size(self._group))]

    @property
    def noise_scale(self) -> float:
        """Zero for the first few batches, and without `most_batch`."""
        return self._plans.queue.noise_scale()

    @property
    def rate_factor(self) -> float:
        """What the learning rates are multiplied by in a step after the latest batch."""
        return self._hooks.rate_factor

    @property
    def passes(self) -> float:
        """The passes over the data so far, with the fraction of the current one."""
        passes, samples = self._plans.position
        return passes + samples / self._samples

    def state_dict(self) -> dict[str, Any]:
        """Plain values. Any rank may call this alone. Batches that have had no backward pass count as unused."""
        passes, position = self._plans.position
        return {
            "version": _STATE_VERSION,
            "samples": self._samples,
            "seed": self._sampler.seed,
            "passes": passes,
            "position": position,
            "controller": self._plans.queue.save().hex(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Every rank calls this, before it iterates over its loader. The ranks may be others than those that saved."""
        ranks = _ranks.gather(self._group, lambda: self._checked(state))
        _ranks.require_equal(ranks, but="controller")  # Ranks may have saved it a batch or two apart.
        saved = ranks[0]
        try:
            self._plans.resume((saved["passes"], saved["position"]), saved["controller"])
        except _core.Error as cause:
            raise ValueError(str(cause)) from None
        self._sampler.seed = saved["seed"]
        self._hooks.restart()

    def _checked(self, state: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(state, Mapping) or "version" not in state:
            raise ValueError("this is not the state_dict of a Balancer")
        if state["version"] != _STATE_VERSION:
            raise ValueError(f"the state has version {state['version']}, and this yoke reads version {_STATE_VERSION}")
        if missing := self.state_dict().keys() - state.keys():
            raise ValueError(f"the state lacks {', '.join(sorted(missing))}")
        if state["samples"] != self._samples:
            raise ValueError(f"the state is of {state['samples']} samples, and this balancer has {self._samples}")
        return {
            "seed": None if state["seed"] is None else _arguments.count("the state's seed", state["seed"]),
            "passes": _arguments.count("the state's passes", state["passes"]),
            "position": _arguments.count("the state's position", state["position"]),
            "controller": bytes.fromhex(state["controller"]),
        }


def _queue_for(settings: Mapping[str, Any], most_local: list[int], scales: bool) -> _core.BatchQueue:
    try:
        return _core.BatchQueue(
            settings["samples"],
            settings["drop_last"],
            settings["batch"],
            settings["most_batch"],
            most_local,
            _core.RateScaling[settings["rate_scaling"] if scales else "none"],
            settings["multiple"],
            settings["least_local"],
            settings["change_seconds"],
        )
    except _core.Error as cause:
        raise ValueError(str(cause).partition(": ")[2]) from None  # Without the name of the C++ type.


def _scale_rates_during_steps(optimizer: torch.optim.Optimizer, hooks: GradientHooks) -> None:
    """Between steps the optimiser holds the base batch's rates, so schedulers and checkpoints never see the factor."""
    rates: list[Any] = []

    def scale(*_: object) -> None:
        restore()  # If the last step raised an exception.
        rates.extend(group["lr"] for group in optimizer.param_groups)
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * hooks.rate_factor

    def restore(*_: object) -> None:
        for group, rate in zip(optimizer.param_groups, rates):
            group["lr"] = rate
        rates.clear()

    optimizer.register_step_pre_hook(scale)
    optimizer.register_step_post_hook(restore)
