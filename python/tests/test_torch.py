"""yoke.torch on three real gloo ranks. Their clocks are virtual, so no result depends on the machine's speed."""

import contextlib
import copy
import io
import itertools
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

import yoke.torch
from yoke.torch import _meters

RANKS = 3
SAMPLES = 1501
SAMPLE_STATE = Path(__file__).parent / "samples" / "balancer-v1.json"


def join(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)


@pytest.fixture(scope="module")
def on_ranks(tmp_path_factory):
    """Calls a function on every rank, and returns the results."""
    store = tmp_path_factory.mktemp("ranks") / "store"
    spawn = multiprocessing.get_context("spawn")
    pools = [ProcessPoolExecutor(1, spawn, join, (rank, store)) for rank in range(RANKS)]

    def call(function, *arguments, **options):
        futures = [pool.submit(function, *arguments, **options) for pool in pools]
        return [future.result(timeout=300) for future in futures]

    yield call
    for pool in pools:
        pool.shutdown()


class Clock:
    now = 0.0

    def perf_counter(self):
        return self.now


def problem():
    """In doubles, so that a wrong weight cannot hide in the rounding. The noise in the targets outlasts the signal."""
    torch.manual_seed(0)
    inputs = torch.randn(SAMPLES, 8, dtype=torch.float64)
    targets = inputs[:, :2] + torch.randn(SAMPLES, 2, dtype=torch.float64)
    net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2)).double()
    return TensorDataset(torch.arange(SAMPLES), inputs, targets), net


class Loop:
    """An ordinary training loop on one rank. Without `balancer`, it is one process that is given the batches."""

    def __init__(self, balancer=None, accumulate=1, no_sync=True, overflows=(), ddp=None, wrap=lambda net: net):
        self.data, self.net = problem()
        self.accumulate, self.no_sync, self.overflows = accumulate, no_sync and balancer is not None, overflows
        self.model = wrap(self.net)
        self.optimizer = torch.optim.SGD(self.net.parameters(), lr=0.02, momentum=0.5)
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.999)
        self.scaler = torch.amp.GradScaler("cpu", enabled=bool(overflows))
        self.clock = _meters.time = Clock()
        self.batches, self.factors, self.straggling = [], [], []
        if balancer is not None:
            self.model = DistributedDataParallel(self.model, **ddp or {})
            self.balancer = yoke.torch.Balancer(
                self.model, self.optimizer, **{"samples": SAMPLES, "batch": 70, **balancer}
            )

    def step(self, indices, x, y, factor=1):
        number = len(self.batches)
        self.batches.append(indices.tolist())
        updates = (number + 1) % self.accumulate == 0
        with self.model.no_sync() if self.no_sync and not updates else contextlib.nullcontext():
            loss = mse_loss(self.model(x), y) / self.accumulate
            self.scaler.scale(loss * (torch.inf if number in self.overflows else 1)).backward()
        if updates:
            (group,) = self.optimizer.param_groups
            with mock.patch.dict(group, lr=group["lr"] * factor) if factor != 1 else contextlib.nullcontext():
                self.scaler.step(self.optimizer)
            self.scaler.update()
            self.scheduler.step()
            self.optimizer.zero_grad()

    def take_time(self, samples, fixed_seconds=0.0, slow=()):
        """At speeds of 4:2:1. In the `slow` batches, rank 0 has a quarter of its own."""
        rank = dist.get_rank()
        speed = 1 if rank == 0 and len(self.batches) in slow else (4, 2, 1)[rank]
        self.clock.now += fixed_seconds + 0.01 * samples / speed

    def run(self, batches, **pace):
        for indices, x, y in batches:
            self.take_time(len(x), **pace)
            self.step(indices, x, y)
            self.factors.append(self.balancer.rate_factor)
            self.straggling.append(self.balancer.straggling)

    def loader(self, workers=0):
        context = "fork" if workers else None
        sampler = self.balancer.batch_sampler
        return DataLoader(self.data, batch_sampler=sampler, num_workers=workers, multiprocessing_context=context)

    def result(self):
        parameters = torch.nn.utils.parameters_to_vector(self.net.parameters()).tolist()
        return {
            "parameters": parameters,
            "batches": self.batches,
            "factors": self.factors,
            "straggling": self.straggling,
        }


