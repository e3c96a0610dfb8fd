"""The hooks on the model: they weight each rank's gradients by its part of the batch, and measure the rank."""

from __future__ import annotations

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from ._meters import Measurement, Meter
from ._plans import Plans

# The optimiser allocates its state after the first batch, so memory is measured again in the second.
_BATCHES_TO_ALLOCATE = 2


class GradientHooks:
    """A batch begins with a forward pass that records gradients, and is finished by the backward pass."""

    def __init__(self, model: DistributedDataParallel, plans: Plans, meter: Meter, measures_noise: bool) -> None:
        self.rate_factor = 1.0  # Of the latest batch.
        self._model = model
        self._plans = plans
        self._meter = meter
        self._measures_noise = measures_noise
        self._rank = dist.get_rank(model.process_group)
        self._weight = 1.0
        self._largest_part = 0
        self._holds_local_gradients = False  # From a backward pass under no_sync.
        self._awaits_local_backward = False
        self._watches_parameters = False
        self.restart()

    def restart(self) -> None:
        self._current: Measurement | None = None
        self._began = self._meter.mark()

    def attach(self) -> None:
        # DistributedDataParallel refuses a hook whose annotations are strings, and copying a model must not copy self.
        self._model.register_comm_hook(None, lambda _, bucket: self._combine(bucket))
        self._model.register_forward_pre_hook(torch.compiler.disable(lambda *_: self._before_forward()))
        self._model.register_forward_hook(torch.compiler.disable(lambda *_: self._after_forward()))

    def _before_forward(self) -> None:
        if not torch.is_grad_enabled():
            return
        if self._current is None:
            self._begin_batch()
        self._awaits_local_backward = not self._model.require_backward_grad_sync
        if self._awaits_local_backward and not self._watches_parameters:
            self._watches_parameters = True
            for parameter in self._model.parameters():
                if parameter.requires_grad:
                    parameter.register_post_accumulate_grad_hook(lambda _: self._in_local_backward())
        if self._current is not None and self._model.will_sync_module_buffers():
            self._leave_out_broadcast(self._current)

    def _after_forward(self) -> None:
        if self._current is not None:
            self._plans.send()  # A GPU now has work queued, so the host can spare the time.

    def _begin_batch(self) -> None:
        batch = self._plans.current()
        if batch is None:
            return
        part = batch.parts[self._rank]
        weight = part / sum(batch.parts)
        if self._holds_local_gradients and weight != self._weight:
            # They will be combined under the new weight, and must keep their own.
            for parameter in self._model.parameters():
                if parameter.grad is not None:
                    parameter.grad.mul_(self._weight / weight)
        self._weight = weight
        self.rate_factor = batch.rate_factor
        watches_memory = part > self._largest_part or self._plans.finished < _BATCHES_TO_ALLOCATE
        self._largest_part = max(self._largest_part, part)
        self._current = Measurement(self._meter, self._began, watches_memory)

    def _leave_out_broadcast(self, measurement: Measurement) -> None:
        """The ranks wait for each other while buffers are broadcast. The hook is brief, so no saved model has it."""
        if isinstance(self._model.module, torch.jit.ScriptModule):  # It takes no hooks.
            return

        def resume(*_: object) -> None:
            measurement.pause_or_resume()
            hook.remove()

        measurement.pause_or_resume()
        hook = self._model.module.register_forward_pre_hook(torch.compiler.disable(resume))

    def _finish_batch(self, holds_local_gradients: bool) -> Measurement:
        measurement = self._require_batch()
        measurement.end_work()
        self._plans.finish(measurement)
        self._current = None
        self._holds_local_gradients = holds_local_gradients
        return measurement

    def _require_batch(self) -> Measurement:
        if self._current is None:
            raise RuntimeError(
                "a backward pass has no batch from balancer.batch_sampler. Each batch takes one backward pass; "
                "to accumulate gradients, take several batches for each step of the optimiser"
            )
        return self._current

    def _in_local_backward(self) -> None:
        def after_backward() -> None:
            self._began = self._finish_batch(holds_local_gradients=True).end()

        if self._awaits_local_backward:
            self._awaits_local_backward = False
            torch.autograd.Variable._execution_engine.queue_callback(after_backward)

    def _combine(self, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
        measurement = self._require_batch()
        gradients = bucket.buffer()
        is_last = bucket.is_last()
        if self._measures_noise:
            measurement.add_gradients(gradients, combined=False)
        gradients.mul_(self._weight)
        if is_last:
            self._finish_batch(holds_local_gradients=False)

        def combined(summed: torch.futures.Future[list[torch.Tensor]]) -> torch.Tensor:
            (total,) = summed.value()
            if is_last:
                self._began = measurement.end()
            if self._measures_noise:
                measurement.add_gradients(total, combined=True)
            return total

        return self._model.process_group.allreduce([gradients]).get_future().then(combined)