def train(balancer, passes=2, workers=(0, 0, 0), most_local=None, pace=None, **loop):
    rank = dist.get_rank()
    run = Loop({**balancer, "most_local": most_local and most_local[rank]}, **loop)
    loader = run.loader(workers[rank])
    if rank == 1:
        next(iter(loader))  # A look at the data changes nothing.
    for _ in range(passes):
        run.run(loader, **pace or {})
    return {**run.result(), "length": len(loader), "passes": run.balancer.passes, "noise": run.balancer.noise_scale}


def global_batches(ranks):
    assert len({len(rank["batches"]) for rank in ranks}) == 1
    return [list(itertools.chain(*parts)) for parts in zip(*(rank["batches"] for rank in ranks))]


def sizes(ranks):
    return [tuple(map(len, parts)) for parts in zip(*(rank["batches"] for rank in ranks))]


def check_against_one_process(ranks, passes=2, **loop):
    batches = global_batches(ranks)
    used = list(itertools.chain(*batches))
    orders = [used[start : start + SAMPLES] for start in range(0, len(used), SAMPLES)]
    assert [sorted(order) for order in orders] == [list(range(SAMPLES))] * passes
    assert orders[0] != orders[1]
    alone = Loop(**loop)
    for batch, factor in zip(batches, ranks[0]["factors"]):
        alone.step(*alone.data[batch], factor)
    for rank in ranks:
        assert rank["parameters"] == pytest.approx(alone.result()["parameters"], abs=1e-12)


@pytest.mark.parametrize("workers", [(0, 0, 0), (2, 0, 1)])
def test_shares_follow_speed_and_the_mathematics_is_unchanged(on_ranks, workers):
    ranks = on_ranks(train, {}, workers=workers)
    check_against_one_process(ranks)
    assert set(sizes(ranks)[22:43]) == {(40, 20, 10)}
    assert (ranks[0]["length"], len(ranks[0]["batches"]), ranks[0]["passes"]) == (22, 44, 2)
    assert set(ranks[0]["factors"]) == {1}


@pytest.mark.parametrize("no_sync", [True, False])
def test_gradients_accumulate_while_the_shares_move(on_ranks, no_sync):
    ranks = on_ranks(train, {}, accumulate=4, no_sync=no_sync, pace={"slow": range(13, 30)})
    check_against_one_process(ranks, accumulate=4)
    assert any(len(set(sizes(ranks)[first : first + 4])) > 1 for first in range(0, 20, 4))


@pytest.mark.parametrize(
    "options",
    [
        {"ddp": {"bucket_cap_mb": 1e-4, "gradient_as_bucket_view": True}, "accumulate": 2},
        {"ddp": {"find_unused_parameters": True}},
        {"ddp": {"static_graph": True}},
    ],
    ids=str,
)
def test_other_modes_of_ddp(on_ranks, options):
    ranks = on_ranks(train, {}, **options)
    check_against_one_process(ranks, accumulate=options.get("accumulate", 1))
    assert sizes(ranks)[-2] == (40, 20, 10)


def test_a_straggler_is_relieved_and_gets_its_share_back(on_ranks):
    ranks = on_ranks(train, {}, pace={"slow": range(10, 21)})
    assert ranks[2]["straggling"][17] == [True, False, False]
    assert sizes(ranks)[19][0] == pytest.approx(70 / 4, abs=3)
    assert (sizes(ranks)[-2], ranks[2]["straggling"][-1]) == ((40, 20, 10), [False] * 3)


def test_sizes_keep_to_a_multiple_a_least_and_memory(on_ranks):
    ranks = on_ranks(train, {"batch": 64, "multiple": 4, "least_local": 12}, most_local=(30, None, None))
    check_against_one_process(ranks)
    assert sizes(ranks)[-3] == (28, 24, 12)
    assert all(12 <= size <= 28 for step in sizes(ranks) for size in step)
    assert sum(size % 4 != 0 for step in sizes(ranks) for size in step) == 2  # One in each pass.


def test_sizes_change_only_when_that_pays(on_ranks):
    ranks = on_ranks(train, {"change_seconds": 3, "drop_last": True, "shuffle": False})
    assert global_batches(ranks)[:21] == [list(range(first, first + 70)) for first in range(0, 1470, 70)]
    # Each even step loses 0.13 s.
    assert [(split, len(list(steps))) for split, steps in itertools.groupby(sizes(ranks))] == [
        ((24, 23, 23), 26),
        ((40, 20, 10), 16),
    ]


@pytest.mark.parametrize("overflows", [(), (3, 4, 40)])
def test_the_batch_and_the_rate_follow_the_noise_beside_a_scheduler_and_skipped_steps(on_ranks, overflows):
    settings = {"batch": 24, "most_batch": 192}
    ranks = on_ranks(train, settings, passes=4, workers=(0, 1, 0), overflows=overflows, pace={"fixed_seconds": 0.5})
    check_against_one_process(ranks, passes=4, overflows=overflows)
    assert ranks[0]["factors"] == ranks[1]["factors"] == ranks[2]["factors"]
    assert ranks[0]["noise"] > 24 and sum(sizes(ranks)[-2]) > 48 and ranks[0]["factors"][-2] > 1.5


def measure_noise(accumulate):
    run = Loop({"batch": 24, "most_batch": 25}, accumulate=accumulate, ddp={"bucket_cap_mb": 1e-4})
    run.optimizer.param_groups[0]["lr"] = 0
    for _ in range(3):
        run.run(run.loader())
    return run.balancer.noise_scale


@pytest.mark.parametrize("accumulate", [1, 2])
def test_the_noise_scale_is_that_of_the_samples_gradients(on_ranks, accumulate):
    data, net = problem()
    losses = (mse_loss(net(x), y) for _, x, y in data)
    gradients = torch.stack(
        [torch.cat([*map(torch.ravel, torch.autograd.grad(each, net.parameters()))]) for each in losses]
    )
    true_scale = gradients.var(dim=0).sum() / gradients.mean(dim=0).square().sum()
    assert on_ranks(measure_noise, accumulate)[0] * accumulate == pytest.approx(true_scale.item(), rel=0.25)


class WithBuffer(torch.nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net
        self.register_buffer("count", torch.zeros(1))

    def forward(self, x):
        return self.net(x)


def train_with_slow_broadcast():
    run = Loop({}, wrap=WithBuffer)
    broadcast = run.model._sync_buffers

    def waiting():
        run.clock.now += dist.get_rank() == 0
        broadcast()

    with mock.patch.object(run.model, "_sync_buffers", waiting):
        run.run(run.loader())
    torch.save(copy.deepcopy(run.model.module), io.BytesIO())  # No hook of yoke's is in the way.
    return run.result()


def test_waiting_for_buffers_is_not_taken_for_slowness(on_ranks):
    assert sizes(on_ranks(train_with_slow_broadcast))[-2] == (40, 20, 10)


def train_compiled_with_buffers(inside):
    torch.compiler.reset()
    run = Loop({}, wrap=lambda net: torch.compile(WithBuffer(net), backend="eager") if inside else WithBuffer(net))
    if not inside:
        run.model = torch.compile(run.model, backend="eager")
    run.net[0].weight.register_hook(lambda _: run.take_time(len(run.batches[-1])))  # After the broadcast.
    with mock.patch.object(torch._dynamo.config, "fail_on_recompile_limit_hit", True):
        for _ in range(2):
            for batch in run.loader():
                run.step(*batch)
                run.factors.append(1)
    assert not run.model.module._forward_pre_hooks
    return run.result()


@pytest.mark.parametrize("inside", [True, False])
def test_a_model_with_buffers_may_be_compiled(on_ranks, inside):
    ranks = on_ranks(train_compiled_with_buffers, inside)
    check_against_one_process(ranks)
    assert sizes(ranks)[-2] == (40, 20, 10)


class LateEvents:
    """CUDA's events on the virtual clock, for a GPU that is a batch or two behind. Nothing can wait for them."""

    def __init__(self, enable_timing):
        assert enable_timing

    def record(self, stream):
        self.time = _meters.time.now

    def query(self):
        return _meters.time.now > self.time + 0.15

    def elapsed_time(self, end):
        assert self.query() and end.query()
        return 1000 * (end.time - self.time)


def train_on_mock_gpu():
    """A sample takes one byte, the model 20, and rank 0 has 60. Something before the training has taken 59."""
    cuda = mock.Mock(spec=["Event", "current_stream", "mem_get_info", "memory_reserved", "memory_allocated"])
    cuda.configure_mock(Event=LateEvents, memory_allocated=lambda _: 20, memory_reserved=lambda _: 20)
    cuda.mem_get_info = lambda _: (40 if dist.get_rank() == 0 else 1000, 1000)
    earlier_peak = [59]
    cuda.reset_peak_memory_stats = lambda _: earlier_peak.clear()
    cuda.max_memory_allocated = lambda _: max([*earlier_peak, 20 + len(run.batches[-1])])
    meters_torch = mock.Mock(wraps=torch, cuda=cuda, float32=torch.float32)
    with mock.patch.object(_meters, "torch", meters_torch):
        with mock.patch("yoke.torch._balancer.meter_for", _meters.CudaMeter):
            run = Loop({})
        for _ in range(2):
            run.run(run.loader())
    return run.result()


def test_a_gpu_is_timed_by_late_events_and_held_to_its_memory(on_ranks):
    ranks = on_ranks(train_on_mock_gpu)
    check_against_one_process(ranks)
    assert sizes(ranks)[-2] == (31, 26, 13)


def stop_early():
    run = Loop({"seed": 5})
    run.run(itertools.islice(run.loader(workers=1), 9))
    saved = io.BytesIO()
    torch.save(run.balancer.state_dict(), saved)
    return {**run.result(), "state": saved.getvalue()}


def resume(state, members):
    group = dist.new_group(members)
    if dist.get_rank() not in members:
        return None
    run = Loop({}, ddp={"process_group": group})
    run.balancer.load_state_dict(state)
    run.run(run.loader())
    return {**run.result(), "passes": run.balancer.passes}


@pytest.mark.parametrize("members", [[0, 1, 2], [1, 2]])
def test_a_saved_state_finishes_the_pass_on_other_ranks(on_ranks, members):
    before = on_ranks(stop_early)
    state = torch.load(io.BytesIO(before[0]["state"]), weights_only=True)
    after = [rank for rank in on_ranks(resume, state, members) if rank]
    assert sorted(itertools.chain(*global_batches(before), *global_batches(after))) == list(range(SAMPLES))
    assert sizes(after)[0] == ((40, 20, 10) if len(members) == 3 else (35, 35))
    assert after[0]["passes"] == 1


def test_a_state_of_version_1_still_loads(on_ranks):
    ranks = on_ranks(resume, json.loads(SAMPLE_STATE.read_text()), [0, 1, 2])
    assert (sizes(ranks)[0], sum(map(len, global_batches(ranks)))) == ((40, 20, 10), SAMPLES - 630)
    assert ranks[0]["batches"][0][:3] == [899, 823, 1066]


def failure_of(action):
    try:
        action()
    except Exception as cause:
        return f"{type(cause).__name__}: {cause}"


def make_badly(everywhere, on_last_rank):
    run = Loop()
    run.model = DistributedDataParallel(run.net)
    good = {"model": run.model, "optimizer": run.optimizer, "samples": SAMPLES, "batch": 70}
    bad = {**good, **everywhere, **(on_last_rank if dist.get_rank() == 2 else {})}
    failure = failure_of(lambda: yoke.torch.Balancer(**bad))
    run.balancer = yoke.torch.Balancer(**good)  # The model is as it was.
    run.run(itertools.islice(run.loader(), 1))
    return failure


@pytest.mark.parametrize(
    "everywhere, on_last_rank, message",
    [
        ({}, {"batch": 71}, "ValueError: the ranks disagree on batch: rank 0 has 70, and rank 2 has 71"),
        ({}, {"seed": 1}, "ValueError: the ranks disagree on seed"),
        ({}, {"samples": 1.5}, "TypeError: rank 2: samples must be an integer, not float"),
        ({}, {"model": None}, "TypeError: rank 2: model must be of type DistributedDataParallel"),
        ({}, {"rate_scaling": "cubic"}, "ValueError: rank 2: rate_scaling must be one of"),
        ({"least_local": 4}, {"most_local": 3}, "ValueError: device 2 holds 3 samples"),
        ({"multiple": 8}, {}, "ValueError: the base batch, 70, is not a multiple of 8"),
        ({"most_batch": 69}, {}, "ValueError: rank 0: most_batch must be from 70"),
        ({"samples": 2}, {}, "ValueError: 2 samples are too few"),
    ],
)
def test_bad_settings_fail_on_every_rank(on_ranks, everywhere, on_last_rank, message):
    assert [failure[: len(message)] for failure in on_ranks(make_badly, everywhere, on_last_rank)] == [message] * RANKS


def load_badly(change, ranks):
    run = Loop({})
    before = run.balancer.state_dict()
    state = {**json.loads(SAMPLE_STATE.read_text()), **(change if dist.get_rank() in ranks else {})}
    failure = failure_of(lambda: run.balancer.load_state_dict(state))
    assert run.balancer.state_dict() == before
    return failure


@pytest.mark.parametrize(
    "change, ranks, message",
    [
        ({"version": 2}, [1], "rank 1: the state has version 2"),
        ({"samples": 9}, [2], "rank 2: the state is of 9 samples"),
        ({"position": 1}, [1], "disagree on position"),
        ({"position": SAMPLES}, [0, 1, 2], "past the end"),
        ({"controller": "01"}, [0], "damaged"),
    ],
)
def test_a_bad_state_fails_on_every_rank_and_changes_nothing(on_ranks, change, ranks, message):
    assert all(message in failure for failure in on_ranks(load_badly, change, ranks))


def skip_a_batch():
    run = Loop({})
    run.run(batch for number, batch in enumerate(run.loader()) if number != 1)
    with pytest.warns(RuntimeWarning) as caught:
        next(iter(run.loader()))
    return str(caught[0].message)


def test_a_skipped_batch_is_reported_by_the_next_loop(on_ranks):
    for message in on_ranks(skip_a_batch):
        assert message.startswith("1 of the last loop's")


def misuse():
    run = Loop({})
    second_hook = failure_of(lambda: yoke.torch.Balancer(run.model, run.optimizer, samples=SAMPLES, batch=70))
    return second_hook, failure_of(lambda: run.step(*run.data[[0, 1]]))


def test_a_second_hook_and_a_batch_from_elsewhere_are_refused(on_ranks):
    for second_hook, foreign_batch in on_ranks(misuse):
        assert "can only be called once" in second_hook
        assert "no batch from balancer.batch_sampler" in foreign_batch


def plan_differently():
    run = Loop({})
    with mock.patch("zlib.crc32", return_value=dist.get_rank() // 2):
        return failure_of(lambda: run.run(run.loader()))


def test_plans_that_differ_stop_every_rank(on_ranks):
    assert all("planned different batches" in failure for failure in on_ranks(plan_differently))


def test_the_program_of_the_api(tmp_path):
    subprocess.run([sys.executable, Path(__file__).with_name("ddp.py")], check=True, cwd=tmp_path, timeout=600)
